//! Who a connection belongs to.

use std::pin::Pin;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use xworld_shared::Json;

const LONGEST_NAME_CHARS: usize = 32;
const GUEST_PREFIX: &str = "guest-";
const TAG_BYTES: usize = 16;

/// What a client presents when it connects.
#[derive(Clone)]
#[non_exhaustive]
pub struct Credentials {
    /// Whatever your login gave it.
    pub token: String,
    /// The display name that it asks for. It may be empty.
    pub name: String,
}

/// A player, as an authenticator vouches for them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Identity {
    /// The account. Saved data and results are kept under it.
    pub id: String,
    /// The display name. The server cuts it to 32 characters and drops control characters.
    pub name: String,
    /// Anything that games may trust, such as a level or a rank.
    pub attributes: Json,
}

impl Identity {
    /// A player with no attributes.
    pub fn new(id: impl Into<String>, name: impl Into<String>) -> Identity {
        Identity { id: id.into(), name: name.into(), attributes: Json::default() }
    }

    /// Adds attributes.
    pub fn with_attributes(self, attributes: Json) -> Identity {
        Identity { attributes, ..self }
    }

    pub(crate) fn with_clean_name(self) -> Identity {
        // The direction overrides would let a name rearrange the text around it.
        let is_shown = |c: &char| {
            !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let name: String =
            self.name.trim().chars().filter(is_shown).take(LONGEST_NAME_CHARS).collect();
        Identity { name, ..self }
    }
}

/// Why an authenticator gives no identity. The client is shown the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthError {
    /// The credentials are wrong. The client stops.
    #[error("{0}")]
    Denied(String),
    /// They could not be checked. The client tries again.
    #[error("{0}")]
    Unavailable(String),
}

type Verdict = Pin<Box<dyn Future<Output = Result<Identity, AuthError>> + Send>>;

pub(crate) type Authenticator = std::sync::Arc<dyn Fn(Credentials) -> Verdict + Send + Sync>;

/// Guests' tokens are their ids with the server's signature, so a guest costs no storage.
pub(crate) struct Guests(Hmac<Sha256>);

impl Guests {
    pub fn new(secret: &[u8; 32]) -> Guests {
        Guests(Hmac::new_from_slice(secret).expect("HMAC takes keys of any length"))
    }

    /// The guest and their token. Without a valid token it is a new guest, from `fresh`.
    pub fn sign_in(
        &self,
        Credentials { token, name }: Credentials,
        fresh: [u8; 12],
    ) -> (Identity, String) {
        let mac = |id: &str| self.0.clone().chain_update(id);
        let known = token.split_once('.').filter(|(id, tag)| {
            hex::decode(tag).is_ok_and(|tag| {
                tag.len() == TAG_BYTES && mac(id).verify_truncated_left(&tag).is_ok()
            })
        });
        let id = known
            .map_or_else(|| format!("{GUEST_PREFIX}{}", hex::encode(fresh)), |(id, _)| id.into());
        let token = format!("{id}.{}", hex::encode(&mac(&id).finalize().into_bytes()[..TAG_BYTES]));
        let mut identity = Identity::new(id, name).with_clean_name();
        if identity.name.trim().is_empty() {
            identity.name =
                format!("Guest {}", identity.id[GUEST_PREFIX.len()..][..4].to_uppercase());
        }
        (identity, token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sign_in(secret: u8, token: &str, name: &str, fresh: u8) -> (Identity, String) {
        Guests::new(&[secret; 32])
            .sign_in(Credentials { token: token.into(), name: name.into() }, [fresh; 12])
    }

    #[test]
    fn a_token_gives_the_same_guest_only_on_the_server_that_made_it() {
        let (guest, token) = sign_in(1, "", "", 0xab);
        assert_eq!(guest.name, "Guest ABAB");
        assert_eq!(sign_in(1, &token, "", 2), (guest.clone(), token.clone()));
        assert_ne!(sign_in(2, &token, "", 2).0.id, guest.id);
    }

    #[test]
    fn a_known_id_with_a_short_or_missing_signature_is_a_new_guest() {
        let (guest, token) = sign_in(1, "", "", 1);
        for forged in [&guest.id, &token[..guest.id.len() + 1], &token[..guest.id.len() + 3]] {
            assert_ne!(sign_in(1, forged, "", 2).0.id, guest.id);
        }
    }

    #[test]
    fn a_name_is_kept_as_typed_but_for_its_length_and_control_characters() {
        assert_eq!(sign_in(1, "", " <b>玩家</b>\n\u{202e}", 1).0.name, "<b>玩家</b>");
        assert_eq!(sign_in(1, "", &"é".repeat(99), 1).0.name, "é".repeat(32));
    }
}

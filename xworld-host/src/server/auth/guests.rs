//! Guests' tokens are their ids with the server's signature, so a guest costs no storage.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Identity;

pub(super) const PREFIX: &str = "guest-";
const TAG_BYTES: usize = 16;

pub(crate) struct Guests(Hmac<Sha256>);

impl Guests {
    pub fn new(secret: &[u8; 32]) -> Guests {
        Guests(Hmac::new_from_slice(secret).expect("HMAC takes keys of any length"))
    }

    /// A new guest, from `random`, and their token.
    pub fn create(&self, random: [u8; 12], name: &str) -> (Identity, String) {
        let id = format!("{PREFIX}{}", hex::encode(random));
        let tag = self.0.clone().chain_update(&id).finalize().into_bytes();
        (identity(&id, name), format!("{id}.{}", hex::encode(&tag[..TAG_BYTES])))
    }

    pub fn recognise(&self, token: &str, name: &str) -> Option<Identity> {
        let ((id, tag_text), mut tag) =
            (token.split_once('.').filter(|(id, _)| id.starts_with(PREFIX))?, [0; TAG_BYTES]);
        hex::decode_to_slice(tag_text, &mut tag).ok()?;
        self.0.clone().chain_update(id).verify_truncated_left(&tag).ok()?;
        Some(identity(id, name))
    }
}

fn identity(id: &str, name: &str) -> Identity {
    Identity::new(id, name)
        .with_clean_name(|| format!("Guest {}", id[PREFIX.len()..][..4].to_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_gives_the_same_guest_only_on_the_server_that_made_it() {
        let (guest, token) = Guests::new(&[1; 32]).create([0xab; 12], "");
        assert_eq!(guest.name, "Guest ABAB");
        assert_eq!(Guests::new(&[1; 32]).recognise(&token, ""), Some(guest));
        assert_eq!(Guests::new(&[2; 32]).recognise(&token, ""), None);
    }

    #[test]
    fn a_known_id_with_a_short_or_missing_signature_is_nobody() {
        let guests = Guests::new(&[1; 32]);
        let (guest, token) = guests.create([1; 12], "");
        for forged in [&guest.id, &token[..guest.id.len() + 1], &token[..guest.id.len() + 3]] {
            assert_eq!(guests.recognise(forged, ""), None);
        }
    }
}

//! Join tickets, each of which signs one account in for one match, and the ids of keyed matches.
//! Both follow from the server's secret, so neither needs storing.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use xworld_shared::codec;

use super::Identity;

pub(super) const PREFIX: &str = "ticket-";

pub(crate) struct Tickets(Hmac<Sha256>);

impl Tickets {
    pub fn new(secret: &[u8; 32]) -> Tickets {
        Tickets(Hmac::new_from_slice(secret).expect("HMAC takes keys of any length"))
    }

    pub fn issue(&self, match_id: &str, player: &str, name: &str) -> String {
        let signed =
            format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(codec::encode(&(match_id, player, name))));
        let tag = self.0.clone().chain_update(&signed).finalize().into_bytes();
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(tag))
    }

    /// The player and their match.
    pub fn read(&self, token: &str) -> Option<(Identity, String)> {
        let (signed, tag) = token.split_once('.')?;
        self.0
            .clone()
            .chain_update(signed)
            .verify_slice(&URL_SAFE_NO_PAD.decode(tag).ok()?)
            .ok()?;
        let bytes = URL_SAFE_NO_PAD.decode(signed.strip_prefix(PREFIX)?).ok()?;
        let (match_id, player, name): (String, &str, &str) = codec::decode(&bytes).ok()?;
        Some((Identity::new(player, name), match_id))
    }

    /// Players see a match's id, and must not be able to tell the key from it.
    pub fn match_id(&self, key: &str) -> String {
        hex::encode(
            &self.0.clone().chain_update("match-").chain_update(key).finalize().into_bytes()[..16],
        )
    }
}

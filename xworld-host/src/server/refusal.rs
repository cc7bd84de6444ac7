//! How the lobby says no.

use std::borrow::Cow;

use xworld_shared::wire::code;

use super::AuthError;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    pub code: &'static str,
    pub reason: Cow<'static, str>,
    /// With the code `update`, the version to use.
    pub offered: Option<u32>,
}

impl Refusal {
    pub const IN_MATCH: Refusal = Refusal::new(code::IN_MATCH, "the player is in a match");
    pub const UNKNOWN_GAME: Refusal =
        Refusal::new(code::UNKNOWN_GAME, "this server does not offer that game");
    pub const UNKNOWN_MODE: Refusal = Refusal::new(code::UNKNOWN_MODE, "the game has no such mode");
    pub const FULL: Refusal = Refusal::new(code::BUSY, "the server is full");
    pub const TOO_FAST: Refusal = Refusal::new(code::TOO_FAST, "requests are coming too fast");
    pub const STORAGE: Refusal =
        Refusal::new(code::STORAGE, "the server's storage cannot be read just now");

    pub const fn new(code: &'static str, reason: &'static str) -> Refusal {
        Refusal { code, reason: Cow::Borrowed(reason), offered: None }
    }

    pub fn because(code: &'static str, reason: String) -> Refusal {
        Refusal { code, reason: reason.into(), offered: None }
    }

    pub fn update(offered: u32) -> Refusal {
        let reason = format!("the game is now at version {offered}").into();
        Refusal { code: code::UPDATE, reason, offered: Some(offered) }
    }
}

impl From<AuthError> for Refusal {
    fn from(error: AuthError) -> Refusal {
        let code = match error {
            AuthError::Denied(_) => code::UNAUTHORIZED,
            AuthError::Unavailable(_) => code::BUSY,
            AuthError::Expired => code::TOKEN_EXPIRED,
        };
        Refusal::because(code, error.to_string())
    }
}

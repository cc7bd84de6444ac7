//! What a session tells its owner.

use crate::Seat;
use crate::wire::{Ending, MAX_INPUT_BYTES, MAX_UNACKNOWLEDGED_INPUTS, MatchInfo, Presence};
use serde::Serialize;
use std::fmt;

/// Something that happened in a [`Session`](super::Session).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs)]
pub enum Event {
    /// Open a socket, and report it with `handle_open` or `handle_close`.
    Connect,
    /// Drop the socket, if there still is one. The session will ask for another.
    Disconnected { retry_in_ms: u32 },
    /// Drop the socket. The session is over, for a reason in [`code`](crate::wire::code).
    Closed { code: String, reason: String },
    /// Keep `token` to be the same player next time.
    SignedIn { player: String, name: String, token: String },
    /// The queue has `found` of `needed` players. AIs fill the other seats after `ai_in_ms`.
    Waiting { found: u8, needed: u8, ai_in_ms: Option<u32> },
    /// With the code `update`, queue again with the version that is `offered`.
    QueueRefused { code: String, reason: String, offered: Option<u32> },
    /// The player is in a match. `resumed` means that this session was in it already.
    Seated { info: MatchInfo, resumed: bool },
    /// The view, or the prediction of it, has changed.
    View,
    /// A room's message, or a game's event.
    Message { opcode: u16, bytes: Vec<u8> },
    /// The room has applied an input, and perhaps replied with an opcode and bytes.
    Accepted { input: InputId, reply: Option<(u16, Vec<u8>)> },
    /// The rules turned an input down, or the match ended before it.
    InputRefused { input: InputId, reason: String },
    /// Someone came or went.
    Presence { seat: Seat, presence: Presence },
    /// The match is over for this player, who can queue again.
    Ended { match_id: String, ending: Ending },
}

/// Names one input among those that a session has sent in a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct InputId(pub u32);

/// Why an input was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    /// The player is in no match.
    NotPlaying,
    /// The input is longer than [`MAX_INPUT_BYTES`].
    TooLarge,
    /// [`MAX_UNACKNOWLEDGED_INPUTS`] inputs are waiting for the server.
    Backlog,
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            SendError::NotPlaying => f.write_str("the player is in no match"),
            SendError::TooLarge => write!(f, "an input can have at most {MAX_INPUT_BYTES} bytes"),
            SendError::Backlog => {
                write!(f, "{MAX_UNACKNOWLEDGED_INPUTS} inputs are already waiting for the server")
            }
        }
    }
}

impl std::error::Error for SendError {}

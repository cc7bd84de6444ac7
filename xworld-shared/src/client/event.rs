//! What a session tells its owner.

use crate::wire::{
    Ending, MAX_INPUT_BYTES, MAX_REQUEST_BYTES, MatchInfo, Presence, Progress, SeatInfo,
};
use crate::{Json, Seat};
use serde::Serialize;
use std::fmt;

/// Something that happened in a [`Session`](super::Session).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs)]
pub enum Event {
    /// Open a socket, and report it with `handle_open` or `handle_close`.
    Connect,
    /// Drop the socket, if there still is one. The session will ask for another. `code` is the
    /// server's reason, or empty; after `token-expired`, call `set_token`.
    Disconnected { retry_in_ms: u32, code: String },
    /// Drop the socket. The session is over, for a reason in [`code`](crate::wire::code).
    Closed { code: String, reason: String },
    /// Keep `token` to be the same player next time. If they are in a waiting room, news of it
    /// comes once they are in no match.
    SignedIn { player: String, name: String, token: String, in_waiting_room: bool },
    /// The player, or their party, is in a queue.
    Waiting { progress: Progress },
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
    /// Someone has joined late.
    Joined { seat: Seat, player: SeatInfo },
    /// The answer to a [`Request`](crate::lobby::Request).
    Answered { request: RequestId, json: Json },
    /// With the code `update`, ask again with the version that is `offered`.
    RequestRefused { request: RequestId, code: String, reason: String, offered: Option<u32> },
    /// Read it as [`News`](crate::lobby::News). A later server may send kinds that do not read.
    News { json: Json },
}

/// Names one of a session's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RequestId(pub u32);

/// Names one input among those that a session has sent in a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct InputId(pub u32);

/// Why an input or a request was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    /// The player is in no match.
    NotPlaying,
    /// It is past [`MAX_INPUT_BYTES`] or [`MAX_REQUEST_BYTES`].
    TooLarge,
    /// Too many are waiting for the server.
    Backlog,
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            SendError::NotPlaying => f.write_str("the player is in no match"),
            SendError::TooLarge => write!(
                f,
                "an input can have at most {MAX_INPUT_BYTES} bytes, and a request {MAX_REQUEST_BYTES}"
            ),
            SendError::Backlog => f.write_str("too much is already waiting for the server"),
        }
    }
}

impl std::error::Error for SendError {}

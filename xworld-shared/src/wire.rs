//! What a client and a server say to each other over their WebSocket.
//!
//! Each binary WebSocket message holds one [`ClientMessage`], or one or more [`ServerMessage`]s,
//! as [`codec`](crate::codec) bytes. The number that begins `Hello`, and all of `Closing`, are the
//! same in every version of the protocol, so that any client can be told to update.

use crate::abi::Output;
use crate::codec::raw;
use crate::{Json, Seat};
use serde::{Deserialize, Serialize};

/// The version of this protocol.
pub const PROTOCOL_VERSION: u32 = 1;
/// The longest message that a client may send.
pub const MAX_CLIENT_MESSAGE_BYTES: usize = 16 * 1024;
/// The longest input, which leaves room for its envelope.
pub const MAX_INPUT_BYTES: usize = MAX_CLIENT_MESSAGE_BYTES - 16;
/// How many of a client's inputs may await acknowledgement.
pub const MAX_UNACKNOWLEDGED_INPUTS: u32 = 256;
/// The longest JSON that a player can bring to a match.
pub const MAX_PAYLOAD_BYTES: usize = 1024;
/// The longest [`Request`](crate::lobby::Request).
pub const MAX_REQUEST_BYTES: usize = 2048;
/// How many of a client's requests may await an answer.
pub const MAX_UNANSWERED_REQUESTS: usize = 32;

/// What a client sends.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ClientMessage<'a> {
    /// Comes first. `token` is empty for a new guest. `resume` is the match that the client thinks
    /// it is in, if any.
    Hello {
        protocol: u32,
        name: &'a str,
        token: &'a str,
        resume: &'a str,
    },
    /// The server takes only the number after the last that it accepted for this seat.
    Input {
        number: u32,
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    Ping,
    /// Asks for a match. An empty `mode` is the game's first. `payload` is JSON, or empty.
    Queue {
        game: &'a str,
        version: u32,
        mode: &'a str,
        payload: &'a str,
    },
    Cancel,
    /// Gives up the seat for good. Closing the socket never means that.
    Leave,
    /// A [`Request`](crate::lobby::Request). During a match it is ignored.
    Request {
        number: u32,
        json: &'a str,
    },
}

/// What a server sends.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ServerMessage<'a> {
    /// The server is about to close the socket. `retry` says whether connecting again can help.
    Closing {
        code: &'a str,
        reason: &'a str,
        retry: bool,
    },
    /// Inputs up to this number are journalled, and in the view that came with this message.
    Ack(u32),
    /// The whole view, at a time on the room's clock.
    Snapshot {
        time_ms: u64,
        #[serde(serialize_with = "raw")]
        view: &'a [u8],
    },
    /// A [patch](crate::delta) to the last view. One that comes before any snapshot is ignored.
    Delta {
        time_ms: u64,
        #[serde(serialize_with = "raw")]
        patch: &'a [u8],
    },
    Message {
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    Reply {
        input: u32,
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    InputRefused {
        input: u32,
        reason: &'a str,
    },
    Pong,
    /// `token` is empty unless it is a new one. If `seated`, one of
    /// `Seated`, `Ended` and `QueueRefused` follows.
    Welcome {
        player: &'a str,
        name: &'a str,
        token: &'a str,
        seated: bool,
        in_waiting_room: bool,
    },
    Waiting(Progress),
    /// The answer to `Queue`. With [`code::UPDATE`], `offered` is the version to use.
    QueueRefused {
        code: &'a str,
        reason: &'a str,
        offered: Option<u32>,
    },
    /// The client is in a match, new or resumed. The server has its inputs up to `accepted`.
    Seated {
        info: MatchInfo,
        time_ms: u64,
        accepted: u32,
    },
    Presence {
        seat: Seat,
        presence: Presence,
    },
    Ended {
        match_id: &'a str,
        ending: Ending,
    },
    /// Someone has joined late, in the next seat.
    Joined(SeatInfo),
    Answer {
        number: u32,
        json: &'a str,
    },
    RequestRefused {
        number: u32,
        code: &'a str,
        reason: &'a str,
        offered: Option<u32>,
    },
    /// [`News`](crate::lobby::News), as JSON.
    News(&'a str),
}

impl<'a> From<Output<'a>> for ServerMessage<'a> {
    fn from(output: Output<'a>) -> Self {
        match output {
            Output::Snapshot { time_ms, view } => Self::Snapshot { time_ms, view },
            Output::Delta { time_ms, patch } => Self::Delta { time_ms, patch },
            Output::Message { opcode, bytes } => Self::Message { opcode, bytes },
            Output::Reply { input, opcode, bytes } => Self::Reply { input, opcode, bytes },
            Output::Refused { input, reason } => Self::InputRefused { input, reason },
        }
    }
}

/// How a search for a match stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// How many players have been found, counting this one.
    pub found: u8,
    /// How many make a full match.
    pub needed: u8,
    /// What is missing.
    pub reason: WaitReason,
    /// When those found will start by themselves, if they are enough.
    pub start_in_ms: Option<u32>,
    /// When AIs will fill the other seats, if they ever do.
    pub ai_in_ms: Option<u32>,
}

/// Why a player is still waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitReason {
    /// Too few are waiting, or their parties do not fit together.
    Players,
    /// Others are waiting, but their ratings are still too far off.
    Rating,
    /// The server is full.
    Capacity,
}

/// A match, as one of its players sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MatchInfo {
    /// The match's id.
    pub match_id: String,
    /// The game's id.
    pub game_id: String,
    /// The version that the room runs.
    pub version: u32,
    /// The version that the room started on. Clients from that one to `version` can play in it.
    pub first_version: u32,
    /// The mode's id.
    pub mode: String,
    /// Ticks a second, or 0 if the game is turn-based.
    pub tick_rate_hz: u32,
    /// The player's own seat.
    pub seat: Seat,
    /// Everyone, by seat.
    pub players: Vec<SeatInfo>,
}

/// Who is in a seat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeatInfo {
    /// Their display name. It is the player's own text: never treat it as markup.
    pub name: String,
    /// Their team, from 0, if the mode has teams.
    pub team: Option<u8>,
    /// Whether they are there.
    pub presence: Presence,
}

/// Whether a seat's player is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Presence {
    /// Connected.
    Present,
    /// Disconnected, with the seat held.
    Away,
    /// Away for so long that the AI is playing. They can still return.
    Covered,
    /// Gone for good.
    Left,
    /// The seat was filled with the AI.
    Ai,
}

/// How a match ended for a player.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    /// It was played to a result.
    Finished {
        /// Each seat's place, from 1.
        ranks: Vec<u8>,
        /// The seats whose players left.
        forfeited: Vec<Seat>,
        /// The game's own account.
        details: Json,
    },
    /// It was cut short, and has no winner.
    Aborted {
        /// Why.
        reason: String,
    },
    /// The player is no longer in it.
    Left,
    /// The server knows no such match.
    Gone,
}

/// Why a server refuses or closes, for a client to act on or translate.
pub mod code {
    /// The client speaks another version of the protocol.
    pub const PROTOCOL_VERSION: &str = "protocol-version";
    /// A message was malformed or out of place.
    pub const BAD_MESSAGE: &str = "bad-message";
    /// A message was too long.
    pub const TOO_LARGE: &str = "too-large";
    /// Messages came too fast.
    pub const TOO_FAST: &str = "too-fast";
    /// The client stopped reading, or stopped answering.
    pub const TOO_SLOW: &str = "too-slow";
    /// The token was not accepted.
    pub const UNAUTHORIZED: &str = "unauthorized";
    /// The same player signed in on another connection.
    pub const REPLACED: &str = "replaced";
    /// The server is stopping.
    pub const SHUTTING_DOWN: &str = "shutting-down";
    /// The server offers no such game.
    pub const UNKNOWN_GAME: &str = "unknown-game";
    /// The server offers another version of the game.
    pub const UPDATE: &str = "update";
    /// The server has no room for more.
    pub const BUSY: &str = "busy";
    /// The server cannot store what a new match would need it to.
    pub const STORAGE: &str = "storage";
    /// The token was good once. Give the session a new one.
    pub const TOKEN_EXPIRED: &str = "token-expired";
    /// The client's address has too many connections.
    pub const TOO_MANY_CONNECTIONS: &str = "too-many-connections";
    /// The client's address has made too many new guests.
    pub const TOO_MANY_GUESTS: &str = "too-many-guests";
    /// The player, or their address, has tried too many wrong codes.
    pub const TOO_MANY_GUESSES: &str = "too-many-guesses";
    /// The game has no such mode.
    pub const UNKNOWN_MODE: &str = "unknown-mode";
    /// The game has no such option, or the option no such choice.
    pub const UNKNOWN_OPTION: &str = "unknown-option";
    /// No waiting room has that code.
    pub const UNKNOWN_CODE: &str = "unknown-code";
    /// The player was in no such finished match.
    pub const UNKNOWN_MATCH: &str = "unknown-match";
    /// The code is of a room for another game.
    pub const WRONG_GAME: &str = "wrong-game";
    /// The player is in a match.
    pub const IN_MATCH: &str = "in-match";
    /// The match ended before a late joiner got into it.
    pub const MATCH_OVER: &str = "match-over";
    /// The studio's own server has said no. The reason is its own text, to show as it is.
    pub const VETOED: &str = "vetoed";
    /// The player is in a queue, and must cancel that first.
    pub const QUEUED: &str = "queued";
    /// The player is in no waiting room.
    pub const NO_ROOM: &str = "no-room";
    /// The waiting room has no free seat.
    pub const ROOM_FULL: &str = "room-full";
    /// The waiting room is playing or queueing.
    pub const STARTED: &str = "started";
    /// The room's owner has put the player out.
    pub const KICKED: &str = "kicked";
    /// Only the room's owner can do that.
    pub const NOT_OWNER: &str = "not-owner";
    /// The seat is taken, or there is no such seat or member.
    pub const BAD_SEAT: &str = "bad-seat";
    /// Someone is away, or not ready.
    pub const NOT_READY: &str = "not-ready";
    /// Too few seats are filled, or a team is empty.
    pub const TOO_FEW_PLAYERS: &str = "too-few-players";
    /// The party does not fit one team.
    pub const PARTY_TOO_LARGE: &str = "party-too-large";
    /// The game has no AI.
    pub const NO_AI: &str = "no-ai";
}

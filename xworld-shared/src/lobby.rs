//! What a client can ask outside a match: waiting rooms, rematches, leaderboards and history.
//!
//! These cross the wire as JSON, which a [`Session`](crate::client::Session) passes on unread. So
//! they add nothing to a game's wasm, and a server can add to them without breaking one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Something to ask the server. Each can safely be sent twice.
///
/// A request about a waiting room is answered with the player's [`WaitingRoom`], or with `null` if
/// they are now in none. Those from `SetMode` to `Queue` are for its owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs)]
pub enum Request {
    /// Opens a waiting room. An empty `mode` is the game's first. `payload` is JSON for the game.
    Create {
        game: String,
        version: u32,
        #[serde(default)]
        mode: String,
        #[serde(default)]
        payload: String,
    },
    /// Enters a waiting room, and its match too if that is running and takes late joiners.
    Join {
        code: String,
        game: String,
        version: u32,
        #[serde(default)]
        payload: String,
    },
    /// Asks to play a finished match's players again. It starts when all of them have asked.
    Rematch {
        match_id: String,
        version: u32,
        #[serde(default)]
        payload: String,
    },
    /// Leaves the waiting room, and turns down any rematch.
    Leave,
    Ready(bool),
    /// Takes a free seat, and with it a team. The owner can move anyone, and swap two.
    Move {
        member: u32,
        seat: u8,
    },
    /// Takes the room out of the queue.
    Cancel,
    SetMode(String),
    /// `choice` counts from 0 among the option's choices.
    SetOption {
        id: String,
        choice: usize,
    },
    AddAi {
        seat: u8,
    },
    /// Removes an AI, or a player, who cannot come back.
    Kick {
        member: u32,
    },
    /// Starts a match of those in the room.
    Start,
    /// Looks for opponents, with the room's people as a party on one team.
    Queue,
    /// Answered with a [`Leaderboard`]. `after` is an earlier page's `next`.
    Leaderboard {
        game: String,
        #[serde(default)]
        mode: String,
        #[serde(default)]
        after: Option<String>,
    },
    /// Answered with the player's [`History`], in one game or all. `after` is as above.
    History {
        #[serde(default)]
        game: Option<String>,
        #[serde(default)]
        after: Option<String>,
    },
}

/// What the server says unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs)]
pub enum News {
    /// The player's waiting room, as it now is.
    Room(WaitingRoom),
    /// The player has been put out of it, for a reason in [`code`](crate::wire::code).
    Removed { code: String, reason: String },
    /// The player called `name` has asked for a rematch.
    Rematch { match_id: String, name: String },
}

/// Where friends gather, to play each other or to queue as a party. It outlasts their matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingRoom {
    /// What others join it by.
    pub code: String,
    /// The game's id.
    pub game: String,
    /// The version that it plays. A member on another must load this one and join again.
    pub version: u32,
    /// The mode's id.
    pub mode: String,
    /// The value of each of the game's options.
    pub options: Map<String, Value>,
    /// How many seats must be filled before it can start.
    pub min_players: u8,
    /// How many teams share the seats, in equal runs, or 0.
    pub teams: u8,
    /// Who is in each seat.
    pub seats: Vec<Option<Member>>,
    /// The member who runs it.
    pub owner: u32,
    /// The member who is being told this.
    pub you: u32,
    /// What it is doing.
    pub phase: Phase,
    /// Whether it starts by itself once everyone is ready.
    pub is_rematch: bool,
}

/// Someone in a waiting room.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Names them within the room. Account ids are never shown to other players.
    pub id: u32,
    /// Their own text: never treat it as markup.
    pub name: String,
    /// Where they are.
    pub status: Status,
    /// Whether they have agreed to start.
    pub ready: bool,
}

/// Where a member is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Connected, and in no match.
    Present,
    /// Disconnected, with the seat held.
    Away,
    /// In a match.
    Playing,
    /// Asked for a rematch, and yet to answer.
    Invited,
    /// The game's AI.
    Ai,
}

/// What a waiting room is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Gathering players.
    Waiting,
    /// Looking for opponents.
    Queued,
    /// Some of its members are in a match.
    Playing,
}

/// A page of the best players of one mode of a game.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leaderboard {
    /// Best first.
    pub entries: Vec<Standing>,
    /// The player's own, on this page or not, if they have played a rated match.
    pub own: Option<Standing>,
    /// How many players have a rating.
    pub players: u64,
    /// What to ask for the next page with, if there is one.
    pub next: Option<String>,
}

/// A player's place on a leaderboard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    /// From 1. Equal ratings share a rank.
    pub rank: u64,
    /// Their name in their last rated match.
    pub name: String,
    /// A newcomer's is 1000.
    pub rating: i32,
    /// How many rated matches they have played.
    pub matches: u32,
    /// Whether this is the player who asked.
    pub is_you: bool,
}

/// A page of a player's finished matches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Newest first.
    pub matches: Vec<PastMatch>,
    /// What to ask for the next page with, if there is one.
    pub next: Option<String>,
}

/// A finished match, as one of its players may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PastMatch {
    /// The match's id.
    pub match_id: String,
    /// The game's id.
    pub game_id: String,
    /// The mode's id.
    pub mode: String,
    /// In milliseconds since 1970.
    pub ended_at_ms: u64,
    /// The player's own seat.
    pub seat: u8,
    /// By seat.
    pub players: Vec<PastPlayer>,
    /// The game's own account of it.
    pub details: Value,
    /// Why it has no outcome, if it has none.
    pub aborted: Option<String>,
}

/// How a finished match went for one seat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastPlayer {
    /// Their name at the time.
    pub name: String,
    /// Whether the seat was filled with the AI.
    pub ai: bool,
    /// Their team, if the mode has teams.
    pub team: Option<u8>,
    /// Their place, from 1. An aborted match has none.
    pub rank: Option<u8>,
    /// Whether they left before the end.
    pub forfeited: bool,
    /// What the match did to their rating, if it counted.
    pub rating: Option<RatingChange>,
}

/// A rating, on either side of a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct RatingChange {
    pub before: i32,
    pub after: i32,
}

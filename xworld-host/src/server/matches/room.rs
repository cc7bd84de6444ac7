//! A running match, as a studio sees it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xworld_shared::wire::Presence;

use crate::rooms::Header;

/// A running match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoomInfo {
    /// Its id.
    pub match_id: String,
    /// The idempotency key that it was created with.
    pub key: Option<String>,
    /// The game.
    pub game_id: String,
    /// The version that it runs.
    pub version: u32,
    /// The version that it started on, before any live patch.
    pub first_version: u32,
    /// The mode's id.
    pub mode: String,
    /// Its options.
    pub options: Value,
    /// In milliseconds since 1970.
    pub started_at_ms: u64,
    /// How far it has come.
    pub phase: RoomPhase,
    /// By seat.
    pub players: Vec<RoomPlayer>,
}

/// How far a running match has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RoomPhase {
    /// Its clock is waiting for its people to connect.
    Gathering,
    /// It is being played.
    Playing,
    /// Its result is being stored.
    Ending,
}

/// Who is in a seat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RoomPlayer {
    /// The account. It is empty for an AI.
    pub id: String,
    /// The display name.
    pub name: String,
    /// The team, if the mode has teams.
    pub team: Option<u8>,
    /// Whether they are there.
    pub presence: Presence,
}

/// Which running matches to list. The default is the first 100 of all.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoomFilter {
    /// Only this game's.
    pub game: Option<String>,
    /// Only those in which this account has had a seat.
    pub player: Option<String>,
    /// Only those whose ids come after this: the last of the page before.
    pub after: Option<String>,
    /// At most this many.
    pub limit: usize,
}

impl Default for RoomFilter {
    fn default() -> RoomFilter {
        RoomFilter { game: None, player: None, after: None, limit: 100 }
    }
}

impl RoomFilter {
    pub(crate) fn picks(&self, header: &Header) -> bool {
        self.after.as_ref().is_none_or(|after| header.match_id > *after)
            && self.game.as_ref().is_none_or(|game| header.game_id == *game)
            && self
                .player
                .as_ref()
                .is_none_or(|id| header.players.iter().any(|player| !player.ai && player.id == *id))
    }
}

//! What outlasts a match: its result, its history, and its players' saved data.

mod memory;
#[cfg(feature = "server")]
mod sqlite;

pub use memory::MemoryStorage;
#[cfg(feature = "server")]
pub use sqlite::SqliteStorage;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use xworld_shared::abi::SavedValues;
use xworld_shared::wire::Ending;
use xworld_shared::{Json, Seat};

/// Where a host keeps things. Its methods may block: a server calls them on threads of their own,
/// one that reads and one that writes.
pub trait Storage: Send + Sync + 'static {
    /// The server's secret, with which it signs guests' tokens. The first call stores `fresh`, and
    /// every call gives what was stored.
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError>;

    /// A player's saved data in a game. With none, it is empty and its revision is 0.
    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError>;

    /// A finished match's result, while it is kept.
    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError>;

    /// Stores `chapters` and `matches`, all or none, and returns once they would survive a loss of
    /// power. Gives one [`Commit`] for each match, taking them in order.
    ///
    /// A chapter that is already there is replaced. A match whose id already has a result changes
    /// nothing, and counts as stored.
    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError>;

    /// Deletes the oldest finished matches, with their chapters, that `retention` has no room for.
    /// It may stop early, to keep commits moving, and then returns true.
    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError>;
}

/// A failure of storage. A server tries again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StorageError(Box<dyn std::error::Error + Send + Sync>);

impl StorageError {
    /// Wraps an error, or a message.
    pub fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> StorageError {
        StorageError(cause.into())
    }
}

/// One player's saved data in one game.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Saved {
    /// Goes up with each commit that changes `values`.
    pub revision: u64,
    /// JSON, by key.
    pub values: SavedValues,
}

/// A stretch of a match's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chapter {
    /// The match.
    pub match_id: String,
    /// Its place among the match's chapters, from 0.
    pub number: u32,
    /// The host's own encoding. It holds the room's seed and hidden state: keep it from players.
    pub bytes: Vec<u8>,
}

/// All that is stored when a match ends, as one.
#[derive(Clone, Debug, PartialEq)]
pub struct FinishedMatch {
    /// Its result.
    pub result: MatchResult,
    /// Empty if it saved nothing, and otherwise one for each person in it.
    pub saves: Vec<PlayerSaves>,
    /// The end of its history.
    pub last_chapter: Chapter,
}

/// Changes to one player's saved data.
#[derive(Clone, Debug, PartialEq)]
pub struct PlayerSaves {
    /// The player.
    pub player_id: String,
    /// The revision that the changes were worked out from.
    pub revision: u64,
    /// The values to write. Other keys stay as they are.
    pub values: SavedValues,
}

/// What became of a [`FinishedMatch`].
#[derive(Clone, Debug, PartialEq)]
pub enum Commit {
    /// It is stored.
    Stored,
    /// Nothing of it is stored, because a revision in its `saves` is not the current one. This is
    /// the current data for each of those `saves`, on which the game settles again.
    Outdated(Vec<Saved>),
}

/// How a match ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MatchResult {
    /// Unique among all matches.
    pub match_id: String,
    /// The game.
    pub game_id: String,
    /// The version that it ended on.
    pub version: u32,
    /// In milliseconds since 1970.
    pub started_at_ms: u64,
    /// In milliseconds since 1970.
    pub ended_at_ms: u64,
    /// By seat.
    pub players: Vec<PlayerResult>,
    /// The game's own account of it.
    pub details: serde_json::Value,
    /// Why it has no outcome, if it has none.
    pub aborted: Option<String>,
}

/// How a match ended for one seat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlayerResult {
    /// The account. It is empty for an AI.
    pub id: String,
    /// The display name at the time.
    pub name: String,
    /// Whether the seat was filled with the AI.
    pub ai: bool,
    /// Whether the player left before the end.
    pub forfeited: bool,
    /// The place, from 1. An aborted match has none.
    pub rank: Option<u8>,
}

impl MatchResult {
    /// As its players are told it.
    pub fn ending(&self) -> Ending {
        match &self.aborted {
            Some(reason) => Ending::Aborted { reason: reason.clone() },
            None => Ending::Finished {
                ranks: self.players.iter().filter_map(|player| player.rank).collect(),
                forfeited: Seat::first(self.players.len())
                    .filter(|seat| self.players[*seat].forfeited)
                    .collect(),
                details: Json::new(&self.details).unwrap_or_default(),
            },
        }
    }
}

/// How long finished matches are kept. Saved data is kept for good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retention {
    /// The default is 30 days.
    pub max_age: Duration,
    /// For all results and their histories together. The default is 2 GiB.
    pub max_bytes: u64,
}

impl Default for Retention {
    fn default() -> Retention {
        Retention { max_age: Duration::from_secs(30 * 24 * 60 * 60), max_bytes: 2 << 30 }
    }
}

impl Retention {
    /// Whether the oldest match must go. One from the last minute never does: a restart, and a
    /// player who was cut off, still need to find it.
    pub fn expires(&self, ended_at_ms: u64, total_bytes: u64, now_ms: u64) -> bool {
        let age = Duration::from_millis(now_ms.saturating_sub(ended_at_ms));
        age > Duration::from_secs(60) && (age > self.max_age || total_bytes > self.max_bytes)
    }
}

impl<S: Storage + ?Sized> Storage for std::sync::Arc<S> {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        (**self).secret(fresh)
    }

    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
        (**self).saved(game_id, player_id)
    }

    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        (**self).result(match_id)
    }

    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        (**self).commit(chapters, matches)
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        (**self).prune(retention, now_ms)
    }
}

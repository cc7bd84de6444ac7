//! What outlasts a match: its result, its history, and its players' saved data and ratings.

mod memory;
mod rating;
mod result;
#[cfg(feature = "sqlite")]
mod sqlite;
mod wrappers;

pub use memory::MemoryStorage;
pub use rating::{Board, BoardPage, Cursor, Ranked, Rating};
pub use result::{MatchResult, PlayerResult};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStorage;
#[cfg(feature = "server")]
pub(crate) use wrappers::Guarded;

use std::ops::RangeInclusive;
use std::time::Duration;

use xworld_shared::abi::SavedValues;

/// Where a host keeps things. Its methods may block: a server calls them on threads of their own,
/// of which only one commits.
///
/// Without its own `history`, `rating` and `leaderboard`, players have none of those. Without
/// `undelivered` and `delivered`, a server that has a handler for results does not start. Without
/// `replay_versions`, no release can be cleaned up.
#[allow(unused_variables)]
pub trait Storage: Send + Sync + 'static {
    /// The server's secret, with which it signs guests' tokens. The first call stores `fresh`, and
    /// every call gives what was stored.
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError>;

    /// A player's saved data in a game. With none, it is empty and its revision is 0.
    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError>;

    /// A finished match's result, while it is kept or undelivered.
    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError>;

    /// Up to `limit` of a player's kept results, in one game or all, newest first. Each has a number
    /// that rises from commit to commit, and `before` leaves out those from that number up.
    fn history(
        &self,
        player_id: &str,
        game_id: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<(u64, MatchResult)>, StorageError> {
        Ok(Vec::new())
    }

    /// A player's rating, if they have played a rated match on that board.
    fn rating(&self, board: Board, player_id: &str) -> Result<Option<Rating>, StorageError> {
        Ok(None)
    }

    /// Up to `limit` of a board's players, from the top or `after` one of them, and `player_id`.
    fn leaderboard(
        &self,
        board: Board,
        after: Option<Cursor>,
        limit: usize,
        player_id: &str,
    ) -> Result<BoardPage, StorageError> {
        Ok(BoardPage::default())
    }

    /// Stores `chapters` and `matches`, all or none, and returns once they would survive a loss of
    /// power. Gives one [`Commit`] for each match, taking them in order.
    ///
    /// A chapter that is already there is replaced. A match whose id already has a result changes
    /// nothing, and counts as stored. A `rated` result goes through [`MatchResult::rate`], and is
    /// stored with the ratings that this gives.
    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError>;

    /// Up to `limit` of the results that were committed with `deliver` and have not been
    /// [`delivered`](Self::delivered), which no pruning touches. Each has a number, from 1, that
    /// rises from commit to commit. They come in that order, from the first `after` that one.
    fn undelivered(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, MatchResult)>, StorageError> {
        Err(StorageError::new("it keeps no results for delivery"))
    }

    /// Forgets the undelivered results with these numbers.
    fn delivered(&self, numbers: &[u64]) -> Result<(), StorageError> {
        Ok(())
    }

    /// For the kept matches of a game, each distinct range from a `first_version` to the result's
    /// `version`. Replaying them takes those versions.
    fn replay_versions(&self, game_id: &str) -> Result<Vec<RangeInclusive<u32>>, StorageError> {
        Err(StorageError::new("it does not say which versions its matches were played on"))
    }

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
    /// The version that it started on, which a live patch may have moved it from.
    pub first_version: u32,
    /// The end of its history.
    pub last_chapter: Chapter,
    /// Whether its result joins the [`undelivered`](Storage::undelivered) ones.
    pub deliver: bool,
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

/// How long finished matches are kept. Saved data and ratings are kept for good.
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

//! Storage that passes each call on to other storage.

use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use super::{
    Board, BoardPage, Chapter, Commit, Cursor, FinishedMatch, MatchResult, Rating, Retention,
    Saved, Storage, StorageError,
};

/// Implements every method of [`Storage`] as `$around(|| $inner(self).method(..))`.
macro_rules! forward_storage {
    ($inner:expr, $around:expr) => {
        forward_storage! {
            $inner, $around,
            secret(fresh: [u8; 32]) -> [u8; 32];
            saved(game_id: &str, player_id: &str) -> Saved;
            result(match_id: &str) -> Option<MatchResult>;
            history(player_id: &str, game_id: Option<&str>, before: Option<u64>, limit: usize) -> Vec<(u64, MatchResult)>;
            rating(board: Board, player_id: &str) -> Option<Rating>;
            leaderboard(board: Board, after: Option<Cursor>, limit: usize, player_id: &str) -> BoardPage;
            commit(chapters: &[Chapter], matches: &[FinishedMatch]) -> Vec<Commit>;
            undelivered(after: u64, limit: usize) -> Vec<(u64, MatchResult)>;
            delivered(numbers: &[u64]) -> ();
            replay_versions(game_id: &str) -> Vec<RangeInclusive<u32>>;
            prune(retention: &Retention, now_ms: u64) -> bool;
        }
    };
    ($inner:expr, $around:expr, $($method:ident($($name:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($name: $type),*) -> Result<$output, StorageError> {
            $around(|| $inner(self).$method($($name),*))
        }
    )*};
}

impl<S: Storage + ?Sized> Storage for Arc<S> {
    forward_storage!(<Self as Deref>::deref, call);
}

fn call<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Turns a panic in someone's own storage into an error. It would otherwise end the thread that
/// stores results, and no match would ever finish again.
#[cfg(feature = "server")]
pub(crate) struct Guarded<S>(pub S);

#[cfg(feature = "server")]
impl<S: Storage> Guarded<S> {
    fn inner(&self) -> &S {
        &self.0
    }

    fn guard<T>(call: impl FnOnce() -> Result<T, StorageError>) -> Result<T, StorageError> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(call))
            .unwrap_or_else(|_| Err(StorageError::new("it panicked")))
    }
}

#[cfg(feature = "server")]
impl<S: Storage> Storage for Guarded<S> {
    forward_storage!(Self::inner, Self::guard);
}

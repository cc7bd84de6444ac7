//! Turns a panic in someone's own storage into an error. It would otherwise end the thread that
//! stores results, and no match would ever finish again.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::storage::{
    Chapter, Commit, FinishedMatch, MatchResult, Retention, Saved, Storage, StorageError,
};

pub(super) struct Guarded<S>(pub S);

fn guard<T>(call: impl FnOnce() -> Result<T, StorageError>) -> Result<T, StorageError> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(StorageError::new("it panicked")))
}

impl<S: Storage> Storage for Guarded<S> {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        guard(|| self.0.secret(fresh))
    }

    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
        guard(|| self.0.saved(game_id, player_id))
    }

    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        guard(|| self.0.result(match_id))
    }

    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        guard(|| self.0.commit(chapters, matches))
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        guard(|| self.0.prune(retention, now_ms))
    }
}

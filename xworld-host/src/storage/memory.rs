//! Storage that lasts as long as the process.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;

use super::{Chapter, Commit, FinishedMatch, MatchResult, Retention, Saved, Storage, StorageError};

/// Keeps results and saved data in memory, for tests and tools. It keeps no histories.
#[derive(Default)]
pub struct MemoryStorage(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    secret: Option<[u8; 32]>,
    saved: HashMap<(String, String), Saved>,
    results: HashMap<String, MatchResult>,
    /// The results' ids and sizes, oldest first.
    order: VecDeque<(String, u64)>,
    bytes: u64,
}

impl MemoryStorage {
    /// The results that it has, oldest first.
    pub fn results(&self) -> Vec<MatchResult> {
        let contents = self.0.lock();
        contents.order.iter().map(|(match_id, _)| contents.results[match_id].clone()).collect()
    }
}

impl Contents {
    fn saved(&self, game_id: &str, player_id: &str) -> Saved {
        self.saved.get(&(game_id.into(), player_id.into())).cloned().unwrap_or_default()
    }

    fn commit(&mut self, FinishedMatch { result, saves, .. }: &FinishedMatch) -> Commit {
        if self.results.contains_key(&result.match_id) {
            return Commit::Stored;
        }
        let current: Vec<Saved> =
            saves.iter().map(|saves| self.saved(&result.game_id, &saves.player_id)).collect();
        if saves.iter().zip(&current).any(|(saves, current)| saves.revision != current.revision) {
            return Commit::Outdated(current);
        }
        for saves in saves.iter().filter(|saves| !saves.values.is_empty()) {
            let saved =
                self.saved.entry((result.game_id.clone(), saves.player_id.clone())).or_default();
            saved.revision += 1;
            saved.values.extend(saves.values.clone());
        }
        let bytes = serde_json::to_vec(result).map_or(0, |json| json.len() as u64);
        self.bytes += bytes;
        self.order.push_back((result.match_id.clone(), bytes));
        self.results.insert(result.match_id.clone(), result.clone());
        Commit::Stored
    }
}

impl Storage for MemoryStorage {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        Ok(*self.0.lock().secret.get_or_insert(fresh))
    }

    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
        Ok(self.0.lock().saved(game_id, player_id))
    }

    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        Ok(self.0.lock().results.get(match_id).cloned())
    }

    fn commit(
        &self,
        _: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        let mut contents = self.0.lock();
        Ok(matches.iter().map(|finished| contents.commit(finished)).collect())
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        let Contents { results, order, bytes, .. } = &mut *self.0.lock();
        while let Some((match_id, size)) = order.pop_front_if(|(match_id, _)| {
            retention.expires(results[match_id].ended_at_ms, *bytes, now_ms)
        }) {
            results.remove(&match_id);
            *bytes -= size;
        }
        Ok(false)
    }
}

//! Storage that lasts as long as the process.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::RangeInclusive;

use parking_lot::Mutex;

use super::{
    Board, BoardPage, Chapter, Commit, Cursor, FinishedMatch, MatchResult, Ranked, Rating,
    Retention, Saved, Storage, StorageError,
};

/// Keeps everything but chapters in memory, for tests and tools. It has no indexes: a leaderboard
/// or a player's history goes through all there is.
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
    /// How many results have been deleted from the front of `order`.
    pruned: u64,
    /// By game, mode and player.
    ratings: HashMap<[String; 3], (Rating, Ranked)>,
    changes: u64,
    undelivered: BTreeMap<u64, MatchResult>,
}

fn key(Board { game_id, mode }: Board, player_id: &str) -> [String; 3] {
    [game_id, mode, player_id].map(String::from)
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

    fn rating(&self, board: Board, player_id: &str) -> Option<Rating> {
        self.ratings.get(&key(board, player_id)).map(|(rating, _)| *rating)
    }

    fn rate(&mut self, result: &mut MatchResult) {
        let before = result
            .players
            .iter()
            .map(|player| self.rating(result.board(), &player.id).unwrap_or_default());
        let after = result.rate(&Vec::from_iter(before));
        for (player, rating) in result.players.iter().zip(after).filter(|(player, _)| !player.ai) {
            self.changes += 1;
            let ranked = Ranked {
                player_id: player.id.clone(),
                name: player.name.clone(),
                rank: 0,
                matches: rating.matches,
                cursor: Cursor { points: rating.points(), since: self.changes },
            };
            self.ratings.insert(key(result.board(), &player.id), (rating, ranked));
        }
    }

    fn commit(&mut self, FinishedMatch { result, saves, deliver, .. }: &FinishedMatch) -> Commit {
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
        let mut result = result.clone();
        if result.rated {
            self.rate(&mut result);
        }
        let bytes = serde_json::to_vec(&result).map_or(0, |json| json.len() as u64);
        self.bytes += bytes;
        self.order.push_back((result.match_id.clone(), bytes));
        if *deliver {
            self.undelivered.insert(self.pruned + self.order.len() as u64, result.clone());
        }
        self.results.insert(result.match_id.clone(), result);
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
        let Contents { results, undelivered, pruned, .. } = &*self.0.lock();
        let mut outlasting = undelivered.range(..=pruned).map(|(_, result)| result);
        Ok(results
            .get(match_id)
            .or_else(|| outlasting.find(|result| result.match_id == match_id))
            .cloned())
    }

    fn history(
        &self,
        player_id: &str,
        game_id: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<(u64, MatchResult)>, StorageError> {
        let Contents { results, order, pruned, .. } = &*self.0.lock();
        let numbered = order
            .iter()
            .enumerate()
            .map(|(at, (match_id, _))| (pruned + at as u64, &results[match_id]));
        let wanted = numbered.rev().filter(|(number, result)| {
            before.is_none_or(|before| *number < before)
                && game_id.is_none_or(|game_id| game_id == result.game_id)
                && result.seat_of(player_id).is_some()
        });
        Ok(wanted.take(limit).map(|(number, result)| (number, result.clone())).collect())
    }

    fn rating(&self, board: Board, player_id: &str) -> Result<Option<Rating>, StorageError> {
        Ok(self.0.lock().rating(board, player_id))
    }

    fn leaderboard(
        &self,
        board: Board,
        after: Option<Cursor>,
        limit: usize,
        player_id: &str,
    ) -> Result<BoardPage, StorageError> {
        let contents = self.0.lock();
        let order = |cursor: Cursor| (Reverse(cursor.points), cursor.since);
        let on_board = contents
            .ratings
            .iter()
            .filter(|([game_id, mode, _], _)| Board { game_id, mode } == board);
        let mut all: Vec<&Ranked> = on_board.map(|(_, (_, ranked))| ranked).collect();
        all.sort_by_key(|ranked| order(ranked.cursor));
        let with_rank = |ranked: &&Ranked| Ranked {
            rank: 1 + all.partition_point(|other| other.cursor.points > ranked.cursor.points)
                as u64,
            ..Ranked::clone(ranked)
        };
        let page = all.iter().filter(|ranked| Some(order(ranked.cursor)) > after.map(order));
        Ok(BoardPage {
            entries: page.take(limit).map(with_rank).collect(),
            own: all.iter().find(|ranked| ranked.player_id == player_id).map(with_rank),
            players: all.len() as u64,
        })
    }

    fn commit(
        &self,
        _: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        let mut contents = self.0.lock();
        Ok(matches.iter().map(|finished| contents.commit(finished)).collect())
    }

    fn undelivered(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, MatchResult)>, StorageError> {
        let contents = self.0.lock();
        Ok(contents
            .undelivered
            .range(after + 1..)
            .take(limit)
            .map(|(number, result)| (*number, result.clone()))
            .collect())
    }

    fn delivered(&self, numbers: &[u64]) -> Result<(), StorageError> {
        let mut contents = self.0.lock();
        numbers.iter().for_each(|number| drop(contents.undelivered.remove(number)));
        Ok(())
    }

    /// With no chapters, there is nothing to replay.
    fn replay_versions(&self, _: &str) -> Result<Vec<RangeInclusive<u32>>, StorageError> {
        Ok(Vec::new())
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        let Contents { results, order, bytes, pruned, .. } = &mut *self.0.lock();
        while let Some((match_id, size)) = order.pop_front_if(|(match_id, _)| {
            retention.expires(results[match_id].ended_at_ms, *bytes, now_ms)
        }) {
            results.remove(&match_id);
            *bytes -= size;
            *pruned += 1;
        }
        Ok(false)
    }
}

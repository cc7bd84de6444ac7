//! Ratings and leaderboards in SQLite.
//!
//! A rank is a sum over the few thousand values that ratings take, however many players have them.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use crate::storage::{Board, BoardPage, Cursor, MatchResult, Ranked, Rating};

/// What a transaction's matches add to the counts, which is written once for all of them.
#[derive(Default)]
pub(super) struct Tally {
    counts: BTreeMap<String, BTreeMap<i32, i64>>,
    /// The last `since` that was given out, once that has been read.
    changes: Option<i64>,
}

impl Tally {
    fn next_change(&mut self, database: &Connection) -> Result<i64> {
        let stored =
            || database.query_one("SELECT rating_changes FROM server", [], |row| row.get(0));
        let last = self.changes.map_or_else(stored, Ok)?;
        Ok(*self.changes.insert(last + 1))
    }

    pub fn store(self, database: &Connection) -> Result<()> {
        let Some(changes) = self.changes else { return Ok(()) };
        database.prepare_cached("UPDATE server SET rating_changes = ?")?.execute([changes])?;
        let mut add = database.prepare_cached(
            "INSERT INTO rating_counts VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET players = players + excluded.players",
        )?;
        for (board, counts) in self.counts {
            for (points, players) in counts.into_iter().filter(|(_, players)| *players != 0) {
                add.execute(params![board, points, players])?;
            }
        }
        Ok(())
    }
}

pub(super) fn name(Board { game_id, mode }: Board) -> String {
    format!("{game_id}/{mode}")
}

pub(super) fn rating(
    database: &Connection,
    board: &str,
    player_id: &str,
) -> Result<Option<Rating>> {
    let mut select = database.prepare_cached(
        "SELECT mean, deviation, matches FROM ratings WHERE board = ? AND player_id = ?",
    )?;
    let read =
        |row: &Row| Ok(Rating { mean: row.get(0)?, deviation: row.get(1)?, matches: row.get(2)? });
    select.query_one([board, player_id], read).optional()
}

pub(super) fn apply(
    database: &Connection,
    result: &mut MatchResult,
    tally: &mut Tally,
) -> Result<()> {
    let board = name(result.board());
    let known = result.players.iter().map(|player| rating(database, &board, &player.id));
    let known = known.collect::<Result<Vec<_>>>()?;
    let after = result.rate(&Vec::from_iter(known.iter().map(|rating| rating.unwrap_or_default())));
    let mut replace = database
        .prepare_cached("INSERT OR REPLACE INTO ratings VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (seat, player) in result.players.iter().enumerate().filter(|(_, player)| !player.ai) {
        let (Rating { mean, deviation, matches }, points) = (after[seat], after[seat].points());
        let since = tally.next_change(database)?;
        replace.execute(params![
            board,
            player.id,
            player.name,
            mean,
            deviation,
            matches,
            points,
            since
        ])?;
        let counts = tally.counts.entry(board.clone()).or_default();
        *counts.entry(points).or_default() += 1;
        if let Some(old) = known[seat] {
            *counts.entry(old.points()).or_default() -= 1;
        }
    }
    Ok(())
}

pub(super) fn page(
    database: &Connection,
    board: &str,
    after: Option<Cursor>,
    limit: usize,
    player_id: &str,
) -> Result<BoardPage> {
    // How many are ahead of each number of points.
    let (mut ahead, mut players) = (Vec::new(), 0);
    let mut counts = database.prepare_cached(
        "SELECT points, players FROM rating_counts WHERE board = ? ORDER BY points DESC",
    )?;
    for row in counts.query_map([board], |row| <(i32, i64)>::try_from(row))? {
        let (points, count) = row?;
        ahead.push((points, players));
        players += count as u64;
    }
    let read = |row: &Row| {
        let cursor = Cursor { points: row.get(3)?, since: row.get::<_, i64>(4)? as u64 };
        let place = ahead.get(ahead.partition_point(|(points, _)| *points > cursor.points));
        let rank = 1 + place.map_or(players, |(_, ahead)| *ahead);
        Ok(Ranked { player_id: row.get(0)?, name: row.get(1)?, matches: row.get(2)?, rank, cursor })
    };
    let select = |filter: &str| {
        database.prepare_cached(&format!(
            "SELECT player_id, name, matches, points, since FROM ratings WHERE board = ? AND {filter}"
        ))
    };

    // Two queries, because the index cannot seek by a pair whose halves run in opposite orders.
    let Cursor { points, since } = after.unwrap_or(Cursor { points: i32::MAX, since: 0 });
    let mut entries = select("points = ? AND since > ? ORDER BY since LIMIT ?")?
        .query_map(params![board, points, since as i64, limit as i64], read)?
        .collect::<Result<Vec<_>>>()?;
    let mut lower = select("points < ? ORDER BY points DESC, since LIMIT ?")?;
    for entry in lower.query_map(params![board, points, (limit - entries.len()) as i64], read)? {
        entries.push(entry?);
    }
    let own = select("player_id = ?")?.query_one([board, player_id], read).optional()?;
    Ok(BoardPage { entries, own, players })
}

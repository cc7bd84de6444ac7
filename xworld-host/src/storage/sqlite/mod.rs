//! Storage in one SQLite file.

mod ratings;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{
    Connection, OptionalExtension, Params, Statement, Transaction, TransactionBehavior, params,
};
use rusqlite_migration::{M, Migrations};
use xworld_shared::Json;

use super::{
    Board, BoardPage, Chapter, Commit, Cursor, FinishedMatch, MatchResult, Rating, Retention,
    Saved, Storage, StorageError,
};

/// `PRAGMA user_version` counts those that have been applied. Only ever add to the end.
const MIGRATIONS: &[M] = &[M::up(include_str!("1.sql")), M::up(include_str!("2.sql"))];

const PRUNED_AT_ONCE: usize = 500;

/// The default storage of a server.
pub struct SqliteStorage {
    writer: Mutex<Connection>,
    /// Its own connection, so that a read never waits for a sync.
    reader: Mutex<Connection>,
    /// For leaderboards and history, so that no match waits for someone browsing those.
    browser: Mutex<Connection>,
}

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> StorageError {
        StorageError::new(error)
    }
}

impl SqliteStorage {
    /// Opens the database at `path`, making or migrating it as needed.
    pub fn open(path: impl AsRef<Path>) -> Result<SqliteStorage, StorageError> {
        let mut writer = Connection::open(&path)?;
        // Ratings are written all over the file. A page that is written often should reach the log
        // once in a commit, and the file once in many.
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA wal_autocheckpoint = 16384; PRAGMA journal_size_limit = 134217728;
             PRAGMA cache_size = -16384;",
        )?;
        let found: usize =
            writer.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
        if found > MIGRATIONS.len() {
            let known = MIGRATIONS.len();
            return Err(StorageError::new(format!(
                "a later XWorld wrote it: it has format {found}, and this one reads up to {known}"
            )));
        }
        Migrations::from_slice(MIGRATIONS).to_latest(&mut writer).map_err(StorageError::new)?;
        let reader = || -> rusqlite::Result<Mutex<Connection>> {
            let reader = Connection::open(&path)?;
            reader.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -1024;")?;
            Ok(reader.into())
        };
        Ok(SqliteStorage { writer: writer.into(), reader: reader()?, browser: reader()? })
    }

    fn write<T>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }
}

fn saved(database: &Connection, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
    let mut select = database.prepare_cached(
        "SELECT key, revision, value FROM saves WHERE game_id = ? AND player_id = ?",
    )?;
    let (mut rows, mut saved) = (select.query([game_id, player_id])?, Saved::default());
    while let Some(row) = rows.next()? {
        saved.revision = saved.revision.max(row.get::<_, i64>(1)? as u64);
        saved.values.insert(
            row.get(0)?,
            Json::parse(&row.get::<_, String>(2)?).map_err(StorageError::new)?,
        );
    }
    Ok(saved)
}

fn parse_result(json: &str) -> Result<MatchResult, StorageError> {
    serde_json::from_str(json).map_err(StorageError::new)
}

/// The rows of a query for a serial and a result.
fn numbered_results(
    select: &mut Statement,
    params: impl Params,
) -> Result<Vec<(u64, MatchResult)>, StorageError> {
    let rows = select.query_map(params, |row| <(i64, String)>::try_from(row))?;
    rows.map(|row| {
        row.map_err(Into::into).and_then(|(serial, json)| Ok((serial as u64, parse_result(&json)?)))
    })
    .collect()
}

fn insert_chapter(database: &Connection, chapter: &Chapter) -> rusqlite::Result<()> {
    let mut insert = database.prepare_cached("INSERT OR REPLACE INTO chapters VALUES (?, ?, ?)")?;
    insert.execute(params![chapter.match_id, chapter.number, chapter.bytes]).map(drop)
}

/// What a transaction's matches add up to, which is written once for all of them.
#[derive(Default)]
struct Totals<'a> {
    ratings: ratings::Tally,
    bytes: i64,
    /// By game, first version and last.
    last_serials: BTreeMap<(&'a str, u32, u32), i64>,
}

impl Totals<'_> {
    fn store(self, database: &Connection) -> rusqlite::Result<()> {
        database
            .prepare_cached("UPDATE server SET match_bytes = match_bytes + ?")?
            .execute([self.bytes])?;
        let mut note = database
            .prepare_cached("INSERT OR REPLACE INTO played_versions VALUES (?, ?, ?, ?)")?;
        for ((game_id, first, last), serial) in self.last_serials {
            note.execute(params![game_id, first, last, serial])?;
        }
        self.ratings.store(database)
    }
}

fn commit_match<'a>(
    database: &Connection,
    finished: &'a FinishedMatch,
    totals: &mut Totals<'a>,
) -> Result<Commit, StorageError> {
    let FinishedMatch { result, saves, first_version, last_chapter, deliver } = finished;
    if database
        .prepare_cached("SELECT 1 FROM matches WHERE match_id = ?")?
        .exists([&result.match_id])?
    {
        return Ok(Commit::Stored);
    }
    let current = saves.iter().map(|saves| saved(database, &result.game_id, &saves.player_id));
    let current = current.collect::<Result<Vec<_>, _>>()?;
    if saves.iter().zip(&current).any(|(saves, current)| saves.revision != current.revision) {
        return Ok(Commit::Outdated(current));
    }
    let mut save =
        database.prepare_cached("INSERT OR REPLACE INTO saves VALUES (?, ?, ?, ?, ?)")?;
    for saves in saves {
        for (key, value) in &saves.values {
            save.execute(params![
                result.game_id,
                saves.player_id,
                key,
                saves.revision as i64 + 1,
                value.as_str()
            ])?;
        }
    }
    insert_chapter(database, last_chapter)?;
    let mut result = result.clone();
    if result.rated {
        ratings::apply(database, &mut result, &mut totals.ratings)?;
    }
    let json = serde_json::to_string(&result).map_err(StorageError::new)?;
    let mut measure =
        database.prepare_cached("SELECT sum(length(bytes)) FROM chapters WHERE match_id = ?")?;
    let bytes =
        json.len() as i64 + measure.query_one([&result.match_id], |row| row.get::<_, i64>(0))?;
    let MatchResult { match_id, game_id, version, ended_at_ms, players, .. } = &result;
    let mut insert =
        database.prepare_cached("INSERT INTO matches VALUES (NULL, ?, ?, ?, ?, ?, ?)")?;
    let serial =
        insert.insert(params![match_id, game_id, version, *ended_at_ms as i64, bytes, json])?;
    if *deliver {
        database
            .prepare_cached("INSERT OR IGNORE INTO undelivered VALUES (?, ?, ?)")?
            .execute(params![serial, match_id, json])?;
    }
    let mut appear =
        database.prepare_cached("INSERT OR IGNORE INTO appearances VALUES (?, ?, ?)")?;
    for player in players.iter().filter(|player| !player.ai) {
        appear.execute(params![player.id, serial, game_id])?;
    }
    totals.bytes += bytes;
    totals.last_serials.insert((&finished.result.game_id, *first_version, *version), serial);
    Ok(Commit::Stored)
}

impl Storage for SqliteStorage {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        self.write(|database| {
            database.execute("UPDATE server SET secret = ? WHERE secret IS NULL", [fresh])?;
            Ok(database.query_one("SELECT secret FROM server", [], |row| row.get(0))?)
        })
    }

    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
        saved(&self.reader.lock(), game_id, player_id)
    }

    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        let reader = self.reader.lock();
        let mut select = reader.prepare_cached(
            "SELECT result FROM matches WHERE match_id = ?1
             UNION ALL SELECT result FROM undelivered WHERE match_id = ?1 LIMIT 1",
        )?;
        let json: Option<String> = select.query_one([match_id], |row| row.get(0)).optional()?;
        json.as_deref().map(parse_result).transpose()
    }

    fn history(
        &self,
        player_id: &str,
        game_id: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<(u64, MatchResult)>, StorageError> {
        let browser = self.browser.lock();
        let mut select = browser.prepare_cached(
            "SELECT serial, result FROM appearances a JOIN matches ON serial = match_serial
             WHERE player_id = ?1 AND match_serial < ?2 AND (?3 IS NULL OR a.game_id = ?3)
             ORDER BY match_serial DESC LIMIT ?4",
        )?;
        let before = before.and_then(|before| i64::try_from(before).ok()).unwrap_or(i64::MAX);
        numbered_results(&mut select, params![player_id, before, game_id, limit as i64])
    }

    fn rating(&self, board: Board, player_id: &str) -> Result<Option<Rating>, StorageError> {
        Ok(ratings::rating(&self.reader.lock(), &ratings::name(board), player_id)?)
    }

    fn leaderboard(
        &self,
        board: Board,
        after: Option<Cursor>,
        limit: usize,
        player_id: &str,
    ) -> Result<BoardPage, StorageError> {
        // One transaction, so that the ranks and the rows are of one moment.
        Ok(ratings::page(
            &*self.browser.lock().transaction()?,
            &ratings::name(board),
            after,
            limit,
            player_id,
        )?)
    }

    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        self.write(|database| {
            chapters.iter().try_for_each(|chapter| insert_chapter(database, chapter))?;
            let mut totals = Totals::default();
            let commits =
                matches.iter().map(|finished| commit_match(database, finished, &mut totals));
            let commits = commits.collect::<Result<_, _>>()?;
            totals.store(database)?;
            Ok(commits)
        })
    }

    fn undelivered(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, MatchResult)>, StorageError> {
        let browser = self.browser.lock();
        let mut select = browser.prepare_cached(
            "SELECT match_serial, result FROM undelivered WHERE match_serial > ? ORDER BY match_serial LIMIT ?",
        )?;
        numbered_results(&mut select, [after as i64, limit as i64])
    }

    fn delivered(&self, numbers: &[u64]) -> Result<(), StorageError> {
        self.write(|database| {
            let mut delete =
                database.prepare_cached("DELETE FROM undelivered WHERE match_serial = ?")?;
            Ok(numbers.iter().try_for_each(|number| delete.execute([*number as i64]).map(drop))?)
        })
    }

    fn replay_versions(&self, game_id: &str) -> Result<Vec<RangeInclusive<u32>>, StorageError> {
        let browser = self.browser.lock();
        let mut select = browser.prepare_cached(
            "SELECT first_version, version FROM played_versions
             WHERE game_id = ? AND last_serial >= (SELECT min(serial) FROM matches)",
        )?;
        let ranges = select.query_map([game_id], |row| Ok(row.get(0)?..=row.get(1)?))?;
        Ok(ranges.collect::<Result<_, _>>()?)
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        self.write(|database| {
            let mut total: i64 =
                database.query_one("SELECT match_bytes FROM server", [], |row| row.get(0))?;
            let mut select = database.prepare_cached(
                "SELECT serial, ended_at_ms, bytes, result FROM matches ORDER BY serial LIMIT 1",
            )?;
            for _ in 0..PRUNED_AT_ONCE {
                let oldest = select
                    .query_one([], |row| <(i64, i64, i64, String)>::try_from(row))
                    .optional()?;
                let expired = oldest.filter(|(_, ended_at_ms, ..)| {
                    retention.expires(*ended_at_ms as u64, total as u64, now_ms)
                });
                let Some((serial, _, bytes, json)) = expired else { return Ok(false) };
                let MatchResult { match_id, players, .. } = parse_result(&json)?;
                for player in players {
                    database
                        .prepare_cached(
                            "DELETE FROM appearances WHERE player_id = ? AND match_serial = ?",
                        )?
                        .execute(params![player.id, serial])?;
                }
                total -= bytes;
                database
                    .prepare_cached("DELETE FROM chapters WHERE match_id = ?")?
                    .execute([&match_id])?;
                database
                    .prepare_cached("DELETE FROM matches WHERE match_id = ?")?
                    .execute([&match_id])?;
                database.prepare_cached("UPDATE server SET match_bytes = ?")?.execute([total])?;
            }
            Ok(true)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_of_the_first_format_opens_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let result = MatchResult { match_id: "a".into(), version: 3, ..MatchResult::default() };
        let mut old = Connection::open(&path).unwrap();
        Migrations::from_slice(MIGRATIONS).to_version(&mut old, 1).unwrap();
        let json = serde_json::to_string(&result).unwrap();
        old.execute("INSERT INTO matches VALUES (1, 'a', 'duel', 3, 0, 0, ?)", [json]).unwrap();
        drop(old);

        let storage = SqliteStorage::open(&path).unwrap();
        assert_eq!(storage.result("a").unwrap(), Some(result));
        assert_eq!(storage.replay_versions("duel").unwrap(), [1..=3]);
    }
}

//! Storage in one SQLite file.

use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use rusqlite_migration::{M, Migrations};
use xworld_shared::Json;

use super::{Chapter, Commit, FinishedMatch, MatchResult, Retention, Saved, Storage, StorageError};

/// `PRAGMA user_version` counts those that have been applied. Only ever add to the end.
const MIGRATIONS: &[M] = &[M::up(
    "CREATE TABLE server (
         only INTEGER PRIMARY KEY CHECK (only = 1),
         secret BLOB,
         match_bytes INTEGER NOT NULL
     ) STRICT;
     INSERT INTO server VALUES (1, NULL, 0);
     CREATE TABLE matches (
         serial INTEGER PRIMARY KEY AUTOINCREMENT,
         match_id TEXT NOT NULL UNIQUE,
         game_id TEXT NOT NULL,
         version INTEGER NOT NULL,
         ended_at_ms INTEGER NOT NULL,
         bytes INTEGER NOT NULL,
         result TEXT NOT NULL
     ) STRICT;
     CREATE TABLE chapters (
         match_id TEXT NOT NULL,
         number INTEGER NOT NULL,
         bytes BLOB NOT NULL,
         PRIMARY KEY (match_id, number)
     ) STRICT;
     CREATE TABLE saves (
         game_id TEXT NOT NULL,
         player_id TEXT NOT NULL,
         key TEXT NOT NULL,
         revision INTEGER NOT NULL,
         value TEXT NOT NULL,
         PRIMARY KEY (game_id, player_id, key)
     ) STRICT;",
)];

const PRUNED_AT_ONCE: usize = 500;

/// The default storage of a server.
pub struct SqliteStorage {
    writer: Mutex<Connection>,
    /// Its own connection, so that a read never waits for a sync.
    reader: Mutex<Connection>,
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
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -1024;",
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
        let reader = Connection::open(&path)?;
        reader.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -1024;")?;
        Ok(SqliteStorage { writer: writer.into(), reader: reader.into() })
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

fn insert_chapter(database: &Connection, chapter: &Chapter) -> rusqlite::Result<()> {
    let mut insert = database.prepare_cached("INSERT OR REPLACE INTO chapters VALUES (?, ?, ?)")?;
    insert.execute(params![chapter.match_id, chapter.number, chapter.bytes]).map(drop)
}

fn commit_match(database: &Connection, finished: &FinishedMatch) -> Result<Commit, StorageError> {
    let FinishedMatch { result, saves, last_chapter } = finished;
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
    let json = serde_json::to_string(result).map_err(StorageError::new)?;
    let mut measure =
        database.prepare_cached("SELECT sum(length(bytes)) FROM chapters WHERE match_id = ?")?;
    let bytes =
        json.len() as i64 + measure.query_one([&result.match_id], |row| row.get::<_, i64>(0))?;
    let MatchResult { match_id, game_id, version, ended_at_ms, .. } = result;
    let mut insert =
        database.prepare_cached("INSERT INTO matches VALUES (NULL, ?, ?, ?, ?, ?, ?)")?;
    insert.execute(params![match_id, game_id, version, *ended_at_ms as i64, bytes, json])?;
    database.prepare_cached("UPDATE server SET match_bytes = match_bytes + ?")?.execute([bytes])?;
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
        let mut select = reader.prepare_cached("SELECT result FROM matches WHERE match_id = ?")?;
        let json: Option<String> = select.query_one([match_id], |row| row.get(0)).optional()?;
        json.map(|json| serde_json::from_str(&json)).transpose().map_err(StorageError::new)
    }

    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        self.write(|database| {
            chapters.iter().try_for_each(|chapter| insert_chapter(database, chapter))?;
            matches.iter().map(|finished| commit_match(database, finished)).collect()
        })
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        self.write(|database| {
            let mut total: i64 =
                database.query_one("SELECT match_bytes FROM server", [], |row| row.get(0))?;
            let mut select = database.prepare_cached(
                "SELECT match_id, ended_at_ms, bytes FROM matches ORDER BY serial LIMIT 1",
            )?;
            for _ in 0..PRUNED_AT_ONCE {
                let oldest =
                    select.query_one([], |row| <(String, i64, i64)>::try_from(row)).optional()?;
                let expired = oldest.filter(|(_, ended_at_ms, _)| {
                    retention.expires(*ended_at_ms as u64, total as u64, now_ms)
                });
                let Some((match_id, _, bytes)) = expired else { return Ok(false) };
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

//! The studio's accounts, coins and wagers. A balance is the sum of an account's entries.

use std::path::Path;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{Result, SqlitePool, query, query_as, query_scalar};

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, token TEXT NOT NULL UNIQUE);
    CREATE TABLE IF NOT EXISTS wagers (
        id TEXT PRIMARY KEY, stake INTEGER NOT NULL, first TEXT NOT NULL, second TEXT,
        is_settled INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE IF NOT EXISTS entries (account TEXT NOT NULL, wager TEXT NOT NULL, coins INTEGER NOT NULL);
    CREATE INDEX IF NOT EXISTS entries_by_account ON entries (account);";
const OPENING_BALANCE: i64 = 1000;

#[derive(Clone)]
pub struct Ledger(SqlitePool);

pub struct Wager {
    pub id: String,
    pub stake: i64,
    /// One, until someone takes it up.
    pub players: Vec<String>,
}

type Row = (String, i64, String, Option<String>);

fn wager((id, stake, first, second): Row) -> Wager {
    Wager { id, stake, players: [first].into_iter().chain(second).collect() }
}

impl Ledger {
    pub async fn open(path: &Path) -> Result<Ledger> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal);
        // With one connection, transactions take turns.
        let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
        sqlx::raw_sql(SCHEMA).execute(&pool).await?;
        Ok(Ledger(pool))
    }

    /// Gives the new account's token, unless the name is taken.
    pub async fn sign_up(&self, name: &str) -> Result<Option<String>> {
        let insert =
            "INSERT OR IGNORE INTO accounts VALUES (?, hex(randomblob(24))) RETURNING token";
        query_scalar(insert).bind(name).fetch_optional(&self.0).await
    }

    pub async fn account(&self, token: &str) -> Result<Option<String>> {
        query_scalar("SELECT name FROM accounts WHERE token = ?")
            .bind(token)
            .fetch_optional(&self.0)
            .await
    }

    /// The account's balance, and each entry's wager and coins.
    pub async fn statement(&self, name: &str) -> Result<(i64, Vec<(String, i64)>)> {
        let entries: Vec<(String, i64)> =
            query_as("SELECT wager, coins FROM entries WHERE account = ?")
                .bind(name)
                .fetch_all(&self.0)
                .await?;
        Ok((OPENING_BALANCE + entries.iter().map(|entry| entry.1).sum::<i64>(), entries))
    }

    /// Opens the wager or takes it up, and takes the stake if the account has it. Calling it again
    /// changes nothing.
    pub async fn enter(&self, id: &str, name: &str, stake: i64) -> Result<()> {
        let mut transaction = self.0.begin().await?;
        let enter = "
            INSERT INTO wagers (id, stake, first)
            SELECT ?1, ?2, ?3 WHERE ?2 BETWEEN 1 AND ?4 + (SELECT total(coins) FROM entries WHERE account = ?3)
            ON CONFLICT DO UPDATE SET second = ?3
            WHERE second IS NULL AND first != ?3 AND stake = ?2 AND NOT is_settled";
        let entered = query(enter)
            .bind(id)
            .bind(stake)
            .bind(name)
            .bind(OPENING_BALANCE)
            .execute(&mut *transaction)
            .await?;
        if entered.rows_affected() > 0 {
            query("INSERT INTO entries VALUES (?, ?, ?)")
                .bind(name)
                .bind(id)
                .bind(-stake)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await
    }

    /// The wager, if it is the account's and has not been settled.
    pub async fn open_wager(&self, id: &str, name: &str) -> Result<Option<Wager>> {
        let select = "SELECT id, stake, first, second FROM wagers WHERE id = ? AND ? IN (first, second) AND NOT is_settled";
        Ok(query_as(select).bind(id).bind(name).fetch_optional(&self.0).await?.map(wager))
    }

    pub async fn in_play(&self) -> Result<Vec<Wager>> {
        let select = "SELECT id, stake, first, second FROM wagers WHERE second IS NOT NULL AND NOT is_settled";
        Ok(query_as(select).fetch_all(&self.0).await?.into_iter().map(wager).collect())
    }

    /// Pays the winner both stakes or, with none, each their own. Only the first call counts.
    pub async fn settle(&self, id: &str, winner: Option<&str>) -> Result<()> {
        let mut transaction = self.0.begin().await?;
        let close = "UPDATE wagers SET is_settled = 1 WHERE id = ? AND NOT is_settled RETURNING id, stake, first, second";
        if let Some(Wager { stake, players, .. }) =
            query_as(close).bind(id).fetch_optional(&mut *transaction).await?.map(wager)
        {
            for player in
                players.iter().filter(|player| winner.is_none_or(|winner| winner == *player))
            {
                let coins = if winner.is_some() { 2 * stake } else { stake };
                query("INSERT INTO entries VALUES (?, ?, ?)")
                    .bind(player)
                    .bind(id)
                    .bind(coins)
                    .execute(&mut *transaction)
                    .await?;
            }
        }
        transaction.commit().await
    }
}

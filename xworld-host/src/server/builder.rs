//! Configuring a server.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use super::addresses::Proxies;
use super::admission::Admitter;
use super::auth::Authenticator;
use super::courier::ResultHandler;
use super::{
    Admission, AuthError, Cdn, Credentials, HandlerError, Identity, Jwt, Limits, Network, Server,
    Veto,
};
use crate::WorkerOptions;
use crate::package::{PublicKey, TrustedKeys};
use crate::storage::{Guarded, MatchResult, Retention, Storage, StorageError};

/// A server's settings. See [`Server::builder`].
pub struct ServerBuilder {
    pub(super) games: PathBuf,
    pub(super) data: PathBuf,
    pub(super) trusted: TrustedKeys,
    pub(super) threads: NonZeroUsize,
    pub(super) admin_token: Option<String>,
    pub(super) authenticator: Option<Authenticator>,
    pub(super) admitter: Option<Admitter>,
    pub(super) result_handler: Option<ResultHandler>,
    pub(super) guests: Option<bool>,
    pub(super) proxies: Proxies,
    pub(super) cdn: Option<Cdn>,
    pub(super) storage: Option<Arc<dyn Storage>>,
    pub(super) retention: Retention,
    pub(super) workers: WorkerOptions,
    pub(super) limits: Limits,
}

/// Why a server did not start. Nothing in its data folder has been lost.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Another server has the data folder.
    #[error("another server is using the data folder `{}`", .0.display())]
    DataInUse(PathBuf),
    /// The data folder or the journal in it cannot be used.
    #[error("cannot use `{}`: {cause}", path.display())]
    Data {
        /// Which of them.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// Storage failed, or there is none.
    #[error("cannot use the server's storage: {0}")]
    Storage(#[from] StorageError),
    /// Most likely the games folder or the trusted keys are not those of the last run.
    #[error("{matches} matches are waiting to be restored, but no game loads: {cause}")]
    NoGames {
        /// How many are waiting.
        matches: usize,
        /// Why the first one's version did not load.
        cause: String,
    },
    /// A thread, a poll or random numbers could not be had.
    #[error("the operating system refused: {0}")]
    System(#[from] io::Error),
}

impl ServerBuilder {
    pub(super) fn new(games: PathBuf, data: PathBuf) -> ServerBuilder {
        ServerBuilder {
            games,
            data,
            trusted: TrustedKeys::default(),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            admin_token: None,
            authenticator: None,
            admitter: None,
            result_handler: None,
            guests: None,
            proxies: Proxies::default(),
            cdn: None,
            storage: None,
            retention: Retention::default(),
            workers: WorkerOptions::default(),
            limits: Limits::default(),
        }
    }

    /// Loads games that this key has signed. Call it once for each key.
    pub fn trust(mut self, key: PublicKey) -> Self {
        self.trusted.insert(key);
        self
    }

    /// Loads only `game` if this key has signed it. Call it once for each pair.
    pub fn trust_for(mut self, key: PublicKey, game: &str) -> Self {
        self.trusted.insert_for(key, game);
        self
    }

    /// Trusts these keys, in place of any so far.
    pub fn trusted(self, trusted: TrustedKeys) -> Self {
        ServerBuilder { trusted, ..self }
    }

    /// Has clients fetch games' files from here, and from the server only when that fails.
    pub fn cdn(self, cdn: Cdn) -> Self {
        ServerBuilder { cdn: Some(cdn), ..self }
    }

    /// How many threads run rooms. The default is one for each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        ServerBuilder { threads, ..self }
    }

    /// The bearer token of the admin API. Without one, that API refuses everyone.
    pub fn admin_token(self, token: impl Into<String>) -> Self {
        ServerBuilder { admin_token: Some(token.into()).filter(|token| !token.is_empty()), ..self }
    }

    /// Decides who each connection is, in place of guest accounts. It runs on the runtime that
    /// serves the router, within [`Limits::handshake`].
    pub fn authenticator<F>(
        self,
        authenticate: impl Fn(Credentials) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Identity, AuthError>> + Send + 'static,
    {
        ServerBuilder {
            authenticator: Some(Arc::new(move |credentials| Box::pin(authenticate(credentials)))),
            ..self
        }
    }

    /// Signs players in by your login's tokens. It is an [`authenticator`](Self::authenticator).
    pub fn jwt(self, jwt: Jwt) -> Self {
        self.authenticator(move |credentials| std::future::ready(jwt.verify(&credentials)))
    }

    /// Whether a client with no token becomes a guest. By default it does unless there is an
    /// authenticator.
    pub fn guests(self, allowed: bool) -> Self {
        ServerBuilder { guests: Some(allowed), ..self }
    }

    /// Believes the `X-Forwarded-For` of proxies in this network. Call it once for each.
    pub fn trust_proxy(mut self, network: Network) -> Self {
        self.proxies.0.push(network);
        self
    }

    /// Hands every result to `handler` at least once, aborted ones too, across restarts. So make it
    /// idempotent, by `match_id`.
    ///
    /// It runs on the runtime that calls [`start`](Self::start), for up to 32 results at once and
    /// in no fixed order. After an error, a panic or 30 s it is tried again, with backoff, for ever.
    ///
    /// ```
    /// # use xworld_host::server::Server;
    /// let builder = Server::builder("games", "data").on_result(async |result| {
    ///     for winner in result.players.iter().filter(|player| player.rank == Some(1)) {
    ///         println!("{} won {}", winner.id, result.match_id);
    ///     }
    ///     Ok(())
    /// });
    /// ```
    pub fn on_result<F>(self, handler: impl Fn(MatchResult) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        ServerBuilder {
            result_handler: Some(Arc::new(move |result| Box::pin(handler(result)))),
            ..self
        }
    }

    /// Asks `admit` before each [`Action`](super::Action) by which players get into a match. It runs
    /// on the runtime that serves the router. After a panic or 3 s they are refused.
    ///
    /// ```
    /// # use xworld_host::server::{Server, Veto};
    /// let builder = Server::builder("games", "data").admit(async |admission| {
    ///     match admission.players.iter().find(|player| player.id.starts_with("guest-")) {
    ///         Some(_) if admission.mode == "ranked" => Err(Veto::Denied("sign up first".into())),
    ///         _ => Ok(()),
    ///     }
    /// });
    /// ```
    pub fn admit<F>(self, admit: impl Fn(Admission) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Veto>> + Send + 'static,
    {
        ServerBuilder {
            admitter: Some(Arc::new(move |admission| Box::pin(admit(admission)))),
            ..self
        }
    }

    /// As [`on_result`](Self::on_result), with a POST of each result. Any 2xx status takes it.
    #[cfg(feature = "webhook")]
    pub fn result_webhook(self, webhook: super::Webhook) -> Self {
        self.on_result(move |result| webhook.clone().deliver(result))
    }

    /// As [`admit`](Self::admit), with a POST of each [`Admission`]. Any 2xx status lets the players
    /// in, and 403 with `{"reason": "…"}` vetoes them.
    #[cfg(feature = "webhook")]
    pub fn admission_webhook(self, webhook: super::Webhook) -> Self {
        self.admit(move |admission| webhook.clone().admit(admission))
    }

    /// Keeps results and saved data here, in place of SQLite. The journal stays in the data folder.
    pub fn storage(self, storage: impl Storage) -> Self {
        ServerBuilder { storage: Some(Arc::new(Guarded(storage))), ..self }
    }

    /// How long finished matches are kept.
    pub fn retention(self, retention: Retention) -> Self {
        ServerBuilder { retention, ..self }
    }

    /// The limits on games' code.
    pub fn workers(self, workers: WorkerOptions) -> Self {
        ServerBuilder { workers, ..self }
    }

    /// The limits on players and the disk.
    pub fn limits(self, limits: Limits) -> Self {
        ServerBuilder { limits, ..self }
    }

    pub(super) fn gate(&self, secret: &[u8; 32]) -> super::auth::Gate {
        let has_guests = self.guests.unwrap_or(self.authenticator.is_none());
        super::auth::Gate::new(has_guests, self.authenticator.clone(), secret)
    }

    /// Loads the games, restores the matches of the last run and starts the threads. It blocks
    /// until then, and listens on nothing.
    pub fn start(self) -> Result<Server, StartError> {
        super::startup::start(self)
    }
}

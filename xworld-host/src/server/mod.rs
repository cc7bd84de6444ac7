//! The whole server: the WebSocket gateway, sessions, queues, the journal and the lobby page.

mod addresses;
mod admission;
mod allowance;
mod auth;
mod builder;
mod clerk;
mod courier;
mod delivery;
mod events;
mod http;
mod limits;
mod lobby;
mod matches;
mod matchmaking;
mod net;
mod records;
mod refusal;
mod releases;
mod shared;
#[cfg(feature = "simulation")]
#[doc(hidden)]
pub mod simulation;
mod startup;
mod status;
mod tables;
mod task;
mod threads;
mod waiting;
#[cfg(feature = "webhook")]
mod webhook;

pub use addresses::{Network, NetworkError};
pub use admission::{Action, Admission, Veto};
pub use allowance::{Rate, RateError};
pub use auth::{AuthError, Credentials, Identity, Jwt, JwtError};
pub use builder::{ServerBuilder, StartError};
pub use courier::HandlerError;
pub use delivery::{Cdn, CdnError};
pub use events::{Event, Events};
pub use http::Listener;
#[cfg(feature = "tls")]
pub use http::{Tls, TlsError};
pub use limits::Limits;
pub use matches::{
    CreatedMatch, Invitee, MatchError, NewMatch, RoomFilter, RoomInfo, RoomPhase, RoomPlayer,
};
pub use status::{GameStatus, PatchStatus, Status, Stayed, ThreadStatus};
#[cfg(feature = "webhook")]
pub use webhook::{Webhook, WebhookError};
#[cfg(feature = "playground")]
pub(crate) use {
    delivery::public_file,
    http::page::{Web, embedded},
};

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Registry;
use crate::storage::Storage;
use net::Address;
use shared::Shared;
use threads::Threads;

/// How long stopping waits for a slow disk. What is not stored by then is in the journal.
const STOP_LIMIT: Duration = Duration::from_secs(5);

/// A running server. Clones share it, and it stops when the last of them and of its routers goes.
///
/// ```
/// use xworld_host::package::SigningKey;
/// use xworld_host::server::{Listener, Server};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (folder, studio_key) = (tempfile::tempdir()?, SigningKey::generate()?.public_key());
/// # let (games, data, stop_signal) = (folder.path().join("games"), folder.path().join("data"), async {});
/// let server = Server::builder(games, data).trust(studio_key).start()?;
/// let listener = Listener::bind("127.0.0.1:0").await?;
/// tokio::select! { () = server.serve(listener) => {}, () = stop_signal => {} }
/// server.shutdown().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    lobby: Address<lobby::Mail>,
    room_threads: Vec<Address<tables::Mail>>,
    storage: Arc<dyn Storage>,
    /// The watcher's thread owns it, so it goes when the server stops.
    depot: Weak<releases::Depot>,
    delivery: delivery::Delivery,
    /// The connections that are being told why they are refused.
    refused: addresses::Census,
    admin_token: Option<String>,
    running: Mutex<Option<Running>>,
}

/// Dropping it stops the threads.
struct Running {
    shared: Arc<Shared>,
    lobby: Address<lobby::Mail>,
    room_threads: Vec<Address<tables::Mail>>,
    threads: Option<Threads>,
    stop_watching: Option<Sender<()>>,
    /// Keeps other servers out of the data folder.
    _lock: File,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop_watching = None;
        self.lobby.send(lobby::Mail::Stop);
        self.shared.stopped.store(true, Relaxed);
        self.shared.courier.iter().for_each(|bell| bell.notify_one());
        self.room_threads.iter().for_each(|thread| thread.send(tables::Mail::Stop));
        if !self.threads.take().is_some_and(|threads| threads.wait(Instant::now() + STOP_LIMIT)) {
            tracing::warn!(
                "stopping without waiting for storage; the next start will finish its work"
            );
        }
        self.shared.herald.stop();
    }
}

impl Server {
    /// A server of the packages in the folder `games`, which keeps its journal and database in the
    /// folder `data`. It follows `games` as versions are published there.
    pub fn builder(games: impl Into<PathBuf>, data: impl Into<PathBuf>) -> ServerBuilder {
        ServerBuilder::new(games.into(), data.into())
    }

    /// Its routes, to mount in an application of your own with `Router::nest_service`. With
    /// `Router::nest`, axum would not route the lobby's address, which ends in a slash.
    ///
    /// Set `TCP_NODELAY` on that application's sockets, and serve it with `ConnectInfo<SocketAddr>`,
    /// without which no limit for one address applies. Its runtime goes on driving them, which
    /// costs more than [`serve`](Self::serve) does.
    pub fn router(&self) -> axum::Router {
        http::router(self.clone())
    }

    /// Accepts connections, until the future is dropped or the server has [`failed`](Self::failed).
    pub async fn serve(&self, listener: Listener) {
        self.serve_app(listener, self.router()).await;
    }

    /// The same for an application of your own, in which the [`router`](Self::router) is mounted
    /// under a prefix of your choice. Players' sockets then cost no more than under `serve`.
    pub async fn serve_app(&self, listener: Listener, app: axum::Router) {
        let served = listener.serve(app, &self.0.shared.limits, &self.0.shared.proxies);
        tokio::select! { () = served => {}, () = self.failed() => {} }
    }

    /// Sign-ins, matches and seats as they change, from now on. Nothing is kept for a listener that
    /// comes later.
    pub fn events(&self) -> Events {
        self.0.shared.herald.listen(|| self.0.shared.stopped.load(Relaxed))
    }

    /// Waits for a panic in one of the server's own threads, which would be a fault in XWorld. Shut
    /// it down then: the next start restores its matches.
    pub async fn failed(&self) {
        self.0.shared.failed.subscribe().wait_for(|failed| *failed).await.ok();
    }

    /// Its games.
    pub fn registry(&self) -> &Registry {
        &self.0.shared.registry
    }

    /// What it is doing.
    pub fn status(&self) -> Status {
        self.0.shared.status()
    }

    /// Starts no more matches, and waits for the running ones to end and for every result to be
    /// delivered. Players can still reconnect, so go on serving meanwhile. Put a timeout around it.
    pub async fn drain(&self) {
        self.0.shared.stopping.store(true, Relaxed);
        self.0.lobby.send(lobby::Mail::ReleasesChanged);
        while self.0.shared.rooms() > 0 || self.has_undelivered().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn has_undelivered(&self) -> bool {
        let storage = self.0.storage.clone();
        let has_none = move || storage.undelivered(0, 1).is_ok_and(|found| found.is_empty());
        self.0.shared.courier.is_some()
            && !tokio::task::spawn_blocking(has_none).await.unwrap_or(true)
    }

    /// Saves the running matches for the next start, tells clients to reconnect, and stops the
    /// threads and workers. It takes milliseconds, or at most 5 s on a slow disk.
    pub async fn shutdown(&self) {
        let server = self.clone();
        tokio::task::spawn_blocking(move || *server.0.running.lock() = None).await.ok();
    }
}

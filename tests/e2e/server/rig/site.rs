//! A place for a server to run, and a server that runs in the test's own process.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::num::NonZeroUsize;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::net::TcpSocket;
use tokio::sync::oneshot;
use xworld_client::Endpoint;
use xworld_host::WorkerOptions;
use xworld_host::package::{Manifest, Package, PublicKey, PublishOptions, Store};
use xworld_host::server::{Listener, Server, ServerBuilder, Status};
use xworld_host::storage::{SqliteStorage, Storage};

use super::{PATIENCE, Player, eventually};
use crate::support::cli::{Cli, package, public_key};
use crate::support::games::{Variant, tally_version};

pub const ADMIN_TOKEN: &str = "the-admin-token";

/// `tally`, with nothing that a slow machine could set off: no AI fill, and long seat holds.
pub fn tally_with(version: u32, change: impl FnOnce(&mut Manifest)) -> Variant {
    Variant::of(tally_version(version).path(), |game| {
        (game.ai_fallback_seconds, game.reconnect_seconds) = (None, 600);
        change(game);
    })
}

/// `faulty`. Its later versions are one build, whose state has another shape than the first's.
pub fn faulty_with(version: u32) -> Variant {
    Variant::of(&package("tests/games/faulty", version.min(2)), |game| {
        (game.version, game.reconnect_seconds) = (version, 600);
    })
}

/// A games folder, a data folder and an address, which outlast the servers that use them.
pub struct Site {
    pub cli: Cli,
    pub address: SocketAddr,
    /// Bound but not listening, so that nobody else is given the port between two servers. Only
    /// Linux lets a server bind beside it.
    _reservation: Option<TcpSocket>,
}

impl Site {
    pub fn new() -> Site {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        Site { cli: Cli::new(), address, _reservation: cfg!(target_os = "linux").then_some(socket) }
    }

    pub fn with(game: Variant) -> Site {
        let site = Site::new();
        site.publish(game.path());
        site
    }

    pub fn with_tally() -> Site {
        Site::with(tally_with(1, |_| {}))
    }

    pub fn publish(&self, package: &Path) {
        self.publish_as(package, PublishOptions::default());
    }

    pub fn publish_as(&self, package: &Path, options: PublishOptions) {
        let trusted = [PublicKey::load(public_key()).unwrap()].into_iter().collect();
        let package = Package::verify(package, &trusted).unwrap();
        Store::new(self.cli.path("games")).publish(&package, options).unwrap();
    }

    pub fn builder(&self) -> ServerBuilder {
        let mut workers = WorkerOptions::default();
        workers.hook_deadline = Duration::from_secs(10);
        Server::builder(self.cli.path("games"), self.cli.path("data"))
            .trust(PublicKey::load(public_key()).unwrap())
            .admin_token(ADMIN_TOKEN)
            .threads(NonZeroUsize::new(2).unwrap())
            .workers(workers)
    }

    pub fn host(&self) -> Hosted {
        self.host_with(self.builder())
    }

    pub fn host_with(&self, builder: ServerBuilder) -> Hosted {
        Hosted::new(builder, self.address, async |server, address, ready| {
            let listener = Listener::bind(address).await.unwrap();
            ready.send(()).unwrap();
            server.serve(listener).await;
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::new(&self.url()).unwrap()
    }

    /// A new guest.
    pub fn player(&self) -> Player {
        Player::signed_in(self.endpoint(), "")
    }

    /// Two new guests, in one match of `tally`.
    pub fn pair(&self, version: u32) -> [Player; 2] {
        let mut pair = [self.player(), self.player()];
        Player::seat_together(&mut pair, "tally", version);
        pair
    }

    /// The status, head and body of the answer. `path` is sent exactly as it is.
    pub fn get_with(&self, path: &str, headers: &str) -> (u16, String, Vec<u8>) {
        self.request("GET", path, headers, "")
    }

    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &str,
        body: &str,
    ) -> (u16, String, Vec<u8>) {
        let (mut stream, mut answer) = (TcpStream::connect(self.address).unwrap(), Vec::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        let body =
            answer.split_off(answer.windows(4).position(|at| at == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(answer).unwrap();
        (head[9..12].parse().unwrap(), head, body)
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let (status, _, body) = self.get_with(path, "");
        (status, String::from_utf8_lossy(&body).into())
    }

    pub fn admin_get(&self, path: &str) -> (u16, Vec<u8>) {
        let authorization = format!("Authorization: Bearer {ADMIN_TOKEN}\r\n");
        let (status, _, body) = self.get_with(&format!("/admin/api/{path}"), &authorization);
        (status, body)
    }

    pub fn admin_post(&self, path: &str, body: serde_json::Value) -> (u16, serde_json::Value) {
        let authorization = format!("Authorization: Bearer {ADMIN_TOKEN}\r\n");
        let (status, _, body) =
            self.request("POST", &format!("/admin/api/{path}"), &authorization, &body.to_string());
        (status, serde_json::from_slice(&body).unwrap())
    }

    pub fn status(&self) -> Status {
        serde_json::from_slice(&self.admin_get("status").1).unwrap()
    }

    /// The version of `game` on offer, and those that are loaded.
    pub fn versions(&self, game: &str) -> (Option<u32>, Vec<u32>) {
        let found = self.status().games.into_iter().find(|found| found.game_id == game);
        found.map(|found| (found.stable, found.loaded)).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_offer(&self, game: &str, version: u32) {
        eventually("the version is on offer", || self.versions(game).0 == Some(version));
    }

    pub fn database(&self) -> SqliteStorage {
        SqliteStorage::open(self.cli.path("data/xworld.db")).unwrap()
    }

    /// How many matches of `game` have counted themselves in a player's saved data.
    pub fn played(storage: &dyn Storage, game: &str, player: &str) -> u32 {
        let saved = storage.saved(game, player).unwrap();
        saved.values.get("played").map_or(0, |played| played.read().unwrap())
    }
}

/// A server in this process. Dropping it shuts it down.
pub struct Hosted {
    pub server: Server,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Hosted {
    /// `serve` binds the address, says so, and serves for ever.
    pub fn new(
        builder: ServerBuilder,
        address: SocketAddr,
        serve: impl AsyncFnOnce(Server, SocketAddr, oneshot::Sender<()>) + Send + 'static,
    ) -> Hosted {
        let server = builder.start().unwrap();
        let ((stop, stopped), (ready, is_ready)) = (oneshot::channel(), oneshot::channel());
        let served = server.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                tokio::select! { () = serve(served.clone(), address, ready) => {}, _ = stopped => {} }
                served.shutdown().await;
            });
        });
        is_ready.blocking_recv().unwrap();
        Hosted { server, running: Some((stop, thread)) }
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

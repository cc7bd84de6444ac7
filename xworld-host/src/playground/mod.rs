//! What `xworld dev` serves: one match, with every seat on one page and a clock that can be stopped
//! and wound back.
//!
//! It shows hidden state and lets anyone play any seat, so it shares no route with a
//! [`Server`](crate::server::Server). Its seats run the game's real wasm over the real protocol.

mod audience;
mod cast;
mod director;
mod history;
mod http;
mod room;
mod sockets;
mod status;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::mpsc::{SyncSender, sync_channel};

use parking_lot::Mutex;
use tokio::sync::watch;
use xworld_shared::Seat;

use crate::Module;
use crate::package::Package;
use crate::server::{Limits, Listener};
use director::{Director, Mail};
pub use status::{Build, Invitation};

/// A socket that finds this much mail waiting is closed, and connects again.
const MOST_MAIL: usize = 4096;

/// A playground. Clones share it.
#[derive(Clone)]
pub struct Playground {
    mail: SyncSender<Mail>,
    shared: Arc<Shared>,
}

struct Shared {
    package: Mutex<Option<Arc<Package>>>,
    /// As JSON: all that the main page shows, and the little that a seat's page needs.
    status: watch::Sender<String>,
    cue: watch::Sender<String>,
    /// Added to each round trip: by seat, and then the spectators'.
    latencies_ms: [AtomicU32; Seat::LIMIT + 1],
}

impl Playground {
    /// Starts its thread. It has no game until [`offer`](Self::offer).
    pub fn start(invitation: Option<Invitation>) -> io::Result<Playground> {
        let (mail, inbox) = sync_channel(MOST_MAIL);
        let shared = Arc::new(Shared {
            package: None.into(),
            status: watch::Sender::default(),
            cue: watch::Sender::default(),
            latencies_ms: [const { AtomicU32::new(0) }; _],
        });
        let director = Director::new(shared.clone(), invitation);
        std::thread::Builder::new()
            .name("xworld-playground".into())
            .spawn(|| director.run(inbox))?;
        Ok(Playground { mail, shared })
    }

    /// Moves the match to a new build if its state fits, and otherwise starts another.
    pub fn offer(&self, module: Module) {
        self.mail.send(Mail::Offer(module)).ok();
    }

    /// Says how the latest build stands.
    pub fn tell(&self, build: Build) {
        self.mail.send(Mail::Build(build)).ok();
    }

    /// Serves the pages under `prefix`, which is empty or a path such as `/a1b2`.
    pub async fn serve(&self, listener: Listener, prefix: &str) {
        let router = match prefix {
            "" => http::router(self.clone()),
            prefix => axum::Router::new().nest_service(prefix, http::router(self.clone())),
        };
        listener.serve(router, &Limits::default(), &Default::default()).await;
    }
}

impl Shared {
    fn latency_ms(&self, seat: Option<Seat>) -> &AtomicU32 {
        &self.latencies_ms[seat.map_or(Seat::LIMIT, |seat| seat.index().min(Seat::LIMIT))]
    }
}

//! A group of threads that can be waited for, with a time limit.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Instant;

pub(crate) struct Threads {
    /// Each thread holds a clone until it ends. Nothing is ever sent.
    alive: Sender<()>,
    ended: Receiver<()>,
}

impl Threads {
    pub fn new() -> Threads {
        let (alive, ended) = channel();
        Threads { alive, ended }
    }

    pub fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let alive = self.alive.clone();
        let run = move || {
            work();
            drop(alive);
        };
        std::thread::Builder::new().name(name.into()).spawn(run).map(drop)
    }

    /// False if some are still running at `deadline`.
    pub fn wait(self, deadline: Instant) -> bool {
        drop(self.alive);
        self.ended.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            == Err(RecvTimeoutError::Disconnected)
    }
}

//! A group of threads that can be waited for with a time limit, and whose panics are noticed.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Instant;

use tokio::sync::watch;

pub(crate) struct Threads {
    /// Each thread holds a clone until it ends. Nothing is ever sent.
    alive: Sender<()>,
    ended: Receiver<()>,
    failed: watch::Sender<bool>,
}

impl Threads {
    /// `failed` becomes true when one of them panics.
    pub fn new(failed: watch::Sender<bool>) -> Threads {
        let (alive, ended) = channel();
        Threads { alive, ended, failed }
    }

    pub fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let (alive, failed) = (self.alive.clone(), self.failed.clone());
        let run = move || {
            if catch_unwind(AssertUnwindSafe(work)).is_err() {
                failed.send_replace(true);
            }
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_panic_counts_as_failure() {
        for panics in [false, true] {
            let failed = watch::Sender::new(false);
            let mut threads = Threads::new(failed.clone());
            threads.spawn("test", move || assert!(!panics)).unwrap();
            assert!(threads.wait(Instant::now() + Duration::from_secs(60)));
            assert_eq!(*failed.borrow(), panics);
        }
    }
}

//! How the server's threads reach each other.
//!
//! A mailbox has no limit of its own. Each mail carries a connection, a room or a batch that is
//! nowhere else meanwhile, so the limits on those bound it.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use mio::{Poll, Token, Waker};

/// The token under which mail wakes a thread.
pub(crate) const MAIL: Token = Token(crate::rooms::FIRST_WORKER_TOKEN - 1);

/// Where to send a thread its mail.
pub(crate) struct Address<M> {
    sender: Sender<M>,
    pub(super) waker: Arc<Waker>,
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Address { sender: self.sender.clone(), waker: self.waker.clone() }
    }
}

impl<M> Address<M> {
    /// Mail for a thread that has stopped is dropped.
    pub fn send(&self, mail: M) {
        if self.sender.send(mail).is_ok() {
            self.waker.wake().ok();
        }
    }
}

/// What a thread waits on.
pub(crate) struct Mailbox<M> {
    pub poll: Poll,
    pub receiver: Receiver<M>,
    pub address: Address<M>,
}

impl<M> Mailbox<M> {
    pub fn new() -> io::Result<Mailbox<M>> {
        let (poll, (sender, receiver)) = (Poll::new()?, channel());
        let waker = Arc::new(Waker::new(poll.registry(), MAIL)?);
        Ok(Mailbox { poll, receiver, address: Address { sender, waker } })
    }

    /// Waits for `events`. A signal only cuts the wait short.
    pub fn wait(&mut self, events: &mut mio::Events, timeout_us: Option<u64>) {
        match self.poll.poll(events, timeout_us.map(std::time::Duration::from_micros)) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                panic!("cannot poll: {error}")
            }
            _ => {}
        }
    }
}

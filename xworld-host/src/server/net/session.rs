//! Who has signed in on a connection.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::server::shared::Shared;
use crate::server::{Event, Identity};

/// It is counted, and announced, from when it is made until it is dropped.
pub(crate) struct Session {
    pub identity: Arc<Identity>,
    /// Of two connections of one player, the one with the higher serial stays.
    pub serial: u64,
    /// The only match that it may be in, if it signed in with a join ticket.
    pub only_match: Option<Box<str>>,
    /// Under [`Limits::requests`](crate::server::Limits::requests).
    pub requests_paid_until_us: u64,
    shared: Arc<Shared>,
}

impl Session {
    pub fn new(
        identity: Arc<Identity>,
        serial: u64,
        only_match: Option<Box<str>>,
        shared: Arc<Shared>,
    ) -> Session {
        shared.sessions.fetch_add(1, Relaxed);
        shared.herald.announce(|| Event::SignedIn { player: identity.id.clone(), session: serial });
        Session { identity, serial, only_match, requests_paid_until_us: 0, shared }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.sessions.fetch_sub(1, Relaxed);
        self.shared.herald.announce(|| Event::SignedOut {
            player: self.identity.id.clone(),
            session: self.serial,
        });
    }
}

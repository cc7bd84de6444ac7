//! What happens on a server, for whoever is listening.

use std::sync::{Arc, OnceLock};

use serde::Serialize;
use tokio::sync::broadcast::{self, error::RecvError};
use xworld_shared::wire::Presence;

use super::RoomInfo;
use crate::storage::MatchResult;

const MOST_UNREAD: usize = 16_384;

/// Something that has happened. As JSON, its `type` is its name in camel case.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// A connection has signed in.
    SignedIn {
        /// The account.
        player: String,
        /// Tells the connection from others of that account, which can overlap with it.
        session: u64,
    },
    /// That connection has gone.
    SignedOut {
        /// The account.
        player: String,
        /// As it signed in.
        session: u64,
    },
    /// A match has been made, and will outlive a restart.
    MatchStarted {
        /// As it then was.
        room: RoomInfo,
    },
    /// A player has joined a running match, dropped, returned or left.
    SeatChanged {
        /// The match.
        match_id: String,
        /// The account.
        player: String,
        /// Where they now are.
        presence: Presence,
    },
    /// A match's result has been stored. To be sure of getting each, use
    /// [`on_result`](super::ServerBuilder::on_result).
    MatchEnded {
        /// Without its changes of rating.
        result: MatchResult,
    },
    /// The listener fell more than 16,384 events behind.
    Missed {
        /// How many it will not get.
        count: u64,
    },
}

/// A server's events from the moment that this was made. A slow listener holds nothing up.
pub struct Events(Option<broadcast::Receiver<Option<Arc<Event>>>>);

impl Events {
    /// The next event, or `None` once the server has stopped. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        let event = match self.0.as_mut()?.recv().await {
            Ok(event) => event.map(Arc::unwrap_or_clone),
            Err(RecvError::Lagged(count)) => Some(Event::Missed { count }),
            Err(RecvError::Closed) => None,
        };
        self.0.take_if(|_| event.is_none());
        event
    }
}

/// It costs nothing until someone listens. `None` on the channel says that the server has stopped.
#[derive(Default)]
pub(crate) struct Herald(OnceLock<broadcast::Sender<Option<Arc<Event>>>>);

impl Herald {
    pub fn listen(&self, has_stopped: impl FnOnce() -> bool) -> Events {
        let receiver = self.0.get_or_init(|| broadcast::Sender::new(MOST_UNREAD)).subscribe();
        Events(Some(receiver).filter(|_| !has_stopped()))
    }

    pub fn announce(&self, event: impl FnOnce() -> Event) {
        if let Some(sender) = self.0.get().filter(|sender| sender.receiver_count() > 0) {
            sender.send(Some(event().into())).ok();
        }
    }

    pub fn stop(&self) {
        self.0.get().map(|sender| sender.send(None));
    }
}

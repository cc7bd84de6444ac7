//! One player.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use xworld_shared::lobby::Request;
use xworld_shared::{Game, Json, codec};

use crate::{Endpoint, Event, Fleet, InputId, RequestId, SendError, Session};

/// One player's connection to a server. Call [`next_event`](Self::next_event) at least every few
/// seconds: nothing happens in between.
pub struct Client {
    fleet: Fleet,
    events: VecDeque<Event>,
}

impl Client {
    /// A player who will sign in with `token`, or with an empty one as a new guest.
    pub fn new(endpoint: Endpoint, name: &str, token: &str) -> io::Result<Client> {
        let mut fleet = Fleet::new(endpoint)?;
        fleet.add(name, token);
        Ok(Client { fleet, events: VecDeque::new() })
    }

    /// The next event, waiting up to `timeout` for one. A frame loop passes zero.
    pub fn next_event(&mut self, timeout: Duration) -> io::Result<Option<Event>> {
        let started = Instant::now();
        while self.events.is_empty() {
            self.fleet.poll(timeout.saturating_sub(started.elapsed()), |_, event, _, _| {
                self.events.push_back(event)
            })?;
            if started.elapsed() >= timeout {
                break;
            }
        }
        Ok(self.events.pop_front())
    }

    /// Asks for a match in the game's first mode. If the server offers another version, [`Event::QueueRefused`] names it.
    pub fn queue(&mut self, game: &str, version: u32) {
        self.act(|session, _| session.queue(game, version, "", ""));
    }

    /// Asks the lobby about waiting rooms, rematches, leaderboards or history. [`Event::Answered`]
    /// or [`Event::RequestRefused`] follows, and changes to a waiting room come as [`Event::News`].
    pub fn request(&mut self, request: &Request) -> Result<RequestId, SendError> {
        self.act(|session, _| session.request(Json::new(request).unwrap_or_default().as_str()))
    }

    /// Sends a message to a `ServerRoom`.
    pub fn send(&mut self, opcode: u16, bytes: &[u8]) -> Result<InputId, SendError> {
        self.act(|session, now_ms| session.send(opcode, bytes, now_ms))
    }

    /// Sends an input to the game `G`.
    pub fn send_input<G: Game>(&mut self, input: &G::Input) -> Result<InputId, SendError> {
        self.send(0, &codec::encode(input))
    }

    /// The newest view, with the player's own pending inputs predicted.
    pub fn view<G: Game>(&self) -> Option<G::View> {
        self.session().predicted::<G>()
    }

    /// The session, for the match, the server's time and views to draw between.
    pub fn session(&self) -> &Session {
        self.fleet.session(0)
    }

    /// The clock that the session runs on.
    pub fn now_ms(&self) -> f64 {
        self.fleet.now_ms()
    }

    /// Anything else that a session can do, such as `cancel` or `leave`. `act` also gets the time.
    pub fn act<T>(&mut self, act: impl FnOnce(&mut Session, f64) -> T) -> T {
        self.fleet.act(0, act)
    }

    /// As [`Fleet::cut`].
    pub fn cut(&mut self) {
        self.fleet.cut(0);
    }

    /// As [`Fleet::last_error`].
    pub fn last_error(&self) -> Option<&str> {
        self.fleet.last_error()
    }
}

//! The lobby thread: it owns every connection that is in no match, and knows where the others are.
//!
//! One thread decides who is signed in, queued and seated, so none of that needs a lock. A
//! connection leaves for its room's thread when a match starts, and comes back when it ends.

mod matching;
mod queues;
mod sign_in;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use mio::Events;
use xworld_shared::wire::{ClientMessage, Ending, ServerMessage};
use xworld_shared::{Json, Seat, codec};

use super::auth::{AuthError, Authenticator, Guests, Identity};
use super::clerk::Clerk;
use super::net::{Address, Connection, Connections, Farewell, Key, MAIL, Mailbox, Scratch};
use super::shared::Shared;
use super::tables;
use crate::Module;
use crate::rooms::{Header, NewRoom};
use crate::storage::StorageError;
use queues::Queues;

pub(crate) enum Mail {
    /// A fresh WebSocket, and the runtime that accepted it.
    Accepted(Box<Connection>, tokio::runtime::Handle),
    Authenticated(Addressee, Result<Identity, AuthError>),
    /// The players' saved data has been read, or could not be.
    Loaded(Box<NewRoom>, Result<(), StorageError>),
    /// Storage has been asked how a match ended.
    Found {
        addressee: Addressee,
        match_id: String,
        ending: Result<Ending, StorageError>,
    },
    /// These players are out of a match, and have been told.
    Released {
        match_id: String,
        is_over: bool,
        players: Vec<Released>,
    },
    /// The connection was sent to a seat that is no more, and has not been told.
    Missed {
        match_id: String,
        connection: Box<Connection>,
    },
    /// Another version is on offer.
    ReleasesChanged,
    /// Move running rooms to this version.
    Patch(Module),
    Stop,
}

pub(crate) struct Released {
    pub player: String,
    pub connection: Option<Connection>,
}

/// A connection's key, and a stamp that tells it from later holders of that key.
#[derive(Clone, Copy)]
pub(crate) struct Addressee(Key, u64);

pub(crate) struct Lobby {
    shared: Arc<Shared>,
    mailbox: Mailbox<Mail>,
    connections: Connections<Visit>,
    clerk: Clerk,
    threads: Vec<Address<tables::Mail>>,
    authenticator: Option<Authenticator>,
    guests: Guests,
    /// The players whose connections are here.
    present: HashMap<String, Key>,
    /// Each player's match and seat.
    seats: HashMap<String, (String, Seat)>,
    matches: HashMap<String, Venue>,
    queues: Queues<Json>,
    /// Live patches that came while matches were forming, and must follow them.
    late_patches: Vec<Module>,
    forming: usize,
    /// How many results storage has been asked for.
    look_ups: usize,
    stamps: u64,
    last_thread: usize,
}

struct Visit {
    stamp: u64,
    stage: Stage,
}

enum Stage {
    Greeting { since_us: u64, runtime: tokio::runtime::Handle },
    Authenticating { since_us: u64, token: String, resume: String },
    SignedIn(Arc<Identity>),
}

#[derive(Clone, Copy)]
struct Venue {
    thread: usize,
    /// Until then it is forming: its players' saved data is being read.
    has_started: bool,
}

/// What a lobby starts from.
pub(crate) struct Parts {
    pub shared: Arc<Shared>,
    pub mailbox: Mailbox<Mail>,
    pub clerk: Clerk,
    pub threads: Vec<Address<tables::Mail>>,
    pub authenticator: Option<Authenticator>,
    pub secret: [u8; 32],
}

impl Lobby {
    pub fn new(
        Parts { shared, mailbox, clerk, threads, authenticator, secret }: Parts,
    ) -> io::Result<Lobby> {
        Ok(Lobby {
            connections: Connections::new(&mailbox, shared.limits.silence.as_micros() as u64)?,
            shared,
            mailbox,
            clerk,
            threads,
            authenticator,
            guests: Guests::new(&secret),
            present: HashMap::new(),
            seats: HashMap::new(),
            matches: HashMap::new(),
            queues: Queues::new(),
            late_patches: Vec::new(),
            forming: 0,
            look_ups: 0,
            stamps: 0,
            last_thread: 0,
        })
    }

    /// Notes a restored match, in which these `seats` are still their players'.
    pub fn expect(&mut self, header: &Header, thread: usize, seats: impl Iterator<Item = Seat>) {
        self.matches.insert(header.match_id.clone(), Venue { thread, has_started: true });
        self.seats.extend(
            seats.map(|seat| (header.players[seat].id.clone(), (header.match_id.clone(), seat))),
        );
    }

    pub fn run(mut self) {
        let mut events = Events::with_capacity(256);
        loop {
            let now_us = self.shared.now_us();
            let until_us = [self.next_matching_us(now_us), self.connections.next_sweep_us()]
                .into_iter()
                .flatten()
                .min();
            self.mailbox
                .wait(&mut events, until_us.map(|until_us| until_us.saturating_sub(now_us)));
            let now_us = self.shared.now_us();
            for event in events.iter().filter(|event| event.token() != MAIL) {
                self.read(event.token().0, event.is_read_closed(), now_us);
            }
            for key in self.connections.take_woken() {
                self.read(key, false, now_us);
            }
            while let Ok(mail) = self.mailbox.receiver.try_recv() {
                if matches!(mail, Mail::Stop) {
                    return self.connections.close_all(Farewell::STOPPING);
                }
                self.handle(mail, now_us);
            }
            self.make_matches(now_us);
            self.sweep(now_us);
            while let Some((key, flushed)) = self.connections.flush() {
                flushed.unwrap_or_else(|farewell| self.lose(key, farewell, now_us));
            }
        }
    }

    fn handle(&mut self, mail: Mail, now_us: u64) {
        match mail {
            Mail::Accepted(connection, runtime) => {
                let key = self.insert(*connection, Stage::Greeting { since_us: now_us, runtime });
                self.read(key, false, now_us);
            }
            Mail::Authenticated(addressee, verdict) => {
                self.authenticated(addressee, verdict, now_us)
            }
            Mail::Loaded(new, loaded) => self.start_match(new, loaded),
            Mail::Found { addressee, match_id, ending } => {
                self.look_ups -= 1;
                self.tell_ending(addressee, &match_id, ending, now_us)
            }
            Mail::Released { match_id, is_over, players } => {
                if is_over {
                    self.forget_match(&match_id);
                }
                for Released { player, connection } in players {
                    self.unseat(&player, &match_id);
                    connection
                        .into_iter()
                        .for_each(|connection| self.take_back(connection, "", now_us));
                }
            }
            Mail::Missed { match_id, connection } => {
                connection
                    .session
                    .iter()
                    .for_each(|session| self.unseat(&session.identity.id, &match_id));
                self.take_back(*connection, &match_id, now_us);
            }
            Mail::ReleasesChanged => self.review_queues(),
            Mail::Patch(module) => self.patch(module),
            Mail::Stop => {}
        }
    }

    fn insert(&mut self, connection: Connection, stage: Stage) -> Key {
        self.stamps += 1;
        self.connections.insert(connection, Visit { stamp: self.stamps, stage }, true)
    }

    fn addressee(&self, key: Key) -> Addressee {
        Addressee(key, self.connections[key].state.stamp)
    }

    fn find(&self, Addressee(key, stamp): Addressee) -> Option<Key> {
        self.connections.get(key).filter(|slot| slot.state.stamp == stamp).map(|_| key)
    }

    fn unseat(&mut self, player: &str, match_id: &str) {
        if self.seats.get(player).is_some_and(|(seated_in, _)| seated_in == match_id) {
            self.seats.remove(player);
        }
    }

    /// Takes all that a connection has sent, unless it leaves for a room first. The key may be stale.
    fn read(&mut self, key: Key, hung_up: bool, now_us: u64) {
        let Some(addressee) = self.connections.get(key).map(|_| self.addressee(key)) else {
            return;
        };
        self.connections[key].connection.transport().expect_data(hung_up);
        let mut scratch = Scratch::new();
        while self.find(addressee).is_some() {
            let handled = match self.connections[key].connection.read(&mut scratch, now_us) {
                Ok(Some(message)) => self.message(key, message, now_us),
                Ok(None) => return self.connections.touch(key),
                Err(farewell) => Err(farewell),
            };
            handled.unwrap_or_else(|farewell| self.lose(key, farewell, now_us));
        }
    }

    fn message(&mut self, key: Key, bytes: &[u8], now_us: u64) -> Result<(), Farewell<'static>> {
        let player = match &self.connections[key].state.stage {
            Stage::Greeting { .. } => return self.hello(key, bytes, now_us),
            Stage::Authenticating { .. } => return Err(Farewell::MALFORMED),
            Stage::SignedIn(identity) => identity.clone(),
        };
        match codec::decode(bytes).map_err(|_| Farewell::MALFORMED)? {
            ClientMessage::Queue { game, version, payload } => {
                self.queue(&player.id, game, version, payload, now_us)
            }
            ClientMessage::Cancel => drop(self.queues.cancel(&player.id)),
            ClientMessage::Ping => self.connections.say(key, &ServerMessage::Pong),
            // These crossed with the end of a match.
            ClientMessage::Input { .. } | ClientMessage::Leave => {}
            ClientMessage::Hello { .. } => return Err(Farewell::MALFORMED),
        }
        Ok(())
    }

    /// Takes a connection out of the lobby, and its player out of the queue.
    fn remove(&mut self, key: Key) -> Connection {
        let (connection, visit) = self.connections.remove(key);
        if let Stage::SignedIn(identity) = visit.stage
            && self.present.get(&identity.id) == Some(&key)
        {
            self.present.remove(&identity.id);
            self.queues.cancel(&identity.id);
        }
        connection
    }

    fn lose(&mut self, key: Key, farewell: Farewell, now_us: u64) {
        let connection = self.remove(key);
        self.connections.close(connection, farewell, now_us);
    }

    fn sweep(&mut self, now_us: u64) {
        let Some(mut dead) = self.connections.sweep(now_us) else { return };
        dead.extend(
            self.connections
                .iter()
                .filter(|(_, slot)| slot.state.stage.is_overdue(now_us))
                .map(|(key, _)| key),
        );
        for key in dead {
            if self.connections.get(key).is_some() {
                self.lose(key, Farewell::SILENT, now_us);
            }
        }
    }
}

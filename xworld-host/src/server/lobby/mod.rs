//! The lobby thread: it owns every connection that is in no match, and knows where the others are.
//!
//! One thread decides who is signed in, queued and seated, so none of that needs a lock. A
//! connection leaves for its room's thread when a match starts, and comes back when it ends.

mod door;
mod gathering;
mod matches;
mod queueing;
mod rematch;
mod requests;
mod sign_in;
mod studio;
mod vetting;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use mio::Events;
use tokio::sync::oneshot;
use xworld_shared::wire::{ClientMessage, Ending, ServerMessage};
use xworld_shared::{Json, Player, Rng, codec};

use super::addresses::Source;
use super::allowance::Allowance;
use super::clerk::Clerk;
use super::matchmaking::{QueueId, Queues};
use super::net::{Address, Connection, Connections, Farewell, Key, MAIL, Mailbox, Scratch};
use super::records::Page;
use super::refusal::Refusal;
use super::shared::Shared;
use super::waiting::WaitingRooms;
use super::{AuthError, Identity, MatchError, tables};
use crate::Module;
use crate::rooms::NewRoom;
use crate::storage::{MatchResult, Saved, StorageError};
use matches::{Place, Venue};
pub(crate) use matches::{Plan, match_id_from};
use rematch::Wish;
use requests::Asker;
pub(crate) use studio::Order;
use vetting::Vetting;

pub(crate) enum Mail {
    /// A fresh WebSocket, and the runtime that accepted it.
    Accepted(Box<Connection>, tokio::runtime::Handle),
    Authenticated(Addressee, Result<Identity, AuthError>),
    /// The studio has said whether a connection's message may go ahead.
    Vetted(Addressee, Result<(), Refusal>),
    /// The studio wants a match.
    Create(Box<Order>, oneshot::Sender<Result<(), MatchError>>),
    /// The studio has something to ask of a running match. If there is none, it is dropped.
    Inquire(String, tables::Inquiry),
    /// HTTP wants a player's match.
    FindSeat(String, oneshot::Sender<String>),
    /// A ticket's number, and its players' mean rating.
    Rated(QueueId, u64, i32),
    /// The players' saved data has been read, or could not be.
    Loaded(Box<NewRoom>, Result<(), StorageError>),
    /// The same, for those who join a running match.
    LoadedLate(String, Vec<(Player, Saved)>, Result<(), StorageError>),
    /// Storage has been asked how a match ended.
    Found {
        addressee: Addressee,
        match_id: String,
        ending: Result<Ending, StorageError>,
    },
    /// The same, for a rematch.
    Recalled(Asker, Box<Wish>, Result<Box<MatchResult>, Refusal>),
    /// A page has been read for a connection.
    Read(Asker, Result<Json, Refusal>),
    /// HTTP wants a page.
    Browse {
        page: Page,
        player: String,
        answer_to: oneshot::Sender<Result<Json, Refusal>>,
    },
    /// HTTP wants a waiting room's game and version.
    FindRoom {
        code: String,
        source: Option<Source>,
        answer_to: oneshot::Sender<Result<(String, u32), Refusal>>,
    },
    /// A match that took late joiners has ended. Its result is not stored yet.
    Ending(String),
    /// A live patch has moved a match to this version.
    Moved(String, u32),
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
    /// The one that serves HTTP, and so runs a studio's admitter.
    runtime: Option<tokio::runtime::Handle>,
    now_us: u64,
    /// For guests' ids, room codes and matches' seeds. Its own seed is the system's.
    rng: Rng,
    /// The players whose connections are here.
    present: HashMap<String, Key>,
    seats: HashMap<String, Place>,
    matches: HashMap<String, Venue>,
    queues: Queues,
    waiting: WaitingRooms,
    new_guests: Allowance<Source>,
    new_rooms: Allowance<Source>,
    guesses: Allowance<String>,
    guesses_by_source: Allowance<Source>,
    /// Live patches that came while matches were forming, and must follow them.
    late_patches: Vec<Module>,
    forming: usize,
    /// How many results and ratings storage has been asked for.
    look_ups: usize,
    stamps: u64,
    last_thread: usize,
}

struct Visit {
    stamp: u64,
    /// Orders greetings. A socket that its client has given up can be the later to pass a slow
    /// authenticator, and must not take over then.
    greeted: u64,
    stage: Stage,
    vetting: Option<Box<Vetting>>,
}

enum Stage {
    Greeting {
        since_us: u64,
    },
    Authenticating {
        since_us: u64,
        resume: String,
    },
    SignedIn(Arc<Identity>),
    /// Its join ticket's match is over for it. It counts as nobody's connection.
    Spent,
}

/// What a lobby starts from.
pub(crate) struct Parts {
    pub shared: Arc<Shared>,
    pub mailbox: Mailbox<Mail>,
    pub clerk: Clerk,
    pub threads: Vec<Address<tables::Mail>>,
    pub seed: [u8; 32],
}

/// A look-up outlives its connection, so reconnecting clients could pile them on hung storage.
const MOST_LOOK_UPS: usize = 10_000;

impl Lobby {
    pub fn new(Parts { shared, mailbox, clerk, threads, seed }: Parts) -> io::Result<Lobby> {
        let limits = &shared.limits;
        Ok(Lobby {
            connections: Connections::new(&mailbox, limits.silence.as_micros() as u64)?,
            new_guests: Allowance::new(limits.new_guests_per_address),
            new_rooms: Allowance::new(limits.new_rooms_per_address),
            guesses: Allowance::new(limits.guesses),
            guesses_by_source: Allowance::new(limits.guesses_per_address),
            now_us: shared.now_us(),
            shared,
            mailbox,
            clerk,
            threads,
            runtime: None,
            rng: Rng::new(seed),
            present: HashMap::new(),
            seats: HashMap::new(),
            matches: HashMap::new(),
            queues: Queues::default(),
            waiting: WaitingRooms::default(),
            late_patches: Vec::new(),
            forming: 0,
            look_ups: 0,
            stamps: 0,
            last_thread: 0,
        })
    }

    pub fn run(mut self) {
        let mut events = Events::with_capacity(256);
        loop {
            let deadlines = [
                self.queues.next_due_us(),
                self.waiting.next_due_us(),
                self.connections.next_sweep_us(),
            ];
            let until_us = deadlines.into_iter().flatten().min();
            self.mailbox.wait(
                &mut events,
                until_us.map(|until_us| until_us.saturating_sub(self.shared.now_us())),
            );
            let ready = events.iter().filter(|event| event.token() != MAIL);
            if self
                .turn(ready.map(|event| (event.token().0, event.is_read_closed())), usize::MAX)
                .is_none()
            {
                return self.connections.close_all(Farewell::STOPPING);
            }
        }
    }

    /// Does all that is due, with the connections that are `ready` and whether they have hung up.
    /// Gives how much mail it took, or `None` if that said to stop.
    pub fn turn(
        &mut self,
        ready: impl Iterator<Item = (Key, bool)>,
        most_mail: usize,
    ) -> Option<usize> {
        self.now_us = self.shared.now_us();
        let woken = self.connections.take_woken().into_iter().map(|key| (key, false));
        ready.chain(woken).for_each(|(key, hung_up)| self.read(key, hung_up));
        let mut taken = 0;
        while taken < most_mail
            && let Ok(mail) = self.mailbox.receiver.try_recv()
        {
            self.handle(mail)?;
            taken += 1;
        }
        self.make_matches();
        self.tend_waiting_rooms();
        self.sweep();
        while let Some((key, flushed)) = self.connections.flush() {
            flushed.unwrap_or_else(|farewell| self.lose(key, farewell));
        }
        Some(taken)
    }

    /// How much it remembers, of each kind.
    #[cfg(feature = "simulation")]
    pub fn holdings(&self) -> [(&'static str, usize); 8] {
        [
            ("connections", self.connections.iter().count()),
            ("present", self.present.len()),
            ("seats", self.seats.len()),
            ("matches", self.matches.len()),
            ("queued", self.queues.players()),
            ("queues", self.queues.ids().len()),
            ("waiting rooms", self.waiting.entries()),
            ("look-ups", self.forming + self.look_ups + self.late_patches.len()),
        ]
    }

    fn handle(&mut self, mail: Mail) -> Option<()> {
        match mail {
            Mail::Accepted(connection, runtime) => {
                let key = self.insert(*connection, Stage::Greeting { since_us: self.now_us });
                self.runtime = Some(runtime);
                self.read(key, false);
            }
            Mail::Authenticated(addressee, verdict) => self.authenticated(addressee, verdict),
            Mail::Vetted(addressee, verdict) => self.vetted(addressee, verdict),
            Mail::Create(order, answer_to) => drop(answer_to.send(self.create(*order))),
            Mail::Inquire(match_id, inquiry) => self.inquire(match_id, inquiry),
            Mail::FindSeat(player, answer_to) => {
                self.seats.get(&player).map(|place| answer_to.send(place.match_id.clone()));
            }
            Mail::Rated(queue, ticket, rating) => {
                self.look_ups -= 1;
                self.queues.rate(&queue, ticket, rating);
            }
            Mail::Loaded(new, loaded) => self.start_match(new, loaded),
            Mail::LoadedLate(match_id, players, loaded) => {
                self.send_late(match_id, players, loaded)
            }
            Mail::Found { addressee, match_id, ending } => {
                self.look_ups -= 1;
                self.tell_ending(addressee, &match_id, ending)
            }
            Mail::Recalled(asker, wish, result) => self.recalled(asker, *wish, result),
            Mail::Read(asker, page) => self.answer(asker, page),
            Mail::Browse { page, player, answer_to } => {
                self.clerk.browse(move |storage| drop(answer_to.send(page.read(storage, &player))));
            }
            Mail::FindRoom { code, source, answer_to } => {
                let room = self.guess(&code, None, source).map(|code| &self.waiting[code]);
                answer_to.send(room.map(|room| (room.game.clone(), room.version))).ok();
            }
            Mail::Ending(match_id) => self.shut_door(&match_id),
            Mail::Moved(match_id, version) => {
                self.change_door(&match_id, |door| door.queue.version = version)
            }
            Mail::Released { match_id, is_over, players } => {
                if is_over {
                    self.forget_match(&match_id);
                }
                for Released { player, connection } in players {
                    self.unseat(&player, &match_id);
                    connection.into_iter().for_each(|connection| self.take_back(connection, ""));
                }
            }
            Mail::Missed { match_id, connection } => {
                connection
                    .session
                    .iter()
                    .for_each(|session| self.unseat(&session.identity.id, &match_id));
                self.take_back(*connection, &match_id);
            }
            Mail::ReleasesChanged => {
                self.review_queues();
                self.review_waiting_rooms();
            }
            Mail::Patch(module) => self.patch(module),
            Mail::Stop => return None,
        }
        Some(())
    }

    fn insert(&mut self, connection: Connection, stage: Stage) -> Key {
        self.stamps += 1;
        self.connections.insert(
            connection,
            Visit { stamp: self.stamps, greeted: 0, stage, vetting: None },
            true,
        )
    }

    fn addressee(&self, key: Key) -> Addressee {
        Addressee(key, self.connections[key].state.stamp)
    }

    fn find(&self, Addressee(key, stamp): Addressee) -> Option<Key> {
        self.connections.get(key).filter(|slot| slot.state.stamp == stamp).map(|_| key)
    }

    fn random<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.rng.bits() as u8)
    }

    /// A player who is not here is not told.
    fn tell(&mut self, player: &str, message: &ServerMessage) {
        if let Some(key) = self.present.get(player) {
            self.connections.say(*key, message);
        }
    }

    /// Takes all that a connection has sent, unless it leaves for a room first. The key may be stale.
    fn read(&mut self, key: Key, hung_up: bool) {
        let Some(addressee) = self.connections.get(key).map(|_| self.addressee(key)) else {
            return;
        };
        self.connections[key].connection.transport().expect_data(hung_up);
        let mut scratch = Scratch::new();
        while self.find(addressee).is_some() && !self.awaits_verdict(key) {
            let handled = match self.connections[key].connection.read(&mut scratch, self.now_us) {
                Ok(Some(message)) => self.message(key, message),
                Ok(None) => return self.connections.touch(key),
                Err(farewell) => Err(farewell),
            };
            handled.unwrap_or_else(|farewell| self.lose(key, farewell));
        }
    }

    fn message(&mut self, key: Key, bytes: &[u8]) -> Result<(), Farewell<'static>> {
        let player = match &self.connections[key].state.stage {
            Stage::Greeting { .. } => return self.hello(key, bytes),
            Stage::Authenticating { .. } => return Err(Farewell::MALFORMED),
            Stage::SignedIn(identity) => identity.clone(),
            Stage::Spent => return self.spent_message(key, bytes),
        };
        match codec::decode(bytes).map_err(|_| Farewell::MALFORMED)? {
            ClientMessage::Queue { game, version, mode, payload } => {
                self.queue(key, player, game, version, mode, payload)
            }
            ClientMessage::Cancel => self.cancel_own(&player.id),
            ClientMessage::Request { number, json } => self.request(key, player, number, json),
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
            self.cancel(&identity.id);
            self.locate(&identity.id);
        }
        connection
    }

    fn lose(&mut self, key: Key, farewell: Farewell) {
        let connection = self.remove(key);
        self.connections.close(connection, farewell, self.now_us);
    }

    fn sweep(&mut self) {
        let Some(silent) = self.connections.sweep(self.now_us) else { return };
        silent.into_iter().for_each(|key| self.lose(key, Farewell::SILENT));
        let overdue =
            self.connections.iter().filter(|(_, slot)| self.is_overdue(&slot.state.stage));
        Vec::from_iter(overdue.map(|(key, _)| key))
            .into_iter()
            .for_each(|key| self.lose(key, sign_in::OVERDUE));
    }
}

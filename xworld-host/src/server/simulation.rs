//! A whole server with no threads or sockets, whose parts take a step when they are told to.
//!
//! The lobby, the room threads and the workers are the real ones. Only the clock, the network, the
//! journal's disk and the threads that call storage are stood in for. So a test can put any race
//! in any order, and a seed repeats it.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, channel};
use std::task::Waker;
use std::time::Duration;

use tokio::runtime::Runtime;
use tungstenite::protocol::{Message, Role, WebSocket};
use xworld_shared::Rng;

use super::ServerBuilder;
use super::clerk::{Clerk, Desk, Job};
use super::lobby::{self, Lobby};
pub use super::matchmaking::{Entrant, QueueId, Queues, Rules};
use super::net::{Address, Connection, Mailbox, Transport};
use super::shared::Shared;
use super::tables::{self, RoomThread, Writing, Written};
use crate::rooms::Rooms;
use crate::storage::{MemoryStorage, Storage};
use crate::{Module, Registry};

const SOCKET_BYTES: usize = 1 << 20;

/// Something that runs beside the others in a real server. The numbers are those of room threads.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Part {
    Authenticator,
    Lobby,
    Reader,
    Browser,
    Writer,
    Rooms(usize),
    Workers(usize),
    Journal(usize),
}

/// The server.
pub struct Simulation {
    /// What it has stored.
    pub storage: Arc<MemoryStorage>,
    shared: Arc<Shared>,
    runtime: Runtime,
    lobby: Lobby,
    to_lobby: Address<lobby::Mail>,
    desk: Desk,
    threads: Vec<(RoomThread, Receiver<Writing>, Address<tables::Mail>)>,
}

impl Simulation {
    /// Of `settings`, it takes the threads, the limits and how players sign in.
    pub fn new(registry: &Registry, settings: &ServerBuilder, seed: u64) -> io::Result<Simulation> {
        let mut shared = Shared::new(registry.clone(), settings, &[0; 32]);
        shared.manual_us = Some(0.into());
        let (shared, (clerk, desk), mailbox) =
            (Arc::new(shared), Clerk::with_desk(), Mailbox::new()?);
        let to_lobby = mailbox.address.clone();
        let mut threads = Vec::new();
        for index in 0..settings.threads.get() {
            let (mailbox, (scribe, writings)) = (Mailbox::new()?, channel());
            let (address, rooms) = (
                mailbox.address.clone(),
                Rooms::new(mailbox.poll.registry().try_clone()?, tables::PACE),
            );
            let (shared, lobby, clerk) = (shared.clone(), to_lobby.clone(), clerk.clone());
            let parts = tables::Parts {
                index,
                shared,
                mailbox,
                rooms,
                restored: Vec::new(),
                lobby,
                clerk,
                scribe,
            };
            threads.push((RoomThread::new(parts)?, writings, address));
        }
        let lobby = Lobby::new(lobby::Parts {
            shared: shared.clone(),
            mailbox,
            clerk,
            threads: threads.iter().map(|(.., address)| address.clone()).collect(),
            seed: Rng::widen_seed(seed),
        })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        Ok(Simulation { storage: Arc::default(), shared, runtime, lobby, to_lobby, desk, threads })
    }

    /// All that can be stepped.
    pub fn parts(&self) -> Vec<Part> {
        let threads = (0..self.threads.len())
            .flat_map(|at| [Part::Rooms(at), Part::Workers(at), Part::Journal(at)]);
        [Part::Authenticator, Part::Lobby, Part::Reader, Part::Browser, Part::Writer]
            .into_iter()
            .chain(threads)
            .collect()
    }

    /// Lets a part read its sockets and take one piece of mail. Says whether it had any.
    pub fn step(&mut self, part: Part) -> bool {
        let storage = &*self.storage;
        match part {
            Part::Authenticator => {
                let before = self.runtime.metrics().num_alive_tasks();
                self.runtime.block_on(tokio::task::yield_now());
                self.runtime.metrics().num_alive_tasks() < before
            }
            Part::Lobby => self.lobby.turn(std::iter::empty(), 1) == Some(1),
            Part::Reader => {
                self.desk.questions.try_recv().map(|question| question(storage)).is_ok()
            }
            Part::Browser => {
                self.desk.browsing.try_recv().map(|question| question(storage)).is_ok()
            }
            Part::Writer => self.desk.jobs.try_recv().map(|job| commit(storage, job)).is_ok(),
            Part::Rooms(at) => self.threads[at].0.turn(1),
            Part::Workers(at) => self.threads[at].0.await_workers(),
            Part::Journal(at) => {
                let (_, writings, address) = &self.threads[at];
                let written = |Writing { records, .. }| Written {
                    records,
                    wants_carry_over: false,
                    replaced: None,
                };
                writings
                    .try_recv()
                    .map(|writing| address.send(tables::Mail::Written(written(writing))))
                    .is_ok()
            }
        }
    }

    /// The time since it started.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.shared.now_us())
    }

    /// Moves the clock, and nothing else.
    pub fn pass(&mut self, time: Duration) {
        self.shared
            .manual_us
            .iter()
            .for_each(|now_us| _ = now_us.fetch_add(time.as_micros() as u64, Relaxed));
    }

    /// Has the lobby look at what the registry now offers, and move running rooms to `patch`.
    pub fn announce_release(&self, patch: Option<Module>) {
        self.to_lobby.send(lobby::Mail::ReleasesChanged);
        patch.into_iter().for_each(|module| self.to_lobby.send(lobby::Mail::Patch(module)));
    }

    /// Makes every thread count as full, or as idle.
    pub fn set_full(&self, is_full: bool) {
        self.shared
            .loads
            .iter()
            .for_each(|load| *load.busy.lock() = (if is_full { 1000 } else { 0 }, 0));
    }

    /// A new WebSocket from `address`. The limits on connections are HTTP's, and do not apply.
    pub fn connect(&self, address: Option<IpAddr>) -> Socket {
        let (near, far) = tokio::io::duplex(SOCKET_BYTES);
        let transport = |end| Transport::Boxed(Box::pin(end), Waker::noop().clone());
        let admitted =
            self.shared.connections.admit(None, usize::MAX, 0).expect("there is no limit");
        let connection =
            Connection::new(transport(far), Vec::new(), address, admitted, &self.shared);
        self.to_lobby.send(lobby::Mail::Accepted(connection.into(), self.runtime.handle().clone()));
        let config = tungstenite::protocol::WebSocketConfig::default().read_buffer_size(4096);
        Socket(WebSocket::from_raw_socket(transport(near), Role::Client, Some(config)))
    }

    /// Each running match, with each person who has a seat in it, as the rooms themselves have it.
    pub fn people(&self) -> impl Iterator<Item = (&str, &str)> {
        self.threads.iter().flat_map(|(thread, ..)| thread.people())
    }

    /// What the server still holds, by kind. With nobody connected, that should come to nothing.
    pub fn holdings(&self) -> Vec<(&'static str, usize)> {
        let threads = self.threads.iter().flat_map(|(thread, ..)| thread.holdings());
        let counters = [
            ("sessions", self.shared.sessions.load(Relaxed)),
            ("counted rooms", self.shared.rooms()),
        ];
        self.lobby
            .holdings()
            .into_iter()
            .chain(threads)
            .chain(counters)
            .filter(|(_, count)| *count > 0)
            .collect()
    }
}

fn commit(storage: &MemoryStorage, job: Job) {
    if let Job::Result(finished, room, address) = job {
        let commits =
            storage.commit(&[], std::slice::from_ref(&finished)).expect("memory does not fail");
        commits.into_iter().for_each(|commit| {
            address.send(tables::Mail::Committed(room, finished.result.clone().into(), commit))
        });
    }
}

/// A client's end of a connection. Dropping it hangs up.
pub struct Socket(WebSocket<Transport>);

impl Socket {
    /// Sends a message. A failure shows in [`receive`](Self::receive).
    pub fn send(&mut self, bytes: Vec<u8>) {
        self.0.send(Message::binary(bytes)).ok();
    }

    /// Sends bytes as they are, with no frame around them.
    pub fn send_unframed(&mut self, bytes: &[u8]) {
        io::Write::write_all(self.0.get_mut(), bytes).ok();
    }

    /// The next message, if one has come. An error means that the socket has closed.
    pub fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            match self.0.read() {
                Ok(Message::Binary(bytes)) => return Ok(Some(bytes.into())),
                Ok(Message::Close(_)) => return Err(ErrorKind::ConnectionAborted.into()),
                Ok(_) => {}
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                    return Ok(None);
                }
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }
}

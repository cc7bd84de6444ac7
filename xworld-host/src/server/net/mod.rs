//! The connections that one thread owns.

mod connection;
mod frames;
mod mailbox;
mod session;
mod transport;

pub(crate) use connection::{Connection, Farewell, Scratch};
pub(crate) use mailbox::{Address, MAIL, Mailbox};
pub(crate) use session::Session;
pub(crate) use transport::{Tcp, Transport};

use std::io;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::task::Wake;

use mio::Token;
use parking_lot::Mutex;
use slab::Slab;
use xworld_shared::wire::{ServerMessage, code};

const SECOND_US: u64 = 1_000_000;
const LINGER_US: u64 = 2 * SECOND_US;

/// Names a connection among a thread's. It is also its poll token.
pub(crate) type Key = usize;

/// Connections, each with a `T` of its owner's.
pub(crate) struct Connections<T> {
    slots: Slab<Slot<T>>,
    registry: mio::Registry,
    /// Those with something to send.
    touched: Vec<Key>,
    /// Those that are closing, and until when.
    lingering: Vec<(u64, Connection)>,
    woken: Arc<Woken>,
    /// A connection that is silent for half of this is pinged, and for all of it closed.
    silence_limit_us: u64,
    next_sweep_us: u64,
}

pub(crate) struct Slot<T> {
    pub connection: Connection,
    pub state: T,
    listening: bool,
    touched: bool,
}

/// Boxed streams, which report through a `Waker` and not through the thread's poll.
struct Woken {
    keys: Mutex<Vec<Key>>,
    thread: Arc<mio::Waker>,
}

struct KeyWaker(Key, Arc<Woken>);

impl Wake for KeyWaker {
    fn wake(self: Arc<Self>) {
        self.1.keys.lock().push(self.0);
        self.1.thread.wake().ok();
    }
}

impl<T> Index<Key> for Connections<T> {
    type Output = Slot<T>;

    fn index(&self, key: Key) -> &Slot<T> {
        &self.slots[key]
    }
}

impl<T> IndexMut<Key> for Connections<T> {
    fn index_mut(&mut self, key: Key) -> &mut Slot<T> {
        &mut self.slots[key]
    }
}

impl<T> Connections<T> {
    pub fn new<M>(mailbox: &Mailbox<M>, silence_limit_us: u64) -> io::Result<Self> {
        Ok(Connections {
            slots: Slab::new(),
            registry: mailbox.poll.registry().try_clone()?,
            touched: Vec::new(),
            lingering: Vec::new(),
            woken: Arc::new(Woken {
                keys: Mutex::default(),
                thread: mailbox.address.waker.clone(),
            }),
            silence_limit_us,
            next_sweep_us: 0,
        })
    }

    pub fn get(&self, key: Key) -> Option<&Slot<T>> {
        self.slots.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &Slot<T>)> {
        self.slots.iter()
    }

    /// Read it next, since messages may already be in its buffer. Unless `listen`, it raises no
    /// events, and is read only when its owner chooses.
    pub fn insert(&mut self, mut connection: Connection, state: T, listen: bool) -> Key {
        let key = self.slots.vacant_key();
        let waker = || Arc::new(KeyWaker(key, self.woken.clone())).into();
        // If the system refuses, the connection falls silent and is swept up.
        let listening =
            listen && connection.transport().listen(&self.registry, Token(key), waker).is_ok();
        self.slots.insert(Slot { connection, state, listening, touched: false });
        self.touch(key);
        key
    }

    /// Takes a connection out, to move it or to [`close`](Self::close) it.
    pub fn remove(&mut self, key: Key) -> (Connection, T) {
        let Slot { mut connection, state, listening, .. } = self.slots.remove(key);
        if listening {
            connection.transport().stop_listening(&self.registry);
        }
        (connection, state)
    }

    pub fn close(&mut self, mut connection: Connection, farewell: Farewell, now_us: u64) {
        if connection.take_leave(farewell) {
            self.lingering.push((now_us + LINGER_US, connection));
        }
    }

    pub fn close_all(&mut self, farewell: Farewell) {
        for mut slot in self.slots.drain() {
            slot.connection.take_leave(farewell);
        }
    }

    /// Makes the next [`flush`](Self::flush) include the connection, if it has anything to send.
    pub fn touch(&mut self, key: Key) {
        let slot = &mut self.slots[key];
        if !slot.touched && slot.connection.has_output() {
            slot.touched = true;
            self.touched.push(key);
        }
    }

    pub fn stage(&mut self, key: Key, messages: &[u8]) {
        self.slots[key].connection.stage(messages);
        self.touch(key);
    }

    pub fn say(&mut self, key: Key, message: &ServerMessage) {
        self.slots[key].connection.say(message);
        self.touch(key);
    }

    /// Writes to the next connection that has something to send.
    pub fn flush(&mut self) -> Option<(Key, Result<(), Farewell<'static>>)> {
        loop {
            let key = self.touched.pop()?;
            if let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.touched) {
                slot.touched = false;
                return Some((key, slot.connection.flush()));
            }
        }
    }

    /// The boxed streams that have become ready since the last call.
    pub fn take_woken(&self) -> Vec<Key> {
        std::mem::take(&mut self.woken.keys.lock())
    }

    /// When [`sweep`](Self::sweep) is next due. With no connections, a thread sleeps.
    pub fn next_sweep_us(&self) -> Option<u64> {
        (!self.slots.is_empty() || !self.lingering.is_empty()).then_some(self.next_sweep_us)
    }

    /// Pings the quiet, and gives those that have been silent for too long. `None` if not yet due.
    pub fn sweep(&mut self, now_us: u64) -> Option<Vec<Key>> {
        if now_us < self.next_sweep_us {
            return None;
        }
        let period_us = (self.silence_limit_us / 4).min(2 * SECOND_US);
        // If this thread was itself held up, the silence is its own.
        let was_held_up = now_us - self.next_sweep_us > period_us;
        self.next_sweep_us = now_us + period_us;
        self.lingering
            .retain_mut(|(until_us, connection)| connection.linger() && now_us < *until_us);
        let (mut quiet, mut dead) = (Vec::new(), Vec::new());
        for (key, slot) in &self.slots {
            match now_us.saturating_sub(slot.connection.heard_us) {
                silent_us if silent_us > self.silence_limit_us && !was_held_up => dead.push(key),
                silent_us if silent_us > self.silence_limit_us / 2 => quiet.push(key),
                _ => {}
            }
        }
        for key in quiet {
            self.slots[key].connection.ping();
            self.touch(key);
        }
        Some(dead)
    }
}

impl Farewell<'static> {
    pub const SILENT: Self =
        Farewell::Retry(code::TOO_SLOW, "the connection was silent for too long");
}

//! A room thread: it owns some rooms and their players' sockets.
//!
//! A room server's cost is nearly all the kernel's, so this thread wakes once a slot, reads each
//! socket of the rooms that are due, calls each worker once, and writes each socket once. The
//! sockets of a real-time room are not even polled. Turn-based inputs wake it and run at once.

mod gathering;
mod gauge;
mod inquiries;
mod scribe;
mod seating;

pub(crate) use inquiries::Inquiry;
pub(crate) use scribe::{Scribe, Writing, Written};
pub(crate) use seating::MATCH_OVER;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use mio::{Events, Token};
use tokio::sync::oneshot;
use xworld_shared::Player;

use super::clerk::Clerk;
use super::lobby;
use super::net::{Address, Connection, Connections, Farewell, MAIL, Mailbox};
use super::shared::Shared;
use super::{RoomFilter, RoomInfo};
use crate::rooms::{FIRST_WORKER_TOKEN, NewRoom, Notice, Pace, Parcel, RoomKey, Rooms};
use crate::storage::{Commit, MatchResult, Saved};
use crate::{Module, os};
use gauge::Gauge;
use seating::Seating;

pub(crate) const PACE: Pace = Pace { slot_us: 5000, most_unconfirmed_ticks: 3 };
const ALARM: Token = Token(MAIL.0 - 1);
/// When one write has taken this long, rooms pause, so that unwritten records cannot pile up.
const JOURNAL_PATIENCE_US: u64 = 500_000;
/// How long a stopping thread waits for its workers, the journal and storage.
const STOP_LIMIT_US: u64 = 3_000_000;

pub(crate) enum Mail {
    /// A new match, with its players' connections, by seat.
    Open(Box<NewRoom>, Vec<Option<Connection>>),
    /// A late joiner.
    Join {
        match_id: String,
        joiner: Box<(Player, Saved)>,
        connection: Option<Box<Connection>>,
    },
    /// A player is back.
    Attach {
        match_id: String,
        connection: Box<Connection>,
    },
    Inquire(String, Inquiry),
    List(Box<RoomFilter>, oneshot::Sender<Vec<RoomInfo>>),
    Written(Written),
    Committed(RoomKey, Box<MatchResult>, Commit),
    Patch(Module),
    Stop,
}

pub(crate) struct RoomThread {
    index: usize,
    shared: Arc<Shared>,
    mailbox: Mailbox<Mail>,
    seating: Seating,
    clerk: Clerk,
    scribe: Sender<Writing>,
    /// What waits for the scribe, and since when.
    parcel: Parcel,
    writing_since_us: Option<u64>,
    wants_carry_over: bool,
    /// How many results are with the clerk.
    committing: usize,
    gauge: Gauge,
    /// While the thread is paced, batches wait for this.
    next_flush_us: u64,
    alarm: os::Alarm,
    /// The time that the alarm was last set for.
    alarm_us: Option<u64>,
    stop_by_us: Option<u64>,
}

/// What a room thread starts from.
pub(crate) struct Parts {
    pub index: usize,
    pub shared: Arc<Shared>,
    pub mailbox: Mailbox<Mail>,
    /// With the rooms that were restored, which are these.
    pub rooms: Rooms,
    pub restored: Vec<RoomKey>,
    pub lobby: Address<lobby::Mail>,
    pub clerk: Clerk,
    pub scribe: Sender<Writing>,
}

impl RoomThread {
    pub fn new(
        Parts { index, shared, mailbox, rooms, restored, lobby, clerk, scribe }: Parts,
    ) -> io::Result<RoomThread> {
        let connections = Connections::new(&mailbox, shared.limits.silence.as_micros() as u64)?;
        let alarm = os::Alarm::new(mailbox.poll.registry(), ALARM)?;
        let mut seating = Seating::new(rooms, connections, lobby, shared.clone());
        restored.into_iter().for_each(|room| seating.set_table(room, true));
        Ok(RoomThread {
            index,
            shared,
            mailbox,
            seating,
            clerk,
            scribe,
            parcel: Parcel::default(),
            writing_since_us: None,
            wants_carry_over: false,
            committing: 0,
            gauge: Gauge::default(),
            next_flush_us: 0,
            alarm,
            alarm_us: None,
            stop_by_us: None,
        })
    }

    pub fn run(mut self) {
        let mut events = Events::with_capacity(1024);
        while !self.is_done() {
            self.wait(&mut events);
            let now_us = self.shared.now_us();
            for event in &events {
                match event.token() {
                    MAIL => drop(self.read_mail(usize::MAX, now_us)),
                    ALARM => self.alarm_us = None,
                    token if token.0 >= FIRST_WORKER_TOKEN => {
                        self.seating.rooms.handle_worker(token)
                    }
                    token => self.read(token.0, event.is_read_closed(), now_us),
                }
            }
            self.work(now_us);
            if let Some(busy) = self.gauge.read(now_us) {
                *self.shared.loads[self.index].busy.lock() = (busy, self.seating.rooms.len());
            }
        }
        self.seating.connections.close_all(Farewell::STOPPING);
    }

    fn work(&mut self, now_us: u64) {
        if self.stop_by_us.is_none() {
            self.advance_rooms(now_us);
            self.seating.sweep(now_us);
        }
        if self.may_flush(now_us) {
            self.seating.rooms.flush();
            self.next_flush_us =
                self.gauge.pace_us().map_or(0, |pace_us| (now_us + 1).next_multiple_of(pace_us));
        }
        self.journal(now_us);
        self.seating.flush(now_us);
    }

    fn is_done(&self) -> bool {
        let is_saved = || {
            let rooms = &self.seating.rooms;
            rooms.is_idle()
                && !rooms.has_parcel()
                && self.writing_since_us.is_none()
                && self.committing == 0
        };
        self.stop_by_us.is_some_and(|by_us| is_saved() || self.shared.now_us() >= by_us)
    }

    fn is_journal_stuck(&self, now_us: u64) -> bool {
        self.writing_since_us.is_some_and(|since_us| now_us - since_us > JOURNAL_PATIENCE_US)
    }

    fn may_flush(&self, now_us: u64) -> bool {
        !self.is_journal_stuck(now_us) && now_us >= self.next_flush_us
    }

    fn wait(&mut self, events: &mut Events) {
        let (rooms, start_us) = (&self.seating.rooms, self.shared.now_us());
        let (awaits_worker, is_writing) = (rooms.awaits_worker(), self.writing_since_us.is_some());
        let flush_us = rooms.deadline().filter(|_| !self.is_journal_stuck(start_us)).map(|at| {
            let wait_us = at.saturating_duration_since(Instant::now()).as_micros() as u64;
            self.next_flush_us.max(start_us + wait_us)
        });
        let is_playing = self.stop_by_us.is_none();
        let due_us = rooms.next_due().map(|(due_us, _)| due_us).filter(|_| is_playing);
        let sweep_us = self.seating.connections.next_sweep_us().filter(|_| is_playing);
        let others = [due_us, flush_us, sweep_us, self.gauge.deadline_us(), self.stop_by_us];
        let until_us = others.into_iter().flatten().min();

        if !is_writing && rooms.has_parcel() {
            return self.mailbox.wait(events, Some(0));
        }
        if !is_writing && !awaits_worker && start_us < self.next_flush_us {
            // Asleep, and not in the poll, so that inputs gather without waking anyone.
            std::thread::sleep(Duration::from_micros(self.next_flush_us - start_us));
            self.gauge.note_idle(self.next_flush_us - start_us);
            return self.mailbox.wait(events, Some(0));
        }
        let timeout_us = until_us.map(|until_us| until_us.saturating_sub(start_us));
        if let Some(delay_us @ 1..) =
            timeout_us.filter(|_| until_us == due_us && self.alarm_us != due_us)
        {
            self.alarm_us = due_us.filter(|_| self.alarm.set(Duration::from_micros(delay_us)));
        }
        self.mailbox
            .wait(events, timeout_us.filter(|left_us| *left_us == 0 || self.alarm_us != until_us));
        if !awaits_worker {
            // Oversleeping means a busy machine, which is no time to spare.
            let waited_us = self.shared.now_us() - start_us;
            self.gauge.note_idle(waited_us.min(timeout_us.unwrap_or(u64::MAX)));
        }
    }

    fn read(&mut self, key: usize, hung_up: bool, now_us: u64) {
        if self.stop_by_us.is_none() {
            self.gauge.note_input();
            self.seating.read(key, hung_up, now_us);
        }
    }

    /// Gives how much it took.
    fn read_mail(&mut self, most: usize, now_us: u64) -> usize {
        for key in self.seating.connections.take_woken() {
            self.read(key, false, now_us);
        }
        let mut taken = 0;
        while taken < most
            && let Ok(mail) = self.mailbox.receiver.try_recv()
        {
            taken += 1;
            match mail {
                Mail::Open(new, connections) => {
                    self.shared.loads[self.index].matches_started.fetch_add(1, Relaxed);
                    self.seating.open(*new, connections, now_us);
                }
                Mail::Join { match_id, joiner, connection } => self.seating.join(
                    match_id,
                    *joiner,
                    connection.map(|connection| *connection),
                    now_us,
                ),
                Mail::Attach { match_id, connection } => {
                    self.seating.attach(match_id, *connection, now_us)
                }
                Mail::Inquire(match_id, inquiry) => {
                    self.seating.inquire(&match_id, inquiry, now_us)
                }
                Mail::List(filter, answer_to) => drop(answer_to.send(self.seating.list(&filter))),
                Mail::Written(Written { records, wants_carry_over, replaced }) => {
                    (self.parcel.journal, self.writing_since_us) = (records, None);
                    self.wants_carry_over = wants_carry_over;
                    self.unpack(now_us);
                    replaced
                        .into_iter()
                        .for_each(|(old, successor)| self.clerk.retire(old, successor));
                }
                Mail::Committed(room, result, commit) => {
                    self.committing -= 1;
                    self.seating.rooms.committed(room, *result, commit);
                }
                Mail::Patch(module) => self.seating.rooms.patch(&module),
                Mail::Stop => {
                    self.stop_by_us = Some(now_us + STOP_LIMIT_US);
                    self.seating.rooms.note_the_time(now_us);
                }
            }
        }
        taken
    }

    fn advance_rooms(&mut self, now_us: u64) {
        while let Some((_, room)) =
            self.seating.rooms.next_due().filter(|(due_us, _)| *due_us <= now_us)
        {
            if self.seating.rooms.standing(room).is_real_time() {
                self.gauge.note_tick();
            }
            self.seating.read_for_tick(room, now_us);
            self.seating.rooms.advance(room, now_us);
        }
    }

    /// Hands the scribe what the rooms have produced, unless it is still writing.
    fn journal(&mut self, now_us: u64) {
        let rooms = &mut self.seating.rooms;
        if self.writing_since_us.is_some() || !rooms.take_parcel(&mut self.parcel) {
            return;
        }
        if self.parcel.journal.0.is_empty() {
            return self.unpack(now_us);
        }
        let carry_over = self.wants_carry_over.then(|| rooms.carry_over());
        self.scribe
            .send(Writing { records: std::mem::take(&mut self.parcel.journal), carry_over })
            .ok();
        self.writing_since_us = Some(now_us);
    }

    /// The parcel's records have reached the operating system.
    fn unpack(&mut self, now_us: u64) {
        for (room, to, kind, bytes) in self.parcel.outputs.iter() {
            self.seating.deliver(room, to, kind, bytes, now_us);
        }
        self.parcel.outputs.clear();
        self.parcel.journal.0.clear();
        for notice in self.parcel.notices.drain(..) {
            match notice {
                Notice::Chapter(chapter) => self.clerk.store_chapter(chapter),
                Notice::Finished(room, finished) => {
                    self.committing += 1;
                    self.seating.note_ending(room);
                    self.clerk.commit(finished, room, self.mailbox.address.clone());
                }
                Notice::Closed(room, result) => self.seating.clear_table(room, &result),
                Notice::Seat(room, seat, presence) => {
                    self.seating.note_presence(room, seat, presence)
                }
                Notice::Patched(patched) => {
                    self.seating.note_patched(&patched);
                    self.shared.note_patched(*patched)
                }
            }
        }
    }
}

/// The thread's cycle, in pieces.
#[cfg(feature = "simulation")]
impl RoomThread {
    /// Says whether there was anything to do, or is now.
    pub fn turn(&mut self, most_mail: usize) -> bool {
        let now_us = self.shared.now_us();
        let taken = self.read_mail(most_mail, now_us);
        self.work(now_us);
        taken > 0 || self.writing_since_us.is_none() && self.seating.rooms.has_parcel()
    }

    /// Blocks until the workers have answered, and says whether any had a batch.
    pub fn await_workers(&mut self) -> bool {
        let (had_batch, mut events) =
            (self.seating.rooms.awaits_worker(), Events::with_capacity(16));
        while self.seating.rooms.awaits_worker() {
            self.mailbox.wait(&mut events, None);
            let tokens = events.iter().map(|event| event.token());
            tokens
                .filter(|token| token.0 >= FIRST_WORKER_TOKEN)
                .for_each(|token| self.seating.rooms.handle_worker(token));
        }
        had_batch
    }

    pub fn people(&self) -> impl Iterator<Item = (&str, &str)> {
        self.seating.rooms.people()
    }

    pub fn holdings(&self) -> [(&'static str, usize); 2] {
        [
            ("rooms", self.seating.rooms.len()),
            ("seated connections", self.seating.connections.iter().count()),
        ]
    }
}

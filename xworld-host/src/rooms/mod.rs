//! The rooms of one thread, with their workers: the engine under both [`RoomHost`](crate::RoomHost)
//! and the server.
//!
//! It never blocks, and is handed the time. Its owner gives it events, calls [`Rooms::flush`],
//! passes on the workers' readiness, and takes what comes out as a [`Parcel`].

mod batches;
mod faults;
mod lane;
mod parcel;
mod patch;
mod room;
mod standing;
mod transcript;

pub use parcel::Patched;
#[cfg(feature = "server")]
pub(crate) use parcel::{Kind, Records};
pub(crate) use parcel::{Notice, Parcel};
pub(crate) use standing::{Absence, Standing};
pub(crate) use transcript::{Header, Participant, Record, Terms, Transcript};

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use slab::Slab;
use xworld_shared::abi::{Event, Setup};
use xworld_shared::wire::Presence;
use xworld_shared::{Player, Seat, SeatChange};

use crate::Module;
use crate::storage::{Commit, MatchResult, Saved};
use lane::{Lane, LaneKey};
use parcel::Outputs;
use room::Room;

/// Workers use the poll tokens from here up.
pub(crate) const FIRST_WORKER_TOKEN: usize = 1 << (usize::BITS - 2);

/// Names a room among a thread's, until [`Rooms::remove`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RoomKey(pub u32);

/// How real-time rooms follow the host's clock.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// Ticks wait for a multiple of this, so that many share one batch.
    pub slot_us: u64,
    /// A room with this many ticks not yet run skips further ones, and so runs slow.
    pub most_unconfirmed_ticks: u64,
}

impl Pace {
    /// Sets a room's start back by less than a tick, so that each room in `turn` gets the next slot
    /// and all slots have equal work.
    fn start_us(self, now_us: u64, tick_rate_hz: u32, turn: u64) -> i64 {
        let (now_us, slot_us) = (now_us as i64, self.slot_us as i64);
        match 1_000_000i64.checked_div(tick_rate_hz.into()) {
            Some(tick_us) if slot_us > 1 => {
                // Where ticks can keep to every other slot they do, which halves the wake-ups.
                let slot_us = if tick_us % (2 * slot_us) == 0 { 2 * slot_us } else { slot_us };
                // A slow game's first tick must not come noticeably early.
                let slots = (tick_us.min(50_000) / slot_us).max(1);
                now_us - (now_us - turn as i64 % slots * slot_us).rem_euclid(slots * slot_us)
            }
            _ => now_us,
        }
    }
}

/// What a room starts from.
pub(crate) struct NewRoom {
    pub match_id: String,
    pub module: Module,
    pub seed: [u8; 32],
    pub terms: Terms,
    /// By seat.
    pub players: Vec<(Player, Saved)>,
}

pub(crate) struct Rooms {
    rooms: Table,
    lanes: Slab<Lane>,
    registry: mio::Registry,
    pace: Pace,
    /// Host times and the rooms that are due then.
    schedule: BTreeSet<(u64, RoomKey)>,
    opened: u64,
    patching: patch::Patching,
    parcel: Parcel,
    /// The outputs of the room whose reports are being read.
    step_outputs: Outputs,
}

struct Table(Slab<Room>);

impl Index<RoomKey> for Table {
    type Output = Room;

    fn index(&self, key: RoomKey) -> &Room {
        &self.0[key.0 as usize]
    }
}

impl IndexMut<RoomKey> for Table {
    fn index_mut(&mut self, key: RoomKey) -> &mut Room {
        &mut self.0[key.0 as usize]
    }
}

impl Table {
    fn get_mut(&mut self, key: RoomKey) -> Option<&mut Room> {
        self.0.get_mut(key.0 as usize)
    }

    fn iter(&self) -> impl Iterator<Item = &Room> {
        self.0.iter().map(|(_, room)| room)
    }
}

impl Rooms {
    pub fn new(registry: mio::Registry, pace: Pace) -> Rooms {
        Rooms {
            rooms: Table(Slab::new()),
            lanes: Slab::new(),
            registry,
            pace,
            schedule: BTreeSet::new(),
            opened: 0,
            patching: patch::Patching::default(),
            parcel: Parcel::default(),
            step_outputs: Outputs::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.rooms.0.len()
    }

    pub fn header(&self, key: RoomKey) -> &Header {
        &self.rooms[key].transcript.header
    }

    /// Counting the events that the worker has not run yet.
    pub fn standing(&self, key: RoomKey) -> &Standing {
        &self.rooms[key].standing
    }

    pub fn open(&mut self, new: NewRoom, now_us: u64) -> RoomKey {
        let NewRoom { match_id, module, seed, terms, players } = new;
        let (mode, options) = (terms.mode.clone(), terms.options.clone());
        let header = Header {
            match_id,
            game_id: module.game_id().into(),
            version: module.version(),
            digest: module.package().digest(),
            first_version: module.version(),
            started_at_ms: crate::unix_time_ms(),
            terms,
            players: players
                .iter()
                .map(|(player, saved)| Participant::new(player, saved))
                .collect(),
        };
        let (players, saved) =
            players.into_iter().map(|(player, saved)| (player, saved.values)).unzip();
        let setup = Setup {
            seed,
            tick_rate_hz: module.manifest().tick_rate_hz,
            mode,
            options,
            players,
            saved,
        };
        let (base, checkpoint, events) = Default::default();
        let key = self.insert(
            Transcript { header, chapter: 0, base, checkpoint, events, fault: None },
            module,
            now_us,
        );
        self.rooms[key].push(&Event::Start(setup.into()));
        self.touch(key);
        key
    }

    fn insert(&mut self, transcript: Transcript, module: Module, now_us: u64) -> RoomKey {
        self.opened += 1;
        module.count_room();
        let start_us = self.pace.start_us(now_us, module.manifest().tick_rate_hz, self.opened);
        let (lane, entry) = (self.shared_lane(&module), self.rooms.0.vacant_entry());
        let key = RoomKey(entry.key() as u32);
        let room = entry.insert(Room::new(key, module, lane, transcript, start_us));
        let join_us = u64::from(room.transcript.header.terms.join_seconds) * 1_000_000;
        room.held_until_us =
            (join_us > 0 && room.standing.is_untouched()).then_some(now_us + join_us);
        self.lanes[lane.0].rooms += 1;
        key
    }

    fn shared_lane(&mut self, module: &Module) -> LaneKey {
        let found = self
            .lanes
            .iter()
            .find(|(_, lane)| !lane.quarantine && lane.module == *module)
            .map(|(key, _)| key);
        LaneKey(found.unwrap_or_else(|| self.lanes.insert(Lane::new(module.clone(), false))))
    }

    /// Queues a room that has work, and puts it in its right place in the schedule.
    fn touch(&mut self, key: RoomKey) {
        let room = &mut self.rooms[key];
        if !room.queued && room.needs_running() {
            room.queued = true;
            self.lanes[room.lane.0].queue.push(key);
        }
        let slot_us = if room.standing.is_real_time() { self.pace.slot_us } else { 1 };
        let due_us = room.due_us().map(|due_us| due_us.next_multiple_of(slot_us));
        if due_us != room.scheduled_us {
            if let Some(old_us) = std::mem::replace(&mut room.scheduled_us, due_us) {
                self.schedule.remove(&(old_us, key));
            }
            self.schedule.extend(due_us.map(|due_us| (due_us, key)));
        }
    }

    /// Changes a room that has not ended, at the present time.
    fn change(&mut self, key: RoomKey, now_us: u64, change: impl FnOnce(&mut Room, &mut Parcel)) {
        let room = &mut self.rooms[key];
        if !room.has_ended() {
            room.wait(now_us, &mut self.parcel);
            change(room, &mut self.parcel);
            self.touch(key);
        }
    }

    /// The input takes the seat's next number.
    pub fn input(&mut self, key: RoomKey, seat: Seat, opcode: u16, bytes: &[u8], now_us: u64) {
        self.change(key, now_us, |room, _| room.push(&Event::Input { seat, opcode, bytes }));
    }

    /// Gives a late joiner the next seat, unless the room has ended. It may yet end before it runs
    /// this: the seat is theirs once [`Kind::Opened`](parcel::Kind::Opened) comes for it.
    pub fn join(
        &mut self,
        key: RoomKey,
        player: Player,
        saved: Saved,
        now_us: u64,
    ) -> Option<Seat> {
        let mut taken = None;
        self.change(key, now_us, |room, _| {
            if let Some(seat) = Seat::first(Seat::LIMIT).nth(room.standing.seats.len()) {
                room.transcript.header.players.push(Participant::new(&player, &saved));
                room.push(&Event::Join((player, saved.values).into()));
                room.resync.set(seat, true);
                taken = Some(seat);
            }
        });
        taken
    }

    /// The player has a connection, perhaps in place of another, and needs bringing up to date.
    pub fn connect(&mut self, key: RoomKey, seat: Seat, now_us: u64) {
        self.change(key, now_us, |room, parcel| {
            if matches!(room.standing.presence(seat), Presence::Away | Presence::Covered) {
                room.change_seat(seat, SeatChange::Returned, parcel);
            }
            room.resync.set(seat, true);
        });
    }

    pub fn disconnect(&mut self, key: RoomKey, seat: Seat, now_us: u64) {
        self.change(key, now_us, |room, parcel| {
            if room.standing.presence(seat) == Presence::Present && room.held_until_us.is_none() {
                room.change_seat(seat, SeatChange::Dropped, parcel);
            }
        });
    }

    pub fn leave(&mut self, key: RoomKey, seat: Seat, now_us: u64) {
        self.change(key, now_us, |room, parcel| match room.standing.presence(seat) {
            Presence::Left | Presence::Ai => {}
            presence => {
                if presence != Presence::Covered && room.module.ai_covers() {
                    room.change_seat(seat, SeatChange::AiTookOver, parcel);
                }
                room.change_seat(seat, SeatChange::Left, parcel);
            }
        });
    }

    pub fn abort(&mut self, key: RoomKey, reason: &str, now_us: u64) {
        self.change(key, now_us, |room, _| room.abort(reason));
    }

    /// The next host time at which a room needs [`advance`](Self::advance), and that room.
    pub fn next_due(&self) -> Option<(u64, RoomKey)> {
        self.schedule.first().copied()
    }

    /// Gives a room the ticks, timers and lapsed seats that are due.
    pub fn advance(&mut self, key: RoomKey, now_us: u64) {
        let most_unconfirmed = self.pace.most_unconfirmed_ticks;
        self.change(key, now_us, |room, parcel| {
            if let Some(until_us) = &mut room.held_until_us {
                *until_us = room::GIVEN_UP;
                room.abort("not every player came");
            } else if room.standing.is_real_time() {
                room.tick(now_us, most_unconfirmed, parcel);
            }
        });
    }

    /// Exchanges what has been produced for an empty parcel, unless nothing has.
    pub fn take_parcel(&mut self, empty: &mut Parcel) -> bool {
        std::mem::swap(&mut self.parcel, empty);
        !empty.is_empty()
    }

    /// Storage has answered a [`Notice::Finished`].
    pub fn committed(&mut self, key: RoomKey, result: MatchResult, commit: Commit) {
        let room = &mut self.rooms[key];
        match commit {
            Commit::Stored => {
                self.parcel.journal.push(key, &Record::Closed);
                self.parcel.outputs.append(room.last_outputs.get_or_insert_default());
                self.parcel.notices.push(Notice::Closed(key, result.into()));
                room.in_journal = false;
            }
            Commit::Outdated(fresh) => {
                let mut fresh = fresh.into_iter();
                let saved = room.transcript.header.players.iter_mut().map(|player| {
                    let saved = if player.ai { None } else { fresh.next() }.unwrap_or_default();
                    player.revision = saved.revision;
                    saved.values
                });
                let event = Event::Resettle(saved.collect());
                room.push(&event);
                self.touch(key);
            }
        }
    }

    /// Forgets a room after its [`Notice::Closed`].
    pub fn remove(&mut self, key: RoomKey) {
        self.leave_lane(key);
        self.rooms.0.remove(key.0 as usize);
    }

    fn leave_lane(&mut self, key: RoomKey) {
        let room = &mut self.rooms[key];
        let lane = &mut self.lanes[room.lane.0];
        lane.rooms -= 1;
        if std::mem::take(&mut room.in_worker) {
            lane.drops.push(key);
        }
        if std::mem::take(&mut room.queued) {
            lane.queue.retain(|other| *other != key);
        }
    }
}

/// What only a server, with its journal and its connections, needs.
#[cfg(feature = "server")]
impl Rooms {
    /// Takes up a room from the journal. Its players are away until they reconnect.
    pub fn restore(&mut self, transcript: Transcript, module: Module, now_us: u64) -> RoomKey {
        let key = self.insert(transcript, module, now_us);
        let room = &mut self.rooms[key];
        room.transcript.header.players.truncate(room.standing.seats.len());
        let present: Vec<Seat> = self.standing(key).seats_that_are(Presence::Present).collect();
        present.into_iter().for_each(|seat| self.disconnect(key, seat, now_us));
        self.touch(key);
        key
    }

    /// Each match that has not ended, with each person who has not left it.
    #[cfg(feature = "simulation")]
    pub fn people(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rooms.iter().filter(|room| !room.has_ended()).flat_map(|room| {
            let seated = room.transcript.header.players.iter().zip(&room.standing.seats);
            let people =
                seated.filter(|(_, seat)| !matches!(seat.presence, Presence::Ai | Presence::Left));
            people.map(|(player, _)| (room.match_id(), &*player.id))
        })
    }

    /// Whether its clock is waiting for its people.
    pub fn is_held(&self, key: RoomKey) -> bool {
        self.rooms[key].held_until_us.is_some()
    }

    /// Starts a held room's clock. False if it has given its people up.
    pub fn begin(&mut self, key: RoomKey, now_us: u64) -> bool {
        let room = &mut self.rooms[key];
        if room.has_ended()
            || room.held_until_us.take_if(|until_us| *until_us != room::GIVEN_UP).is_none()
        {
            return false;
        }
        room.origin_us = self.pace.start_us(now_us, room.standing.tick_rate_hz, key.0.into());
        if !room.standing.is_real_time() {
            // So that a restart knows that it has begun, and that its players have seen it.
            room.push(&Event::Wait { ms: 1 });
        }
        room.resync = room.everyone();
        self.touch(key);
        true
    }

    pub fn has_ended(&self, key: RoomKey) -> bool {
        self.rooms[key].has_ended()
    }

    pub fn has_parcel(&self) -> bool {
        !self.parcel.is_empty()
    }

    pub fn awaits_worker(&self) -> bool {
        self.lanes.iter().any(|(_, lane)| lane.is_busy())
    }

    pub fn seat_info(&self, key: RoomKey, seat: Seat) -> xworld_shared::wire::SeatInfo {
        self.rooms[key].seat_info(seat)
    }

    pub fn takes_late_joiners(&self, key: RoomKey) -> bool {
        self.rooms[key].module.manifest().matching.late_join_seconds > 0
    }

    /// The room's clock as a client should take it.
    pub fn time_ms(&self, key: RoomKey, now_us: u64) -> u64 {
        self.rooms[key].time_us(now_us) / 1000
    }

    /// Records that make all earlier ones needless: the start of a new journal segment.
    pub fn carry_over(&self) -> Records {
        let mut records = Records::default();
        for room in self.rooms.iter().filter(|room| room.in_journal) {
            records.push(room.key, &Record::Whole(&room.transcript));
        }
        records
    }

    /// Journals the turn-based rooms' clocks, so that their timers go on from here after a restart.
    pub fn note_the_time(&mut self, now_us: u64) {
        let keys: Vec<RoomKey> = self.rooms.iter().map(|room| room.key).collect();
        keys.into_iter().for_each(|key| self.change(key, now_us, |_, _| {}));
    }
}

//! One room, as its host keeps it: the events that its worker has run, and those it has not.

use std::ops::Range;

use xworld_shared::abi::{Command, Event, tick_time_us};
use xworld_shared::wire::{SeatInfo, ServerMessage};
use xworld_shared::{Seat, SeatChange, SeatSet, codec};

use super::parcel::{Notice, Outputs, Parcel};
use super::patch::Patch;
use super::{LaneKey, Record, RoomKey, Standing, Transcript};
use crate::Module;

/// A chapter ends when it has this many bytes of events, or twice its checkpoint's if that is more.
const CHAPTER_BYTES: usize = 4096;
/// Or this many ticks, which bounds the time that a restore takes.
const CHAPTER_TICKS: u64 = 600;

/// For [`Room::held_until_us`]: the room has been told to end.
pub(super) const GIVEN_UP: u64 = u64::MAX;

pub(super) struct Room {
    pub key: RoomKey,
    pub module: Module,
    pub lane: LaneKey,
    /// The events that the worker has run.
    pub transcript: Transcript,
    /// After those.
    pub confirmed: Standing,
    /// The events after those, in a batch or waiting for one.
    unconfirmed: Vec<u8>,
    /// After those too.
    pub standing: Standing,
    /// What is in the worker's unanswered batch.
    pub flight: Option<Flight>,
    pub resync: SeatSet,
    /// Whether the lane's worker has the room. If not, the next batch restores it.
    pub in_worker: bool,
    /// Whether the room is in its lane's queue.
    pub queued: bool,
    pub in_journal: bool,
    /// The host's time less the room's.
    pub origin_us: i64,
    /// While its clock waits for its people: the host time at which it gives them up.
    pub held_until_us: Option<u64>,
    /// The room time at which the game next needs to run.
    pub wake_us: Option<u64>,
    /// The host time under which the room is in the schedule.
    pub scheduled_us: Option<u64>,
    /// The chapter's length and the tick count at the last checkpoint that the game declined.
    declined_at: Option<(usize, u64)>,
    /// How many times in a row it was running alone when its worker was killed.
    pub strikes: u8,
    /// Whether the host has told it to end, which is then no fault of the game's.
    pub is_aborted: bool,
    pub patch: Option<Patch>,
    /// Set once the room has ended: its last outputs, which wait for the result to be stored.
    pub last_outputs: Option<Box<Outputs>>,
}

pub(super) struct Flight {
    bytes: usize,
    resync: SeatSet,
}

impl Room {
    pub fn new(
        key: RoomKey,
        module: Module,
        lane: LaneKey,
        transcript: Transcript,
        origin_us: i64,
    ) -> Room {
        let standing = transcript.standing();
        Room {
            key,
            module,
            lane,
            in_journal: !standing.seats.is_empty(),
            transcript,
            confirmed: standing.clone(),
            unconfirmed: Vec::new(),
            origin_us: origin_us - standing.clock_us as i64,
            standing,
            flight: None,
            resync: SeatSet::NONE,
            in_worker: false,
            queued: false,
            held_until_us: None,
            wake_us: None,
            scheduled_us: None,
            declined_at: None,
            strikes: 0,
            is_aborted: false,
            patch: None,
            last_outputs: None,
        }
    }

    pub fn match_id(&self) -> &str {
        &self.transcript.header.match_id
    }

    pub fn has_ended(&self) -> bool {
        self.last_outputs.is_some()
    }

    pub fn everyone(&self) -> SeatSet {
        Seat::first(self.standing.seats.len()).collect()
    }

    /// Whether a batch would have anything to do for it.
    pub fn needs_running(&self) -> bool {
        let is_moving = self.patch.as_ref().is_some_and(Patch::holds_room);
        let wants_checkpoint = self.patch.as_ref().is_some_and(Patch::wants_checkpoint);
        let wanted = !self.in_worker || !self.resync.is_empty() || wants_checkpoint;
        !is_moving
            && self.flight.is_none()
            && (!self.unconfirmed.is_empty() || wanted && !self.has_ended())
    }

    pub fn push(&mut self, event: &Event) {
        self.standing.apply(event);
        codec::append(&mut self.unconfirmed, event);
    }

    pub fn abort(&mut self, reason: &str) {
        self.is_aborted = true;
        self.push(&Event::Abort { reason });
    }

    pub fn change_seat(&mut self, seat: Seat, change: SeatChange, parcel: &mut Parcel) {
        self.push(&Event::Seat { seat, change });
        let presence = self.standing.presence(seat);
        parcel.outputs.push(self.key, self.everyone(), &ServerMessage::Presence { seat, presence });
        parcel.notices.push(Notice::Seat(self.key, seat, presence));
    }

    pub fn time_us(&self, host_us: u64) -> u64 {
        host_us.saturating_add_signed(-self.origin_us)
    }

    /// The host time at which the room next needs its clock moved.
    pub fn due_us(&self) -> Option<u64> {
        if self.held_until_us.is_some() {
            return self.held_until_us.filter(|until_us| *until_us < GIVEN_UP && !self.has_ended());
        }
        let room_us = if self.standing.is_real_time() {
            tick_time_us(self.standing.ticks + 1, self.standing.tick_rate_hz)
        } else {
            let lapse_us = self.standing.next_lapse(self.module.absence()).map(|lapse| lapse.0);
            lapse_us.into_iter().chain(self.wake_us).min()?.checked_next_multiple_of(1000)?
        };
        room_us.checked_add_signed(self.origin_us).filter(|_| !self.has_ended())
    }

    /// Runs the ticks that are due. Past `most_unconfirmed` of them, the room's clock slips.
    pub fn tick(&mut self, host_us: u64, most_unconfirmed: u64, parcel: &mut Parcel) {
        let rate_hz = self.standing.tick_rate_hz;
        while let Some(late_us) = self.due_us().and_then(|due_us| host_us.checked_sub(due_us)) {
            if self.standing.ticks - self.confirmed.ticks >= most_unconfirmed {
                // By whole ticks, which keeps rooms spread over the slots.
                let missed = late_us * u64::from(rate_hz) / 1_000_000 + 1;
                self.origin_us += tick_time_us(missed, rate_hz) as i64;
            } else {
                self.push(&Event::Tick);
                self.lapse_seats(parcel);
            }
        }
    }

    /// Brings a turn-based room's clock up to the host's.
    pub fn wait(&mut self, host_us: u64, parcel: &mut Parcel) {
        if self.standing.is_real_time() || self.held_until_us.is_some() {
            return;
        }
        let ms = self.time_us(host_us).saturating_sub(self.standing.clock_us) / 1000;
        if ms > 0 {
            self.push(&Event::Wait { ms });
        }
        self.wake_us.take_if(|wake_us| *wake_us <= self.standing.clock_us);
        self.lapse_seats(parcel);
    }

    fn lapse_seats(&mut self, parcel: &mut Parcel) {
        while let Some((due_us, seat, change)) = self.standing.next_lapse(self.module.absence())
            && due_us <= self.standing.clock_us
        {
            self.change_seat(seat, change, parcel);
        }
    }

    /// Appends the room's part of a batch.
    pub fn write_commands(&mut self, batch: &mut Vec<u8>) {
        let (room, Transcript { checkpoint, events, .. }) = (self.key.0, &self.transcript);
        if !std::mem::replace(&mut self.in_worker, true) {
            codec::append(batch, &Command::Restore { room, checkpoint, events });
        }
        let (bytes_before, ticks_before) =
            self.declined_at.unwrap_or((0, self.transcript.base.ticks));
        let checkpoint = events.len() + self.unconfirmed.len() - bytes_before
            >= CHAPTER_BYTES.max(2 * checkpoint.len())
            || self.standing.ticks - ticks_before >= CHAPTER_TICKS
            || self.patch.as_ref().is_some_and(Patch::wants_checkpoint);
        let resync = std::mem::take(&mut self.resync);
        codec::append(batch, &Command::Run { room, events: &self.unconfirmed, resync, checkpoint });
        self.flight = Some(Flight { bytes: self.unconfirmed.len(), resync });
    }

    /// The worker is gone, with whatever it had been sent.
    pub fn lose_worker(&mut self) {
        self.in_worker = false;
        if let Some(flight) = self.flight.take() {
            self.resync = self.resync.or(flight.resync);
        }
    }

    /// Moves the first `count` events of the flight into the transcript, and acknowledges the
    /// inputs among them. Gives the offset at which they begin there.
    pub fn confirm(&mut self, count: u32, outputs: &mut Outputs) -> usize {
        let flown = self.flight.take().map_or(0, |flight| flight.bytes);
        let (mut rest, mut senders) = (&self.unconfirmed[..flown], SeatSet::NONE);
        for _ in 0..count {
            let Ok(event) = codec::take::<Event>(&mut rest) else { break };
            if let Event::Input { seat, .. } = event {
                senders.set(seat, true);
            }
            self.confirmed.apply(&event);
            if rest.is_empty() {
                break;
            }
        }
        let (offset, len) = (self.transcript.events.len(), flown - rest.len());
        let events = &mut self.transcript.events;
        if events.capacity() < offset + len + 8 {
            // Doubling would waste more, in every room, than a few extra copies cost.
            events.reserve_exact(len + 64 + offset / 4);
        }
        events.extend(self.unconfirmed.drain(..len));
        self.unconfirmed.shrink_to(256.max(self.unconfirmed.len()));
        for seat in senders.iter() {
            outputs.push(
                self.key,
                seat.into(),
                &ServerMessage::Ack(self.confirmed.seats[seat].inputs),
            );
        }
        offset
    }

    /// Journals the transcript's events from `offset`, or with `None` all of the transcript.
    pub fn journal(&mut self, offset: Option<usize>, parcel: &mut Parcel) {
        let Transcript { chapter, events, .. } = &self.transcript;
        match offset {
            Some(offset) if self.in_journal && offset == events.len() => {}
            Some(offset) if self.in_journal => {
                let record = Record::Events {
                    chapter: *chapter,
                    offset: offset as u32,
                    events: &events[offset..],
                };
                parcel.journal.push(self.key, &record);
            }
            _ => parcel.journal.push(self.key, &Record::Whole(&self.transcript)),
        }
        self.in_journal = true;
    }

    /// Lets the players of these seats know that they are in, and tells those in earlier seats.
    pub fn open_seats(&self, seats: Range<usize>, parcel: &mut Parcel) {
        let earlier: SeatSet = Seat::first(seats.start).collect();
        for seat in Seat::first(seats.end).skip(seats.start).filter(|_| !earlier.is_empty()) {
            parcel.outputs.push(self.key, earlier, &ServerMessage::Joined(self.seat_info(seat)));
        }
        parcel.outputs.push_opened(self.key, Seat::first(seats.end).skip(seats.start).collect());
    }

    pub fn seat_info(&self, seat: Seat) -> SeatInfo {
        let player = &self.transcript.header.players[seat];
        SeatInfo {
            name: player.name.clone(),
            team: player.team,
            presence: self.standing.presence(seat),
        }
    }

    /// Starts a chapter at `checkpoint`, which the room's module has made.
    pub fn begin_chapter(&mut self, checkpoint: &[u8], parcel: &mut Parcel) {
        if !self.transcript.events.is_empty() {
            parcel.notices.push(Notice::Chapter(self.transcript.to_chapter()));
            self.transcript.chapter += 1;
        }
        let transcript = &mut self.transcript;
        (transcript.header.version, transcript.header.digest) =
            (self.module.version(), self.module.package().digest());
        transcript.base.clone_from(&self.confirmed);
        transcript.checkpoint = checkpoint.into();
        transcript.events = Vec::new();
        self.declined_at = None;
        self.journal(None, parcel);
    }

    /// Puts the next checkpoint off, and says whether this is the first time.
    pub fn note_declined_checkpoint(&mut self) -> bool {
        self.declined_at.replace((self.transcript.events.len(), self.confirmed.ticks)).is_none()
    }

    /// Drops the events that came too late, and keeps `outputs` until the result is stored.
    pub fn end(&mut self, outputs: &mut Outputs) {
        self.unconfirmed = Vec::new();
        self.last_outputs.get_or_insert_default().append(outputs);
    }
}

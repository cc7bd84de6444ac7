//! Sending each worker its rooms' events, and acting on what it reports.

use std::time::Instant;

use mio::Token;
use xworld_shared::abi::{Command, Event, Report, Settlement};
use xworld_shared::wire::Presence;
use xworld_shared::{Seat, codec};

use super::{FIRST_WORKER_TOKEN, LaneKey, Notice, RoomKey, Rooms};
use crate::worker::{Death, Worker, WorkerOptions};

/// A room whose state cannot be checkpointed is ended when its events take this much memory.
const MAX_CHAPTER_BYTES: usize = 64 << 20;

/// One room's reports, which count only once they are complete.
#[derive(Default)]
struct Step<'a> {
    ai_moves: Vec<(Seat, u16, &'a [u8])>,
    checkpoint: Option<Result<&'a [u8], &'a str>>,
    settlement: Option<Settlement>,
    abort: Option<(&'a str, u32)>,
    checksum: Option<[u8; 4]>,
    wake_us: Option<u64>,
}

impl Step<'_> {
    /// How the room has outgrown its limits, if it has.
    fn excess(&self, limits: &WorkerOptions, output_bytes: usize) -> Option<String> {
        let state_bytes = self.checkpoint.and_then(Result::ok).map_or(0, <[u8]>::len);
        let (what, bytes, limit) = match output_bytes {
            bytes if bytes > limits.output_limit_bytes => {
                ("output of one step", bytes, limits.output_limit_bytes)
            }
            _ if state_bytes > limits.state_limit_bytes => {
                ("state", state_bytes, limits.state_limit_bytes)
            }
            _ => return None,
        };
        Some(format!("the game's {what} has {bytes} bytes, past the limit of {limit}"))
    }
}

impl Rooms {
    /// Sends a batch to each worker that is free and has work, and replaces those that are stuck.
    pub fn flush(&mut self) {
        self.start_patches();
        let mut lane = 0;
        // By number, because a death adds a lane for its suspect.
        while lane < self.lanes.capacity() {
            if self.lanes.contains(lane) {
                self.flush_lane(LaneKey(lane));
            }
            lane += 1;
        }
    }

    /// When [`flush`](Self::flush) is due even if nothing happens, on the real clock.
    pub fn deadline(&self) -> Option<Instant> {
        let is_ready = |lane: &super::Lane| lane.has_work() && !lane.is_busy();
        let deadline =
            |lane| super::Lane::deadline(lane).or_else(|| is_ready(lane).then(Instant::now));
        self.lanes.iter().filter_map(|(_, lane)| deadline(lane)).min()
    }

    /// Whether every event has been run.
    pub fn is_idle(&self) -> bool {
        self.patching.is_done()
            && self
                .lanes
                .iter()
                .all(|(_, lane)| !lane.is_busy() && !lane.has_work() && lane.rooms > 0)
    }

    fn flush_lane(&mut self, key: LaneKey) {
        let (now, worker) = (Instant::now(), self.lanes[key.0].worker.as_ref());
        if worker.and_then(Worker::next_check).is_some_and(|due| due <= now) {
            // A worker whose answer this thread has been too busy to read looks stuck too.
            self.handle_worker(Token(FIRST_WORKER_TOKEN + key.0));
        }
        let lane = &mut self.lanes[key.0];
        if let Some(worker) = lane.worker.as_mut().filter(|worker| worker.is_busy()) {
            match worker.check(now) {
                Ok(()) => return,
                Err(death) => self.bury(key, death),
            }
        }
        let lane = &self.lanes[key.0];
        if lane.rooms == 0
            && (lane.drops.is_empty() || lane.quarantine || lane.module.is_held_only_by_caller())
        {
            return self.close_lane(key);
        }
        if lane.has_work()
            && let Err(death) = self.send_batch(key)
        {
            self.bury(key, death);
        }
    }

    fn close_lane(&mut self, key: LaneKey) {
        let lane = self.lanes.remove(key.0);
        if let Some(mut worker) = lane.worker.filter(|_| !lane.quarantine && lane.drops.is_empty())
            && worker.deregister(&self.registry).is_ok()
        {
            lane.module.keep_worker(worker);
        }
    }

    fn send_batch(&mut self, key: LaneKey) -> Result<(), Death> {
        let lane = &mut self.lanes[key.0];
        let worker = match &mut lane.worker {
            Some(worker) => worker,
            None if lane.restarts.not_before().is_some_and(|time| Instant::now() < time) => {
                return Ok(());
            }
            None => {
                // A trial proves nothing in a worker that other rooms have used.
                let fresh = lane.quarantine || lane.restarts.has_had_a_death();
                let started =
                    if fresh { lane.module.spawn_worker() } else { lane.module.take_worker() };
                let registered = started.and_then(|mut worker| {
                    worker
                        .register(&self.registry, Token(FIRST_WORKER_TOKEN + key.0))
                        .map(|()| worker)
                });
                let failed = |error| Death {
                    room: None,
                    is_evidence: false,
                    cause: format!("could not start: {error}"),
                };
                lane.worker.insert(registered.map_err(failed)?)
            }
        };
        worker.send(&self.registry, |batch| {
            for room in lane.drops.drain(..) {
                codec::append(batch, &Command::Drop { room: room.0 });
            }
            for room in lane.adoptions.drain(..) {
                let checkpoint = &self.rooms[room].transcript.checkpoint;
                codec::append(batch, &Command::Adopt { room: room.0, checkpoint });
            }
            for room in lane.queue.drain(..) {
                let room = &mut self.rooms[room];
                room.queued = false;
                if room.needs_running() {
                    room.write_commands(batch);
                }
            }
        })
    }

    /// Call when a token from [`FIRST_WORKER_TOKEN`] up is ready.
    pub fn handle_worker(&mut self, token: Token) {
        let key = LaneKey(token.0 - FIRST_WORKER_TOKEN);
        let Some(mut worker) = self.lanes.get_mut(key.0).and_then(|lane| lane.worker.take()) else {
            return;
        };
        let death = match worker.receive(&self.registry) {
            Ok(true) => self.read_reports(key, worker.reply()).err(),
            Ok(false) => None,
            Err(death) => Some(death),
        };
        self.lanes[key.0].worker = Some(worker);
        if let Some(death) = death {
            self.bury(key, death);
        }
    }

    fn read_reports(&mut self, lane: LaneKey, reply: &[u8]) -> Result<(), Death> {
        let garbled = |cause: &str| Death { room: None, is_evidence: true, cause: cause.into() };
        let mut current = None;
        for report in codec::each(reply) {
            match (report.map_err(|_| garbled("sent unreadable reports"))?, &mut current) {
                (Report::Described(Err(cause)), _) => {
                    let cause = format!("could not start: {cause}");
                    return Err(Death { room: None, is_evidence: false, cause });
                }
                (Report::Room(room), None) if self.is_expected(lane, RoomKey(room)) => {
                    self.step_outputs.clear();
                    current = Some((RoomKey(room), Step::default()));
                }
                (Report::Done { checksum, wake_us }, Some((room, step))) => {
                    self.finish_step(*room, Step { checksum, wake_us, ..std::mem::take(step) });
                    current = None;
                }
                (report, Some((room, step))) => self.note_report(*room, report, step),
                _ => return Err(garbled("sent reports out of order")),
            }
        }
        self.lanes[lane.0].crashed_between_rooms = false;
        Ok(())
    }

    fn is_expected(&mut self, lane: LaneKey, key: RoomKey) -> bool {
        self.rooms.get_mut(key).is_some_and(|room| match &room.patch {
            Some(patch) if patch.holds_room() => patch.is_adopting_in(lane),
            _ => room.lane == lane && room.flight.is_some(),
        })
    }

    fn note_report<'a>(&mut self, key: RoomKey, report: Report<'a>, step: &mut Step<'a>) {
        let header = &self.rooms[key].transcript.header;
        let (game, version, room) = (&header.game_id, header.version, &header.match_id);
        match report {
            Report::Output { to, output } => self.step_outputs.push_output(key, to, output),
            Report::AiMove { seat, opcode, bytes } => step.ai_moves.push((seat, opcode, bytes)),
            Report::Log(line) => tracing::info!(target: "game", game, version, room, "{line:?}"),
            Report::Warning(line) => tracing::warn!(game, version, room, "{line:?}"),
            Report::Checkpoint(bytes) => step.checkpoint = Some(Ok(bytes)),
            Report::Declined(cause) => step.checkpoint = Some(Err(cause)),
            Report::Ended(settlement) => step.settlement = Some(settlement),
            Report::Aborted { reason, events } => step.abort = Some((reason, events)),
            _ => {}
        }
    }

    fn finish_step(&mut self, key: RoomKey, step: Step) {
        if let Some((reason, events)) = step.abort {
            return self.fault(key, reason, events);
        }
        let room = &mut self.rooms[key];
        if room.flight.is_none() {
            return self.finish_adoption(
                key,
                step.checkpoint.unwrap_or(Err("the new version gave no answer")),
            );
        }
        if let Some(reason) = step.excess(room.module.options(), self.step_outputs.len()) {
            self.step_outputs.clear();
            return self.fault(key, &reason, u32::MAX);
        }
        let seats_before = room.confirmed.seats.len();
        let offset = room.confirm(u32::MAX, &mut self.step_outputs);
        if let Some(checksum) = step.checksum.filter(|_| offset < room.transcript.events.len()) {
            codec::append(&mut room.transcript.events, &Event::Check(checksum));
        }
        let seats = room.confirmed.seats.len();
        // Only a whole record has the header, with any new players.
        room.journal(Some(offset).filter(|_| seats == seats_before), &mut self.parcel);
        if seats > seats_before {
            // Those who came after the end have no rank, and so no seat.
            let seats = step.settlement.as_ref().map_or(seats, |end| end.ranks.len().min(seats));
            room.open_seats(seats_before..seats, &mut self.parcel);
        }
        (room.wake_us, room.strikes) = (step.wake_us, 0);
        if let Some(settlement) = step.settlement {
            room.end(&mut self.step_outputs);
            self.parcel
                .notices
                .push(Notice::Finished(key, room.transcript.finish(Some(settlement)).into()));
            self.cancel_patch(key);
            return self.touch(key);
        }
        self.parcel.outputs.append(&mut self.step_outputs);
        for (seat, opcode, bytes) in step.ai_moves {
            // The player may have taken the seat back while the AI thought.
            let presence = room.standing.seats.get(seat.index()).map(|seat| seat.presence);
            if matches!(presence, Some(Presence::Ai | Presence::Covered | Presence::Left)) {
                room.push(&Event::AiInput { seat, opcode, bytes });
            }
        }
        if let Some(checkpoint) = step.checkpoint {
            self.take_checkpoint(key, checkpoint);
        }
        self.touch(key);
    }

    fn take_checkpoint(&mut self, key: RoomKey, checkpoint: Result<&[u8], &str>) {
        let room = &mut self.rooms[key];
        match checkpoint {
            Ok(bytes) => room.begin_chapter(bytes, &mut self.parcel),
            Err(cause) if room.transcript.events.len() > MAX_CHAPTER_BYTES => {
                return self.fault(
                    key,
                    &format!("the match has outgrown its journal, as {cause}"),
                    0,
                );
            }
            Err(cause) => {
                if room.note_declined_checkpoint() {
                    let (game, room) = (room.module.game_id(), room.match_id());
                    tracing::warn!(
                        game,
                        room,
                        ?cause,
                        "a room has no checkpoint, so its journal will keep growing"
                    );
                }
            }
        }
        self.continue_patch(key, checkpoint.map(drop));
    }
}

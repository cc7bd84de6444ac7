//! What happens when a worker dies.
//!
//! Every room in it is restored from its transcript. The one that was running is only a suspect,
//! because a neighbour may have used up the memory or corrupted it. So it moves to a worker of its
//! own, runs the same events again, and is ended only if that worker dies too.
//!
//! A worker that keeps crashing while no room is running, as when its reports outgrow its memory,
//! has its rooms halved until they fit or one is left.

use std::time::Instant;

use super::{Lane, LaneKey, Notice, RoomKey, Rooms};
use crate::worker::Death;

/// One kill from outside proves nothing, but the kernel also kills a process for its memory use.
const KILLS_THAT_CONVICT: u8 = 3;

impl Rooms {
    pub(super) fn bury(&mut self, key: LaneKey, death: Death) {
        let lane = &mut self.lanes[key.0];
        lane.worker = None;
        lane.drops.clear();
        let (game, version) = (lane.module.game_id(), lane.module.version());
        tracing::warn!(
            game,
            version,
            rooms = lane.rooms,
            "replacing a worker that {}",
            death.cause
        );

        let running = death.room.map(|(room, events)| (RoomKey(room), events));
        let in_flight = self.rooms.iter().filter(|room| room.lane == key && room.flight.is_some());
        let in_flight: Vec<RoomKey> = in_flight.map(|room| room.key).collect();
        let blamed_patch = self.retry_adoptions(key, running.map(|(room, _)| room), &death);
        let lane = &mut self.lanes[key.0];
        let unexplained = running.is_none() && death.is_evidence && !in_flight.is_empty();
        // Once may be the destructor of a room that has gone. Twice would go on for ever.
        let repeated = std::mem::replace(&mut lane.crashed_between_rooms, unexplained);
        let (suspects, events) = match running {
            Some((room, events)) if in_flight.contains(&room) => (&[room][..], events),
            None if unexplained && repeated => (&in_flight[in_flight.len() / 2..], u32::MAX),
            _ => (&[][..], 0),
        };
        lane.restarts.note_death(Instant::now(), !suspects.is_empty() || blamed_patch);
        match suspects {
            [] => {}
            [room] if lane.quarantine && lane.rooms == 1 => self.judge(*room, events, &death),
            _ => self.isolate(suspects),
        }
        let members: Vec<RoomKey> =
            self.rooms.iter().filter(|room| room.lane == key).map(|room| room.key).collect();
        for room in members {
            self.rooms[room].lose_worker();
            self.touch(room);
        }
    }

    fn isolate(&mut self, suspects: &[RoomKey]) {
        let lane = Lane::new(self.rooms[suspects[0]].module.clone(), true);
        let lane = LaneKey(self.lanes.insert(Lane { rooms: suspects.len(), ..lane }));
        for &key in suspects {
            self.rooms[key].lose_worker();
            self.leave_lane(key);
            self.rooms[key].lane = lane;
            self.touch(key);
        }
    }

    fn judge(&mut self, key: RoomKey, events: u32, death: &Death) {
        let room = &mut self.rooms[key];
        room.strikes += 1;
        if death.is_evidence || room.strikes >= KILLS_THAT_CONVICT {
            self.step_outputs.clear();
            self.fault(key, &format!("the game {}", death.cause), events);
        }
    }

    /// Ends a room with no outcome, after the first `events` of its flight.
    pub(super) fn fault(&mut self, key: RoomKey, reason: &str, events: u32) {
        let room = &mut self.rooms[key];
        let (game, version) = (room.module.game_id(), room.module.version());
        tracing::warn!(game, version, room = room.match_id(), ?reason, "a match was aborted");
        if !room.is_aborted {
            room.module.count_fault();
        }
        let seats_before = room.confirmed.seats.len();
        room.confirm(events, &mut self.step_outputs);
        room.transcript.fault = Some(reason.into());
        room.journal(None, &mut self.parcel);
        // As in its result: a room that never started counts as all its players'.
        let seats = if room.confirmed.seats.is_empty() { &room.standing } else { &room.confirmed }
            .seats
            .len();
        room.open_seats(seats_before..seats, &mut self.parcel);
        room.end(&mut self.step_outputs);
        self.parcel.notices.push(Notice::Finished(key, room.transcript.finish(None).into()));
        self.cancel_patch(key);
        self.touch(key);
    }
}

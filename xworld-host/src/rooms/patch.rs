//! Live patches: moving running rooms to a later version.
//!
//! The old worker checkpoints a room, which then waits while the new one adopts the checkpoint.
//! Until that has worked the old worker keeps the room, so a failure costs only the wait.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use xworld_shared::abi::AiSupport;

use super::{LaneKey, Notice, Patched, RoomKey, Rooms};
use crate::Module;
use crate::package::Mode;
use crate::worker::Death;

/// Rooms move this many at a time, so that none waits for all the others.
const WAVE: usize = 32;
/// Each crash of `migrate` pauses the new version's rooms and the wave, so this many end a patch.
const CRASHES_THAT_END_A_PATCH: u8 = 3;

#[derive(Default)]
pub(super) struct Patching {
    waiting: VecDeque<RoomKey>,
    moving: usize,
}

impl Patching {
    pub fn is_done(&self) -> bool {
        self.waiting.is_empty() && self.moving == 0
    }
}

pub(super) struct Patch {
    to: Module,
    stage: Stage,
    /// A later patch that came while this one was under way.
    then: Option<Module>,
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    Checkpointing,
    Adopting(LaneKey),
}

impl Patch {
    pub fn wants_checkpoint(&self) -> bool {
        self.stage == Stage::Checkpointing
    }

    pub fn holds_room(&self) -> bool {
        matches!(self.stage, Stage::Adopting(_))
    }

    pub fn is_adopting_in(&self, lane: LaneKey) -> bool {
        self.stage == Stage::Adopting(lane)
    }
}

/// Why clients that are connected to `from`'s rooms could not play on in `to`'s.
fn obstacle(from: &Module, to: &Module) -> Option<String> {
    if from.manifest().tick_rate_hz != to.manifest().tick_rate_hz {
        return Some("the tick rate has changed".into());
    }
    if from.manifest().player_count != to.manifest().player_count {
        return Some("the player count has changed".into());
    }
    let shape = |mode: Mode| (mode.id, mode.player_count, mode.min_players, mode.teams);
    let is_kept = |old: Mode| to.manifest().mode(&old.id).map(shape) == Some(shape(old));
    if !from.manifest().modes().into_iter().all(is_kept) {
        return Some("a mode has gone, or its seats have changed".into());
    }
    if from.description().ai == AiSupport::Bot && to.description().ai != AiSupport::Bot {
        return Some("the game no longer has a bot".into());
    }
    let mismatch = from.description().protocol.check_successor(&to.description().protocol).err()?;
    Some(format!("its clients could not follow: {mismatch}"))
}

impl Rooms {
    /// Moves the rooms on earlier versions of `to`'s game. Each gets a [`Notice::Patched`], unless
    /// it ends first.
    pub fn patch(&mut self, to: &Module) {
        let is_earlier =
            |module: &Module| module.game_id() == to.game_id() && module.version() < to.version();
        let keys: Vec<RoomKey> = self
            .rooms
            .iter()
            .filter(|room| is_earlier(&room.module))
            .map(|room| room.key)
            .collect();
        let mut obstacles = BTreeMap::new();
        for key in keys {
            let from = &self.rooms[key].module;
            let obstacle = obstacles.entry(from.version()).or_insert_with(|| obstacle(from, to));
            self.plan_patch(key, to.clone(), obstacle.clone());
        }
    }

    fn plan_patch(&mut self, key: RoomKey, to: Module, obstacle: Option<String>) {
        let room = &mut self.rooms[key];
        match &mut room.patch {
            _ if room.last_outputs.is_some() => {}
            Some(patch) if patch.then.as_ref().unwrap_or(&patch.to).version() >= to.version() => {}
            Some(patch) => patch.then = Some(to),
            None if obstacle.is_some() => self.report_patch(key, &to, obstacle),
            None => {
                room.patch = Some(Patch { to, stage: Stage::Waiting, then: None });
                self.patching.waiting.push_back(key);
            }
        }
    }

    pub(super) fn start_patches(&mut self) {
        while self.patching.moving < WAVE
            && let Some(key) = self.patching.waiting.pop_front()
        {
            let patch = self.rooms.get_mut(key).and_then(|room| room.patch.as_mut());
            if let Some(patch) = patch.filter(|patch| patch.stage == Stage::Waiting) {
                patch.stage = Stage::Checkpointing;
                self.patching.moving += 1;
                self.touch(key);
            }
        }
    }

    /// The room has just been checkpointed, or could not be.
    pub(super) fn continue_patch(&mut self, key: RoomKey, checkpoint: Result<(), &str>) {
        let Some(patch) = self.rooms[key].patch.as_ref().filter(|patch| patch.wants_checkpoint())
        else {
            return;
        };
        let to = patch.to.clone();
        if let Err(cause) = checkpoint {
            return self.end_patch(key, Some(cause.into()));
        }
        let lane = self.shared_lane(&to);
        self.lanes[lane.0].rooms += 1;
        self.lanes[lane.0].adoptions.push(key);
        self.rooms[key].patch.iter_mut().for_each(|patch| patch.stage = Stage::Adopting(lane));
    }

    pub(super) fn finish_adoption(&mut self, key: RoomKey, checkpoint: Result<&[u8], &str>) {
        let Some(Patch { to, stage: Stage::Adopting(lane), .. }) = &self.rooms[key].patch else {
            return;
        };
        let (to, lane) = (to.clone(), *lane);
        match checkpoint {
            Ok(checkpoint) => {
                self.leave_lane(key);
                to.count_room();
                let room = &mut self.rooms[key];
                (room.module, room.lane, room.in_worker) = (to, lane, true);
                room.begin_chapter(checkpoint, &mut self.parcel);
                // The new rules may show the same state differently, and have timers to report.
                room.resync = room.everyone();
            }
            Err(_) => self.lanes[lane.0].rooms -= 1,
        }
        self.end_patch(key, checkpoint.err().map(Into::into));
    }

    /// After the death of a worker that was adopting rooms. Says whether one of them was blamed.
    pub(super) fn retry_adoptions(
        &mut self,
        lane: LaneKey,
        running: Option<RoomKey>,
        death: &Death,
    ) -> bool {
        let is_adopting = |patch: &Patch| patch.is_adopting_in(lane);
        let adopting =
            self.rooms.iter().filter(|room| room.patch.as_ref().is_some_and(is_adopting));
        let keys: Vec<RoomKey> = adopting.map(|room| room.key).collect();
        // With nobody to blame the new version may never start, and rooms must not wait for it.
        let is_hopeless =
            running.is_none() && self.lanes[lane.0].restarts.not_before() > Some(Instant::now());
        let (staying, retrying): (Vec<_>, _) =
            keys.into_iter().partition(|key| is_hopeless || Some(*key) == running);
        self.lanes[lane.0].adoptions = retrying;
        let cause = format!("the new version {}", death.cause);
        staying.iter().for_each(|key| self.finish_adoption(*key, Err(&cause)));
        let blamed = !staying.is_empty() && !is_hopeless;
        let crashes = &mut self.lanes[lane.0].crashed_adoptions;
        *crashes = crashes.saturating_add(blamed.into());
        if blamed && *crashes >= CRASHES_THAT_END_A_PATCH {
            self.abandon_patches(lane, &format!("{cause} while it migrated other matches"));
        }
        blamed
    }

    fn abandon_patches(&mut self, lane: LaneKey, cause: &str) {
        for key in std::mem::take(&mut self.lanes[lane.0].adoptions) {
            self.finish_adoption(key, Err(cause));
        }
        let leads_there = |patch: &Patch| patch.to == self.lanes[lane.0].module;
        let waiting = self.rooms.iter().filter(|room| room.patch.as_ref().is_some_and(leads_there));
        let keys: Vec<RoomKey> = waiting.map(|room| room.key).collect();
        keys.into_iter().for_each(|key| self.end_patch(key, Some(cause.into())));
    }

    fn end_patch(&mut self, key: RoomKey, stayed: Option<String>) {
        let Some(Patch { to, then, .. }) = self.cancel_patch(key) else { return };
        self.report_patch(key, &to, stayed);
        if let Some(next) = then {
            let obstacle = obstacle(&self.rooms[key].module, &next);
            self.plan_patch(key, next, obstacle);
        }
        self.touch(key);
    }

    pub(super) fn cancel_patch(&mut self, key: RoomKey) -> Option<Patch> {
        let patch = self.rooms[key].patch.take()?;
        self.patching.moving -= usize::from(patch.stage != Stage::Waiting);
        Some(patch)
    }

    fn report_patch(&mut self, key: RoomKey, to: &Module, stayed: Option<String>) {
        let (game, version, room) = (to.game_id(), to.version(), self.rooms[key].match_id());
        if let Some(reason) = &stayed {
            tracing::warn!(
                game,
                version,
                room,
                ?reason,
                "a live patch left a match on its own version"
            );
        }
        let patched = Patched { match_id: room.into(), game_id: game.into(), version, stayed };
        self.parcel.notices.push(Notice::Patched(patched.into()));
    }
}

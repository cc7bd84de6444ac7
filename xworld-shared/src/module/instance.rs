//! One room, as a function of its events.
//!
//! [`Instance::apply`] is all that changes the state, live and in a restore alike. Views, the AI
//! and settlement only read it, and run only live.

use super::brain::{Ai, Brain};
use super::guarded;
use super::views::{Views, Workspace};
use crate::abi::{Event, Output, Progress, Report, Settlement, tick_time_us};
use crate::context::Facts;
use crate::state::{self, Checksum};
use crate::{BaseContext, CatchUp, Message, OldState, RoomContext, Saves, Seat, SeatChange};
use crate::{SeatSet, ServerRoom, Viewer, codec};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A real-time room with a state of more numbers than this takes its checksum less often.
const CHECKSUM_WORDS_PER_STEP: u64 = 2000;

pub(crate) struct Instance<R: ServerRoom> {
    /// Missing only until `on_room_start` has returned.
    state: Option<R>,
    ctx: BaseContext<R::Timer>,
    phase: Phase,
    views: Views,
    /// Made when spectators are brought up to date. They count as one viewer, in the first seat.
    spectators: Option<Box<Views>>,
    minds: Vec<Mind>,
    refusals: u32,
    steps_until_checksum: u64,
    /// Where the running hook's reports begin. A panic takes them back.
    hook_reports: usize,
}

#[derive(PartialEq)]
enum Phase {
    Running,
    Ended { settled: bool },
    Aborted { untold_reason: Option<String> },
}

struct Mind {
    seat: Seat,
    brain: Box<dyn Brain>,
    due_us: Option<u64>,
}

/// What the rooms of a module share.
pub(crate) struct Tools {
    pub ai: Option<Ai>,
    workspace: Workspace,
}

impl Tools {
    pub fn new(ai: Option<Ai>) -> Tools {
        Tools { ai, workspace: Workspace::default() }
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<'a, F> {
    facts: F,
    #[serde(serialize_with = "codec::raw")]
    state: &'a [u8],
    #[serde(serialize_with = "codec::raw")]
    timers: &'a [u8],
}

impl<R: ServerRoom> Instance<R> {
    fn new(state: Option<R>, facts: Facts, timers: Vec<(u64, R::Timer)>) -> Self {
        Instance {
            state,
            ctx: BaseContext::new(facts, timers),
            phase: Phase::Running,
            views: Views::default(),
            spectators: None,
            minds: Vec::new(),
            refusals: 0,
            steps_until_checksum: 0,
            hook_reports: 0,
        }
    }

    pub fn unstarted() -> Self {
        Instance::new(None, Facts::new(Default::default()), Vec::new())
    }

    /// The room after `events`. With neither a checkpoint nor events, it awaits its start.
    pub fn restore(checkpoint: &[u8], events: &[u8], progress: &Progress) -> Result<Self, String> {
        let mut room = if checkpoint.is_empty() {
            Instance::unstarted()
        } else {
            let saved: Checkpoint<Facts> = codec::decode(checkpoint).map_err(|e| e.to_string())?;
            Instance::new(
                Some(state::decode(saved.state)?),
                saved.facts,
                state::decode(saved.timers)?,
            )
        };
        room.replay(events, progress).map(|()| room)
    }

    /// Applies `events` in silence.
    pub fn replay(&mut self, events: &[u8], progress: &Progress) -> Result<(), String> {
        for event in codec::each(events) {
            match event.map_err(|error| error.to_string())? {
                Event::Check(recorded) if recorded != self.checksum().bytes() => {
                    return Err("its state differs from the recorded checksum, so the game \
                                depends on something besides its state and context"
                        .into());
                }
                event => self.apply(event, progress),
            }
            self.ctx.reports.clear();
        }
        Ok(())
    }

    /// The room that another version left as `checkpoint`, and this version's checkpoint of it.
    pub fn adopt(checkpoint: &[u8]) -> Result<(Self, Vec<u8>), String> {
        let saved: Checkpoint<Facts> = codec::decode(checkpoint).map_err(|e| e.to_string())?;
        let old = OldState(saved.state);
        let state = old.read_unchanged().map_or_else(|| R::migrate(&old), Ok);
        let state = state.map_err(|error| format!("its state does not fit: {error}"))?;
        let timers = OldState(saved.timers).read();
        let timers = timers.map_err(|error| format!("its timers do not fit: {error}"))?;
        let room = Instance::new(Some(state), saved.facts, timers);
        room.checkpoint().map(|checkpoint| (room, checkpoint))
    }

    pub fn reports(&mut self) -> &mut Vec<u8> {
        &mut self.ctx.reports
    }

    pub fn state(&self) -> &R {
        self.state.as_ref().expect("a room's first event starts it")
    }

    pub fn now_us(&self) -> u64 {
        self.ctx.facts.now_us
    }

    /// How many inputs the rules have refused, the AI's too.
    pub fn refusals(&self) -> u32 {
        self.refusals
    }

    pub fn admit_spectators(&mut self) {
        (self.ctx.has_spectators, self.spectators) = (true, None);
    }

    /// Applies `events`, and reports what follows from them.
    pub fn step(
        &mut self,
        events: &[u8],
        resync: SeatSet,
        checkpoint: bool,
        tools: &mut Tools,
        progress: &Progress,
    ) {
        for event in codec::each(events) {
            progress.begin_event();
            self.apply(event.expect("the host's events are well formed"), progress);
        }
        self.begin_hook(progress);
        if let Phase::Aborted { untold_reason } = &mut self.phase {
            if let Some(reason) = untold_reason.take() {
                self.ctx.report(&Report::Aborted { reason: &reason, events: u32::MAX });
            }
            return self.ctx.report(&Report::Done { checksum: None, wake_us: None });
        }
        let changed = self.show(resync, tools, progress);
        if self.phase == Phase::Running {
            self.think(changed, tools.ai, progress);
            if checkpoint {
                self.begin_hook(progress);
                match self.checkpoint() {
                    Ok(bytes) => self.ctx.report(&Report::Checkpoint(&bytes)),
                    Err(cause) => self.ctx.report(&Report::Declined(&cause)),
                }
            }
        } else if self.phase == (Phase::Ended { settled: false }) {
            self.settle(progress);
        }
        let done = Report::Done { checksum: self.checksum_if_due(), wake_us: self.wake_us() };
        self.ctx.report(&done);
    }

    /// Finishes a [`step`](Self::step) that panicked.
    pub fn abort_after_panic(&mut self, reason: &str, progress: &Progress) {
        self.ctx.reports.truncate(self.hook_reports);
        self.ctx.sender = None;
        let events = progress.room().map_or(0, |(_, events)| events);
        if guarded(|| self.end(Phase::Aborted { untold_reason: None }, progress)).is_err() {
            self.ctx.reports.truncate(self.hook_reports);
        }
        self.phase = Phase::Aborted { untold_reason: None };
        self.ctx.report(&Report::Aborted { reason, events });
        self.ctx.report(&Report::Done { checksum: None, wake_us: None });
    }

    fn apply(&mut self, event: Event, progress: &Progress) {
        match event {
            Event::Resettle(saved) if matches!(self.phase, Phase::Ended { .. }) => {
                self.ctx.facts.saved = saved;
                self.phase = Phase::Ended { settled: false };
            }
            Event::Input { seat, opcode, bytes } => {
                // A room that has ended gives a late joiner no seat.
                let Some(inputs) = self.ctx.facts.inputs.get_mut(seat.index()) else { return };
                *inputs += 1;
                let input = *inputs;
                if self.phase != Phase::Running {
                    let refused = Output::Refused { input, reason: "the match is over" };
                    return self.ctx.output(seat.into(), refused);
                }
                self.input(seat, Some(input), Message { opcode, bytes }, progress);
            }
            _ if self.phase != Phase::Running => {}
            Event::Start(setup) => self.start(Facts::new(*setup), progress),
            Event::Tick => {
                let facts = &mut self.ctx.facts;
                facts.ticks += 1;
                let now_us = tick_time_us(facts.ticks, facts.tick_rate_hz);
                let dt =
                    Duration::from_micros(now_us - std::mem::replace(&mut facts.now_us, now_us));
                self.pass_time(now_us, progress);
                self.hook(progress, |room, ctx| room.on_tick(dt, ctx));
            }
            Event::Wait { ms } => self.pass_time(self.ctx.facts.now_us + ms * 1000, progress),
            Event::AiInput { seat, opcode, bytes } => {
                self.input(seat, None, Message { opcode, bytes }, progress);
            }
            Event::Seat { seat, change } => {
                self.ctx.facts.note(seat, change);
                self.hook(progress, |room, ctx| {
                    room.on_seat_change(seat, change, ctx);
                    if let (SeatChange::Left, Some(outcome)) = (change, ctx.facts.walkover()) {
                        ctx.end_room(outcome);
                    }
                });
            }
            Event::Join(joiner) => {
                let seat = self.ctx.facts.add_seat(joiner.0, joiner.1);
                self.hook(progress, |room, ctx| room.on_seat_change(seat, SeatChange::Joined, ctx));
            }
            Event::Abort { reason } => {
                self.end(Phase::Aborted { untold_reason: Some(reason.into()) }, progress);
            }
            Event::Check(_) | Event::Resettle(_) => {}
        }
    }

    fn start(&mut self, facts: Facts, progress: &Progress) {
        let players = facts.players.clone();
        self.ctx.facts = facts;
        self.begin_hook(progress);
        self.state = Some(R::on_room_start(&players, &mut RoomContext(&mut self.ctx)));
        self.end_if_asked(progress);
        for seat in Seat::first(players.len()) {
            self.hook(progress, |room, ctx| room.on_seat_change(seat, SeatChange::Joined, ctx));
        }
    }

    fn pass_time(&mut self, until_us: u64, progress: &Progress) {
        while self.phase == Phase::Running
            && self.ctx.timers.first().is_some_and(|(due_us, _)| *due_us <= until_us)
        {
            let (due_us, timer) = self.ctx.timers.remove(0);
            self.ctx.facts.now_us = self.ctx.facts.now_us.max(due_us);
            self.hook(progress, |room, ctx| room.on_timer(timer, ctx));
        }
        if self.phase == Phase::Running {
            self.ctx.facts.now_us = until_us;
        }
    }

    fn input(&mut self, seat: Seat, number: Option<u32>, message: Message, progress: &Progress) {
        let mut is_refused = false;
        self.hook(progress, |room, ctx| {
            ctx.sender = Some((seat, number));
            let answer = room.on_message(seat, message, ctx);
            is_refused = answer.is_err();
            if let (Err(refusal), Some(input)) = (answer, number) {
                ctx.output(seat.into(), Output::Refused { input, reason: &refusal.0 });
            }
            ctx.sender = None;
        });
        self.refusals = self.refusals.wrapping_add(is_refused.into());
    }

    fn begin_hook(&mut self, progress: &Progress) {
        progress.begin_hook();
        self.hook_reports = self.ctx.reports.len();
    }

    fn hook(&mut self, progress: &Progress, hook: impl FnOnce(&mut R, &mut RoomContext<R>)) {
        self.begin_hook(progress);
        if let (Phase::Running, Some(state)) = (&self.phase, &mut self.state) {
            hook(state, &mut RoomContext(&mut self.ctx));
            self.end_if_asked(progress);
        }
    }

    fn end_if_asked(&mut self, progress: &Progress) {
        if self.ctx.facts.outcome.is_some() {
            self.end(Phase::Ended { settled: false }, progress);
        }
    }

    fn end(&mut self, phase: Phase, progress: &Progress) {
        self.begin_hook(progress);
        let was = std::mem::replace(&mut self.phase, phase);
        if let (Phase::Running, Some(state)) = (was, &mut self.state) {
            state.on_room_end(&mut RoomContext(&mut self.ctx));
        }
    }

    /// Gives the seats whose views changed.
    fn show(&mut self, resync: SeatSet, tools: &mut Tools, progress: &Progress) -> SeatSet {
        if self.ctx.has_spectators {
            self.show_spectators(tools, progress);
        }
        let Instance { state: Some(state), ctx, views, .. } = self else { return SeatSet::NONE };
        for seat in resync.and(ctx.facts.connected).iter() {
            progress.begin_hook();
            state.on_catch_up(
                &Viewer::new(seat),
                &mut CatchUp { seat: Some(seat), reports: &mut ctx.reports },
            );
        }
        views.forget(resync);
        views.update(
            ctx.facts.connected.or(ctx.facts.played_by_ai),
            ctx.now_ms(),
            &mut tools.workspace,
            |viewer, out| {
                progress.begin_hook();
                state.write_view(viewer, out)
            },
            |to, output| ctx.output(to, output),
        )
    }

    fn show_spectators(&mut self, tools: &mut Tools, progress: &Progress) {
        let Instance { state: Some(state), ctx, spectators, .. } = self else { return };
        let viewer = Viewer::new(None);
        progress.begin_hook();
        let views = spectators.get_or_insert_with(|| {
            state.on_catch_up(&viewer, &mut CatchUp { seat: None, reports: &mut ctx.reports });
            Box::default()
        });
        views.update(
            Seat(0).into(),
            ctx.now_ms(),
            &mut tools.workspace,
            |_, out| state.write_view(&viewer, out),
            |to, output| {
                if !to.is_empty() {
                    ctx.report(&Report::ForSpectators(output));
                }
            },
        );
    }

    fn think(&mut self, changed: SeatSet, ai: Option<Ai>, progress: &Progress) {
        let Some(ai) = ai else { return };
        let Facts { played_by_ai, now_us, .. } = self.ctx.facts;
        let next_us = now_us + ai.delay_us;
        self.minds.retain(|mind| played_by_ai.contains(mind.seat));
        for seat in played_by_ai.without(self.minds.iter().map(|mind| mind.seat).collect()).iter() {
            self.minds.push(Mind { seat, brain: ai.new_brain(), due_us: Some(next_us) });
        }
        for Mind { seat, brain, due_us } in &mut self.minds {
            if due_us.take_if(|due_us| *due_us <= now_us).is_some() {
                progress.begin_hook();
                let mut rng = self.ctx.facts.rng.fork(now_us << 8 | u64::from(seat.0));
                let view = self.views.of(*seat);
                if let Some((opcode, bytes)) =
                    view.and_then(|view| brain.think(view, *seat, &mut rng))
                {
                    self.ctx.report(&Report::AiMove { seat: *seat, opcode, bytes: &bytes });
                    *due_us = Some(next_us);
                }
            } else if changed.contains(*seat) {
                due_us.get_or_insert(next_us);
            }
        }
    }

    fn settle(&mut self, progress: &Progress) {
        self.begin_hook(progress);
        self.phase = Phase::Ended { settled: true };
        let outcome = self.ctx.facts.outcome.clone().unwrap_or_default();
        let mut saves = Saves::new(&self.ctx.facts.players, self.ctx.facts.saved.clone());
        let saves = self.state().settle(&outcome, &mut saves).map(|()| saves.into_changes());
        let saves = saves.unwrap_or_else(|error| {
            self.ctx.report(&Report::Warning(&format!("the match saved nothing: {error}")));
            Vec::new()
        });
        let ranks = self.ctx.seats().map(|seat| outcome.rank(seat)).collect();
        self.ctx.report(&Report::Ended(Settlement {
            ranks,
            forfeited: self.ctx.facts.left,
            details: outcome.details().clone(),
            saves,
        }));
    }

    fn wake_us(&self) -> Option<u64> {
        let timer = self.ctx.timers.first().map(|(due_us, _)| *due_us);
        let minds = self.minds.iter().filter_map(|mind| mind.due_us);
        minds.chain(timer).min().filter(|_| self.phase == Phase::Running)
    }

    pub fn checksum(&self) -> Checksum {
        let facts = &self.ctx.facts;
        Checksum::of(&(&self.state, &self.ctx.timers, facts.rng.words_drawn(), facts.now_us))
    }

    fn checksum_if_due(&mut self) -> Option<[u8; 4]> {
        if self.steps_until_checksum > 0 && self.phase == Phase::Running {
            self.steps_until_checksum -= 1;
            return None;
        }
        let checksum = self.checksum();
        let steps_in_a_second = self.ctx.facts.tick_rate_hz.into();
        self.steps_until_checksum =
            (checksum.words / CHECKSUM_WORDS_PER_STEP).min(steps_in_a_second);
        Some(checksum.bytes())
    }

    pub fn checkpoint(&self) -> Result<Vec<u8>, String> {
        self.checkpoint_and_copy().map(|(bytes, _)| bytes)
    }

    /// A checkpoint is read back at once, because it will replace the events before it.
    pub fn checkpoint_and_copy(&self) -> Result<(Vec<u8>, Self), String> {
        let (state, timers) = (state::encode(self.state())?, state::encode(&self.ctx.timers)?);
        let bytes =
            codec::encode(&Checkpoint { facts: &self.ctx.facts, state: &state, timers: &timers });
        match Self::restore(&bytes, &[], &Progress::default()) {
            Ok(copy) if copy.checksum().bytes() == self.checksum().bytes() => Ok((bytes, copy)),
            Ok(_) => Err("its state reads back changed, as `Some(None)` does".into()),
            Err(cause) => Err(format!("its state does not read back: {cause}")),
        }
    }
}

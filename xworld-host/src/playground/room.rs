//! The playground's match, in a worker of its own.

use xworld_shared::abi::{Command, Event, Report, Settlement, state_to_json, tick_time_us};
use xworld_shared::wire::{Ending, Presence};
use xworld_shared::{Seat, SeatChange, SeatSet, codec};

use super::audience::Audience;
use super::cast::Role;
use super::history::{History, Moment};
use super::status::{Kind, Log};
use crate::Module;
use crate::rooms::Standing;
use crate::worker::Line;

const ROOM: u32 = 0;

pub(super) struct Room {
    pub module: Module,
    /// Missing after a crash.
    line: Option<Line>,
    pub standing: Standing,
    pub roles: Vec<Role>,
    pub history: History,
    pub phase: Phase,
    /// As JSON.
    pub state: String,
    /// Whether the match has got further than its history, as one that has ended has.
    pub is_ahead: bool,
    /// For the next step.
    events: Vec<u8>,
    label: Option<String>,
    last_input: Option<(Seat, u16, Vec<u8>)>,
    wake_us: Option<u64>,
    checksum: Option<[u8; 4]>,
    has_declined: bool,
}

pub(super) enum Phase {
    Running,
    Ended(Settlement),
    /// It stays so until it is taken back to a step.
    Faulted(String),
}

/// Where a step's outputs and words go.
pub(super) struct Outlets {
    pub audience: Audience,
    pub log: Log,
}

impl Room {
    /// It awaits [`Event::Start`].
    pub fn new(module: Module, roles: Vec<Role>) -> Room {
        let mut room = Room {
            module,
            line: None,
            standing: Standing::default(),
            roles,
            history: History::default(),
            phase: Phase::Running,
            state: "null".into(),
            is_ahead: false,
            events: Vec::new(),
            label: None,
            last_input: None,
            wake_us: None,
            checksum: None,
            has_declined: false,
        };
        if let Err(cause) = room.ask(&Command::Restore { room: ROOM, checkpoint: &[], events: &[] })
        {
            room.phase = Phase::Faulted(cause);
        }
        room
    }

    fn ask(&mut self, commands: &impl serde::Serialize) -> Result<Vec<u8>, String> {
        let open = || Line::open(self.module.take_worker()?);
        let mut line = self.line.take().map_or_else(open, Ok).map_err(|error| error.to_string())?;
        let reply = line.ask(&codec::encode(commands)).map_err(|error| error.to_string())?.to_vec();
        self.line = Some(line);
        Ok(reply)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    pub fn ending(&self) -> Option<Ending> {
        let Phase::Ended(Settlement { ranks, forfeited, details, .. }) = &self.phase else {
            return None;
        };
        let (ranks, forfeited, details) =
            (ranks.clone(), forfeited.iter().collect(), details.clone());
        Some(Ending::Finished { ranks, forfeited, details })
    }

    /// As players are told it.
    pub fn presence(&self, seat: Seat) -> Presence {
        if self.roles[seat].ai { Presence::Ai } else { self.standing.presence(seat) }
    }

    /// Adds an event to the next step.
    pub fn push(&mut self, event: &Event) {
        match *event {
            Event::Input { seat, opcode, bytes } | Event::AiInput { seat, opcode, bytes } => {
                self.last_input = Some((seat, opcode, bytes.into()));
            }
            Event::Start(_) => self.label = Some("start".into()),
            Event::Seat { seat, change } => {
                _ = self.label.get_or_insert(format!("seat {}: {change:?}", seat.0))
            }
            _ => {}
        }
        self.standing.apply(event);
        codec::append(&mut self.events, event);
    }

    pub fn set_role(&mut self, seat: Seat, role: Role) {
        let (old, presence) =
            (std::mem::replace(&mut self.roles[seat], role), self.standing.presence(seat));
        if old == role || old.ai && role.ai || presence == Presence::Left {
            return;
        }
        let back = (presence != Presence::Present).then_some(SeatChange::Returned);
        let away =
            role.ai.then_some(SeatChange::AiTookOver).or(role.cut.then_some(SeatChange::Dropped));
        back.into_iter().chain(away).for_each(|change| self.push(&Event::Seat { seat, change }));
    }

    /// When a seat that is cut off stops being held, and what happens then.
    fn lapse(&self) -> Option<(u64, Seat, SeatChange)> {
        // The AI keeps a seat for as long as the author likes.
        let mut standing = self.standing.clone();
        let covered = standing.seats.iter_mut().filter(|seat| seat.presence == Presence::Covered);
        covered.for_each(|seat| seat.presence = Presence::Ai);
        standing.next_lapse(self.module.absence())
    }

    /// The room time at which something next happens by itself.
    pub fn due_us(&self) -> Option<u64> {
        let Standing { ticks, tick_rate_hz, .. } = self.standing;
        let due_us = match tick_rate_hz {
            0 => self
                .wake_us
                .into_iter()
                .chain(self.lapse().map(|lapse| lapse.0))
                .min()?
                .checked_next_multiple_of(1000)?,
            _ => tick_time_us(ticks + 1, tick_rate_hz),
        };
        self.is_running().then_some(due_us)
    }

    /// Adds the next tick or, if the game is turn-based, the wait until `until_us`.
    pub fn pass_time(&mut self, until_us: u64) {
        match until_us.saturating_sub(self.standing.clock_us) / 1000 {
            _ if self.standing.is_real_time() => self.push(&Event::Tick),
            0 => {}
            ms => self.push(&Event::Wait { ms }),
        }
        while let Some((_, seat, change)) =
            self.lapse().filter(|lapse| lapse.0 <= self.standing.clock_us)
        {
            self.push(&Event::Seat { seat, change });
        }
    }

    /// Runs the events that wait, and the AI's answers to them. `resync` also gets snapshots.
    pub fn run(&mut self, mut resync: Option<SeatSet>, out: &mut Outlets) {
        while !matches!(self.phase, Phase::Faulted(_))
            && (resync.is_some() || !self.events.is_empty())
        {
            if let Err(cause) = self.step(resync.take(), out) {
                out.log.push(Kind::Error, self.standing.clock_us, &cause);
                (self.phase, self.is_ahead) = (Phase::Faulted(cause), true);
            }
        }
    }

    fn step(&mut self, resync: Option<SeatSet>, out: &mut Outlets) -> Result<(), String> {
        let (events, input) = (std::mem::take(&mut self.events), self.last_input.take());
        let (is_step, mut label) = (!events.is_empty(), self.label.take());
        let (is_input_alone, before) = (label.is_none() && input.is_some(), self.checksum);
        let run = Command::Run {
            room: ROOM,
            events: &events,
            resync: resync.unwrap_or_default(),
            checkpoint: is_step,
        };
        let inspect = Command::Inspect {
            room: ROOM,
            input: input.as_ref().map(|(_, opcode, bytes)| (*opcode, &bytes[..])),
        };
        let reply = match resync {
            Some(_) => self.ask(&(Command::Spectate { room: ROOM }, run, inspect)),
            None => self.ask(&(run, inspect)),
        }?;
        let (mut checkpoint, mut moves, clock_us) = (None, Vec::new(), self.standing.clock_us);
        for report in codec::each(&reply).flatten() {
            match report {
                Report::Output { to, output } => {
                    out.audience.deliver(Some(to), output, &mut out.log, clock_us)
                }
                Report::ForSpectators(output) => {
                    out.audience.deliver(None, output, &mut out.log, clock_us)
                }
                Report::AiMove { seat, opcode, bytes } => {
                    moves.push(Event::AiInput { seat, opcode, bytes })
                }
                Report::Log(line) => out.log.push(Kind::Game, clock_us, line),
                Report::Warning(line) => out.log.push(Kind::Error, clock_us, line),
                Report::Checkpoint(bytes) => checkpoint = Some(bytes.to_vec()),
                Report::Declined(cause) if !std::mem::replace(&mut self.has_declined, true) => {
                    let line =
                        format!("The match cannot be rewound or kept through a save, as {cause}");
                    out.log.push(Kind::Error, clock_us, &line);
                }
                Report::Ended(settlement) => {
                    out.log.push(
                        Kind::Playground,
                        clock_us,
                        &format!("The match has ended, with ranks {:?}", settlement.ranks),
                    );
                    self.phase = Phase::Ended(settlement);
                }
                Report::Aborted { reason, .. } => return Err(reason.into()),
                Report::Done { wake_us, checksum } => {
                    (self.wake_us, self.checksum) = (wake_us, checksum)
                }
                Report::Inspected { state, input: words } => {
                    self.state = state_to_json(state)
                        .unwrap_or_else(|cause| serde_json::json!(cause).to_string());
                    label = label.or(input
                        .as_ref()
                        .zip(words)
                        .map(|((seat, ..), words)| format!("seat {} sent {words}", seat.0)));
                }
                _ => {}
            }
        }
        // Or a presentation that sends as it enters would undo each rewind.
        let is_idle =
            is_input_alone && before.is_some() && before == self.checksum && self.is_running();
        if is_step && !is_idle {
            self.history.forget_the_future();
            self.is_ahead = checkpoint.is_none();
        }
        if let Some(checkpoint) = checkpoint.filter(|_| !is_idle) {
            let usual = if self.standing.is_real_time() { "tick" } else { "time passed" };
            let (label, standing, roles) =
                (label.unwrap_or(usual.into()), self.standing.clone(), self.roles.clone());
            self.history.push(Moment { label, checkpoint, standing, roles });
        }
        out.audience.finish_step(self);
        moves.iter().for_each(|event| self.push(event));
        Ok(())
    }

    /// Takes the match to a step of its history, under the present rules. A refusal changes nothing.
    pub fn go_to(&mut self, step: usize, out: &mut Outlets) -> Result<(), String> {
        let Moment { checkpoint, standing, roles, .. } =
            self.history.get(step).ok_or("it has no checkpoint")?;
        let (checkpoint, standing, roles) = (checkpoint.clone(), standing.clone(), roles.clone());
        let reply = self.ask(&Command::Adopt { room: ROOM, checkpoint: &checkpoint });
        let reply = reply.inspect_err(|cause| self.phase = Phase::Faulted(cause.clone()))?;
        for report in codec::each(&reply).flatten() {
            if let Report::Declined(cause) = report {
                return Err(cause.into());
            }
        }
        (self.standing, self.roles, self.history.at) = (standing, roles, step);
        (self.phase, self.is_ahead) = (Phase::Running, false);
        (self.events, self.label, self.last_input) = Default::default();
        out.audience.dismiss();
        self.run(Some(SeatSet::NONE), out);
        Ok(())
    }

    /// Moves the match to a new build. One that has faulted goes on from the step before.
    pub fn adopt(&mut self, module: Module, out: &mut Outlets) -> Result<(), String> {
        match self.phase {
            Phase::Ended(_) => return Err("the last had ended".into()),
            Phase::Running if self.is_ahead => return Err("it has no checkpoint".into()),
            _ if module.manifest().tick_rate_hz != self.standing.tick_rate_hz => {
                return Err("the tick rate has changed".into());
            }
            _ => {}
        }
        (self.module, self.line) = (module, None);
        self.go_to(self.history.at, out)
    }
}

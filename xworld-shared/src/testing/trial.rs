//! One match of a playtest: playing it, and then playing it again.

use super::strays::Stock;
use super::{Fault, FaultKind, Playtest, Start, Summary, strays};
use crate::abi::{Event, Progress, Report};
use crate::game::OPCODE;
use crate::module::{Instance, Tools, guarded};
use crate::{Rng, Seat, SeatSet, ServerRoom, Viewer, codec};

const STRAY_CHANCE: f64 = 0.25;
const SPECTATOR_CHANCE: f64 = 0.125;
const CHECKPOINT_CHANCE: f64 = 0.125;
/// Some nondeterminism, such as the order of two entries, shows only now and then.
const RERUNS: usize = 16;

type Verdict = Result<(), (FaultKind, String)>;

pub(super) struct Trial<'a, R> {
    test: &'a Playtest<R>,
    seed: u64,
    dice: Rng,
    events: Vec<u8>,
    /// Where each step's event ends, and the checksum after it.
    steps: Vec<(usize, [u8; 4])>,
}

/// What the last step left to do.
#[derive(Default)]
struct Agenda {
    /// Every move of the AI so far, of which `played` have been applied.
    moves: Vec<(Seat, u16, Vec<u8>)>,
    played: usize,
    wake_us: Option<u64>,
    has_ended: bool,
}

impl<'a, R: ServerRoom> Trial<'a, R> {
    pub fn new(test: &'a Playtest<R>, seed: u64) -> Self {
        Trial { test, seed, dice: Rng::from_number(!seed), events: Vec::new(), steps: Vec::new() }
    }

    pub fn guard(&mut self, work: impl FnOnce(&mut Self) -> Verdict) -> Result<(), Fault> {
        let verdict = guarded(|| work(self));
        let verdict = verdict.unwrap_or_else(|panic| {
            Err((FaultKind::Panic, format!("at {}, {panic}", self.describe(self.steps.len()))))
        });
        verdict.map_err(|(kind, detail)| Fault { seed: self.seed, kind, detail })
    }

    fn event(&self, step: usize) -> &[u8] {
        let start = step.checked_sub(1).map_or(0, |before| self.steps[before].0);
        &self.events[start..self.steps.get(step).map_or(self.events.len(), |(end, _)| *end)]
    }

    fn describe(&self, step: usize) -> String {
        let what = match codec::decode(self.event(step)) {
            Ok(Event::Start(_)) => "the start".into(),
            Ok(Event::Tick) => "a tick".into(),
            Ok(Event::Wait { ms }) => format!("a wait of {ms} ms"),
            Ok(Event::AiInput { seat, opcode, bytes }) => {
                format!("the input {} from seat {}", R::describe_input(opcode, bytes), seat.0)
            }
            _ => return "the replay".into(),
        };
        format!("step {step}, {what}")
    }

    pub fn play(&mut self, stock: &Stock, tools: &mut Tools, summary: &mut Summary) -> Verdict {
        let Playtest { start, most_steps, ai, .. } = self.test;
        let (mut room, mut agenda) = (Instance::<R>::unstarted(), Agenda::default());
        let setup = Start { seed: self.seed, ..start.clone() }.into_setup();
        self.step(&mut room, &Event::Start(setup.into()), tools, &mut agenda)?;
        // A stray that resigns would otherwise keep every match from its later stages.
        let has_strays = ai.is_none() || self.seed % 2 == 1;
        while !agenda.has_ended {
            if self.steps.len() > *most_steps {
                let hint = if ai.is_none() {
                    "; with no bot, `inputs` or `strays` can give it legal moves"
                } else {
                    ""
                };
                return Err((
                    FaultKind::NeverEnds,
                    format!("it was still running after {most_steps} steps{hint}"),
                ));
            }
            let is_stuck = start.tick_rate_hz == 0 && agenda.wake_us.is_none();
            // With no bot, only a stray input can move a match on.
            let is_stray_due =
                if is_stuck { ai.is_none() } else { has_strays && self.dice.chance(STRAY_CHANCE) };
            let input = if agenda.played < agenda.moves.len() {
                agenda.played += 1;
                Some(agenda.moves[agenda.played - 1].clone())
            } else if is_stray_due {
                self.stray(stock, &agenda)
            } else {
                None
            };
            let event = match (&input, agenda.wake_us) {
                (Some((seat, opcode, bytes)), _) => {
                    Event::AiInput { seat: *seat, opcode: *opcode, bytes }
                }
                _ if start.tick_rate_hz > 0 => Event::Tick,
                (_, Some(wake_us)) => {
                    Event::Wait { ms: wake_us.saturating_sub(room.now_us()).div_ceil(1000) }
                }
                _ => {
                    let last = self.describe(self.steps.len() - 1);
                    let detail = format!(
                        "after {last}, no timer is set and no AI has a move; a real-time game needs `tick_rate_hz` in its `Start`"
                    );
                    return Err((FaultKind::NeverEnds, detail));
                }
            };
            let (refusals, step) = (room.refusals(), self.steps.len());
            self.step(&mut room, &event, tools, &mut agenda)?;
            if room.refusals() == refusals {
                summary.inputs_accepted += u64::from(input.is_some());
            } else if agenda.has_ended || self.steps[step].1 != self.steps[step - 1].1 {
                let detail = format!(
                    "at {}; a refusal undoes nothing, so check an input before acting on it",
                    self.describe(step)
                );
                return Err((FaultKind::RefusalChangedState, detail));
            } else {
                summary.inputs_refused += 1;
            }
        }
        Ok(())
    }

    fn stray(&mut self, stock: &Stock, agenda: &Agenda) -> Option<(Seat, u16, Vec<u8>)> {
        let dice = &mut self.dice;
        let earlier = dice.pick(&agenda.moves).filter(|_| dice.chance(0.5));
        let (opcode, bytes) = match (earlier, &self.test.stray) {
            (Some((_, opcode, bytes)), _) => (*opcode, bytes.clone()),
            (None, Some(make)) => make(dice),
            (None, None) => (OPCODE, strays::make_up(stock, dice)?),
        };
        Some((Seat(dice.range(0..self.test.start.players.len()) as u8), opcode, bytes))
    }

    fn step(
        &mut self,
        room: &mut Instance<R>,
        event: &Event,
        tools: &mut Tools,
        agenda: &mut Agenda,
    ) -> Verdict {
        codec::append(&mut self.events, event);
        room.reports().clear();
        room.step(self.event(self.steps.len()), SeatSet::NONE, false, tools, &Progress::default());
        if self.dice.chance(SPECTATOR_CHANCE) {
            room.state().write_view(&Viewer::new(None), &mut Vec::new());
        }
        let mut taken = None;
        for report in codec::each(room.reports()).flatten() {
            match report {
                Report::AiMove { seat, opcode, bytes } => {
                    agenda.moves.push((seat, opcode, bytes.into()))
                }
                Report::Done { wake_us, checksum } => (agenda.wake_us, taken) = (wake_us, checksum),
                Report::Ended(_) => agenda.has_ended = true,
                Report::Warning(warning) => return Err((FaultKind::Panic, warning.into())),
                _ => {}
            }
        }
        self.steps.push((self.events.len(), taken.unwrap_or_else(|| room.checksum().bytes())));
        Ok(())
    }

    pub fn check(&mut self) -> Verdict {
        let Err(with_checkpoints) = self.replay(CHECKPOINT_CHANCE) else { return Ok(()) };
        if let Some(detail) = (0..RERUNS).find_map(|_| self.replay(0.0).err()) {
            let causes = "look for a `HashMap` that is iterated over, the system clock, a static, or random numbers that are not `ctx.rng()`'s";
            return Err((FaultKind::Nondeterminism, format!("{detail}; {causes}")));
        }
        let detail = format!(
            "{with_checkpoints}; look for `#[serde(skip)]`, or a type that is not written whole"
        );
        Err((FaultKind::LostInCheckpoint, detail))
    }

    fn replay(&mut self, checkpoint_chance: f64) -> Result<(), String> {
        let (mut room, progress) = (Instance::<R>::unstarted(), Progress::default());
        for step in 0..self.steps.len() {
            let is_checkpointed =
                step + 1 < self.steps.len() && self.dice.chance(checkpoint_chance);
            let replayed = guarded(|| {
                room.replay(self.event(step), &progress)?;
                if room.checksum().bytes() != self.steps[step].1 {
                    return Err("a replay has another state".into());
                }
                if is_checkpointed {
                    room = room.checkpoint_and_copy()?.1;
                }
                Ok(())
            });
            replayed.flatten().map_err(|cause| format!("at {}, {cause}", self.describe(step)))?;
        }
        Ok(())
    }
}

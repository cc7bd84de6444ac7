//! Four runners collect gems for a minute. A dash into a rival makes them spill some.

#[cfg(not(target_arch = "wasm32"))]
mod ai;
mod field;
mod map;

use field::{Field, Kind, Pickup, Runner, Step};
use map::{CELL, Cell, Point, RUNNER_RADIUS, SIDE, Walls};
use xworld::prelude::*;

const COUNTDOWN: Duration = Duration::from_secs(3);
const MATCH: Duration = Duration::from_secs(60);

const CORNERS: [Cell; 4] = [(1, 1), (SIDE - 2, SIDE - 2), (SIDE - 2, 1), (1, SIDE - 2)];
const MIDDLE: Cell = (SIDE / 2, SIDE / 2);

/// Each tick allows a runner one step, so sending faster gains nothing. This many can be saved
/// up, for steps that the network delays and then delivers together.
const SAVED_STEPS: u8 = 6;

const PLENTY_OF_GEMS: usize = 12;
const BUMP_REACH: i32 = 2 * RUNNER_RADIUS + 16;
const MOST_SPILLED: u32 = 6;
const STUN_TICKS: u8 = 16;
const SHIELD_TICKS: u8 = 60;

#[derive(Serialize, Deserialize)]
pub struct Arena {
    field: Field,
    /// By seat.
    allowed_steps: Vec<u8>,
    pickups_made: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bump {
    by: Seat,
    victim: Seat,
    spilled: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Timer {
    Go,
    Spawn(Kind),
    End,
}

impl Game for Arena {
    type Input = Step;
    type View = Field;
    type Event = Bump;
    type Timer = Timer;

    fn start(ctx: &mut Context<Self>) -> Self {
        let runner = |seat: Seat| {
            let at = Point::centre_of(CORNERS[seat.index() % CORNERS.len()]);
            let facing = at.to(Point::centre_of(MIDDLE)).with_length(field::FULL_TILT);
            Runner { at, facing, ..Runner::default() }
        };
        let field = Field {
            walls: Walls::layout(ctx.rng().range(0..Walls::LAYOUTS)),
            playing: false,
            left_ms: COUNTDOWN.as_millis() as u32,
            runners: ctx.seats().map(runner).collect(),
            pickups: Vec::new(),
        };
        let allowed_steps = vec![SAVED_STEPS; field.runners.len()];
        let mut arena = Arena { field, allowed_steps, pickups_made: 0 };
        for _ in 0..PLENTY_OF_GEMS {
            arena.spawn(Kind::Gem, ctx.rng());
        }
        ctx.set_timer(Timer::Go, COUNTDOWN);
        arena
    }

    fn apply(&mut self, seat: Seat, step: Step, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        let allowed = &mut self.allowed_steps[seat];
        *allowed = allowed.checked_sub(1).ok_or("too many steps")?;
        if self.field.step(seat, step) {
            self.bump_rivals(seat, ctx);
        }
        Ok(())
    }

    /// Bumps are left to the server: a player's machine does not know where the rivals are now.
    fn predict(field: &mut Field, seat: Seat, step: &Step) {
        field.step(seat, *step);
    }

    fn tick(&mut self, _: Duration, ctx: &mut Context<Self>) {
        let deadline = if self.field.playing { COUNTDOWN + MATCH } else { COUNTDOWN };
        self.field.left_ms = deadline.saturating_sub(ctx.now()).as_millis() as u32;
        for (runner, allowed) in self.field.runners.iter_mut().zip(&mut self.allowed_steps) {
            *allowed = SAVED_STEPS.min(*allowed + 1);
            runner.cooldown_ticks = runner.cooldown_ticks.saturating_sub(1);
            runner.stun_ticks = runner.stun_ticks.saturating_sub(1);
            runner.shield_ticks = runner.shield_ticks.saturating_sub(1);
        }
    }

    fn timer(&mut self, timer: Timer, ctx: &mut Context<Self>) {
        match timer {
            Timer::Go => {
                self.field.playing = true;
                ctx.set_timer(Timer::End, MATCH);
                for kind in [Kind::Gem, Kind::Star, Kind::Bolt] {
                    ctx.set_timer(Timer::Spawn(kind), spawn_interval(kind));
                }
            }
            Timer::Spawn(kind) => {
                self.spawn(kind, ctx.rng());
                ctx.set_timer(timer, spawn_interval(kind));
            }
            Timer::End => {
                self.field.left_ms = 0;
                ctx.end(Outcome::by_score(self.field.runners.iter().map(|runner| runner.score)));
            }
        }
    }

    /// It never asks who the viewer is, so the server makes it once for everyone.
    fn view(&self, _: &Viewer) -> Field {
        self.field.clone()
    }
}

fn spawn_interval(kind: Kind) -> Duration {
    Duration::from_millis(match kind {
        Kind::Gem => 500,
        Kind::Bolt => 7000,
        Kind::Star => 11_000,
    })
}

impl Arena {
    fn spawn(&mut self, kind: Kind, rng: &mut Rng) {
        let lying = self.field.pickups.iter().filter(|pickup| pickup.kind == kind).count();
        match kind {
            Kind::Gem if lying >= PLENTY_OF_GEMS => false,
            Kind::Star | Kind::Bolt if lying >= 1 => false,
            // Near the middle, to bring everyone together.
            Kind::Star => self.place(kind, Point::centre_of(MIDDLE), 2 * CELL, rng),
            Kind::Gem | Kind::Bolt => self.place(kind, Point::centre_of(MIDDLE), SIDE * CELL, rng),
        };
    }

    /// Puts a pickup on a free cell within `radius` of `around`, and says whether there was one.
    fn place(&mut self, kind: Kind, around: Point, radius: i32, rng: &mut Rng) -> bool {
        let Field { walls, runners, pickups, .. } = &mut self.field;
        let is_free = |at: &Point| {
            around.to(*at).length() <= radius
                && pickups.iter().all(|pickup| pickup.at != *at)
                && runners.iter().all(|runner| runner.at.to(*at).length() > CELL)
        };
        let free: Vec<Point> = walls.open_cells().map(Point::centre_of).filter(is_free).collect();
        let Some(&at) = rng.pick(&free) else { return false };
        self.pickups_made += 1;
        pickups.push(Pickup { id: self.pickups_made, kind, at });
        true
    }

    fn bump_rivals(&mut self, by: Seat, ctx: &mut Context<Self>) {
        let dasher = self.field.runners[by].at;
        for victim in ctx.seats().filter(|seat| *seat != by) {
            let rival = &mut self.field.runners[victim];
            if rival.shield_ticks > 0 || dasher.to(rival.at).length() > BUMP_REACH {
                continue;
            }
            (rival.stun_ticks, rival.shield_ticks, rival.dash_steps) =
                (STUN_TICKS, SHIELD_TICKS, 0);
            let (at, loose) = (rival.at, rival.score.div_ceil(3).min(MOST_SPILLED));
            let spilled = (0..loose).filter(|_| self.place(Kind::Gem, at, 3 * CELL, ctx.rng()));
            let spilled = spilled.count() as u32;
            self.field.runners[victim].score -= spilled;
            ctx.emit(Bump { by, victim, spilled });
        }
    }
}

xworld::export!(Arena);

#[cfg(test)]
mod tests;

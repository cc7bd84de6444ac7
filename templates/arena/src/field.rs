//! What everyone sees, and the part of the rules that a player's machine runs too.

use crate::map::{Point, RUNNER_RADIUS, Walls};
use xworld::prelude::*;

/// A stick that is pushed all the way.
pub const FULL_TILT: i32 = 100;
pub const STRIDE: i32 = 22;
const BOOSTED_STRIDE: i32 = 31;
/// A step of a dash is two of these.
const DASH_STRIDE: i32 = 29;
pub const DASH_STEPS: u8 = 5;
pub const DASH_COOLDOWN_TICKS: u8 = 40;
const BOOST_STEPS: u8 = 100;
const STAR_POINTS: u32 = 5;
const REACH: i32 = RUNNER_RADIUS + 22;

/// The one input: a twentieth of a second of movement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The stick, from -100 to 100.
    pub x: i8,
    pub y: i8,
    pub dash: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub walls: Walls,
    /// False during the countdown.
    pub playing: bool,
    /// What is left of the countdown, or of the match.
    pub left_ms: u32,
    pub runners: Vec<Runner>,
    pub pickups: Vec<Pickup>,
}

/// What changes a runner's speed is counted in their own steps, and not in the server's ticks.
/// A prediction is then right however late the steps arrive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub at: Point,
    pub facing: Point,
    pub score: u32,
    pub dash_steps: u8,
    pub boost_steps: u8,
    pub cooldown_ticks: u8,
    pub stun_ticks: u8,
    /// After a bump, nobody can bump this runner again for a while.
    pub shield_ticks: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pickup {
    pub id: u32,
    pub kind: Kind,
    pub at: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Gem,
    Star,
    /// Makes a runner faster.
    Bolt,
}

impl Field {
    /// Moves a runner and collects what they reach. Says whether the step was part of a dash.
    pub fn step(&mut self, seat: Seat, step: Step) -> bool {
        let runner = &mut self.runners[seat];
        if !self.playing || runner.stun_ticks > 0 {
            return false;
        }
        let dashed = runner.run(step, &self.walls);
        self.pickups.retain(|pickup| !runner.collect(pickup));
        dashed
    }
}

impl Runner {
    pub fn can_dash(&self) -> bool {
        self.cooldown_ticks == 0 && self.dash_steps == 0
    }

    fn run(&mut self, step: Step, walls: &Walls) -> bool {
        let stick = Point { x: step.x.into(), y: step.y.into() };
        let tilt = stick.length().min(FULL_TILT);
        if tilt > 0 && self.dash_steps == 0 {
            // Scaled up first, because the length of a short stick is rounded by too much.
            self.facing = Point { x: stick.x * 100, y: stick.y * 100 }.with_length(FULL_TILT);
        }
        if step.dash && self.can_dash() {
            (self.dash_steps, self.cooldown_ticks) = (DASH_STEPS, DASH_COOLDOWN_TICKS);
        }
        if self.dash_steps > 0 {
            self.dash_steps -= 1;
            let stride = self.facing.with_length(DASH_STRIDE);
            self.at = walls.slide(walls.slide(self.at, stride), stride);
            return true;
        }
        let stride = if self.boost_steps > 0 { BOOSTED_STRIDE } else { STRIDE };
        self.boost_steps = self.boost_steps.saturating_sub(1);
        self.at = walls.slide(self.at, self.facing.with_length(stride * tilt / FULL_TILT));
        false
    }

    fn collect(&mut self, pickup: &Pickup) -> bool {
        match pickup.kind {
            _ if self.at.to(pickup.at).length() > REACH => return false,
            Kind::Gem => self.score += 1,
            Kind::Star => self.score += STAR_POINTS,
            Kind::Bolt => self.boost_steps = BOOST_STEPS,
        }
        true
    }
}

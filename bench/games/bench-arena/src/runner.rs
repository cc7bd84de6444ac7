//! A player who steers, in `bench-arena` and `bench-swarm`.

use serde::{Deserialize, Serialize};

const DX: [f32; 8] = [1.0, 0.7, 0.0, -0.7, -1.0, -0.7, 0.0, 0.7];
const DY: [f32; 8] = [0.0, 0.7, 1.0, 0.7, 0.0, -0.7, -1.0, -0.7];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Runner {
    x: f32,
    y: f32,
    score: u16,
    /// The mark of the last input, by which the load generator sees it take effect.
    pub mark: u16,
}

impl Runner {
    pub const NEW: Runner = Runner { x: 500.0, y: 500.0, score: 0, mark: 0 };

    pub fn step(&mut self, direction: u8, tick: u64) {
        (self.x, self.y) = moved(self.x, self.y, direction);
        self.score += u16::from(tick.is_multiple_of(20));
    }
}

pub fn moved(x: f32, y: f32, direction: u8) -> (f32, f32) {
    let wrap = |at: f32| {
        if at < 0.0 {
            at + 1000.0
        } else if at >= 1000.0 {
            at - 1000.0
        } else {
            at
        }
    };
    let direction = usize::from(direction & 7);
    (wrap(x + DX[direction] * 5.0), wrap(y + DY[direction] * 5.0))
}

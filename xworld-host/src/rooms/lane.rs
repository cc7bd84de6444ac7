//! A worker and the rooms that it runs.

use std::time::{Duration, Instant};

use super::RoomKey;
use crate::Module;
use crate::worker::Worker;

/// Restarts are free until what they owe passes this. After that they wait for it to be paid off.
const RESTART_ALLOWANCE: Duration = Duration::from_millis(2500);

/// Names a lane among a thread's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LaneKey(pub usize);

pub(super) struct Lane {
    pub module: Module,
    /// Missing until the first batch, and after a death.
    pub worker: Option<Worker>,
    /// Whether it holds only rooms that are suspected of ending an earlier worker.
    pub quarantine: bool,
    /// Whether its last batch crashed the worker while no room was running.
    pub crashed_between_rooms: bool,
    /// How many rooms are in it, or moving into it.
    pub rooms: usize,
    /// Rooms for the next batch.
    pub queue: Vec<RoomKey>,
    /// Rooms for the worker to forget.
    pub drops: Vec<RoomKey>,
    /// Rooms to take over from an earlier version.
    pub adoptions: Vec<RoomKey>,
    /// How many adoptions have ended its worker.
    pub crashed_adoptions: u8,
    pub restarts: Restarts,
}

impl Lane {
    pub fn new(module: Module, quarantine: bool) -> Lane {
        Lane {
            module,
            worker: None,
            quarantine,
            crashed_between_rooms: false,
            rooms: 0,
            queue: Vec::new(),
            drops: Vec::new(),
            adoptions: Vec::new(),
            crashed_adoptions: 0,
            restarts: Restarts::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.worker.as_ref().is_some_and(Worker::is_busy)
    }

    pub fn has_work(&self) -> bool {
        !(self.queue.is_empty() && self.drops.is_empty() && self.adoptions.is_empty())
    }

    /// When the lane needs attention even if its worker says nothing.
    pub fn deadline(&self) -> Option<Instant> {
        match &self.worker {
            Some(worker) => worker.next_check(),
            None => self.restarts.not_before().filter(|_| self.has_work()),
        }
    }
}

/// Limits how fast a lane's workers are replaced.
#[derive(Default)]
pub(super) struct Restarts {
    paid_off_at: Option<Instant>,
}

impl Restarts {
    /// A death that names a suspect takes that room out of the lane, so it costs little. Any other
    /// may well happen again at once.
    pub fn note_death(&mut self, now: Instant, has_suspect: bool) {
        let cost = Duration::from_millis(if has_suspect { 50 } else { 500 });
        self.paid_off_at = Some(self.paid_off_at.map_or(now, |at| at.max(now)) + cost);
    }

    pub fn not_before(&self) -> Option<Instant> {
        self.paid_off_at?.checked_sub(RESTART_ALLOWANCE)
    }

    pub fn has_had_a_death(&self) -> bool {
        self.paid_off_at.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_restarts_are_immediate_and_then_there_are_two_a_second() {
        let (start, mut restarts) = (Instant::now() + RESTART_ALLOWANCE, Restarts::default());
        let mut now = start;
        let times_ms = [(); 8].map(|()| {
            restarts.note_death(now, false);
            now = now.max(restarts.not_before().unwrap());
            (now - start).as_millis()
        });
        assert_eq!(times_ms, [0, 0, 0, 0, 0, 500, 1000, 1500]);
    }
}

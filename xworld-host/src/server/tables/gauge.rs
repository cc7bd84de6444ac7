//! How busy a room thread is.

use super::PACE;

const WINDOW_US: u64 = 250_000;
/// Above this many inputs a second, turn-based rooms share slots as real-time ones do. Each input
/// then waits a few milliseconds, and costs a fraction of what it would alone.
const PACED_INPUTS_PER_SECOND: u64 = 600;
/// Above this they take every other slot, unless there are ticks to keep on time.
const CROWDED_INPUTS_PER_SECOND: u64 = 2400;

/// Measures in windows of a quarter of a second.
#[derive(Default)]
pub(super) struct Gauge {
    start_us: u64,
    idle_us: u64,
    ticks: u64,
    inputs: u64,
    pace_us: Option<u64>,
    was_busy: bool,
}

impl Gauge {
    /// The thread waited with no worker running for it.
    pub fn note_idle(&mut self, idle_us: u64) {
        self.idle_us += idle_us;
    }

    pub fn note_tick(&mut self) {
        self.ticks += 1;
    }

    /// A socket woke the thread.
    pub fn note_input(&mut self) {
        self.inputs += 1;
    }

    /// The time between batches, if inputs are not to run at once.
    pub fn pace_us(&self) -> Option<u64> {
        self.pace_us
    }

    /// When the thread must wake to take back what it last reported.
    pub fn deadline_us(&self) -> Option<u64> {
        (self.was_busy || self.pace_us.is_some()).then_some(self.start_us + WINDOW_US)
    }

    /// At the end of a window: the thousandths of it spent working, or 0 if nothing ticked.
    pub fn read(&mut self, now_us: u64) -> Option<u32> {
        let window_us = Some(now_us - self.start_us).filter(|window_us| *window_us >= WINDOW_US)?;
        let busy = if self.ticks > 0 {
            window_us.saturating_sub(self.idle_us) * 1000 / window_us
        } else {
            0
        };
        let pace_us = match self.inputs * 1_000_000 / window_us {
            CROWDED_INPUTS_PER_SECOND.. if self.ticks == 0 => Some(2 * PACE.slot_us),
            PACED_INPUTS_PER_SECOND.. => Some(PACE.slot_us),
            _ => None,
        };
        *self = Gauge { start_us: now_us, pace_us, was_busy: busy > 0, ..Gauge::default() };
        Some(busy as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reading and the pace after a window with so much in it.
    fn window(idle_us: u64, ticks: u64, inputs: u64) -> (Option<u32>, Option<u64>) {
        let mut gauge = Gauge { idle_us, ticks, inputs, ..Gauge::default() };
        assert_eq!(gauge.read(WINDOW_US - 1), None);
        (gauge.read(WINDOW_US), gauge.pace_us())
    }

    #[test]
    fn only_a_thread_with_ticks_to_keep_counts_as_busy() {
        assert_eq!(window(25_000, 100, 0).0, Some(900));
        assert_eq!(window(25_000, 0, 0).0, Some(0));
    }

    #[test]
    fn inputs_share_slots_only_when_there_are_many() {
        assert_eq!(window(0, 0, 100).1, None);
        assert_eq!(window(0, 0, 200).1, Some(5000));
        assert_eq!(window(0, 0, 1000).1, Some(10_000));
        assert_eq!(window(0, 1, 1000).1, Some(5000));
    }
}

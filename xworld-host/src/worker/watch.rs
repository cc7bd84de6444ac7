//! Tells a hook that has overrun from a worker that is merely being kept waiting.

use std::time::{Duration, Instant};

/// A worker that has had no turn on a processor for this many deadlines is replaced all the same.
const STARVED_DEADLINES: u32 = 40;

/// What the operating system says that a process is doing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Activity {
    /// Its processor time so far.
    pub cpu: Duration,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    not(all(target_os = "linux", not(xworld_portable))),
    expect(dead_code, reason = "only Linux tells")
)]
pub(crate) enum State {
    /// Running, or waiting for a processor or a disk.
    Working,
    /// Waiting by its own choice: a sleep, or a lock.
    Asleep,
    /// Stopped by a signal or a debugger.
    Frozen,
}

pub(super) struct Watch {
    deadline: Duration,
    next_check: Instant,
    /// The hook count, and the time and processor time at which it was first seen.
    seen: Option<(u32, Instant, Duration)>,
}

impl Watch {
    pub fn new(deadline: Duration) -> Watch {
        Watch { deadline, next_check: Instant::now() + deadline / 10, seen: None }
    }

    pub fn next_check(&self) -> Instant {
        self.next_check
    }

    /// For a worker that must be replaced: whether that is evidence against the game, and why.
    /// Where `activity` knows nothing, time on the clock has to do.
    pub fn check(
        &mut self,
        now: Instant,
        hooks: impl Fn() -> u32,
        activity: impl FnOnce() -> Option<Activity>,
    ) -> Option<(bool, String)> {
        if now < self.next_check {
            return None;
        }
        self.next_check = now + self.deadline / 10;
        let Activity { cpu, state } =
            activity().unwrap_or(Activity { cpu: Duration::ZERO, state: State::Asleep });
        // Read second: a worker that has just finished is asleep too, but has moved the count on.
        let hooks = hooks();
        let Some((_, since, cpu_before)) = self.seen.filter(|seen| seen.0 == hooks) else {
            self.seen = Some((hooks, now, cpu));
            return None;
        };
        let (waited, worked) = (now - since, cpu.saturating_sub(cpu_before));
        match state {
            _ if waited < self.deadline => None,
            State::Frozen => Some((false, "was frozen from outside".into())),
            State::Working if worked < self.deadline => (waited
                >= self.deadline * STARVED_DEADLINES)
                .then(|| (false, "got no processor time".into())),
            _ => Some((true, format!("overran its deadline of {} ms", self.deadline.as_millis()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEADLINE: Duration = Duration::from_millis(250);

    /// Checks every 25 ms, and gives the time and nature of the first verdict.
    fn verdict(state: State, cpu_share: f64, hooks_move: bool) -> Option<(u128, bool)> {
        let mut watch = Watch::new(DEADLINE);
        let start = watch.next_check();
        (0..1000).find_map(|step| {
            let elapsed = DEADLINE / 10 * step;
            let activity = Activity { cpu: elapsed.mul_f64(cpu_share), state };
            let hooks = if hooks_move { step } else { 0 };
            let (is_evidence, _) = watch.check(start + elapsed, || hooks, || Some(activity))?;
            Some((elapsed.as_millis(), is_evidence))
        })
    }

    #[test]
    fn a_loop_or_a_deadlock_is_evidence_at_the_deadline() {
        assert_eq!(verdict(State::Working, 1.0, false), Some((250, true)));
        assert_eq!(verdict(State::Asleep, 0.0, false), Some((250, true)));
    }

    #[test]
    fn on_a_busy_machine_a_hook_gets_its_whole_deadline_of_processor_time() {
        assert_eq!(verdict(State::Working, 0.125, false), Some((2000, true)));
        assert_eq!(verdict(State::Working, 0.0, false), Some((10_000, false)));
    }

    #[test]
    fn a_freeze_is_no_evidence() {
        assert_eq!(verdict(State::Frozen, 0.0, false), Some((250, false)));
    }

    #[test]
    fn a_long_batch_of_short_hooks_is_left_alone() {
        assert_eq!(verdict(State::Working, 1.0, true), None);
    }
}

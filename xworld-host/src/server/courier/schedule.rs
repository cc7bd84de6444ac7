//! When to try which result. It is handed the time, and does no I/O.
//!
//! Each result backs off by itself, so one that the receiver always rejects holds up no other. When
//! many fail in a row the receiver is down, and gets one try at a time until it is back.

use std::collections::BTreeSet;
use std::time::Duration;

const MOST_AT_ONCE: usize = 32;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(600);
const FAILURES_OF_AN_OUTAGE: u32 = 32;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A result's number, and how often it has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Attempt {
    pub number: u64,
    pub failures: u32,
}

#[derive(Default)]
pub(super) struct Schedule {
    retries: BTreeSet<(Duration, Attempt)>,
    in_flight: usize,
    failures_in_a_row: u32,
    paused_until: Duration,
}

fn backoff(failures: u32, longest: Duration) -> Duration {
    FIRST_RETRY.saturating_mul(1 << failures.min(20)).min(longest)
}

impl Schedule {
    /// How many more may start now.
    pub fn room(&self, now: Duration) -> usize {
        match self.failures_in_a_row {
            ..FAILURES_OF_AN_OUTAGE => MOST_AT_ONCE - self.in_flight,
            _ => usize::from(self.in_flight == 0 && now >= self.paused_until),
        }
    }

    pub fn failing(&self) -> usize {
        self.retries.len()
    }

    /// When there may be more to start, if nothing finishes or arrives first.
    pub fn next_due(&self, now: Duration) -> Option<Duration> {
        match self.room(now) {
            0 => Some(self.paused_until).filter(|until| *until > now),
            _ => self.retries.first().map(|(due, _)| *due),
        }
    }

    pub fn start_new(&mut self, number: u64) -> Attempt {
        self.in_flight += 1;
        Attempt { number, failures: 0 }
    }

    pub fn start_retry(&mut self, now: Duration) -> Option<Attempt> {
        let is_outage = self.failures_in_a_row >= FAILURES_OF_AN_OUTAGE;
        self.retries.first().filter(|(due, _)| (*due <= now || is_outage) && self.room(now) > 0)?;
        self.in_flight += 1;
        self.retries.pop_first().map(|(_, attempt)| attempt)
    }

    pub fn finish(
        &mut self,
        Attempt { number, failures }: Attempt,
        has_worked: bool,
        now: Duration,
    ) {
        self.in_flight -= 1;
        if has_worked {
            if std::mem::take(&mut self.failures_in_a_row) >= FAILURES_OF_AN_OUTAGE {
                // The outage was not their fault.
                self.retries = std::mem::take(&mut self.retries)
                    .into_iter()
                    .map(|(due, attempt)| (due.min(now), attempt))
                    .collect();
            }
            return;
        }
        self.retries.insert((
            now + backoff(failures, LONGEST_RETRY),
            Attempt { number, failures: failures + 1 },
        ));
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        if let Some(more) = self.failures_in_a_row.checked_sub(FAILURES_OF_AN_OUTAGE) {
            self.paused_until = now + backoff(more, LONGEST_PAUSE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs for an hour, a result arriving each second. Gives each try's second, number and outcome.
    fn tries(count: u64, works: impl Fn(u64, u64) -> bool) -> Vec<(u64, u64, bool)> {
        let (mut schedule, mut next, mut tries) = (Schedule::default(), 0, Vec::new());
        for second in 0..3600 {
            let now = Duration::from_secs(second);
            loop {
                let has_new = next < count.min(second + 1) && schedule.room(now) > 0;
                next += u64::from(has_new);
                let attempt = if has_new {
                    Some(schedule.start_new(next))
                } else {
                    schedule.start_retry(now)
                };
                let Some(attempt) = attempt else { break };
                tries.push((second, attempt.number, works(second, attempt.number)));
                schedule.finish(attempt, works(second, attempt.number), now);
            }
        }
        tries
    }

    #[test]
    fn a_result_that_always_fails_backs_off_and_holds_up_no_other() {
        let tries = tries(3000, |_, number| number != 1);
        let seconds =
            Vec::from_iter(tries.iter().filter(|tried| tried.1 == 1).map(|tried| tried.0));
        assert_eq!(seconds, [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 1623, 2223, 2823, 3423]);
        assert!(
            tries
                .iter()
                .filter(|tried| tried.1 > 1)
                .all(|(second, number, _)| second + 1 == *number)
        );
    }

    #[test]
    fn a_receiver_that_is_down_is_spared_and_gets_everything_within_seconds_of_its_return() {
        let (failed, taken): (Vec<_>, Vec<_>) =
            tries(1000, |second, _| second >= 3000).into_iter().partition(|tried| !tried.2);
        assert!(failed.len() < 350, "{} tries", failed.len());
        assert!(taken.len() == 1000 && taken.iter().all(|tried| tried.0 <= 3010));
    }
}

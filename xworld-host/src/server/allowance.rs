//! Rate limits that are handed the time.
//!
//! Each keeps one number: when all that has been done would have been allowed, one by one.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::str::FromStr;

const SECOND_US: u64 = 1_000_000;

/// How often something may happen. As text it is `300/s`, or `10/min, burst 50`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    cost_us: u32,
    burst: u32,
}

impl Rate {
    /// `count` a second, and as many at once.
    pub fn per_second(count: u32) -> Rate {
        Rate::per(count, SECOND_US)
    }

    /// `count` a minute, and as many at once.
    pub fn per_minute(count: u32) -> Rate {
        Rate::per(count, 60 * SECOND_US)
    }

    fn per(count: u32, period_us: u64) -> Rate {
        Rate { cost_us: (period_us / u64::from(count.max(1))).max(1) as u32, burst: count }
    }

    /// The same rate, with this many allowed at once after a quiet time.
    pub fn with_burst(self, burst: u32) -> Rate {
        Rate { burst, ..self }
    }

    /// Pays for `count`, unless that would pass the limit.
    pub(crate) fn spend(self, paid_until_us: &mut u64, count: u64, now_us: u64) -> bool {
        let owed_us = paid_until_us.saturating_sub(now_us) + count * u64::from(self.cost_us);
        let is_allowed = owed_us <= u64::from(self.burst) * u64::from(self.cost_us);
        if is_allowed {
            *paid_until_us = now_us + owed_us;
        }
        is_allowed
    }
}

/// Text that is no [`Rate`].
#[derive(Debug, thiserror::Error)]
#[error("a rate looks like `300/s`, `10/min` or `5/s, burst 1000`")]
pub struct RateError;

impl FromStr for Rate {
    type Err = RateError;

    fn from_str(text: &str) -> Result<Rate, RateError> {
        let number =
            |text: &str| text.trim().parse().ok().filter(|number| *number > 0).ok_or(RateError);
        let (rate, burst) =
            text.split_once("burst").map_or((text, None), |(rate, burst)| (rate, Some(burst)));
        let rate = match rate.trim_end_matches([',', ' ']).split_once('/').ok_or(RateError)? {
            (count, unit) if unit.trim() == "s" => Rate::per_second(number(count)?),
            (count, unit) if unit.trim() == "min" => Rate::per_minute(number(count)?),
            _ => return Err(RateError),
        };
        burst.map_or(Ok(rate), |burst| Ok(rate.with_burst(number(burst)?)))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (period_us, unit) = if u64::from(self.cost_us) > SECOND_US {
            (60 * SECOND_US, "min")
        } else {
            (SECOND_US, "s")
        };
        write!(f, "{}/{unit}, burst {}", period_us / u64::from(self.cost_us), self.burst)
    }
}

/// A rate limit for each `K`. It remembers only those who have spent something lately.
pub(crate) struct Allowance<K> {
    rate: Rate,
    paid_until_us: HashMap<K, u64>,
    prune_at_len: usize,
}

impl<K: Hash + Eq> Allowance<K> {
    pub fn new(rate: Rate) -> Self {
        Allowance { rate, paid_until_us: HashMap::new(), prune_at_len: 0 }
    }

    pub fn has_some(&self, key: &K, now_us: u64) -> bool {
        self.rate.spend(&mut self.paid_until_us.get(key).copied().unwrap_or(0), 1, now_us)
    }

    pub fn spend(&mut self, key: K, now_us: u64) -> bool {
        if self.paid_until_us.len() >= self.prune_at_len {
            self.paid_until_us.retain(|_, until_us| *until_us > now_us);
            self.prune_at_len = 2 * self.paid_until_us.len() + 64;
        }
        self.rate.spend(self.paid_until_us.entry(key).or_default(), 1, now_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_allowed_and_then_only_the_rate() {
        let mut allowance = Allowance::new(Rate::per_second(2).with_burst(3));
        let mut allowed = |key, now_us| (0..9).filter(|_| allowance.spend(key, now_us)).count();
        assert_eq!([allowed('a', 0), allowed('b', 0)], [3, 3]);
        assert_eq!([499_999, 500_000, 99_000_000].map(|now_us| allowed('a', now_us)), [0, 1, 3]);
    }

    #[test]
    fn those_who_have_paid_up_are_forgotten() {
        let mut allowance = Allowance::new(Rate::per_second(1));
        (0..10_000).for_each(|key| assert!(allowance.spend(key, key * SECOND_US)));
        assert!(allowance.paid_until_us.len() < 100);
    }

    #[test]
    fn a_rate_reads_back_from_its_text() {
        for rate in [Rate::per_second(300).with_burst(600), Rate::per_minute(10)] {
            assert_eq!(rate.to_string().parse::<Rate>().unwrap(), rate);
        }
        assert_eq!(" 5 / s burst 9".parse::<Rate>().unwrap(), Rate::per_second(5).with_burst(9));
        for wrong in ["5", "0/s", "5/h", "5/s, burst", "-1/s"] {
            assert!(wrong.parse::<Rate>().is_err(), "{wrong}");
        }
    }
}

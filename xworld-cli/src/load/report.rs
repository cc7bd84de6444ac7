//! What a load test measures.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use hdrhistogram::Histogram;
use serde::Serialize;

/// The running totals.
pub struct Tally {
    finished: HashSet<String>,
    failed: HashSet<String>,
    pub inputs_accepted: u64,
    pub inputs_refused: u64,
    pub reconnects: u64,
    pub updates: u64,
    /// The time that bots have spent in matches, all together.
    pub seated_ms: f64,
    pub gaps: Times,
    pub input_latencies: Times,
    /// How often each thing has gone wrong.
    errors: BTreeMap<String, u64>,
}

pub struct Times(Histogram<u64>);

impl Times {
    fn new() -> Times {
        Times(Histogram::new(3).expect("three digits is a valid precision"))
    }

    pub fn record(&mut self, ms: f64) {
        self.0.record((ms * 1000.0) as u64).ok();
    }

    pub fn percentiles(&self) -> Percentiles {
        let at = |quantile| (self.0.value_at_quantile(quantile) / 10) as f64 / 100.0;
        Percentiles { p50: at(0.5), p99: at(0.99), max: at(1.0) }
    }
}

impl Tally {
    pub fn new() -> Tally {
        Tally {
            finished: HashSet::new(),
            failed: HashSet::new(),
            inputs_accepted: 0,
            inputs_refused: 0,
            reconnects: 0,
            updates: 0,
            seated_ms: 0.0,
            gaps: Times::new(),
            input_latencies: Times::new(),
            errors: BTreeMap::new(),
        }
    }

    /// Each of a match's bots reports it, and it counts once.
    pub fn match_finished(&mut self, match_id: String) {
        self.finished.insert(match_id);
    }

    pub fn match_failed(&mut self, match_id: String, why: &str) {
        if self.failed.insert(match_id) {
            self.error(why);
        }
    }

    pub fn error(&mut self, why: &str) {
        *self.errors.entry(why.replace(char::is_control, " ")).or_default() += 1;
    }

    pub fn report(&self, players: usize) -> Report {
        Report {
            players,
            matches_finished: self.finished.len(),
            inputs_accepted: self.inputs_accepted,
            inputs_refused: self.inputs_refused,
            errors: self.errors.values().sum(),
            reconnects: self.reconnects,
            updates_per_player_second: (self.updates as f64 * 100_000.0 / self.seated_ms.max(1.0))
                .round()
                / 100.0,
            gap_ms: self.gaps.percentiles(),
            input_ms: self.input_latencies.percentiles(),
            error_causes: self.errors.clone(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    players: usize,
    pub matches_finished: usize,
    inputs_accepted: u64,
    inputs_refused: u64,
    pub errors: u64,
    reconnects: u64,
    /// While in a match.
    updates_per_player_second: f64,
    /// Between one player's updates.
    pub gap_ms: Percentiles,
    /// From sending an input to having the view that includes it.
    pub input_ms: Percentiles,
    error_causes: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub struct Percentiles {
    p50: f64,
    pub p99: f64,
    max: f64,
}

impl fmt::Display for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "p50 {} ms, p99 {} ms, max {} ms", self.p50, self.p99, self.max)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "players           {}", self.players)?;
        writeln!(f, "matches finished  {}", self.matches_finished)?;
        writeln!(
            f,
            "inputs            {} accepted, {} refused",
            self.inputs_accepted, self.inputs_refused
        )?;
        writeln!(f, "input to effect   {}", self.input_ms)?;
        writeln!(
            f,
            "updates           {} a second for each player",
            self.updates_per_player_second
        )?;
        writeln!(f, "between updates   {}", self.gap_ms)?;
        writeln!(f, "reconnects        {}", self.reconnects)?;
        writeln!(f, "errors            {}", self.errors)?;
        self.error_causes.iter().try_for_each(|(cause, count)| writeln!(f, "  {count} x {cause}"))
    }
}

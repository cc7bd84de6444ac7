//! The last few views with their times, and where "now" lies among them.

use crate::delta::{self, BadPatch};
use std::collections::VecDeque;

/// Drawing runs this many ticks behind the newest view, so that a late one causes no stutter.
const DELAY_TICKS: f64 = 2.0;
/// At high tick rates the delay still has to cover a network's jitter.
const LEAST_DELAY_MS: f64 = 50.0;
/// A clock that is off by more than this is set, and not eased.
const JUMP_MS: f64 = 250.0;

/// A view as the server sent it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// Counts the views of this match, from 1.
    pub serial: u32,
    /// The room's clock when it was made.
    pub time_ms: u64,
    /// Its encoding, for [`codec::decode`](crate::codec::decode).
    pub bytes: Vec<u8>,
}

/// A moment between two views.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend<'a> {
    /// The view before it.
    pub from: &'a Frame,
    /// The view after it.
    pub to: &'a Frame,
    /// How far it is from one to the other, from 0 to 1.
    pub share: f64,
}

pub(super) struct Timeline {
    frames: VecDeque<Frame>,
    /// 0 in a turn-based game.
    tick_ms: f64,
    /// The room time of a view that arrives on time, less the local time.
    lead_ms: f64,
    /// Whether the newest frame is the one that the server patches.
    in_step: bool,
    spare: Vec<u8>,
}

impl Timeline {
    pub fn new(tick_rate_hz: u32) -> Timeline {
        let tick_ms = if tick_rate_hz == 0 { 0.0 } else { 1000.0 / f64::from(tick_rate_hz) };
        Timeline {
            frames: VecDeque::new(),
            tick_ms,
            lead_ms: 0.0,
            in_step: false,
            spare: Vec::new(),
        }
    }

    /// The old view stays on show until the next snapshot.
    pub fn restart(&mut self, time_ms: u64, now_ms: f64) {
        (self.lead_ms, self.in_step) = (time_ms as f64 - now_ms, false);
    }

    pub fn newest(&self) -> Option<&Frame> {
        self.frames.back()
    }

    /// Oldest first.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter()
    }

    pub fn arriving_ms(&self, now_ms: f64) -> f64 {
        now_ms + self.lead_ms
    }

    pub fn snapshot(&mut self, time_ms: u64, view: &[u8], now_ms: f64) {
        view.clone_into(&mut self.spare);
        self.push(time_ms, now_ms);
        self.in_step = true;
    }

    /// Says whether the patch was for a view that this timeline has.
    pub fn patch(&mut self, time_ms: u64, patch: &[u8], now_ms: f64) -> Result<bool, BadPatch> {
        let Some(base) = self.frames.back().filter(|_| self.in_step) else { return Ok(false) };
        delta::apply(&base.bytes, patch, &mut self.spare)?;
        self.push(time_ms, now_ms);
        Ok(true)
    }

    fn delay_ms(&self) -> f64 {
        if self.tick_ms == 0.0 { 0.0 } else { (DELAY_TICKS * self.tick_ms).max(LEAST_DELAY_MS) }
    }

    fn push(&mut self, time_ms: u64, now_ms: f64) {
        // A network only ever delays, so an early view says more about the clock than a late one.
        let error_ms = time_ms as f64 - self.arriving_ms(now_ms);
        let weight = if error_ms.abs() > JUMP_MS {
            1.0
        } else if error_ms > 0.0 {
            0.2
        } else {
            0.02
        };
        self.lead_ms += error_ms * weight;

        let serial = self.newest().map_or(1, |frame| frame.serial + 1);
        self.frames.retain(|frame| frame.time_ms < time_ms);
        self.frames.push_back(Frame { serial, time_ms, bytes: std::mem::take(&mut self.spare) });
        let oldest_needed_ms = time_ms as f64 - self.delay_ms() - 2.0 * self.tick_ms;
        while self.frames.get(1).is_some_and(|next| next.time_ms as f64 <= oldest_needed_ms) {
            self.spare = self.frames.pop_front().unwrap_or_default().bytes;
        }
    }

    pub fn blend(&self, now_ms: f64) -> Option<Blend<'_>> {
        let shown_ms = self.arriving_ms(now_ms) - self.delay_ms();
        let next = self.frames.iter().position(|frame| frame.time_ms as f64 > shown_ms);
        let (from, to) = match next {
            Some(next) => (&self.frames[next.saturating_sub(1)], &self.frames[next]),
            None => (self.newest()?, self.newest()?),
        };
        // No view is sent while nothing changes, so after a longer gap the change took one tick.
        let gap_ms = (to.time_ms - from.time_ms) as f64;
        let span_ms = if gap_ms > 2.5 * self.tick_ms { self.tick_ms } else { gap_ms };
        let share =
            if span_ms > 0.0 { 1.0 - (to.time_ms as f64 - shown_ms) / span_ms } else { 1.0 };
        Some(Blend { from, to, share: share.clamp(0.0, 1.0) })
    }
}

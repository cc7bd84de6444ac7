//! The steps of a match. Each has a whole checkpoint, so going back runs no old input through new rules.

use std::collections::VecDeque;

use super::cast::Role;
use crate::rooms::Standing;

/// Past this the oldest steps are forgotten.
const MOST_BYTES: usize = 256 << 20;

pub(super) struct Moment {
    /// What led to it.
    pub label: String,
    pub checkpoint: Vec<u8>,
    pub standing: Standing,
    pub roles: Vec<Role>,
}

#[derive(Default)]
pub(super) struct History {
    moments: VecDeque<Moment>,
    /// The numbers of the oldest step, and of the one that the match is at.
    pub first: usize,
    pub at: usize,
    bytes: usize,
}

impl Moment {
    fn bytes(&self) -> usize {
        size_of::<Moment>() + self.checkpoint.len()
    }
}

impl History {
    pub fn get(&self, step: usize) -> Option<&Moment> {
        self.moments.get(step.checked_sub(self.first)?)
    }

    pub fn last(&self) -> usize {
        (self.first + self.moments.len()).saturating_sub(1)
    }

    pub fn forget_the_future(&mut self) {
        let kept = (self.at + 1 - self.first).min(self.moments.len());
        self.bytes -= self.moments.drain(kept..).map(|moment| moment.bytes()).sum::<usize>();
    }

    pub fn push(&mut self, moment: Moment) {
        self.bytes += moment.bytes();
        while self.bytes > MOST_BYTES
            && let Some(oldest) = self.moments.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.first += 1;
        }
        self.moments.push_back(moment);
        self.at = self.last();
    }
}

//! Making patches.

use super::align::{Aligner, Anchor};
use super::write_edit;

/// A patch this short is not worth improving.
const GOOD_ENOUGH_BYTES: usize = 48;
const LEAST_BYTES_FOR_SHORT_RUNS: usize = 256;

/// Makes patches, and keeps its working memory between them.
///
/// ```
/// # use xworld_shared::delta::{Differ, apply};
/// let (old, new) = (b"the quick brown fox", b"the quick red fox");
/// let mut patched = Vec::new();
/// apply(old, Differ::default().diff(old, new), &mut patched).unwrap();
/// assert_eq!(patched, new);
/// ```
#[derive(Default)]
pub struct Differ {
    patch: Vec<u8>,
    rival: Vec<u8>,
    aligner: Aligner,
}

impl Differ {
    /// The patch that turns `old` into `new`. It takes time in step with their length.
    pub fn diff(&mut self, old: &[u8], new: &[u8]) -> &[u8] {
        self.diff_next(old, new, &mut 0)
    }

    /// The same, for one of a series. `usual_bytes` starts at 0, and remembers how long the series'
    /// patches are. While it is matched with everything in place, there is no search for moves.
    pub fn diff_next(&mut self, old: &[u8], new: &[u8], usual_bytes: &mut usize) -> &[u8] {
        // Most changes leave everything in place, or move it once.
        Writer::write(old, new, &[], &mut self.patch);
        if old.len() == new.len() && self.patch.len() <= *usual_bytes {
            // It wears off, in case the long patches have become ones that a search would shorten.
            *usual_bytes -= usual_bytes.div_ceil(128);
            return &self.patch;
        }
        if self.patch.len() > GOOD_ENOUGH_BYTES {
            self.try_aligned::<8, 3>(old, new);
        }
        // When every entity moves, only short runs such as their ids are left to go by. Looking for
        // those is slower, so it is kept for patches that would save next to nothing.
        if self.patch.len() > LEAST_BYTES_FOR_SHORT_RUNS.max(new.len() / 4 * 3) {
            self.try_aligned::<4, 1>(old, new);
        }
        *usual_bytes = self.patch.len() / 4 * 5;
        &self.patch
    }

    fn try_aligned<const WINDOW: usize, const STRIDE: usize>(&mut self, old: &[u8], new: &[u8]) {
        let anchors = self.aligner.anchors::<WINDOW, STRIDE>(old, new);
        if anchors.iter().any(|anchor| anchor.old != anchor.new) {
            Writer::write(old, new, anchors, &mut self.rival);
            if self.rival.len() < self.patch.len() {
                std::mem::swap(&mut self.patch, &mut self.rival);
            }
        }
    }
}

struct Writer<'a> {
    old: &'a [u8],
    new: &'a [u8],
    patch: &'a mut Vec<u8>,
    /// How far into `old` the edits so far reach.
    edited: usize,
}

impl Writer<'_> {
    fn write(old: &[u8], new: &[u8], anchors: &[Anchor], patch: &mut Vec<u8>) {
        patch.clear();
        let mut writer = Writer { old, new, patch, edited: 0 };
        let mut from = Anchor { old: 0, new: 0 };
        for &to in anchors.iter().chain([&Anchor { old: old.len(), new: new.len() }]) {
            writer.between(from, to);
            from = to;
        }
    }

    /// Covers the stretch between two places that correspond, with one change of length at most.
    fn between(&mut self, from: Anchor, to: Anchor) {
        let (old, new) = (&self.old[from.old..to.old], &self.new[from.new..to.new]);
        let shared = old.len().min(new.len());
        if old.len() == new.len() {
            return self.overwrite(from, shared);
        }
        let head = best_split(old, new);
        let rest = Anchor { old: to.old - (shared - head), new: to.new - (shared - head) };
        self.overwrite(from, head);
        self.edit(from.old + head..rest.old, from.new + head..rest.new);
        self.overwrite(rest, shared - head);
    }

    /// Covers `len` bytes that stay in place.
    fn overwrite(&mut self, from: Anchor, len: usize) {
        let (old, new) = (&self.old[from.old..][..len], &self.new[from.new..][..len]);
        let mut start = equal_run(old, new);
        while start < len {
            let mut end = start + 1;
            // One equal byte costs no more to resend than a new edit would.
            while (end..len.min(end + 2)).any(|at| old[at] != new[at]) {
                end += 1;
            }
            self.edit(from.old + start..from.old + end, from.new + start..from.new + end);
            start = end + equal_run(&old[end..], &new[end..]);
        }
    }

    #[inline]
    fn edit(&mut self, old: std::ops::Range<usize>, new: std::ops::Range<usize>) {
        write_edit(self.patch, old.start - self.edited, old.len(), &self.new[new]);
        self.edited = old.end;
    }
}

/// How many bytes the two have in common at their start.
#[inline]
pub(super) fn equal_run(one: &[u8], other: &[u8]) -> usize {
    let mut run = 0;
    for (one, other) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
        let difference = u64::from_le_bytes(*one) ^ u64::from_le_bytes(*other);
        if difference != 0 {
            return run + difference.trailing_zeros() as usize / 8;
        }
        run += 8;
    }
    run + one[run..].iter().zip(&other[run..]).take_while(|(one, other)| one == other).count()
}

/// Where to stop lining up the starts of the two and line up their ends, for the most equal bytes.
fn best_split(old: &[u8], new: &[u8]) -> usize {
    let shared = old.len().min(new.len());
    let by_start = old.iter().zip(new);
    let by_end = old[old.len() - shared..].iter().zip(&new[new.len() - shared..]);
    let (mut gain, mut best_gain, mut best) = (0, 0, 0);
    for (at, (start, end)) in by_start.zip(by_end).enumerate() {
        gain += i32::from(start.0 == start.1) - i32::from(end.0 == end.1);
        if gain > best_gain {
            (best_gain, best) = (gain, at + 1);
        }
    }
    best
}

//! Finding what has moved, when entries came or went in several places of a view.

use super::diff::equal_run;

/// A place in the old bytes and the place in the new ones that corresponds to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Anchor {
    pub old: usize,
    pub new: usize,
}

const EMPTY: u32 = u32::MAX;
/// Marks a slot whose bytes occur more than once.
const REPEATED: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Aligner {
    /// Offsets into the old bytes, by the hash of the window there.
    table: Vec<u32>,
    /// Each match, with its length.
    matches: Vec<(Anchor, usize)>,
    anchors: Vec<Anchor>,
}

impl Aligner {
    /// Corresponding places, in order on both sides. `WINDOW` bytes that the old view has only once,
    /// at a multiple of `STRIDE`, are taken to be the same thing in the new view.
    pub fn anchors<const WINDOW: usize, const STRIDE: usize>(
        &mut self,
        old: &[u8],
        new: &[u8],
    ) -> &[Anchor] {
        self.index::<WINDOW, STRIDE>(old);
        self.find_matches::<WINDOW>(old, new);
        self.anchors.clear();
        if self.matches.iter().any(|(anchor, _)| anchor.old != anchor.new) {
            self.chain();
        }
        &self.anchors
    }

    fn slot(&self, window: u64) -> usize {
        (window.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.table.len() - 1)
    }

    fn index<const WINDOW: usize, const STRIDE: usize>(&mut self, old: &[u8]) {
        let window = window::<WINDOW>;
        self.table.clear();
        self.table.resize((3 * old.len() / STRIDE).next_power_of_two(), EMPTY);
        for (at, bytes) in (0..).step_by(STRIDE).map_while(|at| Some((at, window(old, at)?))) {
            let slot = self.slot(bytes);
            match self.table[slot] {
                EMPTY => self.table[slot] = at as u32,
                other if window(old, (other & !REPEATED) as usize) == Some(bytes) => {
                    self.table[slot] |= REPEATED;
                }
                _ => {}
            }
        }
    }

    fn find_matches<const WINDOW: usize>(&mut self, old: &[u8], new: &[u8]) {
        let window = window::<WINDOW>;
        self.matches.clear();
        let mut at = 0;
        while let Some(bytes) = window(new, at) {
            // An empty or repeated slot points past the end, and so matches nothing.
            let found = self.table[self.slot(bytes)] as usize;
            if window(old, found) == Some(bytes) {
                let len = equal_run(&old[found..], &new[at..]);
                self.matches.push((Anchor { old: found, new: at }, len));
                at += len;
            } else {
                at += 1;
            }
        }
    }

    /// Keeps the matches that cover the most bytes while staying in order. The rest are entries
    /// that changed places, or coincidences.
    fn chain(&mut self) {
        let mut places: Vec<usize> = self.matches.iter().map(|(anchor, _)| anchor.old).collect();
        places.sort_unstable();
        // A Fenwick tree of the best (bytes covered, last match) among chains ending up to a place.
        let mut best = vec![(0, None); places.len() + 1];
        let best_before = |best: &[(usize, Option<usize>)], rank: usize| {
            let nodes =
                std::iter::successors(Some(rank), |node| (*node > 0).then(|| node & (node - 1)));
            nodes.map(|node| best[node]).max().unwrap_or_default()
        };
        let mut previous = Vec::with_capacity(places.len());
        for (index, (anchor, len)) in self.matches.iter().enumerate() {
            let rank = places.partition_point(|place| *place < anchor.old);
            let (covered, last) = best_before(&best, rank);
            previous.push(last);
            let mut node = rank + 1;
            while node < best.len() {
                best[node] = best[node].max((covered + len, Some(index)));
                node += node & node.wrapping_neg();
            }
        }
        let last = best_before(&best, places.len()).1;
        let chain = std::iter::successors(last, |index| previous[*index]);
        self.anchors.extend(chain.map(|index| self.matches[index].0));
        self.anchors.reverse();
    }
}

#[inline]
fn window<const WINDOW: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let mut word = [0; 8];
    word[..WINDOW].copy_from_slice(bytes.get(at..)?.first_chunk::<WINDOW>()?);
    Some(u64::from_le_bytes(word))
}

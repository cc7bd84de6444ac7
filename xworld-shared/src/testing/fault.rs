//! What a playtest finds.

use std::fmt;

/// A mistake in a game. Running its seed alone shows it again.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault {
    /// The match's seed.
    pub seed: u64,
    /// Which kind it is.
    pub kind: FaultKind,
    /// What happened, and what to look for.
    pub detail: String,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A hook panicked, or `settle` failed.
    Panic,
    /// The match did not end.
    NeverEnds,
    /// An input was refused, but changed the state, the timers or the random numbers.
    RefusalChangedState,
    /// The match went differently after a checkpoint, or none could be made.
    LostInCheckpoint,
    /// The same events gave another state.
    Nondeterminism,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.kind {
            FaultKind::Panic => "the game failed",
            FaultKind::NeverEnds => "the match never ends",
            FaultKind::RefusalChangedState => "a refused input changed the state",
            FaultKind::LostInCheckpoint => "the state does not survive a checkpoint",
            FaultKind::Nondeterminism => "the game is not deterministic",
        };
        let Fault { seed, detail, .. } = self;
        write!(f, "with seed {seed}, {what}: {detail}\n`.run([{seed}])` plays that match alone")
    }
}

/// As it displays, for `unwrap`.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Fault {}

//! What all of a server's threads can see.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::builder::Limits;
use super::status::{PatchStatus, Stayed};
use crate::{Patched, Registry};

const MOST_STAYED_LISTED: usize = 20;

pub(crate) struct Shared {
    pub registry: Registry,
    pub limits: Limits,
    pub started: Instant,
    pub connections: Counter,
    pub sessions: Counter,
    /// One for each room thread.
    pub loads: Vec<Load>,
    /// Set once the server makes no more matches.
    pub stopping: AtomicBool,
    /// Set once its rooms are being put away.
    pub stopped: AtomicBool,
    troubles: Mutex<BTreeMap<Trouble, String>>,
    /// The latest live patch of each game.
    pub patches: Mutex<BTreeMap<String, PatchStatus>>,
}

/// What a room thread says of itself.
#[derive(Default)]
pub(crate) struct Load {
    pub rooms: AtomicUsize,
    pub matches_started: AtomicU64,
    /// The thousandths of its time that it lately spent on real-time rooms, and how many rooms it
    /// had then. Those of turn-based games alone count as none.
    pub busy: Mutex<(u32, usize)>,
}

/// A reason to start no match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    DiskNearlyFull,
    Journal { thread: usize },
    Storage,
}

impl Shared {
    pub fn new(registry: Registry, limits: Limits, threads: usize) -> Shared {
        Shared {
            registry,
            limits,
            started: Instant::now(),
            connections: Counter::default(),
            sessions: Counter::default(),
            loads: (0..threads).map(|_| Load::default()).collect(),
            stopping: false.into(),
            stopped: false.into(),
            troubles: Mutex::default(),
            patches: Mutex::default(),
        }
    }

    /// The host's clock.
    pub fn now_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    pub fn rooms(&self) -> usize {
        self.loads.iter().map(|load| load.rooms.load(Relaxed)).sum()
    }

    /// Notes that a trouble has begun or, with `None`, ended.
    pub fn set_trouble(&self, trouble: Trouble, message: Option<String>) {
        let mut troubles = self.troubles.lock();
        match message {
            Some(message) if troubles.insert(trouble, message.clone()).is_none() => {
                tracing::error!("starting no matches, because {message}");
            }
            None if troubles.remove(&trouble).is_some() && troubles.is_empty() => {
                tracing::info!("starting matches again");
            }
            _ => {}
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.troubles.lock().values().next().cloned()
    }

    pub fn note_patched(&self, Patched { match_id, game_id, version, stayed }: Patched) {
        let mut patches = self.patches.lock();
        let patch = patches.entry(game_id).or_default();
        if patch.version < version {
            *patch = PatchStatus { version, ..PatchStatus::default() };
        }
        match stayed {
            _ if patch.version > version => {}
            None => patch.moved += 1,
            Some(reason) => {
                patch.stayed += 1;
                if patch.reasons.len() < MOST_STAYED_LISTED {
                    patch.reasons.push(Stayed { match_id, reason });
                }
            }
        }
    }
}

/// Counts things that are alive.
#[derive(Default)]
pub(crate) struct Counter(Arc<()>);

/// One of them.
pub(crate) struct Counted {
    _share: Arc<()>,
}

impl Counter {
    pub fn add(&self) -> Counted {
        Counted { _share: self.0.clone() }
    }

    pub fn get(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

//! What all of a server's threads can see.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::addresses::{Census, Proxies, Source};
use super::admission::Admitter;
use super::allowance::Allowance;
use super::auth::Gate;
use super::events::Herald;
use super::status::{PatchStatus, Stayed};
use super::{Limits, ServerBuilder};
use crate::{Patched, Registry};

const MOST_STAYED_LISTED: usize = 20;
/// A thread that would spend more than this many thousandths of its time working takes no more.
const FULL: usize = 850;
/// Too few rooms say little about what the next will cost.
const ROOMS_TO_JUDGE_BY: usize = 50;

pub(crate) struct Shared {
    pub registry: Registry,
    pub limits: Limits,
    pub gate: Gate,
    pub proxies: Proxies,
    started: Instant,
    /// Set in a simulation, whose clock it then is.
    pub manual_us: Option<AtomicU64>,
    pub connections: Census,
    pub pages: Mutex<Allowance<Source>>,
    pub sessions: AtomicUsize,
    pub herald: Herald,
    pub admitter: Option<Admitter>,
    /// Set if results are handed to a studio. It is notified when there are new ones.
    pub courier: Option<tokio::sync::Notify>,
    /// How many of those have failed, and will be tried again.
    pub failing_results: AtomicUsize,
    /// One for each room thread.
    pub loads: Vec<Load>,
    /// Set once the server makes no more matches.
    pub stopping: AtomicBool,
    /// Set once its rooms are being put away.
    pub stopped: AtomicBool,
    /// Set if one of its threads has panicked.
    pub failed: tokio::sync::watch::Sender<bool>,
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

impl Load {
    /// How many more rooms the thread can take. Rooms that it has gained since it last measured
    /// itself are taken to cost what the others did.
    pub fn spare_rooms(&self) -> usize {
        let (busy, rooms_then) = *self.busy.lock();
        match (FULL * rooms_then.max(ROOMS_TO_JUDGE_BY)).checked_div(busy as usize) {
            Some(most) if most <= ROOMS_TO_JUDGE_BY => 0,
            most => most.unwrap_or(usize::MAX).saturating_sub(self.rooms.load(Relaxed)),
        }
    }
}

/// A reason to start no match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    DiskNearlyFull,
    Journal { thread: usize },
    Storage,
}

impl Shared {
    pub fn new(registry: Registry, settings: &ServerBuilder, secret: &[u8; 32]) -> Shared {
        Shared {
            registry,
            limits: settings.limits.clone(),
            gate: settings.gate(secret),
            proxies: settings.proxies.clone(),
            started: Instant::now(),
            manual_us: None,
            connections: Census::default(),
            pages: Allowance::new(settings.limits.pages_per_address).into(),
            sessions: 0.into(),
            herald: Herald::default(),
            admitter: settings.admitter.clone(),
            courier: settings.result_handler.as_ref().map(|_| Default::default()),
            failing_results: 0.into(),
            loads: (0..settings.threads.get()).map(|_| Load::default()).collect(),
            stopping: false.into(),
            stopped: false.into(),
            failed: Default::default(),
            troubles: Mutex::default(),
            patches: Mutex::default(),
        }
    }

    /// The host's clock.
    pub fn now_us(&self) -> u64 {
        self.manual_us.as_ref().map_or_else(
            || self.started.elapsed().as_micros() as u64,
            |now_us| now_us.load(Relaxed),
        )
    }

    /// How many more rooms all the threads can take.
    pub fn spare_rooms(&self) -> usize {
        self.loads.iter().map(Load::spare_rooms).fold(0, usize::saturating_add)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn has_time(busy: u32, rooms_then: usize, rooms: usize) -> bool {
        Load { rooms: rooms.into(), busy: (busy, rooms_then).into(), ..Load::default() }
            .spare_rooms()
            > 0
    }

    #[test]
    fn a_thread_is_full_as_soon_as_its_new_rooms_would_make_it_so() {
        assert!(has_time(400, 500, 1000));
        assert!(!has_time(400, 500, 1100));
        assert!(has_time(900, 1000, 900), "rooms that have ended free it at once");
    }

    #[test]
    fn one_costly_room_does_not_stand_for_the_next_few() {
        assert!(has_time(300, 1, 40));
    }
}

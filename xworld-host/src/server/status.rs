//! What a server is doing.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use xworld_shared::wire::code;

use super::refusal::Refusal;
use super::shared::Shared;

/// A server's state, as `xworld status` shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// Players who are connected.
    pub sessions: usize,
    /// Matches that are running.
    pub rooms: usize,
    /// The games that have a version loaded.
    pub games: Vec<GameStatus>,
    /// Its room threads.
    pub threads: Vec<ThreadStatus>,
    /// Why it starts no matches, if it does not.
    pub refusing: Option<String>,
    /// Results that their handler or webhook has failed to take, and that will be tried again.
    pub failing_results: usize,
    /// The target triple whose libraries it loads.
    pub target: String,
}

/// One game on a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GameStatus {
    /// Its id.
    pub game_id: String,
    /// The version that most new matches use.
    pub stable: Option<u32>,
    /// The version that a share of players is trying.
    pub canary: Option<u32>,
    /// The versions that are on offer or have rooms.
    pub loaded: Vec<u32>,
    /// The latest live patch that found rooms to move.
    pub live_patch: Option<PatchStatus>,
}

/// What a live patch has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PatchStatus {
    /// The version that it leads to.
    pub version: u32,
    /// How many rooms have moved.
    pub moved: u64,
    /// How many could not.
    pub stayed: u64,
    /// The first 20 of those.
    pub reasons: Vec<Stayed>,
}

/// A room that a live patch left on its own version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stayed {
    /// Its match.
    pub match_id: String,
    /// Why.
    pub reason: String,
}

/// One of a server's room threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ThreadStatus {
    /// Matches that it is running.
    pub rooms: usize,
    /// Matches that it has started.
    pub matches_started: u64,
    /// The share of its time that it lately spent working, if it has real-time rooms.
    pub busy: f64,
}

impl Shared {
    pub fn status(&self) -> Status {
        let game = |game_id: String| {
            let offer = self.registry.offer_of(&game_id);
            GameStatus {
                stable: offer.as_ref().map(|offer| offer.stable.version()),
                canary: offer.and_then(|offer| Some(offer.canary.as_ref()?.0.version())),
                loaded: self.registry.loaded(&game_id),
                live_patch: self.patches.lock().get(&game_id).cloned(),
                game_id,
            }
        };
        let threads = self.loads.iter().map(|load| ThreadStatus {
            rooms: load.rooms.load(Relaxed),
            matches_started: load.matches_started.load(Relaxed),
            busy: f64::from(load.busy.lock().0) / 1000.0,
        });
        Status {
            sessions: self.sessions.load(Relaxed),
            rooms: self.rooms(),
            games: self.registry.games().into_iter().map(game).collect(),
            threads: threads.collect(),
            target: crate::package::HOST_TARGET.into(),
            failing_results: self.failing_results.load(Relaxed),
            refusing: self.refusal().map(|refusal| refusal.reason.into()),
        }
    }

    /// Why a new match is refused, whatever the load.
    pub fn refusal(&self) -> Option<Refusal> {
        const STOPPING: Refusal = Refusal::new(code::SHUTTING_DOWN, "the server is stopping");
        let stopping = self.stopping.load(Relaxed).then_some(STOPPING);
        stopping.or_else(|| Some(Refusal::because(code::STORAGE, self.trouble()?)))
    }
}

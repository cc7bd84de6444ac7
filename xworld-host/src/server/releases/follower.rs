//! Keeps the registry in step with the games folder.
//!
//! The folder is polled. That costs a few system calls twice a second, and unlike change
//! notifications it works on network and container mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use walkdir::WalkDir;

use super::verdict;
use crate::package::{Order, ReleaseError, Releases, Stamp, Store};
use crate::server::lobby::Mail;
use crate::{LoadError, Module, Offer, Registry};

/// A version that failed is tried again when its files change, and after this long in any case.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

pub(crate) struct Follower {
    store: Store,
    registry: Registry,
    /// How each game's folder was at the last look, if all that was tried then loaded.
    settled: BTreeMap<String, Stamp>,
    /// The games that the folder has supplied. The registry may have others.
    supplied: BTreeSet<String>,
    failures: BTreeMap<(String, u32), Failure>,
    /// Why a game's channels could not be read, as last logged.
    unreadable: BTreeMap<String, String>,
    /// Canaries that faulted, since the folder may be one that cannot be written to say so.
    condemned: BTreeSet<(String, u32)>,
    /// The latest live patch that has been announced for each game.
    patched: BTreeMap<String, u32>,
}

struct Failure {
    files: Fingerprint,
    at: Instant,
    message: String,
}

/// How many files a folder has, their size together, and their latest change.
type Fingerprint = (usize, u64, Option<SystemTime>);

impl Follower {
    pub fn new(store: Store, registry: Registry) -> Follower {
        let (settled, supplied, failures, unreadable, condemned, patched) = Default::default();
        Follower { store, registry, settled, supplied, failures, unreadable, condemned, patched }
    }

    /// Loads a version without offering it.
    pub fn open(&self, game: &str, version: u32) -> Result<Module, LoadError> {
        open(&self.store, &self.registry, game, version)
    }

    /// Offers what each game's channels say, as far as it loads, and gives what the lobby must hear.
    pub fn scan(&mut self) -> Vec<Mail> {
        let mut news = Vec::new();
        // A folder that cannot be read just now withdraws nothing.
        let Ok(games) = self.store.games() else { return news };
        for game in games.into_iter().chain(self.supplied.clone()).collect::<BTreeSet<_>>() {
            self.judge_canary(&game);
            if let Ok(stamp) = self.store.stamp(&game)
                && self.settled.get(&game) != Some(&stamp)
                && let Some(releases) = self.read(&game)
            {
                self.update(&releases, &mut news);
                self.settled.remove(&game);
                if self.failures.keys().all(|(other, _)| *other != game) {
                    self.settled.insert(game, stamp);
                }
            }
        }
        news
    }

    fn read(&mut self, game: &str) -> Option<Releases> {
        let (releases, logged) = (self.store.releases(game), self.unreadable.remove(game));
        if let Err(reason) = releases.as_ref().map_err(ToString::to_string) {
            if logged.as_ref() != Some(&reason) {
                tracing::error!(game, ?reason, "leaving a game's offer as it is");
            }
            self.unreadable.insert(game.into(), reason);
        }
        releases.ok()
    }

    fn judge_canary(&mut self, game: &str) {
        let Some(offer) = self.registry.offer_of(game) else { return };
        let Some((canary, _)) = &offer.canary else { return };
        let Some(reason) = verdict::against(canary, &offer.stable) else { return };
        let version = canary.version();
        tracing::error!(game, version, ?reason, "withdrawing a canary");
        let order = Order::Rollback { version: Some(version), reason: Some(reason) };
        // Someone may have promoted it just now.
        let if_still_canary = |now: &Releases, _: &Releases| {
            let canary = now.canary.as_ref().filter(|canary| canary.version == version);
            canary.map(drop).ok_or(ReleaseError::NoCanary(game.into()))
        };
        if let Err(error) = self.store.order_if(game, order, if_still_canary) {
            tracing::warn!(game, version, %error, "cannot record that a canary is withdrawn");
        }
        self.condemned.insert((game.into(), version));
        self.settled.remove(game);
    }

    fn update(&mut self, releases: &Releases, news: &mut Vec<Mail>) {
        let game = &*releases.game_id;
        let canary = releases.canary.clone();
        let canary =
            canary.filter(|canary| !self.condemned.contains(&(game.into(), canary.version)));
        let mut wanted = Vec::new();
        let mut open = |version| {
            wanted.push(version);
            self.try_open(game, version)
        };
        let offer = releases.line().find_map(|release| open(release.version)).map(|stable| {
            let kept = releases.versions.iter().filter(|release| release.kept);
            let kept = kept.filter_map(|release| open(release.version)).collect();
            Offer {
                stable,
                kept,
                canary: canary.and_then(|canary| Some((open(canary.version)?, canary))),
            }
        });
        let stable = offer.as_ref().map_or(0, |offer| offer.stable.version());
        match offer {
            _ if offer.as_ref() == self.registry.offer_of(game).as_deref() => {}
            Some(offer) => {
                let canary = offer.canary.as_ref().map(|(module, _)| module.version());
                tracing::info!(game, version = stable, canary, "offering a version");
                self.registry.set_offer(offer);
                self.supplied.insert(game.into());
                news.push(Mail::ReleasesChanged);
            }
            None if self.supplied.remove(game) => {
                tracing::warn!(game, "the game's folder has no version to offer");
                self.registry.withdraw(game);
                news.push(Mail::ReleasesChanged);
            }
            None => {}
        }
        news.extend(self.live_patch(releases, stable).map(Mail::Patch));
        self.failures.retain(|(other, version), _| other != game || wanted.contains(version));
    }

    /// The latest live patch, if it is new and earlier versions are loaded. A later release may
    /// have come so soon after it that it was never on offer.
    fn live_patch(&mut self, releases: &Releases, stable: u32) -> Option<Module> {
        let game = &*releases.game_id;
        let oldest = *self.registry.loaded(game).first()?;
        let done = oldest.max(self.patched.get(game).copied().unwrap_or(0));
        let is_new = |version| done < version && version <= stable;
        let version =
            releases.line().find(|release| release.live && is_new(release.version))?.version;
        self.patched.insert(game.into(), version);
        tracing::info!(game, version, "moving running matches to a live patch");
        self.try_open(game, version)
    }

    fn try_open(&mut self, game: &str, version: u32) -> Option<Module> {
        let key = (game.to_owned(), version);
        if let Some(module) = self.registry.version(game, version) {
            self.failures.remove(&key);
            return Some(module);
        }
        let files = fingerprint(&self.store.path(game, version));
        let earlier = self.failures.get(&key);
        if earlier
            .is_some_and(|failure| failure.files == files && failure.at.elapsed() < RETRY_PERIOD)
        {
            return None;
        }
        let message = match self.open(game, version) {
            Ok(module) => {
                self.failures.remove(&key);
                return Some(module);
            }
            Err(error) => error.to_string(),
        };
        if earlier.is_none_or(|failure| failure.message != message) {
            tracing::error!(game, version, reason = ?message, "refusing a version");
        }
        self.failures.insert(key, Failure { files, at: Instant::now(), message });
        None
    }
}

pub(super) fn open(
    store: &Store,
    registry: &Registry,
    game: &str,
    version: u32,
) -> Result<Module, LoadError> {
    match registry.version(game, version) {
        Some(module) => Ok(module),
        None => registry.open(store.verify(game, version, registry.trusted())?),
    }
}

fn fingerprint(folder: &Path) -> Fingerprint {
    let files = WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    files.fold((0, 0, None), |(count, size, changed), file| {
        (count + 1, size + file.len(), changed.max(file.modified().ok()))
    })
}

//! Keeps the registry in step with the games folder.
//!
//! The folder is polled. That costs a few system calls twice a second, and unlike change
//! notifications it works on network and container mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use walkdir::WalkDir;

use super::lobby::Mail;
use crate::package::Store;
use crate::{LoadError, Module, Registry};

/// A version that failed is tried again when its files change, and after this long in any case.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

pub(crate) struct Releases {
    store: Store,
    registry: Registry,
    /// The versions that each game had at the last look, if all that was tried then loaded.
    settled: BTreeMap<String, Vec<u32>>,
    /// The games that the folder has supplied. The registry may have others.
    supplied: BTreeSet<String>,
    failures: BTreeMap<(String, u32), Failure>,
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

impl Releases {
    pub fn new(store: Store, registry: Registry) -> Releases {
        let (settled, supplied, failures, patched) = Default::default();
        Releases { store, registry, settled, supplied, failures, patched }
    }

    /// Loads a version without offering it.
    pub fn open(&self, game: &str, version: u32) -> Result<Module, LoadError> {
        match self.registry.version(game, version) {
            Some(module) => Ok(module),
            None => {
                self.registry.open(self.store.verify(game, version, self.registry.trusted())?)
            }
        }
    }

    /// Offers the latest sound version of each game, and gives what the lobby must hear.
    pub fn scan(&mut self) -> Vec<Mail> {
        let mut news = Vec::new();
        // A folder that cannot be read just now withdraws nothing.
        let Ok(games) = self.store.games() else { return news };
        for game in games.into_iter().chain(self.supplied.clone()).collect::<BTreeSet<_>>() {
            if let Ok(versions) = self.store.versions(&game)
                && self.settled.get(&game) != Some(&versions)
            {
                self.update(&game, versions, &mut news);
            }
        }
        news
    }

    fn update(&mut self, game: &str, versions: Vec<u32>, news: &mut Vec<Mail>) {
        self.failures.retain(|(other, version), _| other != game || versions.contains(version));
        let before = self.registry.offered(game);
        let latest = versions.iter().rev().find_map(|version| self.try_open(game, *version));
        match &latest {
            _ if latest == before => {}
            Some(module) => {
                tracing::info!(game, version = module.version(), "offering a version");
                self.registry.offer(module);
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
        drop(before);
        let offered = latest.map_or(0, |module| module.version());
        news.extend(self.live_patch(game, &versions, offered).map(Mail::Patch));
        self.failures.retain(|(other, version), _| other != game || *version > offered);
        if versions.last().is_none_or(|last| *last == offered) {
            self.settled.insert(game.into(), versions);
        } else {
            self.settled.remove(game);
        }
    }

    /// The latest live patch, if it is new and earlier versions are loaded. A later release may
    /// have come so soon after it that it was never on offer.
    fn live_patch(&mut self, game: &str, versions: &[u32], offered: u32) -> Option<Module> {
        let oldest = self
            .registry
            .loaded(game)
            .first()
            .copied()?
            .max(self.patched.get(game).copied().unwrap_or(0));
        let mut candidates =
            versions.iter().rev().filter(|version| (oldest + 1..=offered).contains(version));
        let version = *candidates.find(|version| self.store.is_live(game, **version))?;
        self.patched.insert(game.into(), version);
        tracing::info!(game, version, "moving running matches to a live patch");
        self.try_open(game, version)
    }

    fn try_open(&mut self, game: &str, version: u32) -> Option<Module> {
        if let Some(module) = self.registry.version(game, version) {
            return Some(module);
        }
        let (key, files) =
            ((game.to_owned(), version), fingerprint(&self.store.path(game, version)));
        let earlier = self.failures.get(&key);
        if earlier
            .is_some_and(|failure| failure.files == files && failure.at.elapsed() < RETRY_PERIOD)
        {
            return None;
        }
        let message = match self.open(game, version) {
            Ok(module) => return Some(module),
            Err(error) => error.to_string(),
        };
        if earlier.is_none_or(|failure| failure.message != message) {
            tracing::error!(game, version, reason = ?message, "refusing a version");
        }
        self.failures.insert(key, Failure { files, at: Instant::now(), message });
        None
    }
}

fn fingerprint(folder: &Path) -> Fingerprint {
    let files = WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    files.fold((0, 0, None), |(count, size, changed), file| {
        (count + 1, size + file.len(), changed.max(file.modified().ok()))
    })
}

//! Which releases' files players can fetch, and from where.
//!
//! Those are the loaded versions, which are on offer or have rooms, and any that a kept replay needs.

mod cdn;
mod copies;

pub use cdn::{Cdn, CdnError};
pub(crate) use copies::Copies;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Registry;
use crate::package::{FileEntry, MANIFEST, Package, Store};
use crate::storage::Storage;

/// Storage is asked about a game no more often than this, however many requests miss.
const LOOK_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Delivery {
    pub copies: Copies,
    pub cdn: Option<Cdn>,
    registry: Registry,
    archive: Arc<tokio::sync::Mutex<Archive>>,
}

/// The versions that are there for replays.
struct Archive {
    store: Store,
    storage: Arc<dyn Storage>,
    registry: Registry,
    games: HashMap<String, Shelf>,
}

#[derive(Default)]
struct Shelf {
    looked: Option<Instant>,
    versions: Vec<u32>,
    /// A version that has each file. It is made when it is first needed.
    by_hash: Option<HashMap<[u8; 32], u32>>,
    last_opened: Option<Arc<Package>>,
}

/// Whether players may have it.
pub(crate) fn is_public(file: &FileEntry) -> bool {
    file.is_for_clients() || file.path == MANIFEST
}

pub(crate) fn public_file(
    package: Arc<Package>,
    sha256: [u8; 32],
) -> Option<(Arc<Package>, FileEntry)> {
    let file = match package.digest() == sha256 {
        true => package.list_entry(),
        false => package.files_with(sha256).find(|file| is_public(file))?.clone(),
    };
    Some((package, file))
}

impl Delivery {
    pub fn new(
        store: Store,
        storage: Arc<dyn Storage>,
        registry: Registry,
        copies: Copies,
        cdn: Option<Cdn>,
    ) -> Delivery {
        let archive = Archive { store, storage, registry: registry.clone(), games: HashMap::new() };
        Delivery { copies, cdn, registry, archive: Arc::new(archive.into()) }
    }

    pub async fn release(&self, game: &str, version: u32) -> Option<Arc<Package>> {
        match self.registry.version(game, version) {
            Some(module) => Some(module.shared_package()),
            None => self.ask_archive(game, move |archive, game| archive.open(game, version)).await,
        }
    }

    /// A file for players, or a release's `files.txt`.
    pub async fn file(&self, game: &str, sha256: [u8; 32]) -> Option<(Arc<Package>, FileEntry)> {
        let loaded = self.registry.loaded(game).into_iter().rev();
        let found = loaded
            .filter_map(|version| self.registry.version(game, version))
            .find_map(|module| public_file(module.shared_package(), sha256));
        match found {
            Some(found) => Some(found),
            None => self.ask_archive(game, move |archive, game| archive.find(game, sha256)).await,
        }
    }

    async fn ask_archive<T: Send + 'static>(
        &self,
        game: &str,
        ask: impl FnOnce(&mut Archive, &str) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (mut archive, game) = (self.archive.clone().lock_owned().await, game.to_owned());
        tokio::task::spawn_blocking(move || ask(&mut archive, &game)).await.ok()?
    }
}

impl Archive {
    fn shelf(&mut self, game: &str) -> Option<&mut Shelf> {
        let looked = self.games.get(game).and_then(|shelf| shelf.looked);
        if looked.is_none_or(|looked| looked.elapsed() > LOOK_PERIOD) {
            // A name that has no folder gets no shelf, so strangers cannot make many.
            let mut versions = self.store.versions(game).ok().filter(|found| !found.is_empty())?;
            let played = self.storage.replay_versions(game).unwrap_or_default();
            versions.retain(|version| played.iter().any(|range| range.contains(version)));
            let shelf = self.games.entry(game.into()).or_default();
            if shelf.versions != versions {
                *shelf = Shelf { versions, ..Shelf::default() };
            }
            shelf.looked = Some(Instant::now());
        }
        self.games.get_mut(game)
    }

    fn open(&mut self, game: &str, version: u32) -> Option<Arc<Package>> {
        let (store, registry) = (self.store.clone(), self.registry.clone());
        let shelf = self.shelf(game).filter(|shelf| shelf.versions.contains(&version))?;
        if shelf.last_opened.as_ref().is_none_or(|last| last.manifest().version != version) {
            shelf.last_opened = store.open(game, version, registry.trusted()).ok().map(Arc::new);
        }
        shelf.last_opened.clone()
    }

    fn find(&mut self, game: &str, sha256: [u8; 32]) -> Option<(Arc<Package>, FileEntry)> {
        let (store, registry) = (self.store.clone(), self.registry.clone());
        let Shelf { versions, by_hash, .. } = self.shelf(game)?;
        let by_hash = by_hash.get_or_insert_with(|| {
            let mut by_hash = HashMap::new();
            for package in
                versions.iter().flat_map(|version| store.open(game, *version, registry.trusted()))
            {
                let hashes =
                    package.files().iter().filter(|file| is_public(file)).map(|file| file.sha256);
                by_hash.extend(
                    hashes.chain([package.digest()]).map(|hash| (hash, package.manifest().version)),
                );
            }
            by_hash
        });
        let version = *by_hash.get(&sha256)?;
        public_file(self.open(game, version)?, sha256)
    }
}

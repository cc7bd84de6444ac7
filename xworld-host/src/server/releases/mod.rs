//! A running server's releases: publishing to it, changing its channels, and cleaning up.

mod follower;
mod verdict;

pub(crate) use follower::Follower;

use std::collections::{BTreeSet, VecDeque};
use std::io::Read;
use std::sync::Arc;

use parking_lot::Mutex;

use super::net::Address;
use super::{RoomFilter, Server, lobby};
use crate::Registry;
use crate::package::{
    FileEntry, Manifest, Order, Package, PublishOptions, Published, ReleaseError, Releases, Store,
    Transfer, Upload,
};

/// Past this the oldest is forgotten. Its files stay, so its publisher only has to begin again.
const MOST_UPLOADS: usize = 16;

/// The games folder, as a server uses it. Its methods block.
pub(crate) struct Depot {
    pub store: Store,
    registry: Registry,
    follower: Mutex<Follower>,
    lobby: Address<lobby::Mail>,
    uploads: Mutex<VecDeque<(String, Arc<Arrival>)>>,
}

/// An upload to a server, which starts the release before it lets it appear.
pub(crate) struct Arrival {
    pub upload: Upload,
    depot: std::sync::Weak<Depot>,
}

impl Depot {
    pub fn new(
        store: Store,
        registry: Registry,
        follower: Follower,
        lobby: Address<lobby::Mail>,
    ) -> Depot {
        Depot { store, registry, follower: follower.into(), lobby, uploads: Mutex::default() }
    }

    /// Offers what the folder now says.
    pub fn refresh(&self) {
        let mut follower = self.follower.lock();
        follower.scan().into_iter().for_each(|mail| self.lobby.send(mail));
    }

    pub fn begin(
        self: &Arc<Self>,
        package: &Package,
        options: PublishOptions,
    ) -> Result<Arrival, ReleaseError> {
        self.registry.trusted().check(package.signer(), &package.manifest().game_id)?;
        package.check_runnable()?;
        Ok(Arrival { upload: self.store.begin(package, options)?, depot: Arc::downgrade(self) })
    }

    /// Keeps an upload for later requests, and gives its id.
    pub fn remember(&self, arrival: Arc<Arrival>) -> Result<String, ReleaseError> {
        let id = hex::encode(crate::random::<8>().map_err(unavailable)?);
        let mut uploads = self.uploads.lock();
        uploads.truncate(MOST_UPLOADS - 1);
        uploads.push_front((id.clone(), arrival));
        Ok(id)
    }

    pub fn recall(&self, id: &str) -> Result<Arc<Arrival>, ReleaseError> {
        let found = self
            .uploads
            .lock()
            .iter()
            .find(|(own, _)| own == id)
            .map(|(_, arrival)| arrival.clone());
        found.ok_or_else(|| ReleaseError::Incomplete("the server does not know it".into()))
    }

    pub fn forget(&self, id: &str) {
        self.uploads.lock().retain(|(own, _)| own != id);
    }

    fn order(&self, game: &str, order: Order) -> Result<Releases, ReleaseError> {
        let mut loaded = Vec::new();
        let load_what_is_new = |before: &Releases, after: &Releases| {
            let offered = |releases: &Releases| {
                let kept = releases.versions.iter().filter(|release| release.kept);
                BTreeSet::from_iter(kept.map(|release| release.version).chain(releases.stable))
            };
            for &version in offered(after).difference(&offered(before)) {
                let refuse = |error| {
                    ReleaseError::DoesNotStart(format!(
                        "version {version} of `{game}` does not load: {error}"
                    ))
                };
                loaded.push(
                    follower::open(&self.store, &self.registry, game, version).map_err(refuse)?,
                );
            }
            Ok(())
        };
        let releases = self.store.order_if(game, order, load_what_is_new)?;
        self.refresh();
        Ok(releases)
    }
}

impl Transfer for Arrival {
    type Error = ReleaseError;

    fn missing(&self) -> &[FileEntry] {
        self.upload.missing()
    }

    fn receive(&self, file: &FileEntry, bytes: &mut dyn Read) -> Result<(), ReleaseError> {
        self.upload.receive(file, bytes)
    }

    fn finish(&self) -> Result<Published, ReleaseError> {
        let depot = self.depot.upgrade().ok_or_else(|| unavailable("the server has stopped"))?;
        let (Depot { store, registry, .. }, Manifest { game_id: game, version, .. }) =
            (&*depot, self.upload.package().manifest());
        let start = |package| {
            registry.try_out(package).map_err(|error| ReleaseError::DoesNotStart(error.to_string()))
        };
        let published = self.upload.finish_if(start)?;
        // Its files have just been verified, so the follower need not read them all again.
        let _loaded =
            store.open(game, *version, registry.trusted()).map(|package| registry.open(package));
        depot.refresh();
        Ok(published)
    }
}

fn unavailable(cause: impl ToString) -> ReleaseError {
    ReleaseError::Unavailable(cause.to_string())
}

impl Server {
    /// Runs `work` where it may block. It goes on to its end even if the future is dropped.
    pub(super) async fn with_depot<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Depot>) -> Result<T, ReleaseError> + Send + 'static,
    ) -> Result<T, ReleaseError> {
        let depot = self.0.depot.upgrade().ok_or_else(|| unavailable("the server has stopped"))?;
        tokio::task::spawn_blocking(move || work(&depot)).await.map_err(unavailable)?
    }

    /// As [`Store::publish`] to its games folder, but only if this server trusts the package and can
    /// start it. It is on offer when this returns.
    pub async fn publish(
        &self,
        package: Package,
        options: PublishOptions,
    ) -> Result<Published, ReleaseError> {
        self.with_depot(move |depot| package.send(&depot.begin(&package, options)?, |_| {})).await
    }

    /// A game's versions, channels and history.
    pub async fn releases(&self, game: &str) -> Result<Releases, ReleaseError> {
        let game = game.to_owned();
        self.with_depot(move |depot| depot.store.releases(&game)).await
    }

    /// As [`Store::order`], but only if the versions that it would bring on offer load. It has taken
    /// effect when this returns.
    pub async fn change_channels(
        &self,
        game: &str,
        order: Order,
    ) -> Result<Releases, ReleaseError> {
        let game = game.to_owned();
        self.with_depot(move |depot| depot.order(&game, order)).await
    }

    /// Deletes a game's versions that no channel, running match or kept replay needs, sparing the
    /// one that a rollback would lead to. Gives their numbers, and with `dry_run` does no more.
    pub async fn clean(&self, game: &str, dry_run: bool) -> Result<Vec<u32>, ReleaseError> {
        // In the order that a match passes through them, so that none slips between two.
        let mut in_use = Vec::from_iter(
            self.registry().loaded(game).into_iter().map(|version| version..=version),
        );
        let filter =
            RoomFilter { game: Some(game.into()), limit: usize::MAX, ..RoomFilter::default() };
        in_use
            .extend(self.rooms(filter).await.iter().map(|room| room.first_version..=room.version));
        let (game, storage) = (game.to_owned(), self.0.storage.clone());
        self.with_depot(move |depot| {
            in_use.extend(
                storage
                    .replay_versions(&game)
                    .map_err(|error| unavailable(format!("storage failed: {error}")))?,
            );
            let is_in_use = |version| {
                in_use.iter().any(|range| range.contains(&version))
                    || depot.registry.version(&game, version).is_some()
            };
            match depot.store.releases(&game)? {
                releases if releases.versions.is_empty() => {
                    Err(ReleaseError::UnknownGame(game.clone()))
                }
                releases if dry_run => Ok(releases.unneeded(is_in_use)),
                _ => depot.store.remove_unneeded(&game, is_in_use),
            }
        })
        .await
    }
}

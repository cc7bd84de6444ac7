//! Which versions of which games are loaded, and which are offered for new matches.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use xworld_shared::Json;
use xworld_shared::abi::{AiSupport, Description};

use crate::Offer;
use crate::package::{Manifest, Package, PackageError, TrustedKeys, WhenAbsent};
use crate::rooms::Absence;
use crate::worker::{self, Launcher, Worker, WorkerError, WorkerOptions};

/// The games of a host. Clones share them.
///
/// The versions in a game's [`Offer`] stay loaded. Any other version stays loaded exactly
/// as long as a room, or a [`Module`] of yours, holds it.
#[derive(Clone)]
pub struct Registry {
    trusted: Arc<TrustedKeys>,
    options: WorkerOptions,
    games: Arc<Mutex<BTreeMap<String, Versions>>>,
}

#[derive(Default)]
struct Versions {
    offer: Option<Arc<Offer>>,
    loaded: BTreeMap<u32, Weak<Loaded>>,
}

/// A hold on one loaded version. There is nothing to release: dropping the last hold unloads it.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    /// Workers that have no rooms just now. They end with the module.
    idle: Mutex<Vec<Worker>>,
    launcher: Launcher,
    package: Arc<Package>,
    description: Description,
    /// Since it was loaded: the rooms that it has run, and those that its own faults have ended.
    rooms: AtomicU64,
    faults: AtomicU64,
}

/// Why a version was not loaded. The registry is as it was.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The package failed verification, or is not for this host.
    #[error(transparent)]
    Package(#[from] PackageError),
    /// The library did not start.
    #[error("`{game}` version {version} did not start: {cause}")]
    Start {
        /// The game's id.
        game: String,
        /// The version.
        version: u32,
        /// What went wrong.
        cause: WorkerError,
    },
    /// A different package is loaded under the same number.
    #[error("`{game}` version {version} is already loaded, with other contents")]
    VersionTaken {
        /// The game's id.
        game: String,
        /// The version.
        version: u32,
    },
}

impl Registry {
    /// An empty registry, which loads packages that one of `trusted` has signed.
    pub fn new(trusted: TrustedKeys) -> Registry {
        Registry::with_options(trusted, WorkerOptions::default())
    }

    /// The same, with other limits for its workers.
    pub fn with_options(trusted: TrustedKeys, options: WorkerOptions) -> Registry {
        Registry { trusted: trusted.into(), options, games: Arc::default() }
    }

    /// The keys that it trusts.
    pub fn trusted(&self) -> &TrustedKeys {
        &self.trusted
    }

    /// Verifies and loads a package, and offers it unless a later version is on offer.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Module, LoadError> {
        let module = self.open(Package::verify(path, &self.trusted)?)?;
        let mut games = self.games.lock();
        let offer = &mut games.entry(module.game_id().into()).or_default().offer;
        if offer.as_ref().is_none_or(|offer| offer.stable.version() < module.version()) {
            *offer = Some(Offer::only(module.clone()).into());
        }
        Ok(module)
    }

    /// Loads a package without offering it.
    pub fn open(&self, package: Package) -> Result<Module, LoadError> {
        self.trusted.check(package.signer(), &package.manifest().game_id)?;
        let (game, version, digest) =
            (package.manifest().game_id.clone(), package.manifest().version, package.digest());
        let fresh = match self.version(&game, version) {
            Some(module) => module,
            None => Module::start(package, self.options.clone())?,
        };
        let mut games = self.games.lock();
        let loaded = &mut games.entry(game.clone()).or_default().loaded;
        loaded.retain(|_, module| module.strong_count() > 0);
        // Another thread may have loaded it meanwhile.
        let module = loaded.get(&version).and_then(Weak::upgrade).map_or(fresh, Module);
        loaded.insert(version, Arc::downgrade(&module.0));
        if module.package().digest() == digest {
            Ok(module)
        } else {
            Err(LoadError::VersionTaken { game, version })
        }
    }

    /// Starts a package's library and stops it again, to see that it would load.
    pub fn try_out(&self, package: Package) -> Result<(), LoadError> {
        self.trusted.check(package.signer(), &package.manifest().game_id)?;
        Module::start(package, self.options.clone()).map(drop)
    }

    /// Makes `module` the only version that new matches use, even if it is an earlier one.
    pub fn offer(&self, module: &Module) {
        self.set_offer(Offer::only(module.clone()));
    }

    /// Replaces what a game has on offer.
    pub fn set_offer(&self, offer: Offer) {
        let game = offer.stable.game_id().into();
        self.games.lock().entry(game).or_default().offer = Some(offer.into());
    }

    /// Offers no version of `game`. Its running matches go on.
    pub fn withdraw(&self, game: &str) {
        self.games.lock().get_mut(game).and_then(|versions| versions.offer.take());
    }

    /// All that `game` has on offer.
    pub fn offer_of(&self, game: &str) -> Option<Arc<Offer>> {
        self.games.lock().get(game)?.offer.clone()
    }

    /// The stable version of `game`.
    pub fn offered(&self, game: &str) -> Option<Module> {
        Some(self.offer_of(game)?.stable.clone())
    }

    /// A version, if it is loaded.
    pub fn version(&self, game: &str, version: u32) -> Option<Module> {
        self.games.lock().get(game)?.loaded.get(&version)?.upgrade().map(Module)
    }

    /// The loaded versions of `game`, ascending.
    pub fn loaded(&self, game: &str) -> Vec<u32> {
        self.games.lock().get(game).map_or_else(Vec::new, Versions::loaded)
    }

    /// The ids of the games that have a version loaded, sorted.
    pub fn games(&self) -> Vec<String> {
        let games = self.games.lock();
        games
            .iter()
            .filter(|(_, versions)| !versions.loaded().is_empty())
            .map(|(id, _)| id.clone())
            .collect()
    }
}

impl Versions {
    fn loaded(&self) -> Vec<u32> {
        self.loaded
            .iter()
            .filter(|(_, module)| module.strong_count() > 0)
            .map(|(version, _)| *version)
            .collect()
    }
}

impl Module {
    fn start(package: Package, options: WorkerOptions) -> Result<Module, LoadError> {
        package.check_runnable()?;
        let Manifest { game_id, version, server_entry_type, .. } = package.manifest();
        let failed = |cause| LoadError::Start { game: game_id.clone(), version: *version, cause };
        let (library, tables) = (package.server_library()?, package.tables()?);
        let launcher = Launcher::new(&library, &tables, server_entry_type, options);
        let launcher = launcher.map_err(|error| failed(error.into()))?;
        let (description, worker) = worker::describe_with(&launcher).map_err(failed)?;
        if !description.has_tables {
            return Err(failed(WorkerError::Game("its tables are not all in its package".into())));
        }
        Ok(Module(Arc::new(Loaded {
            idle: Mutex::new(vec![worker]),
            launcher,
            package: package.into(),
            description,
            rooms: 0.into(),
            faults: 0.into(),
        })))
    }

    /// The game's id.
    pub fn game_id(&self) -> &str {
        &self.manifest().game_id
    }

    /// The version.
    pub fn version(&self) -> u32 {
        self.manifest().version
    }

    /// What its `game.json` says.
    pub fn manifest(&self) -> &Manifest {
        self.0.package.manifest()
    }

    /// Its package.
    pub fn package(&self) -> &Package {
        &self.0.package
    }

    /// What its library says of itself.
    pub fn description(&self) -> &Description {
        &self.0.description
    }

    /// How long a queue waits before the AI fills its empty seats, if it ever does.
    pub fn ai_fallback(&self) -> Option<Duration> {
        let seconds = self.manifest().ai_fallback_seconds.filter(|_| self.has_ai());
        seconds.map(|seconds| Duration::from_secs(seconds.into()))
    }

    /// How many rooms it has run since it was loaded.
    pub fn rooms(&self) -> u64 {
        self.0.rooms.load(Relaxed)
    }

    /// How many of those it has ended by a panic, a crash, a loop or passing a limit.
    pub fn faults(&self) -> u64 {
        self.0.faults.load(Relaxed)
    }

    pub(crate) fn count_room(&self) {
        self.0.rooms.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_fault(&self) {
        self.0.faults.fetch_add(1, Relaxed);
    }

    /// Its package, with no hold on the version.
    #[cfg(feature = "server")]
    pub(crate) fn shared_package(&self) -> Arc<Package> {
        self.0.package.clone()
    }

    /// Whether the AI takes over from an absent player.
    pub(crate) fn ai_covers(&self) -> bool {
        self.manifest().when_absent == WhenAbsent::Ai && self.has_ai()
    }

    pub(crate) fn absence(&self) -> Absence {
        let hold_us = u64::from(self.manifest().reconnect_seconds) * 1_000_000;
        Absence { hold_us, ai_covers: self.ai_covers() }
    }

    /// A room's options: those in `wanted` that the game allows, and its defaults for the rest.
    pub(crate) fn options_json(&self, wanted: &Map<String, Value>) -> Json {
        let options = self.manifest().matching.choose_options(wanted);
        Json::new(&Some(options).filter(|options| !options.is_empty())).unwrap_or_default()
    }

    pub(crate) fn options(&self) -> &WorkerOptions {
        &self.0.launcher.options
    }

    pub(crate) fn has_ai(&self) -> bool {
        self.description().ai != AiSupport::Missing
    }

    /// Whether dropping this hold would unload the version.
    pub(crate) fn is_held_only_by_caller(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn take_worker(&self) -> io::Result<Worker> {
        let idle = self.0.idle.lock().pop();
        idle.map_or_else(|| self.spawn_worker(), Ok)
    }

    pub(crate) fn spawn_worker(&self) -> io::Result<Worker> {
        self.0.launcher.spawn()
    }

    pub(crate) fn keep_worker(&self, worker: Worker) {
        self.0.idle.lock().push(worker);
    }
}

/// Whether both hold the same loaded version.
impl PartialEq for Module {
    fn eq(&self, other: &Module) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` version {}", self.game_id(), self.version())
    }
}

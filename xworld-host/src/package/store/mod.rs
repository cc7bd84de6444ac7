//! The games folder: `<games>/<gameId>/<version>/`, each a package that never changes.
//!
//! Reading takes no lock and writes nothing, so it works on read-only media. Writers of a game take
//! turns, and each change is one rename, so a reader never sees part of one.

mod error;
mod ledger;
mod orders;
mod releases;
mod transfer;
mod upload;

pub use error::ReleaseError;
pub use orders::Order;
pub use releases::{Action, Audience, Canary, Change, Release, Releases, Standing};
pub use transfer::Transfer;
pub use upload::{PublishOptions, Published, Upload};

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use xworld_shared::files::parse_decimal;

use super::disk::allow_absent;
use super::{Package, PackageError, TrustedKeys, is_game_id};

const LOCK: &str = ".lock";

#[cfg(feature = "server")]
pub(crate) type Stamp = (Vec<u32>, Option<(u64, Option<std::time::SystemTime>)>);

/// A folder of published games.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
    spare_bytes: u64,
}

impl Store {
    /// The store in `dir`. A folder that does not exist yet is an empty store.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), spare_bytes: 0 }
    }

    /// Refuses a release that would leave less than this free on the disk, on Linux.
    pub fn sparing(self, spare_bytes: u64) -> Self {
        Self { spare_bytes, ..self }
    }

    /// The folder that holds the games.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The ids of the games that have a folder, sorted. A game may have no versions yet.
    pub fn games(&self) -> Result<Vec<String>, PackageError> {
        subfolders(&self.dir, |name| is_game_id(name).then(|| name.to_owned()))
    }

    /// A game's versions, ascending. Whatever is not a folder named by a version is ignored.
    pub fn versions(&self, game: &str) -> Result<Vec<u32>, PackageError> {
        if !is_game_id(game) {
            return Ok(Vec::new());
        }
        subfolders(&self.dir.join(game), |name| {
            u32::try_from(parse_decimal(name)?).ok().filter(|&version| version > 0)
        })
    }

    /// A game's versions, channels and history. A game that is not there has none of them.
    pub fn releases(&self, game: &str) -> Result<Releases, ReleaseError> {
        // In this order, or a canary's folder could be seen without the record that makes it one.
        let present = self.versions(game)?;
        let history = ledger::read(&self.game_dir(game)?, &present)?;
        Ok(Releases::new(game, &present, history))
    }

    /// Changes whenever [`releases`](Self::releases) would, and costs less.
    #[cfg(feature = "server")]
    pub(crate) fn stamp(&self, game: &str) -> Result<Stamp, PackageError> {
        let ledger = self.game_dir(game)?.join(ledger::LEDGER).metadata().ok();
        Ok((self.versions(game)?, ledger.map(|file| (file.len(), file.modified().ok()))))
    }

    fn game_dir(&self, game: &str) -> Result<PathBuf, PackageError> {
        let bad_id = || PackageError::BadPath { path: game.into(), reason: "it is not a gameId" };
        is_game_id(game).then(|| self.dir.join(game)).ok_or_else(bad_id)
    }

    /// Where a version's package is, or would be.
    pub fn path(&self, game: &str, version: u32) -> PathBuf {
        self.dir.join(game).join(version.to_string())
    }

    /// Verifies a version, and that its `game.json` agrees with the names of its folders.
    pub fn verify(
        &self,
        game: &str,
        version: u32,
        trusted: &TrustedKeys,
    ) -> Result<Package, PackageError> {
        self.checked(game, version, |folder| Package::verify(folder, trusted))
    }

    /// The same, but each file is checked only when it is read.
    pub fn open(
        &self,
        game: &str,
        version: u32,
        trusted: &TrustedKeys,
    ) -> Result<Package, PackageError> {
        self.checked(game, version, |folder| Package::open_folder(folder, trusted))
    }

    fn checked(
        &self,
        game: &str,
        version: u32,
        open: impl FnOnce(&Path) -> Result<Package, PackageError>,
    ) -> Result<Package, PackageError> {
        let folder = self.game_dir(game)?.join(version.to_string());
        let package = open(&folder)?;
        let found = package.manifest();
        if found.game_id != game || found.version != version {
            let (game, version) = (found.game_id.clone(), found.version);
            return Err(PackageError::WrongFolder { folder, game, version });
        }
        Ok(package)
    }

    /// Whether [`publish`](Self::publish) has been used for this game here, so that its folders
    /// are releases that must not be rewritten.
    pub fn has_published(&self, game: &str) -> bool {
        self.dir.join(game).join(LOCK).exists()
    }

    /// Copies a package in. It appears whole or not at all, and is on the disk when this returns.
    pub fn publish(
        &self,
        package: &Package,
        options: PublishOptions,
    ) -> Result<Published, ReleaseError> {
        package.send(&self.begin(package, options)?, |_| {})
    }

    /// Waits for other writers of the game. The lock ends with the file, or with the process.
    fn lock(&self, game: &str) -> Result<File, PackageError> {
        let game_dir = self.game_dir(game)?;
        fs::create_dir_all(&game_dir).map_err(PackageError::io("create", &game_dir))?;
        let path = game_dir.join(LOCK);
        let file = File::create(&path).map_err(PackageError::io("create", &path))?;
        file.lock().map_err(PackageError::io("lock", &path))?;
        Ok(file)
    }
}

/// What `recognise` makes of the names of the folders in `dir`, sorted.
fn subfolders<T: Ord>(
    dir: &Path,
    recognise: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, PackageError> {
    let mut found = Vec::new();
    let mut scan = || {
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = entry.file_name().to_str().and_then(&recognise);
            found.extend(name.filter(|_| entry.path().is_dir()));
        }
        Ok(())
    };
    allow_absent(scan()).map_err(PackageError::io("read", dir))?;
    found.sort();
    Ok(found)
}

//! The games folder: `<games>/<gameId>/<version>/`, each a package that never changes.
//!
//! Reading takes no lock and writes nothing, so it works on read-only media. Publishers of a game
//! take turns, and each version appears by one rename, so a reader never sees part of one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xworld_shared::schema::Protocol;

use super::disk::{sync_folder, write_synced};
use super::file_list::parse_decimal;
use super::listing::SignedList;
use super::source::{Folder, Source};
use super::{FileEntry, Manifest, Package, PackageError, SCHEMA, TrustedKeys, hashing, is_game_id};

const LOCK: &str = ".lock";
const MAX_SCHEMA_BYTES: u64 = 8 << 20;

/// A folder of published games.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
}

/// How to publish.
#[derive(Clone, Copy, Debug, Default)]
pub struct PublishOptions {
    /// Move running rooms to this version, instead of letting them finish on theirs.
    pub live: bool,
}

/// What [`Store::publish`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Published {
    /// The version is new to the store.
    Added,
    /// The store already had these very bytes. Nothing changed, not even the live mark.
    AlreadyThere,
}

impl Store {
    /// The store in `dir`. A folder that does not exist yet is an empty store.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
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

    /// The number after the game's highest version, or 1.
    pub fn next_version(&self, game: &str) -> Result<u32, PackageError> {
        let highest = self.versions(game)?.pop().unwrap_or(0);
        highest.checked_add(1).ok_or_else(|| PackageError::OverLimit {
            what: format!("`{game}`"),
            limit: u32::MAX.into(),
            unit: "versions",
        })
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
        if !is_game_id(game) {
            return Err(PackageError::BadPath { path: game.into(), reason: "it is not a gameId" });
        }
        let folder = self.path(game, version);
        let package = Package::verify(&folder, trusted)?;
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

    /// Whether a version was published as a live patch.
    pub fn is_live(&self, game: &str, version: u32) -> bool {
        self.live_mark(game, version).is_file()
    }

    /// Copies a package in. It appears whole or not at all, and is on the disk when this returns.
    pub fn publish(
        &self,
        package: &Package,
        options: PublishOptions,
    ) -> Result<Published, PublishError> {
        let Manifest { game_id: game, version, .. } = package.manifest();
        let (game_dir, destination) = (self.dir.join(game), self.path(game, *version));
        let _turn = lock(&game_dir)?;
        if destination.exists() {
            return self.compare_with_published(package);
        }
        if options.live {
            self.check_live_patch(package)?;
        }

        // Only the lock's holder writes here, so whatever is there was left by a killed publisher.
        let staging = game_dir.join(".staging");
        allow_absent(fs::remove_dir_all(&staging)).map_err(PackageError::io("remove", &staging))?;
        let published = copy_package(package, &staging).and_then(|()| {
            self.set_live(game, *version, options.live)?;
            sync_folder(&game_dir)?;
            fs::rename(&staging, &destination).map_err(PackageError::io("create", &destination))
        });
        if published.is_err() {
            // Gives the space back. If this fails too, the next publish tries again.
            let _ = fs::remove_dir_all(&staging);
        }
        published?;
        sync_folder(&game_dir)?;
        sync_folder(&self.dir)?;
        Ok(Published::Added)
    }

    fn compare_with_published(&self, package: &Package) -> Result<Published, PublishError> {
        let Manifest { game_id: game, version, .. } = package.manifest();
        let folder = self.path(game, *version);
        let damaged =
            |cause| PublishError::Damaged { folder: folder.clone(), cause: Box::new(cause) };
        let published = SignedList::read(&Folder(folder.clone()), &folder).map_err(damaged)?;
        if published != package.listing.signed {
            return Err(PublishError::VersionTaken { game: game.clone(), version: *version });
        }
        Package::verify(&folder, &TrustedKeys::from_iter([package.signer()])).map_err(damaged)?;
        Ok(Published::AlreadyThere)
    }

    /// Clients stay connected through a live patch, and keep running the version they have.
    fn check_live_patch(&self, package: &Package) -> Result<(), PublishError> {
        let new = package.manifest();
        let Some(latest) = self.versions(&new.game_id)?.pop() else { return Ok(()) };
        let refuse = |reason| PublishError::NotLive { game: new.game_id.clone(), latest, reason };
        if latest > new.version {
            return Err(refuse(format!("version {} is older", new.version)));
        }
        // Unverified, since the key may have been rotated since. It is only compared, never run.
        let folder = Folder(self.path(&new.game_id, latest));
        let old = Manifest::read_unverified(&folder)?;
        if old.tick_rate_hz != new.tick_rate_hz {
            let (old, new) = (old.tick_rate_hz, new.tick_rate_hz);
            return Err(refuse(format!("`tickRateHz` changes from {old} to {new}")));
        }
        let old = read_protocol(folder.read_bounded(SCHEMA, MAX_SCHEMA_BYTES)?)
            .map_err(|problem| refuse(format!("its `{SCHEMA}` {problem}")))?;
        let new = read_protocol(package.file(SCHEMA).map(|_| package.read(SCHEMA)).transpose()?)
            .map_err(|problem| refuse(format!("the new `{SCHEMA}` {problem}")))?;
        old.check_successor(&new).map_err(|mismatch| refuse(mismatch.to_string()))
    }

    /// Also clears a mark that a killed publisher left for a version that never appeared.
    fn set_live(&self, game: &str, version: u32, live: bool) -> Result<(), PackageError> {
        let mark = self.live_mark(game, version);
        if live {
            write_synced(&mark, |_| Ok(()))
        } else {
            allow_absent(fs::remove_file(&mark)).map_err(PackageError::io("remove", &mark))
        }
    }

    fn live_mark(&self, game: &str, version: u32) -> PathBuf {
        self.dir.join(game).join(format!("{version}.live"))
    }
}

/// Why a package was not published. The store's versions are as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum PublishError {
    /// The package could not be read, or the store could not be written.
    #[error(transparent)]
    Package(#[from] PackageError),
    /// The number belongs to other files, or to another key's signature.
    #[error("version {version} of `{game}` is already published, with other contents")]
    VersionTaken { game: String, version: u32 },
    /// The number is taken by a copy that no longer verifies.
    #[error("the published copy in `{}` is damaged: {cause}", folder.display())]
    Damaged { folder: PathBuf, cause: Box<PackageError> },
    /// Running rooms or their clients could not carry on under the new version.
    #[error("version {latest} of `{game}` cannot be patched live: {reason}")]
    NotLive { game: String, latest: u32, reason: String },
}

fn read_protocol(json: Option<Vec<u8>>) -> Result<Protocol, String> {
    serde_json::from_slice(&json.ok_or("is missing")?).map_err(|e| format!("cannot be read: {e}"))
}

/// Waits for other publishers of the game. The lock ends with the file, or with the process.
fn lock(game_dir: &Path) -> Result<File, PackageError> {
    fs::create_dir_all(game_dir).map_err(PackageError::io("create", game_dir))?;
    let path = game_dir.join(LOCK);
    let file = File::create(&path).map_err(PackageError::io("create", &path))?;
    file.lock().map_err(PackageError::io("lock", &path))?;
    Ok(file)
}

fn copy_package(package: &Package, to: &Path) -> Result<(), PackageError> {
    let write = |file: &mut File, path: &Path, bytes: &[u8]| {
        file.write_all(bytes).map_err(PackageError::io("write", path))
    };
    for (name, bytes) in package.listing.signed.files() {
        let path = to.join(name);
        write_synced(&path, |file| write(file, &path, bytes))?;
    }
    hashing::map_files(package.files(), package.size(), |entry: &FileEntry| {
        let path = to.join(&entry.path);
        write_synced(&path, |file| package.listing.stream(entry, |chunk| write(file, &path, chunk)))
    })?;
    let folders = package.files().iter().flat_map(|file| Path::new(&file.path).ancestors().skip(1));
    folders.collect::<BTreeSet<_>>().iter().try_for_each(|folder| sync_folder(&to.join(folder)))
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

fn allow_absent(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

//! A release on its way into the store.
//!
//! Its files gather in `<game>/.incoming/<version>-<id>/package`, which one rename then makes the
//! version's folder. The id follows from the signature, so beginning again finds what has arrived.
//! The game's lock is held only around the rename: a rollback never waits for an upload.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xworld_shared::files::MAX_LIST_BYTES;
use xworld_shared::schema::Protocol;

use super::transfer::FILES_AT_ONCE;
use super::{Action, Audience, Change, ReleaseError, Releases, Standing, Store, Transfer, ledger};
use crate::package::disk::{replace_with, sync_folder};
use crate::package::listing::{SignedList, stream_checked};
use crate::package::source::{Folder, Source};
use crate::package::{
    FILE_LIST, FileEntry, Manifest, Package, PackageError, SCHEMA, TrustedKeys, file_list, hashing,
};

const INCOMING: &str = ".incoming";
const STAGED: &str = "package";
/// An upload that has begun no file for this long has been given up.
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);
const MAX_SCHEMA_BYTES: u64 = 8 << 20;

/// How to publish. The default is to the stable channel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PublishOptions {
    /// Move running rooms to this version once it is stable, instead of letting them finish on theirs.
    pub live: bool,
    /// Offer it only to these players.
    pub canary: Option<Audience>,
}

/// What a publish did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Published {
    /// The version is new to the store.
    Added,
    /// The store already had these very bytes. Nothing changed, whatever the options.
    AlreadyThere,
    /// These very bytes had been deleted, and are back. The history is as it was.
    Restored,
}

/// A publish that has begun. See [`Store::begin`].
#[derive(Debug)]
pub struct Upload {
    store: Store,
    /// With its files where they gather.
    package: Package,
    options: PublishOptions,
    dir: PathBuf,
    missing: Vec<FileEntry>,
}

impl Store {
    /// Begins to publish a package, of which only the signed list and the manifest are needed yet.
    /// Files that the game's other versions or uploads have are copied from there.
    pub fn begin(
        &self,
        package: &Package,
        options: PublishOptions,
    ) -> Result<Upload, ReleaseError> {
        let Manifest { game_id: game, version, .. } = package.manifest();
        let id = format!("{version}-{}", hex::encode(&package.signature()[..16]));
        let dir = self.game_dir(game)?.join(INCOMING).join(id);
        let package = package.moved_to(&dir.join(STAGED));
        let mut upload = Upload { store: self.clone(), package, options, dir, missing: Vec::new() };
        if upload.judge(&self.releases(game)?)? != Published::AlreadyThere {
            let missing = upload.prepare();
            upload.missing = upload.unless_overtaken(missing)?.unwrap_or_default();
        }
        Ok(upload)
    }
}

impl Upload {
    /// The package, whose files can be read once they have arrived.
    pub fn package(&self) -> &Package {
        &self.package
    }

    fn destination(&self) -> PathBuf {
        self.store.path(&self.package.manifest().game_id, self.package.manifest().version)
    }

    fn staged(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.join(STAGED).join(path)
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let parents =
            self.package.files().iter().flat_map(|file| Path::new(&file.path).ancestors().skip(1));
        BTreeSet::from_iter(parents).into_iter().map(|folder| self.staged(folder))
    }

    /// What finishing would do, as things stand.
    fn judge(&self, releases: &Releases) -> Result<Published, ReleaseError> {
        let Manifest { game_id: game, version, .. } = self.package.manifest();
        let Some(release) = releases.get(*version) else {
            if let Some(audience) = &self.options.canary {
                audience.check()?;
                if releases.stable.is_none_or(|stable| stable > *version) {
                    let problem = format!("a canary of `{game}` needs a stable version below it");
                    return Err(ReleaseError::Invalid(problem));
                }
            }
            return Ok(Published::Added);
        };
        let (is_same, outcome) = if release.standing == Standing::Removed {
            let own = (hex::encode(self.package.digest()), self.package.signer().to_string());
            (release.digest.clone().zip(release.signer.clone()) == Some(own), Published::Restored)
        } else {
            let folder = self.destination();
            let published = SignedList::read(&Folder(folder.clone()), &folder);
            let published =
                published.map_err(|cause| ReleaseError::Damaged { folder, cause: cause.into() })?;
            (published == self.package.listing.signed, Published::AlreadyThere)
        };
        is_same
            .then_some(outcome)
            .ok_or_else(|| ReleaseError::VersionTaken { game: game.clone(), version: *version })
    }

    /// Whoever publishes this number first takes this upload's folder away, and that is then the
    /// real cause of any failure. Gives `None` if they published the same bytes.
    fn unless_overtaken<T>(
        &self,
        result: Result<T, ReleaseError>,
    ) -> Result<Option<T>, ReleaseError> {
        let Err(error) = result else { return result.map(Some) };
        match self.judge(&self.store.releases(&self.package.manifest().game_id)?)? {
            Published::AlreadyThere => Ok(None),
            _ => Err(error),
        }
    }

    /// Gives the files that are still missing.
    fn prepare(&self) -> Result<Vec<FileEntry>, ReleaseError> {
        for folder in self.folders() {
            fs::create_dir_all(&folder).map_err(PackageError::io("create", &folder))?;
        }
        let lacks = |file: &&FileEntry| !self.staged(&file.path).is_file();
        let mut lacking = Vec::from_iter(self.package.files().iter().filter(lacks));
        let free = File::open(&self.dir).and_then(|dir| crate::os::free_bytes(&dir));
        let spare = free.map_or(u64::MAX, |free| free.saturating_sub(self.store.spare_bytes));
        let needed = lacking.iter().map(|file| file.size).sum();
        if needed > spare {
            return Err(ReleaseError::NoSpace { needed, spare });
        }
        for (name, bytes) in self.package.listing.signed.files() {
            self.write(name, |file| {
                file.write_all(bytes).map_err(PackageError::io("write", Path::new(name)))
            })?;
        }

        lacking.sort_by_key(|file| file.sha256);
        lacking.dedup_by_key(|file| file.sha256);
        lacking.sort_by_key(|file| &file.path);
        let donors = self.donors(&lacking)?;
        // A copy that is damaged or gone is sent again.
        let reuse = |file: &&FileEntry| {
            let donor = donors[&file.sha256].as_ref().and_then(|path| File::open(path).ok());
            let is_copied = donor.is_some_and(|donor| self.put(file, donor).is_ok());
            Ok::<_, ReleaseError>((!is_copied).then(|| (*file).clone()))
        };
        let missing = hashing::map_on(FILES_AT_ONCE, &lacking, reuse)?;
        sweep_uploads(&self.store.game_dir(&self.package.manifest().game_id)?, None);
        Ok(missing.into_iter().flatten().collect())
    }

    /// For each of the hashes, a file in the store that is said to have it. They are copied and not
    /// linked, so that damage to one version never reaches the one to roll back to.
    fn donors(
        &self,
        wanted: &[&FileEntry],
    ) -> Result<HashMap<[u8; 32], Option<PathBuf>>, PackageError> {
        let game = &self.package.manifest().game_id;
        let versions = self
            .store
            .versions(game)?
            .into_iter()
            .rev()
            .map(|version| self.store.path(game, version));
        let uploads = uploads(&self.store.game_dir(game)?).map(|upload| upload.path().join(STAGED));
        let mut donors = HashMap::from_iter(wanted.iter().map(|file| (file.sha256, None)));
        for folder in versions.chain(uploads).map(Folder) {
            let list = folder.read_bounded(FILE_LIST, MAX_LIST_BYTES).ok().flatten();
            for file in list.and_then(|list| file_list::parse(&list).ok()).unwrap_or_default() {
                if let Some(donor @ None) = donors.get_mut(&file.sha256) {
                    *donor = Some(folder.0.join(file.path)).filter(|path| path.is_file());
                }
            }
        }
        Ok(donors)
    }

    fn write(
        &self,
        path: &str,
        fill: impl FnOnce(&mut File) -> Result<(), PackageError>,
    ) -> Result<(), PackageError> {
        replace_with(&self.staged(path), &self.dir.join(STAGED), fill)
    }

    /// Writes `file`, and every other that has the same content.
    fn put(&self, file: &FileEntry, bytes: impl Read) -> Result<(), PackageError> {
        let write = |file: &FileEntry, bytes: &mut dyn Read| {
            let unwritable = |cause| PackageError::io("write", Path::new(&file.path))(cause);
            self.write(&file.path, |to| {
                stream_checked(file, bytes, |chunk| to.write_all(chunk).map_err(unwritable))
            })
        };
        write(file, &mut { bytes })?;
        let mut twins = self.package.files_with(file.sha256).filter(|twin| twin.path != file.path);
        twins.try_for_each(|twin| {
            self.package.listing.source.open(&file.path, &mut |bytes| write(twin, bytes))
        })
    }

    /// As [`Transfer::finish`], unless `approve` objects to a package that is new and whole.
    pub(crate) fn finish_if(
        &self,
        approve: impl FnOnce(Package) -> Result<(), ReleaseError>,
    ) -> Result<Published, ReleaseError> {
        let trusted = TrustedKeys::from_iter([self.package.signer()]);
        let folder = self.destination();
        if !folder.exists() {
            let added = self.verify(&trusted).and_then(approve).and_then(|()| self.commit());
            if let Some(outcome) = self.unless_overtaken(added)? {
                return Ok(outcome);
            }
        }
        self.judge(&self.store.releases(&self.package.manifest().game_id)?)?;
        match Package::verify(&folder, &trusted) {
            Ok(_) => Ok(Published::AlreadyThere),
            Err(cause) => Err(ReleaseError::Damaged { folder, cause: cause.into() }),
        }
    }

    fn verify(&self, trusted: &TrustedKeys) -> Result<Package, ReleaseError> {
        let package = Package::verify(self.dir.join(STAGED), trusted).map_err(|error| {
            if let PackageError::Changed { path } | PackageError::Unlisted { path } = &error {
                fs::remove_file(self.staged(path)).ok();
            }
            ReleaseError::Incomplete(error.to_string())
        })?;
        self.folders().try_for_each(|folder| sync_folder(&folder))?;
        Ok(package)
    }

    fn commit(&self) -> Result<Published, ReleaseError> {
        let Manifest { game_id: game, version, .. } = self.package.manifest();
        let (turn, game_dir, destination) =
            (self.store.lock(game)?, self.store.game_dir(game)?, self.destination());
        let mut releases = self.store.releases(game)?;
        let outcome = self.judge(&releases)?;
        let PublishOptions { live, canary } = self.options.clone();
        let (digest, signer) =
            (hex::encode(self.package.digest()), self.package.signer().to_string());
        let change = match outcome {
            Published::AlreadyThere => return Ok(outcome),
            Published::Restored => None,
            Published::Added => {
                Some(Change::now(*version, Action::Published { digest, signer, live, canary }))
            }
        };
        if let Some(stable) = releases.stable.filter(|_| live && change.is_some()) {
            let refuse = |reason| ReleaseError::NotLive { game: game.clone(), stable, reason };
            check_live_patch(&Folder(self.store.path(game, stable)), &self.package)
                .map_err(refuse)?;
        }
        ledger::write(&game_dir, &releases.history, change.as_ref())?;
        fs::rename(self.dir.join(STAGED), &destination)
            .map_err(PackageError::io("create", &destination))?;
        sync_folder(&game_dir)?;
        sync_folder(self.store.dir())?;
        releases.history.extend(change);
        // The pending change counts already, so a failure here loses nothing.
        ledger::write(&game_dir, &releases.history, None).ok();
        drop(turn);
        sweep_uploads(&game_dir, Some(*version));
        Ok(outcome)
    }
}

impl Transfer for Upload {
    type Error = ReleaseError;

    fn missing(&self) -> &[FileEntry] {
        &self.missing
    }

    fn receive(&self, file: &FileEntry, bytes: &mut dyn Read) -> Result<(), ReleaseError> {
        let put = self.put(self.package.listing.entry(&file.path)?, bytes).map_err(|error| {
            match self.dir.exists() {
                true => error.into(),
                false => ReleaseError::Incomplete("its folder has been removed".into()),
            }
        });
        self.unless_overtaken(put).map(drop)
    }

    fn finish(&self) -> Result<Published, ReleaseError> {
        self.finish_if(|_| Ok(()))
    }

    /// Gives the space back.
    fn abandon(&self) {
        fs::remove_dir_all(&self.dir).ok();
    }
}

/// Clients stay connected through a live patch, and keep running the version they have.
///
/// `stable` is not verified, since its key may have been rotated. It is only compared, never run.
fn check_live_patch(stable: &Folder, patch: &Package) -> Result<(), String> {
    let (old, new) =
        (Manifest::read_unverified(stable).map_err(|error| error.to_string())?, patch.manifest());
    if old.version > new.version {
        return Err(format!("version {} is older", new.version));
    }
    if old.tick_rate_hz != new.tick_rate_hz {
        return Err(format!(
            "`tickRateHz` changes from {} to {}",
            old.tick_rate_hz, new.tick_rate_hz
        ));
    }
    let protocol = |whose: &str, source: &dyn Source| -> Result<Protocol, String> {
        let json =
            source.read_bounded(SCHEMA, MAX_SCHEMA_BYTES).map_err(|error| error.to_string())?;
        serde_json::from_slice(&json.ok_or(format!("{whose} `{SCHEMA}` is missing"))?)
            .map_err(|error| format!("{whose} `{SCHEMA}` cannot be read: {error}"))
    };
    let (old, new) = (protocol("its", stable)?, protocol("the new", &*patch.listing.source)?);
    old.check_successor(&new).map_err(|mismatch| mismatch.to_string())
}

fn uploads(game_dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(game_dir.join(INCOMING)).into_iter().flatten().flatten()
}

/// Deletes the uploads that have been given up, and any of a version that is now `published`.
pub(super) fn sweep_uploads(game_dir: &Path, published: Option<u32>) {
    for upload in uploads(game_dir) {
        let is_of =
            |version| upload.file_name().to_string_lossy().starts_with(&format!("{version}-"));
        let pause = upload.metadata().and_then(|dir| dir.modified()).map(|at| at.elapsed());
        if published.is_some_and(is_of) || matches!(pause, Ok(Ok(pause)) if pause > LONGEST_PAUSE) {
            fs::remove_dir_all(upload.path()).ok();
        }
    }
}

//! Packages as zip files.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};
use zip::unstable::read::ZipIterable;
use zip::write::SimpleFileOptions;
use zip::{DateTime, System, ZipArchive, ZipWriter};

use super::disk::staged_file;
use super::listing::{Listing, SignedList};
use super::signing::is_file_managers;
use super::source::{Consume, Container, Contents, Folder, Source};
use super::{FILE_LIST, FileEntry, MAX_FILES, Manifest, PackageError, SIGNATURE, hashing};

/// Room for the folders, and for what Finder adds beside each file and folder.
const MAX_ENTRIES: usize = 4 * MAX_FILES;
const MAX_DIRECTORY_BYTES: usize = 32 << 20;

/// Writes a signed folder as a zip, with `game.json` at its root. It appears whole or not at all.
///
/// The files must match `files.txt`. Whose signature it carries is for the recipient to check.
/// Nothing of the time or the machine goes in, so packing again gives the same bytes.
pub fn pack_folder(folder: impl AsRef<Path>, out: impl AsRef<Path>) -> Result<(), PackageError> {
    let (folder, out) = (Folder(folder.as_ref().into()), out.as_ref());
    Manifest::read_unverified(&folder)?;
    let listing = Listing::of_container(SignedList::read(&folder, &folder.0)?, folder)?;
    let unwritable = |cause: io::Error| PackageError::io("write", out)(cause);
    let options = |size: u64| {
        SimpleFileOptions::default()
            .last_modified_time(DateTime::DEFAULT)
            .system(System::Unix)
            .unix_permissions(0o644)
            // Well short of 4 GiB, since deflate can make a file larger.
            .large_file(size > 2 << 30)
    };

    let mut file = staged_file(out, 0o666).map_err(unwritable)?;
    let mut zip = ZipWriter::new(BufWriter::new(file.as_file_mut()));
    for (path, bytes) in listing.signed.files() {
        zip.start_file(path, options(0)).map_err(|error| unwritable(error.into()))?;
        zip.write_all(bytes).map_err(unwritable)?;
    }
    for entry in &listing.entries {
        zip.start_file(&entry.path, options(entry.size))
            .map_err(|error| unwritable(error.into()))?;
        listing.stream(entry, |chunk| zip.write_all(chunk).map_err(unwritable))?;
    }
    zip.finish().map_err(|error| unwritable(error.into()))?.flush().map_err(unwritable)?;
    file.persist(out).map_err(|error| unwritable(error.into()))?;
    Ok(())
}

/// An open zip, which several threads can read at once.
pub(super) struct Archive {
    path: PathBuf,
    zip: ZipArchive<SharedFile>,
    /// By their paths in the package.
    files: BTreeMap<String, Stored>,
}

#[derive(Clone, Copy)]
struct Stored {
    index: usize,
    size: u64,
}

impl Archive {
    pub fn new(path: &Path) -> Result<Self, PackageError> {
        let file = File::open(path).map_err(PackageError::io("read", path))?;
        let reader = SharedFile { file: Arc::new(Mutex::new(file)), position: 0, allowance: None };
        // Opening a zip reads its whole directory into memory, so that is bounded first.
        let count = ZipIterable::try_new(reader.clone(), Default::default());
        if count.map_err(|error| bad_zip(path, error))?.len() > MAX_ENTRIES {
            let (what, limit) = ("the zip".into(), MAX_ENTRIES as u64);
            return Err(PackageError::OverLimit { what, limit, unit: "entries" });
        }
        let zip = ZipArchive::new(SharedFile { allowance: Some(MAX_DIRECTORY_BYTES), ..reader });
        let zip = zip.map_err(|error| bad_zip(path, error))?.clone();
        if zip.has_duplicate_names() {
            return Err(bad_zip(path, "two of its entries have the same name"));
        }
        let files = without_enclosing_folders(path, list_files(path, &zip)?)?;
        Ok(Self { path: path.into(), zip, files })
    }

    fn open_stored(&self, stored: Stored, consume: Consume) -> Result<(), PackageError> {
        let mut zip = self.zip.clone();
        consume(&mut zip.by_index(stored.index).map_err(|error| bad_zip(&self.path, error))?)
    }

    fn hash(&self, path: &str) -> Result<[u8; 32], PackageError> {
        let (stored, mut sha256) = (self.files[path], Sha256::new());
        self.open_stored(stored, &mut |reader| {
            let update = |chunk: &[u8]| {
                sha256.update(chunk);
                Ok(())
            };
            hashing::stream(reader.take(stored.size), path, update).map(drop)
        })?;
        Ok(sha256.finalize().into())
    }
}

/// Also refuses links, and names that would escape if someone unpacked the zip.
fn list_files(
    path: &Path,
    zip: &ZipArchive<SharedFile>,
) -> Result<BTreeMap<String, Stored>, PackageError> {
    let mut files = BTreeMap::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(|error| bad_zip(path, error))?;
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.into(),
            Err(_) => entry.name().map_err(|error| bad_zip(path, error))?,
        };
        let name = name.replace('\\', "/");
        let name = name.trim_start_matches("./");
        if name.starts_with('/') || name.split('/').any(|part| part == ".." || part.ends_with(':'))
        {
            return Err(PackageError::BadPath {
                path: name.into(),
                reason: "it leaves the package",
            });
        }
        if entry.is_symlink() {
            return Err(PackageError::NotAPlainFile { path: name.into() });
        }
        if !entry.is_dir()
            && files.insert(name.into(), Stored { index, size: entry.size() }).is_some()
        {
            return Err(bad_zip(
                path,
                format!("two of its entries are both `{}`", name.escape_debug()),
            ));
        }
    }
    Ok(files)
}

/// The package is the folder that has `files.txt`, however deep that was when it was zipped.
fn without_enclosing_folders(
    path: &Path,
    files: BTreeMap<String, Stored>,
) -> Result<BTreeMap<String, Stored>, PackageError> {
    let roots = files.keys().filter_map(|name| name.strip_suffix(FILE_LIST));
    let roots = roots.filter(|root| root.is_empty() || root.ends_with('/'));
    let root = roots.min_by_key(|root| root.matches('/').count()).unwrap_or_default().to_owned();
    let mut inside = BTreeMap::new();
    for (name, stored) in files {
        match name.strip_prefix(&root) {
            Some(name) => drop(inside.insert(name.to_owned(), stored)),
            None if is_file_managers(&name) => {}
            None => {
                let (name, root) = (name.escape_debug(), root.escape_debug());
                return Err(bad_zip(path, format!("`{name}` is outside the package, `{root}`")));
            }
        }
    }
    Ok(inside)
}

impl Container for Archive {
    fn contents(&self) -> Result<Contents, PackageError> {
        let listed =
            self.files.iter().filter(|(path, _)| ![FILE_LIST, SIGNATURE].contains(&&***path));
        Ok(listed.map(|(path, stored)| (path.clone(), stored.size)).collect())
    }

    /// Windows writes names in its local code page, and macOS takes accents apart. No encoding needs
    /// guessing, since the signed hashes say which file is which.
    fn mend_names(&mut self, listed: &[FileEntry]) -> Result<(), PackageError> {
        let is_listed =
            |path: &String| listed.binary_search_by(|entry| entry.path.cmp(path)).is_ok();
        let is_stray =
            |path: &&String| !path.is_ascii() && !is_listed(path) && !is_file_managers(path);
        let strays = Vec::from_iter(self.files.keys().filter(is_stray).cloned());
        let mut lost = HashMap::<_, Vec<_>>::new();
        let mut allowance = 0;
        for entry in listed
            .iter()
            .filter(|entry| !entry.path.is_ascii() && !self.files.contains_key(&entry.path))
        {
            lost.entry(entry.sha256).or_default().push(entry.path.clone());
            allowance += entry.size;
        }
        for stray in strays {
            let Some(left) = allowance.checked_sub(self.files[&stray].size) else { break };
            allowance = left;
            if let Some(path) = lost.get_mut(&self.hash(&stray)?).and_then(Vec::pop) {
                let stored = self.files.remove(&stray);
                self.files.extend(stored.map(|stored| (path, stored)));
            }
        }
        Ok(())
    }
}

impl Source for Archive {
    fn open(&self, path: &str, consume: Consume) -> Result<(), PackageError> {
        let stored =
            self.files.get(path).ok_or_else(|| PackageError::Missing { path: path.into() })?;
        self.open_stored(*stored, consume)
    }
}

fn bad_zip(path: &Path, reason: impl ToString) -> PackageError {
    PackageError::BadZip { path: path.into(), reason: reason.to_string() }
}

/// A file whose clones each keep their own position.
struct SharedFile {
    file: Arc<Mutex<File>>,
    position: u64,
    /// How much more may be read. A clone has no limit.
    allowance: Option<usize>,
}

impl Clone for SharedFile {
    fn clone(&self) -> Self {
        Self { file: self.file.clone(), position: self.position, allowance: None }
    }
}

impl SharedFile {
    fn at_position<T>(&mut self, act: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        act(&mut file)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.at_position(|file| file.read(buffer))?;
        self.position += count as u64;
        if let Some(left) = &mut self.allowance {
            let too_long = || io::Error::other("its directory is over the limit of 32 MiB");
            *left = left.checked_sub(count).ok_or_else(too_long)?;
        }
        Ok(count)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.at_position(|file| file.seek(to))?;
        Ok(self.position)
    }
}

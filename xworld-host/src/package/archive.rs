//! Packages as zip files.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{DateTime, System, ZipArchive, ZipWriter};

use super::disk::staged_file;
use super::file_list::{check_count, check_path};
use super::listing::{Listing, SignedList};
use super::source::{Consume, Container, Contents, Folder, Source};
use super::{FILE_LIST, Manifest, PackageError, SIGNATURE};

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
}

impl Archive {
    pub fn new(path: &Path) -> Result<Self, PackageError> {
        let file = File::open(path).map_err(PackageError::io("read", path))?;
        let reader = SharedFile { file: Arc::new(Mutex::new(file)), position: 0 };
        let zip = ZipArchive::new(reader).map_err(|error| bad_zip(path, error))?;
        if zip.has_duplicate_names() {
            return Err(bad_zip(path, "two of its entries have the same name"));
        }
        Ok(Self { path: path.into(), zip })
    }
}

impl Container for Archive {
    /// Also refuses names that would escape if someone unpacked the zip.
    fn contents(&self) -> Result<Contents, PackageError> {
        let mut contents = Contents::new();
        for index in 0..self.zip.len() {
            let entry = self.zip.by_index_data(index).map_err(|e| bad_zip(&self.path, e))?;
            let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if entry.is_symlink() {
                return Err(PackageError::NotAPlainFile { path });
            }
            if let Some(folder) = path.strip_suffix('/') {
                check_path(folder)?;
            } else if path != FILE_LIST && path != SIGNATURE {
                check_path(&path)?;
                contents.insert(path, entry.size());
                check_count(contents.len())?;
            }
        }
        Ok(contents)
    }
}

impl Source for Archive {
    fn open(&self, path: &str, consume: Consume) -> Result<(), PackageError> {
        match self.zip.clone().get_by_raw_name(path.as_bytes()) {
            Ok(mut entry) => consume(&mut entry),
            Err(ZipError::FileNotFound) => Err(PackageError::Missing { path: path.into() }),
            Err(error) => Err(bad_zip(&self.path, error)),
        }
    }
}

fn bad_zip(path: &Path, reason: impl ToString) -> PackageError {
    PackageError::BadZip { path: path.into(), reason: reason.to_string() }
}

/// A file whose clones each keep their own position.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<File>>,
    position: u64,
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
        Ok(count)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.at_position(|file| file.seek(to))?;
        Ok(self.position)
    }
}

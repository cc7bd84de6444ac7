//! Where a package's bytes come from. Nothing here is trusted: `Package` does the checking.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::file_list::check_count;
use super::{FILE_LIST, FileEntry, PackageError, SIGNATURE};

/// The size of each file but the list and its signature, by path.
pub(super) type Contents = BTreeMap<String, u64>;

/// Takes a file's bytes. A callback, because a zip's reader borrows from its archive.
pub(super) type Consume<'a> = &'a mut dyn FnMut(&mut dyn Read) -> Result<(), PackageError>;

/// Files by path.
pub(super) trait Source: Send + Sync {
    /// Opens a file for `consume`, or fails with [`PackageError::Missing`].
    fn open(&self, path: &str, consume: Consume) -> Result<(), PackageError>;

    /// Where a file is on the disk, if it is a file of its own.
    fn locate(&self, _path: &str) -> Option<PathBuf> {
        None
    }

    /// Reads a file whose size no signed list vouches for. `None` if it is not there.
    fn read_bounded(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, PackageError> {
        let mut bytes = Vec::new();
        let opened = self.open(path, &mut |reader| {
            let read = reader.take(limit + 1).read_to_end(&mut bytes);
            read.map(drop).map_err(PackageError::io("read", Path::new(path)))
        });
        match opened {
            Err(PackageError::Missing { .. }) => Ok(None),
            Err(error) => Err(error),
            Ok(()) if bytes.len() as u64 > limit => {
                Err(PackageError::OverLimit { what: format!("`{path}`"), limit, unit: "bytes" })
            }
            Ok(()) => Ok(Some(bytes)),
        }
    }
}

/// A source that can say what it holds.
pub(super) trait Container: Source {
    /// Fails on a link or a special file.
    fn contents(&self) -> Result<Contents, PackageError>;

    /// Gives listed files their names back, where the container has spelt them another way.
    fn mend_names(&mut self, _listed: &[FileEntry]) -> Result<(), PackageError> {
        Ok(())
    }
}

/// A package's folder.
pub(super) struct Folder(pub PathBuf);

impl Container for Folder {
    fn contents(&self) -> Result<Contents, PackageError> {
        let unreadable = |error: walkdir::Error| {
            let path = error.path().unwrap_or(&self.0).to_owned();
            let cause = error.into_io_error().unwrap_or_else(|| io::Error::other("links loop"));
            PackageError::Io { action: "read", path, cause }
        };
        let mut contents = Contents::new();
        for entry in WalkDir::new(&self.0).min_depth(1) {
            let entry = entry.map_err(unreadable)?;
            if entry.file_type().is_dir() {
                continue;
            }
            let path = self.package_path(entry.path())?;
            if !entry.file_type().is_file() {
                return Err(PackageError::NotAPlainFile { path });
            }
            if path != FILE_LIST && path != SIGNATURE {
                contents.insert(path, entry.metadata().map_err(unreadable)?.len());
                // Room for what a file manager adds beside each.
                check_count(contents.len() / 2)?;
            }
        }
        Ok(contents)
    }
}

impl Folder {
    fn package_path(&self, file: &Path) -> Result<String, PackageError> {
        let relative = file.strip_prefix(&self.0).expect("a walk stays under its root");
        match relative.to_str() {
            Some(path) => Ok(path.replace(std::path::MAIN_SEPARATOR, "/")),
            None => Err(PackageError::BadPath {
                path: relative.to_string_lossy().into_owned(),
                reason: "it is not UTF-8",
            }),
        }
    }
}

impl Source for Folder {
    fn locate(&self, path: &str) -> Option<PathBuf> {
        Some(self.0.join(path))
    }

    fn open(&self, path: &str, consume: Consume) -> Result<(), PackageError> {
        let file = self.0.join(path);
        // Looks before it opens, because opening a pipe would wait for ever.
        match fs::symlink_metadata(&file) {
            Ok(metadata) if metadata.is_file() => {
                consume(&mut File::open(&file).map_err(PackageError::io("read", &file))?)
            }
            Ok(_) => Err(PackageError::NotAPlainFile { path: path.into() }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(PackageError::Missing { path: path.into() })
            }
            Err(cause) => Err(PackageError::io("read", &file)(cause)),
        }
    }
}

/// Files that a caller supplies when asked.
pub(super) struct Fetched<F>(pub F);

impl<F: Fn(&str) -> io::Result<Vec<u8>> + Send + Sync> Source for Fetched<F> {
    fn open(&self, path: &str, consume: Consume) -> Result<(), PackageError> {
        let bytes = self.0(path).map_err(PackageError::io("fetch", Path::new(path)))?;
        consume(&mut bytes.as_slice())
    }
}

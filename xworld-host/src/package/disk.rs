//! Writing files so that a reader or a crash never finds half of one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::PackageError;

/// A hidden file beside `destination`, to be filled and then renamed to it.
pub(super) fn staged_file(destination: &Path, unix_mode: u32) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, unix_mode);
    #[cfg(not(unix))]
    let _ = unix_mode;
    let folder = destination.parent().unwrap_or(Path::new("."));
    tempfile::Builder::new().make_in(folder, |path| options.open(path))
}

/// Replaces the file at `path` in one step.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> Result<(), PackageError> {
    let write = || -> io::Result<()> {
        let mut file = staged_file(path, 0o666)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(PackageError::io("write", path))
}

/// Creates a file and its folders, lets `fill` write it, and waits until it is on the disk.
pub(super) fn write_synced(
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<(), PackageError>,
) -> Result<(), PackageError> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(PackageError::io("create", folder))?;
    }
    let mut file = File::create(path).map_err(PackageError::io("create", path))?;
    fill(&mut file)?;
    file.sync_all().map_err(PackageError::io("write", path))
}

/// Waits until the names in a folder are on the disk. Windows has no such call for folders.
pub(super) fn sync_folder(folder: &Path) -> Result<(), PackageError> {
    if cfg!(unix) {
        File::open(folder).and_then(|f| f.sync_all()).map_err(PackageError::io("sync", folder))?;
    }
    Ok(())
}

//! Writing files so that a reader or a crash never finds half of one.

use std::fs::File;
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
    replace_with(path, path, |file| file.write_all(bytes).map_err(PackageError::io("write", path)))
}

/// Lets `fill` write a file `beside` some other, and once that is on the disk, renames it to `path`.
pub(super) fn replace_with(
    path: &Path,
    beside: &Path,
    fill: impl FnOnce(&mut File) -> Result<(), PackageError>,
) -> Result<(), PackageError> {
    let mut file = staged_file(beside, 0o666).map_err(PackageError::io("write", path))?;
    fill(file.as_file_mut())?;
    let synced = file.as_file().sync_all();
    synced.and_then(|()| Ok(file.persist(path).map(drop)?)).map_err(PackageError::io("write", path))
}

pub(super) fn allow_absent(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// Waits until the names in a folder are on the disk. Windows has no such call for folders.
pub(super) fn sync_folder(folder: &Path) -> Result<(), PackageError> {
    if cfg!(unix) {
        File::open(folder).and_then(|f| f.sync_all()).map_err(PackageError::io("sync", folder))?;
    }
    Ok(())
}

//! Turning a folder into a package: listing its files, and signing the list.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use md5::Md5;
use sha2::{Digest, Sha256};
use xworld_shared::files::MAX_LIST_BYTES;

use super::file_list;
use super::source::{Container, Folder, Source};
use super::{FILE_LIST, FileEntry, Manifest, PackageError, SIGNATURE, SigningKey, disk, hashing};

/// What [`sign_folder`] signed.
#[derive(Debug)]
pub struct Signed {
    /// What `game.json` says.
    pub manifest: Manifest,
    /// The files that were added, changed or removed since `files.txt` was last written.
    pub changed: Vec<String>,
}

/// Writes `files.txt` for the files in a folder, which needs a valid `game.json`.
pub fn write_file_list(folder: impl AsRef<Path>) -> Result<(), PackageError> {
    let folder = Folder(folder.as_ref().into());
    Manifest::read_unverified(&folder)?;
    disk::replace(&folder.0.join(FILE_LIST), file_list::render(&list(&folder)?).as_bytes())
}

/// Writes `files.txt` and its signature for the files that are in a folder now.
///
/// An earlier list is not taken on trust: checking it costs the same pass as writing it, and
/// whoever could change a file could have changed the unsigned list too.
pub fn sign_folder(folder: impl AsRef<Path>, key: &SigningKey) -> Result<Signed, PackageError> {
    let folder = Folder(folder.as_ref().into());
    let manifest = Manifest::read_unverified(&folder)?;
    let text = file_list::render(&list(&folder)?);
    let changed = match folder.read_bounded(FILE_LIST, MAX_LIST_BYTES)? {
        Some(earlier) => changed_paths(&String::from_utf8_lossy(&earlier), &text),
        None => Vec::new(),
    };
    disk::replace(&folder.0.join(FILE_LIST), text.as_bytes())?;
    disk::replace(&folder.0.join(SIGNATURE), &key.sign(text.as_bytes()))?;
    Ok(Signed { manifest, changed })
}

/// Whether a file or folder must stay out of a package: it is hidden, a private key, or left
/// behind by an editor or a file manager.
pub fn is_litter(path: &Path) -> bool {
    const ENDINGS: [&str; 8] = ["~", ".swp", ".swo", ".bak", ".orig", ".tmp", ".pem", ".key"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with('.')
        || (name.starts_with('#') && name.ends_with('#'))
        || name == "node_modules"
        || is_file_managers(&name)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (path.is_file() && starts_like_a_private_key(path))
}

/// Whether a path is, or is under, something that Finder or Explorer adds unasked.
pub(super) fn is_file_managers(path: &str) -> bool {
    const NAMES: [&str; 4] = [".ds_store", "thumbs.db", "desktop.ini", "__macosx"];
    path.split('/').any(|name| {
        name.starts_with("._") || NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
    })
}

/// A key can have any name. A file that can't be read fails later, when it is hashed or copied.
fn starts_like_a_private_key(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_ok() && start.contains("-----BEGIN ") && start.contains("PRIVATE KEY-----")
}

fn list(folder: &Folder) -> Result<Vec<FileEntry>, PackageError> {
    let contents = folder.contents()?;
    file_list::check_count(contents.len())?;
    for path in contents.keys() {
        let mut parts = Path::new(path).ancestors().filter(|part| part.file_name().is_some());
        if parts.any(|part| is_litter(&folder.0.join(part))) {
            return Err(PackageError::Litter { path: path.clone() });
        }
        file_list::check_path(path)?;
    }
    file_list::check_together(contents.iter().map(|(path, size)| (path.as_str(), *size)))?;
    let paths: Vec<&String> = contents.keys().collect();
    hashing::map_files(&paths, contents.values().sum(), |path| describe(folder, path))
}

fn describe(folder: &Folder, path: &str) -> Result<FileEntry, PackageError> {
    let (mut md5, mut sha256, mut size) = (Md5::new(), Sha256::new(), 0);
    folder.open(path, &mut |reader| {
        size = hashing::stream(reader, path, |chunk| {
            md5.update(chunk);
            sha256.update(chunk);
            Ok(())
        })?;
        Ok(())
    })?;
    let (md5, sha256) = (md5.finalize().into(), sha256.finalize().into());
    Ok(FileEntry { path: path.into(), size, md5, sha256 })
}

fn changed_paths(earlier: &str, now: &str) -> Vec<String> {
    let [earlier, now] = [earlier, now].map(|list| list.lines().collect::<BTreeSet<_>>());
    let paths = earlier.symmetric_difference(&now).filter_map(|line| line.rsplit_once('\t'));
    paths.map(|(_, path)| path).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
}

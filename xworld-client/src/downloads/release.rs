//! A release whose files are in the cache.

use std::fs;
use std::path::PathBuf;

use semver::Version;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use xworld_shared::FRAMEWORK_VERSION;
use xworld_shared::files::FileEntry;

use super::cache::Cache;
use super::{DownloadError, MANIFEST};

/// One version of a game, as its players get it. See [`Downloader::fetch`](super::Downloader::fetch).
#[derive(Clone, Debug)]
pub struct Release {
    pub(super) version: u32,
    pub(super) manifest: Map<String, Value>,
    pub(super) files: Vec<FileEntry>,
    pub(super) cache: Cache,
}

impl Release {
    /// The version to queue with.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// A field of its `game.json`, such as `title`.
    pub fn setting(&self, name: &str) -> Option<&Value> {
        setting(&self.manifest, name)
    }

    /// Everything under `client/`, sorted by path.
    pub fn files(&self) -> &[FileEntry] {
        &self.files
    }

    /// Reads a file, such as `client/map.png`, and checks it once more.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, DownloadError> {
        read_checked(&self.cache, self.file(path)?)
    }

    /// Where a file is, for an engine that loads by path. It was checked when it was fetched.
    pub fn locate(&self, path: &str) -> Result<PathBuf, DownloadError> {
        Ok(self.cache.path(self.file(path)?))
    }

    fn file(&self, path: &str) -> Result<&FileEntry, DownloadError> {
        let at = self.files.binary_search_by(|file| file.path.as_str().cmp(path));
        at.map(|at| &self.files[at]).map_err(|_| DownloadError::Unlisted { file: path.into() })
    }
}

pub(super) fn read_checked(cache: &Cache, file: &FileEntry) -> Result<Vec<u8>, DownloadError> {
    let path = cache.path(file);
    let bytes = fs::read(&path).map_err(DownloadError::cache(&path))?;
    let is_sound = Sha256::digest(&bytes)[..] == file.sha256;
    is_sound.then_some(bytes).ok_or_else(|| DownloadError::Tampered { file: file.path.clone() })
}

fn setting<'a>(manifest: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    manifest
        .iter()
        .find(|(key, _)| key.replace('-', "").eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

pub(super) fn check_manifest(
    json: &[u8],
    game: &str,
    version: u32,
) -> Result<Map<String, Value>, DownloadError> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let manifest =
        serde_json::from_slice(json).map_err(|_| DownloadError::Incompatible { file: MANIFEST })?;
    let field = |name| setting(&manifest, name).unwrap_or(&Value::Null);
    // An old release, or another game's, has a good signature too.
    if field("gameId") != game || *field("version") != version {
        return Err(DownloadError::WrongRelease { game: game.into(), version });
    }
    let needed = field("minFrameworkVersion").as_str().unwrap_or("0.0.0");
    match (Version::parse(needed), Version::parse(FRAMEWORK_VERSION)) {
        (Ok(needed), Ok(own)) if needed.cmp_precedence(&own).is_le() => Ok(manifest),
        _ => Err(DownloadError::Outdated { needed: needed.into(), own: FRAMEWORK_VERSION }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_must_be_this_releases_and_need_no_later_client() {
        let check = |version, needed: &str| {
            let json =
                format!(r#"{{"GameId": "duel", "version": 3, "minFrameworkVersion": "{needed}"}}"#);
            check_manifest(json.as_bytes(), "duel", version)
        };
        check(3, FRAMEWORK_VERSION).unwrap();
        assert!(matches!(check(4, "0.0.1"), Err(DownloadError::WrongRelease { .. })));
        assert!(check(3, "99.0.0").unwrap_err().to_string().ends_with("update it"));
    }
}

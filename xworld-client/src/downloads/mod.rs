//! Downloading a release. No byte of it is handed on before its hash has been checked against a
//! file list that a trusted key signed.

mod cache;
mod error;
mod release;
mod transfer;

pub use error::DownloadError;
pub use release::Release;

use std::ops::ControlFlow;
use std::path::PathBuf;

use ed25519_dalek::pkcs8::DecodePublicKey;
use ed25519_dalek::{Signature, VerifyingKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use xworld_shared::files::{FileEntry, HEADER, MAX_LIST_BYTES, parse_hex};

use crate::Endpoint;
use cache::Cache;
use transfer::{Transfer, with_retries};

const LIST: &str = "files.txt";
const MANIFEST: &str = "game.json";

/// Fetches releases into a folder, which keeps them between runs and can be shared by processes.
/// Only files that it lacks are fetched, and a download that was cut off goes on where it stopped.
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use xworld_client::{Client, Downloader, Endpoint};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let endpoint = Endpoint::new("https://games.example.com")?;
/// let downloader = Downloader::new(&endpoint, "cache");
/// let version = downloader.offered("duel", "")?;
/// let release = downloader.fetch("duel", version, |loaded| {
///     println!("{} of {} bytes", loaded.bytes, loaded.total);
///     ControlFlow::Continue(())
/// })?;
/// let map = release.read("client/map.png")?;
/// Client::new(endpoint, "Player", "")?.queue("duel", release.version());
/// # Ok(())
/// # }
/// ```
pub struct Downloader {
    server: String,
    agent: ureq::Agent,
    cache: Cache,
    /// With none, the server's are trusted.
    keys: Vec<VerifyingKey>,
}

/// How far a download has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loaded {
    /// The bytes that are there, whether they were cached or have been fetched.
    pub bytes: u64,
    /// The size of all the release's files for clients.
    pub total: u64,
}

#[derive(Deserialize)]
struct Catalogue {
    keys: Vec<String>,
    games: Vec<Offered>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Offered {
    game_id: String,
    version: u32,
}

#[derive(Deserialize)]
struct Description {
    list: List,
    signature: String,
    cdn: Option<String>,
}

#[derive(Deserialize)]
struct List {
    size: u64,
    sha256: String,
}

impl Downloader {
    /// One that trusts the keys that the server does, and keeps up to 1 GiB in `cache`.
    pub fn new(endpoint: &Endpoint, cache: impl Into<PathBuf>) -> Downloader {
        let cache = Cache { dir: cache.into(), limit_bytes: 1 << 30 };
        Downloader {
            server: endpoint.url().into(),
            agent: endpoint.http().build().into(),
            cache,
            keys: Vec::new(),
        }
    }

    /// Trusts this key, which is the text of a `.pub` file, and not the server's. Call it once for each.
    pub fn trust(mut self, pem: &str) -> Result<Downloader, DownloadError> {
        let key = VerifyingKey::from_public_key_pem(pem.trim_start_matches('\u{feff}').trim());
        self.keys.push(key.map_err(|_| DownloadError::NotAKey)?);
        Ok(self)
    }

    /// Past this, the files that were used longest ago go. The release just fetched always stays.
    pub fn cache_limit(mut self, bytes: u64) -> Downloader {
        self.cache.limit_bytes = bytes;
        self
    }

    /// The version that the player with this token gets. For a new guest, the token is empty.
    pub fn offered(&self, game: &str, token: &str) -> Result<u32, DownloadError> {
        let games = self.ask::<Catalogue>("games", token)?.games;
        let offered = games.into_iter().find(|offered| offered.game_id == game);
        offered
            .map(|offered| offered.version)
            .ok_or_else(|| DownloadError::UnknownGame(game.into()))
    }

    /// Blocks until a version's files for clients are all in the cache, and verified. `progress` is
    /// called from several threads, one at a time, and can cancel.
    pub fn fetch(
        &self,
        game: &str,
        version: u32,
        progress: impl FnMut(Loaded) -> ControlFlow<()> + Send,
    ) -> Result<Release, DownloadError> {
        if !game.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(DownloadError::UnknownGame(game.into()));
        }
        let Description { list, signature, cdn } =
            self.ask(&format!("games/{game}/versions/{version}"), "")?;
        let transfer = Transfer::new(&self.agent, &self.cache, game, &self.server, cdn.as_deref());
        let sha256 = parse_hex(&list.sha256).filter(|_| list.size <= MAX_LIST_BYTES);
        let sha256 = sha256.ok_or(DownloadError::Tampered { file: LIST.into() })?;
        let list = FileEntry { path: LIST.into(), size: list.size, md5: [0; 16], sha256 };
        let mut files = self.signed_files(&transfer.read(&list)?, &signature)?;

        let manifest = files.iter().find(|file| file.path == MANIFEST).cloned();
        let manifest = manifest.ok_or(DownloadError::Unlisted { file: MANIFEST.into() })?;
        let fields = release::check_manifest(&transfer.read(&manifest)?, game, version)?;
        files.retain(FileEntry::is_for_clients);
        let fetched = transfer.fetch_all(&files, progress);
        self.cache.trim(files.iter().chain([&list, &manifest]));
        fetched.map(|()| Release { version, manifest: fields, files, cache: self.cache.clone() })
    }

    fn signed_files(&self, list: &[u8], signature: &str) -> Result<Vec<FileEntry>, DownloadError> {
        let mut keys = self.keys.clone();
        if keys.is_empty() {
            let servers = self.ask::<Catalogue>("games", "")?.keys;
            keys.extend(
                servers.iter().filter_map(|key| VerifyingKey::from_bytes(&parse_hex(key)?).ok()),
            );
        }
        let signature = parse_hex(signature).map(|bytes| Signature::from_bytes(&bytes));
        signature
            .filter(|signature| keys.iter().any(|key| key.verify_strict(list, signature).is_ok()))
            .ok_or(DownloadError::Untrusted)?;
        let unknown = || DownloadError::Incompatible { file: LIST };
        let mut lines = str::from_utf8(list).map_err(|_| unknown())?.lines();
        lines.next().filter(|header| *header == HEADER).ok_or_else(unknown)?;
        lines.map(|line| FileEntry::parse(line).map_err(|_| unknown())).collect()
    }

    fn ask<T: DeserializeOwned>(&self, route: &str, token: &str) -> Result<T, DownloadError> {
        let file = format!("api/{route}");
        with_retries(|_| {
            let mut request = self.agent.get(format!("{}/{file}", self.server));
            if !token.is_empty() {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = request.call().map_err(|cause| DownloadError::failed(&file, cause))?;
            let json = DownloadError::unless_ok(&file, response)?.body_mut().read_to_vec();
            serde_json::from_slice(&json.map_err(|cause| DownloadError::failed(&file, cause))?)
                .map_err(|cause| DownloadError::failed(&file, cause))
        })
    }
}

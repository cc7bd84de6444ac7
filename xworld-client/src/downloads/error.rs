//! Why a release could not be had.

use std::io;
use std::path::{Path, PathBuf};

use ureq::Body;
use ureq::http::Response;

/// Why a download failed. Releases that were fetched earlier are as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DownloadError {
    #[error("the server does not offer `{0}`")]
    UnknownGame(String),
    /// Another version has most likely taken its place: ask which is offered, and fetch that.
    #[error("cannot download `{file}`: its release is not on the server")]
    Gone { file: String },
    #[error("cannot download `{file}`: {cause}")]
    Failed { file: String, cause: String },
    #[error("`{file}` is not the file that was signed")]
    Tampered { file: String },
    #[error("`files.txt.sig` is not a trusted key's signature of `files.txt`")]
    Untrusted,
    #[error("`{file}` is not in `files.txt`")]
    Unlisted { file: String },
    #[error("`game.json` is not that of `{game}` version {version}")]
    WrongRelease { game: String, version: u32 },
    #[error("`{file}` has an unknown format; update this program")]
    Incompatible { file: &'static str },
    #[error("the game needs XWorld {needed}, but this program has {own}; update it")]
    Outdated { needed: String, own: &'static str },
    #[error("cannot use the cache at `{}`: {cause}", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error("that is not an Ed25519 public key in SPKI PEM")]
    NotAKey,
    #[error("the download was cancelled")]
    Cancelled,
}

impl DownloadError {
    pub(super) fn failed(file: &str, cause: impl ToString) -> DownloadError {
        DownloadError::Failed { file: file.into(), cause: cause.to_string() }
    }

    /// For `map_err`.
    pub(super) fn cache(path: &Path) -> impl Fn(io::Error) -> DownloadError {
        |cause| DownloadError::Cache { path: path.into(), cause }
    }

    pub(super) fn unless_ok(
        file: &str,
        response: Response<Body>,
    ) -> Result<Response<Body>, DownloadError> {
        match response.status().as_u16() {
            200 | 206 => Ok(response),
            404 => Err(DownloadError::Gone { file: file.into() }),
            status => Err(DownloadError::failed(file, format!("HTTP {status}"))),
        }
    }
}

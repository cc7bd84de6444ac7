//! Why a release or a change of channels was refused.

use std::path::PathBuf;

use crate::package::PackageError;

/// Why a game's releases were not changed. They are as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum ReleaseError {
    /// The package was refused or could not be read, or the store could not be written.
    #[error(transparent)]
    Package(#[from] PackageError),
    /// The number belongs to other files, or to another key's signature.
    #[error("version {version} of `{game}` is already published, with other contents")]
    VersionTaken { game: String, version: u32 },
    /// The number is taken by a copy that no longer verifies.
    #[error("the published copy in `{}` is damaged: {cause}", folder.display())]
    Damaged { folder: PathBuf, cause: Box<PackageError> },
    /// Running rooms or their clients could not carry on under the new version.
    #[error("version {stable} of `{game}` cannot be patched live: {reason}")]
    NotLive { game: String, stable: u32, reason: String },
    /// The version would have been offered, but does not load.
    #[error("{0}")]
    DoesNotStart(String),
    /// The upload lacks a file, or is no longer there. Beginning it again mends that.
    #[error("the upload is not whole: {0}")]
    Incomplete(String),
    /// The files would not fit.
    #[error("the release needs {needed} bytes, and the disk has {spare} to spare")]
    NoSpace { needed: u64, spare: u64 },
    /// The game has no releases.
    #[error("`{0}` has no releases")]
    UnknownGame(String),
    /// The version has no folder.
    #[error("`{game}` has no version {version}")]
    UnknownVersion { game: String, version: u32 },
    /// There is no canary to promote or to change.
    #[error("`{0}` has no canary")]
    NoCanary(String),
    /// Withdrawing it would leave nothing on offer.
    #[error("`{game}` has no other version to go back to from {version}")]
    NothingEarlier { game: String, version: u32 },
    /// The request makes no sense as the channels stand.
    #[error("{0}")]
    Invalid(String),
    /// `releases.json` is not as XWorld writes it.
    #[error("cannot read `{}`: {reason}", path.display())]
    BadLedger { path: PathBuf, reason: String },
    /// A server cannot do it just now.
    #[error("{0}")]
    Unavailable(String),
}

impl ReleaseError {
    /// Its `code` in the admin API.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Package(PackageError::Untrusted { .. }) => "untrusted",
            Self::Package(PackageError::KeyNotForGame { .. }) => "key-not-for-game",
            Self::Package(PackageError::NewerFramework { .. }) => "newer-framework",
            Self::Package(PackageError::AbiMismatch { .. }) => "abi-mismatch",
            Self::Package(PackageError::NoLibrary { .. }) => "no-library",
            Self::Package(PackageError::Io { .. }) | Self::BadLedger { .. } => "disk",
            Self::Package(_) => "bad-package",
            Self::VersionTaken { .. } => "version-taken",
            Self::Damaged { .. } => "damaged",
            Self::NotLive { .. } => "not-live",
            Self::DoesNotStart(_) => "does-not-start",
            Self::Incomplete(_) => "incomplete",
            Self::NoSpace { .. } => "no-space",
            Self::UnknownGame(_) => "unknown-game",
            Self::UnknownVersion { .. } => "unknown-version",
            Self::NoCanary(_) => "no-canary",
            Self::NothingEarlier { .. } => "nothing-earlier",
            Self::Invalid(_) => "invalid",
            Self::Unavailable(_) => "unavailable",
        }
    }
}

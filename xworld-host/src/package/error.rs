//! Why a package was refused.

use std::io;
use std::path::{Path, PathBuf};

use super::ManifestError;

/// Why a package could not be listed, signed, verified or read.
///
/// Each message is complete: it includes that of any error underneath.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum PackageError {
    /// The operating system refused an operation.
    #[error("cannot {action} `{}`: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// The folder or zip lacks a file that every package has at its root.
    #[error("`{}` is not a package: it has no `{missing}`", path.display())]
    NotAPackage { path: PathBuf, missing: &'static str },
    /// The file is not a zip that can be read.
    #[error("cannot read `{}` as a zip: {reason}", path.display())]
    BadZip { path: PathBuf, reason: String },
    /// There is no `files.txt.sig`.
    #[error("the package is not signed: it has no signature file, `files.txt.sig`")]
    Unsigned,
    /// `files.txt.sig` has the wrong length.
    #[error("the signature in `files.txt.sig` is not 64 bytes long")]
    MalformedSignature,
    /// An Ed25519 signature doesn't name its key, so the two causes can't be told apart.
    #[error(
        "the signature matches no trusted key ({trusted} tried): \
         another key made it, or `files.txt` has changed since"
    )]
    Untrusted { trusted: usize },
    /// The signer is trusted, but only for other games.
    #[error("the key {signer} is not trusted for `{game}`, only for other games")]
    KeyNotForGame { game: String, signer: String },
    /// `files.txt` breaks its format.
    #[error("`files.txt`, line {line}: {reason}")]
    MalformedFileList { line: usize, reason: &'static str },
    /// A path leaves the package, or would not mean the same on every system.
    #[error("the path `{}` is not allowed in a package: {reason}", path.replace(char::is_control, "\u{fffd}"))]
    BadPath { path: String, reason: &'static str },
    /// Two paths would be one file on Windows or macOS.
    #[error("`{first}` and `{second}` differ only by letter case")]
    CaseClash { first: String, second: String },
    /// A link, device or pipe stands where a file should.
    #[error("`{path}` is a link or a special file, and a package holds only plain files")]
    NotAPlainFile { path: String },
    /// The folder to be signed holds something that was not meant to be released.
    #[error("`{path}` is a key, a hidden file or an editor's leftover")]
    Litter { path: String },
    /// A size or a count is past its limit.
    #[error("{what} is over the limit of {limit} {unit}")]
    OverLimit { what: String, limit: u64, unit: &'static str },
    /// A listed file is not there.
    #[error("`{path}` is listed in `files.txt` but is missing")]
    Missing { path: String },
    /// A file that is there, or was asked for, is not in the signed list.
    #[error("`{path}` is not listed in `files.txt`")]
    Unlisted { path: String },
    /// A file differs from its line in the signed list.
    #[error("`{path}` has changed since it was signed: its size or SHA-256 hash does not match")]
    Changed { path: String },
    /// `game.json` is wrong.
    #[error("`game.json`: {0}")]
    Manifest(ManifestError),
    /// A store's folder is named for another game or version than the one inside it.
    #[error(
        "the folder `{}` disagrees with its `game.json`, which has gameId `{game}` and version {version}",
        folder.display()
    )]
    WrongFolder { folder: PathBuf, game: String, version: u32 },
    /// The game asks for a later XWorld.
    #[error("`{game}` needs XWorld {needed} (`minFrameworkVersion`), but this is XWorld {host}")]
    NewerFramework { game: String, needed: String, host: &'static str },
    /// The game's library speaks another ABI.
    #[error("`{game}` was built for ABI {built}, but this host runs ABI {host}")]
    AbiMismatch { game: String, built: u32, host: u32 },
    /// Nothing under `server/` can run here. `available` holds the triples that have the library.
    #[error(
        "`{game}` has no server library `{assembly}` for {target}; it has one for: {}",
        if available.is_empty() { "none".to_owned() } else { available.join(", ") }
    )]
    NoLibrary { game: String, assembly: String, target: &'static str, available: Vec<String> },
}

impl PackageError {
    /// For `map_err`: says what was being done to which file.
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}

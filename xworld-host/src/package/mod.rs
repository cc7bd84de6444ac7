//! Packages: one version of a game, signed, as a folder or a zip.
//!
//! The signature covers `files.txt`, and `files.txt` covers every other file. A [`Package`] exists
//! only once a trusted key's signature has been checked, and it hands out only bytes that match the
//! signed list. A [`Store`] is the folder of published packages that a server reads.
//!
//! Everything here is synchronous, and nothing prints or reads the environment.
//!
//! ```
//! use xworld_host::package::{self, Package, PublishOptions, SigningKey, Store, TrustedKeys};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (built, games) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! # let (built, games) = (built.path(), games.path());
//! # std::fs::write(built.join("game.json"), package::Manifest::new("duel", 1).to_json())?;
//! let key = SigningKey::generate()?;
//! package::sign_folder(built, &key)?;
//!
//! let trusted = TrustedKeys::from_iter([key.public_key()]);
//! let store = Store::new(games);
//! store.publish(&Package::verify(built, &trusted)?, PublishOptions::default())?;
//! assert_eq!(store.versions("duel")?, [1]);
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "zip")]
mod archive;
mod disk;
mod error;
mod fields;
mod file_list;
mod hashing;
mod keys;
mod listing;
mod manifest;
mod matching;
mod signing;
mod source;
mod store;
#[cfg(test)]
mod tests;
mod verified;

#[cfg(feature = "zip")]
pub use archive::pack_folder;
pub use error::PackageError;
pub use file_list::{MAX_FILES, MAX_PACKAGE_BYTES, MAX_PATH_BYTES};
pub use keys::{KeyError, PublicKey, SigningKey, TrustedKeys};
pub use manifest::{Manifest, ManifestError, WhenAbsent, is_game_id};
pub use matching::{GameOption, Matching, Mode};
pub use signing::{Signed, is_litter, sign_folder, write_file_list};
#[cfg(feature = "server")]
pub(crate) use store::Stamp;
pub use store::{
    Action, Audience, Canary, Change, Order, PublishOptions, Published, Release, ReleaseError,
    Releases, Standing, Store, Transfer, Upload,
};
pub use verified::Package;
pub use xworld_shared::files::FileEntry;

/// The path of the manifest in a package.
pub const MANIFEST: &str = "game.json";
/// The path of the list of a package's other files.
pub const FILE_LIST: &str = "files.txt";
/// The path of the signature of the file list.
pub const SIGNATURE: &str = "files.txt.sig";
/// The path of the description of what clients and the game say to each other.
pub const SCHEMA: &str = "client/schema.json";
/// The tables that players get.
pub const CLIENT_TABLES: &str = "client/tables.bin";
/// The tables that they do not.
pub const SERVER_TABLES: &str = "server/tables.bin";
/// The target triple of this program, which names the folder under `server/` that it loads from.
pub const HOST_TARGET: &str = env!("XWORLD_HOST_TARGET");

//! The fixture games: their messages, and signed packages of them.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;
use xworld_host::package::{HOST_TARGET, MANIFEST, Manifest, SigningKey, sign_folder};

use super::cli::{KEY, package};

#[path = "../../games/faulty/src/protocol.rs"]
pub mod faulty;
#[path = "../../games/huddle/src/protocol.rs"]
pub mod huddle;
#[path = "../../games/tally/src/protocol.rs"]
pub mod tally;

/// Any version of `tally`, in milliseconds: it is version 1 with another number in its library.
pub fn tally_version(version: u32) -> Variant {
    let stamp = |version| format!("tally-version={version:010}").into_bytes();
    let variant = Variant::of(&package("tests/games/tally", 1), |game| game.version = version);
    let (mut library, first) = (fs::read(variant.library()).unwrap(), stamp(1));
    let at = library.windows(first.len()).position(|bytes| bytes == first).unwrap();
    library[at..][..first.len()].copy_from_slice(&stamp(version));
    variant.replace_library(&library);
    variant
}

/// `huddle`, under any number.
pub fn huddle_with(version: u32, change: impl FnOnce(&mut Manifest)) -> Variant {
    Variant::of(&package("tests/games/huddle", 1), |game| {
        game.version = version;
        change(game);
    })
}

/// A changed copy of a package, signed by the same key. Dropping it deletes it.
pub struct Variant {
    _games: TempDir,
    folder: PathBuf,
}

impl Variant {
    pub fn of(package: &Path, change: impl FnOnce(&mut Manifest)) -> Self {
        let mut manifest = Manifest::parse(&fs::read(package.join(MANIFEST)).unwrap()).unwrap();
        change(&mut manifest);
        let games = tempfile::tempdir().unwrap();
        let folder = games.path().join(&manifest.game_id).join(manifest.version.to_string());
        copy_folder(package, &folder);
        fs::write(folder.join(MANIFEST), manifest.to_json()).unwrap();
        let variant = Self { _games: games, folder };
        variant.sign();
        variant
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// The path of the server's library.
    pub fn library(&self) -> PathBuf {
        let mut files = fs::read_dir(self.folder.join("server").join(HOST_TARGET)).unwrap();
        files.next().unwrap().unwrap().path()
    }

    pub fn replace_library(&self, bytes: &[u8]) {
        fs::write(self.library(), bytes).unwrap();
        // Apple's processors run only code that matches its own signature.
        #[cfg(target_os = "macos")]
        std::process::Command::new("codesign").arg("-fs-").arg(self.library()).output().unwrap();
        self.sign();
    }

    /// Writes these under `client/`, and signs it again.
    pub fn with_assets(
        self,
        assets: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
    ) -> Self {
        for (name, bytes) in assets {
            fs::write(self.folder.join("client").join(name), bytes).unwrap();
        }
        self.sign();
        self
    }

    pub fn sign(&self) {
        sign_folder(&self.folder, &SigningKey::load(&*KEY).unwrap()).unwrap();
    }
}

/// Bytes that do not compress.
pub fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let (mut rng, mut noise) =
        (xworld_shared::Rng::from_number(seed), vec![0; bytes.next_multiple_of(8)]);
    noise.as_chunks_mut().0.iter_mut().for_each(|word| *word = rng.bits().to_le_bytes());
    noise.truncate(bytes);
    noise
}

pub fn copy_folder(from: &Path, to: &Path) {
    for entry in WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy).unwrap();
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

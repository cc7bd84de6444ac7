//! A small package on disk, and the tests that use it.

#[cfg(feature = "zip")]
mod archive;
mod channels;
mod file_list;
mod keys;
mod manifest;
mod store;
mod verified;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;

/// Asserts that a result is an error of some shape, and shows it if not.
macro_rules! assert_refused {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern)),
        }
    };
}
use assert_refused;

fn key() -> SigningKey {
    SigningKey::from_bytes(&[1; 32])
}

fn trusted() -> TrustedKeys {
    TrustedKeys::from_iter([key().public_key()])
}

struct Fixture(TempDir);

impl Fixture {
    /// Version 1 of `duel`, signed.
    fn new() -> Self {
        Self::with(&Manifest::new("duel", 1))
    }

    fn with(manifest: &Manifest) -> Self {
        use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
        let fixture = Self(tempfile::tempdir().unwrap());
        fixture.write(MANIFEST, manifest.to_json());
        fixture.write(&format!("server/{HOST_TARGET}/{DLL_PREFIX}duel{DLL_SUFFIX}"), "library");
        fixture.write("client/main.js", "script");
        fixture.sign();
        fixture
    }

    fn dir(&self) -> &Path {
        self.0.path()
    }

    fn path(&self, path: &str) -> PathBuf {
        self.dir().join(path)
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    fn sign(&self) -> Signed {
        sign_folder(self.dir(), &key()).unwrap()
    }

    fn verify(&self) -> Result<Package, PackageError> {
        Package::verify(self.dir(), &trusted())
    }

    fn package(&self) -> Package {
        self.verify().unwrap()
    }
}

//! Ed25519 keys, in the PEM forms that OpenSSL reads and writes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signature, Signer, VerifyingKey};

use super::PackageError;
use super::disk::staged_file;
use super::file_list::Hex;

/// The secret that signs packages.
#[derive(Clone)]
pub struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    /// Makes a key from the operating system's randomness.
    pub fn generate() -> Result<Self, KeyError> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|cause| KeyError::Random(cause.to_string()))?;
        Ok(Self::from_bytes(&seed))
    }

    /// The key that has these secret bytes.
    pub fn from_bytes(secret: &[u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(secret))
    }

    /// Parses PKCS#8 PEM. `None` if it is anything but an unencrypted Ed25519 private key.
    pub fn from_pem(pem: &str) -> Option<Self> {
        ed25519_dalek::SigningKey::from_pkcs8_pem(trim_pem(pem)).ok().map(Self)
    }

    /// Reads a PKCS#8 PEM file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, KeyError> {
        let path = path.as_ref();
        Self::from_pem(&read_pem(path)?).ok_or_else(|| KeyError::NotPrivate { path: path.into() })
    }

    /// Writes a PKCS#8 PEM file with mode 0600. It appears whole, and never replaces a file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), KeyError> {
        // With the public key included this would be PKCS#8 v2, which needs OpenSSL 3.5.
        let secret = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        let pem = secret.to_pkcs8_pem(LineEnding::LF).expect("32 bytes always encode");
        write_new(path.as_ref(), &pem, 0o600)
    }

    /// The half that verifies this key's signatures.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey(for {})", self.public_key())
    }
}

/// The half of a key that can be handed out. It displays as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    /// Parses SPKI PEM. `None` if it is anything but an Ed25519 public key.
    pub fn from_pem(pem: &str) -> Option<Self> {
        VerifyingKey::from_public_key_pem(trim_pem(pem)).ok().map(Self)
    }

    /// Reads an SPKI PEM file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, KeyError> {
        let path = path.as_ref();
        Self::from_pem(&read_pem(path)?).ok_or_else(|| KeyError::NotPublic { path: path.into() })
    }

    /// The key as SPKI PEM.
    pub fn to_pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect("32 bytes always encode")
    }

    /// Writes an SPKI PEM file. It appears whole, and never replaces a file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), KeyError> {
        write_new(path.as_ref(), &self.to_pem(), 0o644)
    }

    /// Reads what it displays as.
    pub fn from_hex(hex: &str) -> Option<Self> {
        VerifyingKey::from_bytes(&xworld_shared::files::parse_hex(hex)?).ok().map(Self)
    }

    /// The raw key, as WebCrypto imports it.
    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    pub(crate) fn has_signed(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        self.0.verify_strict(message, &Signature::from_bytes(signature)).is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Hex(self.0.as_bytes()).fmt(f)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}

/// The keys whose packages are accepted. The default trusts nobody.
#[derive(Clone, Debug, Default)]
pub struct TrustedKeys {
    keys: Vec<PublicKey>,
    /// A key, and the one game that it is trusted for or else `None` for all.
    grants: Vec<(PublicKey, Option<String>)>,
}

impl TrustedKeys {
    /// Trusts one more key, for every game.
    pub fn insert(&mut self, key: PublicKey) {
        self.grant(key, None);
    }

    /// Trusts a key for one more game.
    pub fn insert_for(&mut self, key: PublicKey, game: &str) {
        self.grant(key, Some(game.into()));
    }

    fn grant(&mut self, key: PublicKey, game: Option<String>) {
        if !self.keys.contains(&key) {
            self.keys.push(key);
        }
        self.grants.push((key, game));
    }

    /// Whether `key` may sign `game`.
    pub fn allows(&self, key: PublicKey, game: &str) -> bool {
        self.grants
            .iter()
            .any(|(own, only)| *own == key && only.as_ref().is_none_or(|only| only == game))
    }

    pub(crate) fn check(&self, signer: PublicKey, game: &str) -> Result<(), PackageError> {
        if self.allows(signer, game) {
            Ok(())
        } else if self.keys.contains(&signer) {
            Err(PackageError::KeyNotForGame { game: game.into(), signer: signer.to_string() })
        } else {
            Err(PackageError::Untrusted { trusted: self.keys.len() })
        }
    }

    /// The keys, whatever they are trusted for, in the order they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &PublicKey> {
        self.keys.iter()
    }

    /// Whether every package would be refused.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The trusted key that made this signature, if one did.
    pub(super) fn signer(&self, message: &[u8], signature: &[u8; 64]) -> Option<PublicKey> {
        self.iter().find(|key| key.has_signed(message, signature)).copied()
    }
}

impl FromIterator<PublicKey> for TrustedKeys {
    fn from_iter<I: IntoIterator<Item = PublicKey>>(keys: I) -> Self {
        let mut trusted = Self::default();
        keys.into_iter().for_each(|key| trusted.insert(key));
        trusted
    }
}

/// Why a key could not be made, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum KeyError {
    /// The operating system refused an operation.
    #[error("cannot {action} the key `{}`: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// Saving would have replaced a file.
    #[error("`{}` already exists, and a key is never overwritten", path.display())]
    Exists { path: PathBuf },
    /// The file holds something else.
    #[error("`{}` is not an Ed25519 private key in unencrypted PKCS#8 PEM", path.display())]
    NotPrivate { path: PathBuf },
    /// The file holds something else.
    #[error("`{}` is not an Ed25519 public key in SPKI PEM", path.display())]
    NotPublic { path: PathBuf },
    /// The operating system has no randomness to give.
    #[error("cannot get random bytes for a key: {0}")]
    Random(String),
}

/// Editors and secret stores add a BOM or blank lines, which the strict PEM parser refuses.
fn trim_pem(pem: &str) -> &str {
    pem.trim_start_matches('\u{feff}').trim()
}

fn read_pem(path: &Path) -> Result<String, KeyError> {
    match fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) => Err(KeyError::Io { action: "read", path: path.into(), cause }),
    }
}

fn write_new(path: &Path, pem: &str, unix_mode: u32) -> Result<(), KeyError> {
    let write = || -> io::Result<()> {
        let mut file = staged_file(path, unix_mode)?;
        file.write_all(pem.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        Ok(())
    };
    write().map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => KeyError::Exists { path: path.into() },
        _ => KeyError::Io { action: "write", path: path.into(), cause },
    })
}

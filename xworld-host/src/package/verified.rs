//! A package whose signature has been checked.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fmt, fs, io};

use sha2::{Digest, Sha256};
use xworld_shared::{ABI_VERSION, FRAMEWORK_VERSION};

use super::listing::{Listing, SignedList};
use super::manifest::MAX_MANIFEST_BYTES;
use super::source::{Container, Fetched, Folder};
use super::{
    FILE_LIST, FileEntry, HOST_TARGET, MANIFEST, Manifest, PackageError, PublicKey, TrustedKeys,
    hashing,
};

/// One version of a game, signed by a trusted key.
///
/// Files are not kept in memory. Each read checks its bytes against the signed list again, so a
/// file that is changed after verification is refused rather than used.
pub struct Package {
    manifest: Manifest,
    digest: [u8; 32],
    signer: PublicKey,
    pub(super) listing: Listing,
    /// The places of the listed files, in the order of their hashes.
    by_hash: OnceLock<Vec<usize>>,
}

impl Package {
    /// Checks a folder or a zip: the signature, then that its files are exactly those listed.
    ///
    /// Only sizes and SHA-256 hashes are compared. The md5 column is signed too, and checking it
    /// would take several times as long without adding any trust.
    pub fn verify(path: impl AsRef<Path>, trusted: &TrustedKeys) -> Result<Self, PackageError> {
        let path = path.as_ref();
        let metadata = fs::metadata(path).map_err(PackageError::io("read", path))?;
        #[cfg(feature = "zip")]
        if metadata.is_file() {
            return Self::verify_source(super::archive::Archive::new(path)?, path, trusted);
        }
        if !metadata.is_dir() {
            return Err(PackageError::NotAPackage { path: path.into(), missing: FILE_LIST });
        }
        Self::verify_source(Folder(path.into()), path, trusted)
    }

    /// Checks the signature of a package that is kept elsewhere, such as on a server.
    ///
    /// `fetch` is given a path in the package: `game.json` now, and others whenever they are read.
    /// What it returns is checked like any other file, and what is never read is never fetched.
    pub fn from_parts(
        file_list: Vec<u8>,
        signature: &[u8],
        trusted: &TrustedKeys,
        fetch: impl Fn(&str) -> io::Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Result<Self, PackageError> {
        let signed = SignedList::new(file_list, signature)?;
        let signer = signed.signer(trusted)?;
        Self::new(Listing::new(signed, Fetched(fetch))?, signer, trusted)
    }

    /// Checks a folder's signature, and each of its files only when that is read.
    pub fn open_folder(folder: &Path, trusted: &TrustedKeys) -> Result<Self, PackageError> {
        let source = Folder(folder.into());
        let signed = SignedList::read(&source, folder)?;
        let signer = signed.signer(trusted)?;
        Self::new(Listing::new(signed, source)?, signer, trusted)
    }

    /// The same package, with its files in `folder`.
    pub(super) fn moved_to(&self, folder: &Path) -> Self {
        let Listing { signed, entries, .. } = &self.listing;
        let source = Box::new(Folder(folder.into()));
        let listing = Listing { signed: signed.clone(), entries: entries.clone(), source };
        Self { manifest: self.manifest.clone(), listing, by_hash: OnceLock::new(), ..*self }
    }

    fn new(
        listing: Listing,
        signer: PublicKey,
        trusted: &TrustedKeys,
    ) -> Result<Self, PackageError> {
        let entry = listing.entry(MANIFEST)?;
        if entry.size > MAX_MANIFEST_BYTES {
            let what = format!("`{MANIFEST}`");
            return Err(PackageError::OverLimit { what, limit: MAX_MANIFEST_BYTES, unit: "bytes" });
        }
        let manifest = Manifest::parse(&listing.read(entry)?).map_err(PackageError::Manifest)?;
        trusted.check(signer, &manifest.game_id)?;
        let digest = Sha256::digest(&listing.signed.bytes).into();
        Ok(Self { manifest, digest, signer, listing, by_hash: OnceLock::new() })
    }

    fn verify_source(
        source: impl Container + 'static,
        path: &Path,
        trusted: &TrustedKeys,
    ) -> Result<Self, PackageError> {
        let signed = SignedList::read(&source, path)?;
        let signer = signed.signer(trusted)?;
        let package = Self::new(Listing::of_container(signed, source)?, signer, trusted)?;
        let check = |entry: &FileEntry| package.listing.stream(entry, |_| Ok(()));
        hashing::map_files(package.files(), package.size(), check)?;
        Ok(package)
    }

    /// What `game.json` says.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The listed files, sorted by path.
    pub fn files(&self) -> &[FileEntry] {
        &self.listing.entries
    }

    /// The listed file that has this path.
    pub fn file(&self, path: &str) -> Option<&FileEntry> {
        self.listing.entry(path).ok()
    }

    /// The listed files that have this SHA-256.
    pub fn files_with(&self, sha256: [u8; 32]) -> impl Iterator<Item = &FileEntry> {
        let files = self.files();
        let order = self.by_hash.get_or_init(|| {
            let mut order = Vec::from_iter(0..files.len());
            order.sort_by_key(|at| &files[*at].sha256);
            order
        });
        let from = &order[order.partition_point(|at| files[*at].sha256 < sha256)..];
        from.iter().map(move |at| &files[*at]).take_while(move |file| file.sha256 == sha256)
    }

    /// The bytes that the listed files add up to.
    pub fn size(&self) -> u64 {
        self.files().iter().map(|entry| entry.size).sum()
    }

    /// The SHA-256 of `files.txt`, which identifies the package's contents.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// `files.txt`, as it was signed.
    pub fn file_list_bytes(&self) -> &[u8] {
        &self.listing.signed.bytes
    }

    /// The Ed25519 signature of `files.txt`.
    pub fn signature(&self) -> &[u8; 64] {
        &self.listing.signed.signature
    }

    /// The trusted key that signed the package.
    pub fn signer(&self) -> PublicKey {
        self.signer
    }

    /// Reads a listed file, and checks it against the list.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, PackageError> {
        self.listing.read(self.listing.entry(path)?)
    }

    /// `files.txt`, as if it listed itself.
    #[cfg(feature = "server")]
    pub(crate) fn list_entry(&self) -> FileEntry {
        let size = self.file_list_bytes().len() as u64;
        FileEntry { path: FILE_LIST.into(), size, md5: [0; 16], sha256: self.digest }
    }

    /// Hands a file to `sink` in chunks. They count as checked only once this returns `Ok`.
    #[cfg(feature = "server")]
    pub(crate) fn stream(
        &self,
        file: &FileEntry,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), PackageError> {
        self.listing.stream(file, |chunk| {
            sink(chunk).map_err(PackageError::io("copy", Path::new(&file.path)))
        })
    }

    /// Where a file is on the disk, unless the package is a zip or kept elsewhere.
    pub fn locate(&self, file: &FileEntry) -> Option<PathBuf> {
        self.listing.source.locate(&file.path)
    }

    /// Reads the native library for this machine.
    pub fn server_library(&self) -> Result<Vec<u8>, PackageError> {
        self.listing.read(self.library_entry()?)
    }

    /// Reads the game's tables, for everyone and then for the server. Most games have none.
    pub(crate) fn tables(&self) -> Result<Vec<u8>, PackageError> {
        let files = [super::CLIENT_TABLES, super::SERVER_TABLES]
            .into_iter()
            .filter_map(|path| self.file(path));
        Ok(files.map(|file| self.listing.read(file)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Checks that this host can run the game: its framework version, its ABI and its library.
    pub fn check_runnable(&self) -> Result<(), PackageError> {
        let Manifest { game_id, min_framework_version: needed, abi_version, .. } = &self.manifest;
        let (game, host) = (game_id.clone(), FRAMEWORK_VERSION);
        if self.manifest.needs_newer_than(host) {
            return Err(PackageError::NewerFramework { game, needed: needed.clone(), host });
        }
        if *abi_version != ABI_VERSION {
            return Err(PackageError::AbiMismatch { game, built: *abi_version, host: ABI_VERSION });
        }
        self.library_entry().map(drop)
    }

    fn library_entry(&self) -> Result<&FileEntry, PackageError> {
        let assembly = &self.manifest.server_assembly;
        let named = |name: &str| self.file(&format!("server/{HOST_TARGET}/{name}"));
        let found = named(assembly)
            .or_else(|| named(&format!("{DLL_PREFIX}{assembly}{DLL_SUFFIX}")))
            .or_else(|| named(&format!("{assembly}{DLL_SUFFIX}")));
        found.ok_or_else(|| {
            let libraries = self.files().iter().filter_map(|entry| {
                let (target, name) = entry.path.strip_prefix("server/")?.split_once('/')?;
                (target != HOST_TARGET && name.contains(assembly)).then(|| target.to_owned())
            });
            let mut available: Vec<String> = libraries.collect();
            available.dedup();
            let (game, assembly) = (self.manifest.game_id.clone(), assembly.clone());
            PackageError::NoLibrary { game, assembly, target: HOST_TARGET, available }
        })
    }
}

impl fmt::Debug for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Package({} version {})", self.manifest.game_id, self.manifest.version)
    }
}

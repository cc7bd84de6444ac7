//! Holding a package's files to its `files.txt`.

use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};
use xworld_shared::files::MAX_LIST_BYTES;

use super::file_list;
use super::signing::is_file_managers;
use super::source::{Container, Source};
use super::{FILE_LIST, FileEntry, PackageError, PublicKey, SIGNATURE, TrustedKeys, hashing};

/// A parsed `files.txt`, and the files that it speaks of.
pub(super) struct Listing {
    pub signed: SignedList,
    pub entries: Vec<FileEntry>,
    pub source: Box<dyn Source>,
}

impl Listing {
    pub fn new(signed: SignedList, source: impl Source + 'static) -> Result<Self, PackageError> {
        Ok(Self { entries: file_list::parse(&signed.bytes)?, signed, source: Box::new(source) })
    }

    /// Also compares names and sizes, which refuses most damage without reading any file.
    pub fn of_container(
        signed: SignedList,
        mut container: impl Container + 'static,
    ) -> Result<Self, PackageError> {
        let entries = file_list::parse(&signed.bytes)?;
        container.mend_names(&entries)?;
        let mut contents = container.contents()?;
        let listing = Self { signed, entries, source: Box::new(container) };
        // What is not listed is never loaded or served.
        contents.retain(|path, _| !is_file_managers(path) || listing.entry(path).is_ok());
        file_list::check_together(contents.iter().map(|(path, size)| (path.as_str(), *size)))?;
        for FileEntry { path, size, .. } in &listing.entries {
            match contents.get(path) {
                None => return Err(PackageError::Missing { path: path.clone() }),
                Some(found) if found == size => {}
                Some(_) => return Err(PackageError::Changed { path: path.clone() }),
            }
        }
        contents.keys().try_for_each(|path| listing.entry(path).map(drop))?;
        Ok(listing)
    }

    pub fn entry(&self, path: &str) -> Result<&FileEntry, PackageError> {
        match self.entries.binary_search_by(|entry| entry.path.as_str().cmp(path)) {
            Ok(index) => Ok(&self.entries[index]),
            Err(_) => Err(PackageError::Unlisted { path: path.into() }),
        }
    }

    pub fn read(&self, entry: &FileEntry) -> Result<Vec<u8>, PackageError> {
        let mut bytes = Vec::with_capacity(entry.size as usize);
        self.stream(entry, |chunk| {
            bytes.extend_from_slice(chunk);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Hands a file to `sink` in chunks. They count as checked only once this returns `Ok`.
    pub fn stream(
        &self,
        entry: &FileEntry,
        mut sink: impl FnMut(&[u8]) -> Result<(), PackageError>,
    ) -> Result<(), PackageError> {
        self.source.open(&entry.path, &mut |reader| stream_checked(entry, reader, &mut sink))
    }
}

/// Hands what `reader` has to `sink`, and then fails unless that was the listed file.
pub(super) fn stream_checked(
    entry: &FileEntry,
    reader: impl Read,
    mut sink: impl FnMut(&[u8]) -> Result<(), PackageError>,
) -> Result<(), PackageError> {
    let mut sha256 = Sha256::new();
    // One byte past the signed size shows that a file grew, and stops a zip bomb.
    let size = hashing::stream(reader.take(entry.size + 1), &entry.path, |chunk| {
        sha256.update(chunk);
        sink(chunk)
    })?;
    if size != entry.size || sha256.finalize()[..] != entry.sha256 {
        return Err(PackageError::Changed { path: entry.path.clone() });
    }
    Ok(())
}

/// The bytes of `files.txt` and of its signature, neither of them checked yet.
#[derive(Clone, PartialEq)]
pub(super) struct SignedList {
    pub bytes: Vec<u8>,
    pub signature: [u8; 64],
}

impl SignedList {
    pub fn new(bytes: Vec<u8>, signature: &[u8]) -> Result<Self, PackageError> {
        let signature = signature.try_into().map_err(|_| PackageError::MalformedSignature)?;
        Ok(Self { bytes, signature })
    }

    pub fn read(source: &impl Source, path: &Path) -> Result<Self, PackageError> {
        let Some(bytes) = source.read_bounded(FILE_LIST, MAX_LIST_BYTES)? else {
            return Err(PackageError::NotAPackage { path: path.into(), missing: FILE_LIST });
        };
        match source.read_bounded(SIGNATURE, 64) {
            Err(PackageError::OverLimit { .. }) => Err(PackageError::MalformedSignature),
            read => Self::new(bytes, &read?.ok_or(PackageError::Unsigned)?),
        }
    }

    pub fn signer(&self, trusted: &TrustedKeys) -> Result<PublicKey, PackageError> {
        let signer = trusted.signer(&self.bytes, &self.signature);
        signer.ok_or(PackageError::Untrusted { trusted: trusted.iter().len() })
    }

    /// The two as files of a package.
    pub fn files(&self) -> [(&'static str, &[u8]); 2] {
        [(FILE_LIST, &self.bytes), (SIGNATURE, &self.signature)]
    }
}

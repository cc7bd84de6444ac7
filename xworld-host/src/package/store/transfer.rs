//! Sending a package to where it is being published, be that a folder or a server.

use std::io::{self, Read};

use super::Published;
use crate::package::{FileEntry, Package, PackageError, hashing};

/// Each file waits for a sync, and perhaps for the network.
pub(super) const FILES_AT_ONCE: usize = 8;

/// The receiving end of a publish that has begun. An [`Upload`](super::Upload) is one.
pub trait Transfer: Sync {
    /// Why it failed.
    type Error: From<PackageError> + Send;

    /// The files that it lacks, with each content once.
    fn missing(&self) -> &[FileEntry];

    /// Takes one of those, and checks it. It is called from several threads.
    fn receive(&self, file: &FileEntry, bytes: &mut dyn Read) -> Result<(), Self::Error>;

    /// Makes the release appear.
    fn finish(&self) -> Result<Published, Self::Error>;

    /// Hears that the publish has failed.
    fn abandon(&self) {}
}

impl Package {
    /// Sends the files that `to` lacks, and finishes it. `progress` hears of each run of bytes.
    pub fn send<T: Transfer>(
        &self,
        to: &T,
        progress: impl Fn(u64) + Sync,
    ) -> Result<Published, T::Error> {
        let send_one = |file: &FileEntry| {
            let mut received = Ok(());
            self.listing.source.open(&file.path, &mut |reader| {
                received = to.receive(file, &mut Counted(reader, &progress));
                Ok(())
            })?;
            received
        };
        let sent = hashing::map_on(FILES_AT_ONCE, to.missing(), send_one);
        sent.and_then(|_| to.finish()).inspect_err(|_| to.abandon())
    }
}

struct Counted<R, F>(R, F);

impl<R: Read, F: Fn(u64)> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1(*count as u64))
    }
}

//! The journal: the current chapter of every live room, on disk.
//!
//! Each room thread appends to a segment of its own. A new segment starts with all of that
//! thread's rooms, after which the old one can go. So the journal stays small, and a restart reads
//! little.

mod recovery;
mod segment;
#[cfg(test)]
mod tests;

pub(crate) use recovery::Recovery;
pub(crate) use segment::Segment;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::rooms::Records;
use segment::Name;

/// The folder of segments.
pub(crate) struct Journal {
    dir: PathBuf,
    next_number: AtomicU64,
}

impl Journal {
    /// Reads what an earlier run left in `dir`.
    pub fn open(dir: &Path) -> io::Result<(Journal, Recovery)> {
        fs::create_dir_all(dir)?;
        let mut names = Vec::new();
        for entry in fs::read_dir(dir)? {
            names.extend(entry?.file_name().to_str().and_then(Name::parse));
        }
        names.sort();
        let mut recovery = Recovery::default();
        for name in &names {
            let path = name.path(dir);
            let bytes = fs::read(&path)?;
            if let Some(format) = later_format(&bytes) {
                return Err(io::Error::other(format!(
                    "a later XWorld wrote it, in format {format}"
                )));
            }
            recovery.read(path, &bytes, name.salt);
        }
        let next_number = names.last().map_or(1, |name| name.number + 1).into();
        Ok((Journal { dir: dir.into(), next_number }, recovery))
    }

    /// Starts a segment with `first`.
    pub fn begin(&self, first: &Records) -> io::Result<Segment> {
        let name = Name {
            number: self.next_number.fetch_add(1, Relaxed),
            salt: u32::from_le_bytes(crate::random()?),
        };
        Segment::create(&self.dir, name, first)
    }

    /// Deletes the `old` segments, oldest first, once their `successors` are safely on the disk.
    pub fn retire<'a>(
        &self,
        old: &[PathBuf],
        successors: impl IntoIterator<Item = &'a File>,
    ) -> io::Result<()> {
        successors.into_iter().try_for_each(File::sync_data)?;
        if cfg!(unix) {
            File::open(&self.dir)?.sync_all()?;
        }
        old.iter().try_for_each(fs::remove_file)
    }
}

fn later_format(segment: &[u8]) -> Option<u32> {
    let rest = segment.strip_prefix(b"xworld-journal ")?;
    let digits = &rest[..rest.iter().position(|byte| *byte == b'\n')?];
    str::from_utf8(digits).ok()?.parse().ok().filter(|format| *format > 1)
}

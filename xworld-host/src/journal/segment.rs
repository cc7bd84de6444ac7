//! One file of the journal: a line that names the format, then framed records.
//!
//! | Bytes | Field |
//! | --- | --- |
//! | 2 | a marker, by which reading finds its way back after damage |
//! | 4 | CRC-32 of the rest |
//! | varint | the room's key, which means something only within this file |
//! | varint | the key of the record before, so that a damaged record's room is still known |
//! | varint, then that many | the record |
//!
//! The CRC starts from a random number in the file's name, so a player's input cannot pass for a
//! record.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xworld_shared::codec::{self, raw};

use crate::rooms::Records;

pub(super) const FIRST_LINE: &[u8] = b"xworld-journal 1\n";
const MARKER: [u8; 2] = [0xf7, 0x9d];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame<'a> {
    pub room: u32,
    pub previous_room: u32,
    #[serde(serialize_with = "raw")]
    pub record: &'a [u8],
}

/// What a segment's file name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    /// Later segments have higher numbers.
    pub number: u64,
    pub salt: u32,
}

impl Name {
    pub fn parse(file_name: &str) -> Option<Name> {
        let (number, salt) = file_name.strip_suffix(".journal")?.split_once('-')?;
        Some(Name { number: number.parse().ok()?, salt: u32::from_str_radix(salt, 16).ok()? })
    }

    pub fn path(self, dir: &Path) -> PathBuf {
        dir.join(format!("{:08}-{:08x}.journal", self.number, self.salt))
    }
}

/// A segment that is being written.
pub(crate) struct Segment {
    path: PathBuf,
    file: File,
    salt: u32,
    len: u64,
    last_room: u32,
    /// Whether a failed write may have left part of a record after `len`.
    torn: bool,
    buffer: Vec<u8>,
}

impl Segment {
    pub(super) fn create(dir: &Path, name: Name, first: &Records) -> io::Result<Segment> {
        let path = name.path(dir);
        let file = File::create_new(&path)?;
        let mut segment = Segment {
            path,
            file,
            salt: name.salt,
            len: 0,
            last_room: 0,
            torn: false,
            buffer: Vec::new(),
        };
        match segment.append(first) {
            Ok(()) => Ok(segment),
            Err(error) => std::fs::remove_file(&segment.path).and(Err(error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Hands `records` to the operating system in one write. After a failure it can be tried again.
    pub fn append(&mut self, records: &Records) -> io::Result<()> {
        if self.torn {
            self.file.set_len(self.len)?;
            self.file.seek(SeekFrom::Start(self.len))?;
        }
        self.buffer.clear();
        self.buffer.shrink_to(256 << 10);
        if self.len == 0 {
            self.buffer.extend(FIRST_LINE);
        }
        let (mut previous_room, hasher) =
            (self.last_room, crc32fast::Hasher::new_with_initial(self.salt));
        for (room, record) in records.iter() {
            self.buffer.extend(MARKER);
            self.buffer.extend([0; 4]);
            let start = self.buffer.len();
            codec::append(&mut self.buffer, &Frame { room, previous_room, record });
            let crc = crc(hasher.clone(), &self.buffer[start..]);
            self.buffer[start - 4..start].copy_from_slice(&crc);
            previous_room = room;
        }
        self.torn = true;
        self.file.write_all(&self.buffer)?;
        (self.torn, self.last_room) = (false, previous_room);
        self.len += self.buffer.len() as u64;
        Ok(())
    }
}

fn crc(mut hasher: crc32fast::Hasher, bytes: &[u8]) -> [u8; 4] {
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

/// The intact records in `bytes`, each with the number of unreadable bytes before it. Whatever is
/// unreadable after the last is a torn write.
pub(super) fn frames(mut bytes: &[u8], salt: u32) -> impl Iterator<Item = (usize, Frame<'_>)> {
    let hasher = crc32fast::Hasher::new_with_initial(salt);
    std::iter::from_fn(move || {
        let (skipped, (frame, rest)) = (0..bytes.len()).find_map(|skipped| {
            let (stated, body) = bytes[skipped..].strip_prefix(&MARKER)?.split_first_chunk()?;
            let mut rest = body;
            let frame: Frame = codec::take(&mut rest).ok()?;
            (crc(hasher.clone(), &body[..body.len() - rest.len()]) == *stated)
                .then_some((skipped, (frame, rest)))
        })?;
        bytes = rest;
        Some((skipped, frame))
    })
}

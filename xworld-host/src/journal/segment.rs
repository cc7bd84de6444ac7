//! One file of the journal: a line that names the format, then framed records.
//!
//! | Bytes | Field |
//! | --- | --- |
//! | varint | the room's key |
//! | varint | the key of the record before, so that a damaged record's room is still known |
//! | varint | the record's length |
//! | 4 | CRC-32 of those three, by which reading finds its way back after damage |
//! | that length | the record |
//! | 4 | CRC-32 of the record |
//!
//! The CRCs start from a random number in the file's name, so a player's input cannot pass for a
//! record.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use xworld_shared::codec;

use crate::rooms::Records;

pub(super) const FIRST_LINE: &[u8] = b"xworld-journal 1\n";
const CRC_BYTES: usize = 4;
const LONGEST_HEADER_BYTES: usize = 3 * 5 + CRC_BYTES;

/// What reading a segment comes upon.
#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Record {
        room: u32,
        record: &'a [u8],
    },
    /// Bytes that are not as they were written. The last record in them was `room`'s.
    Damage {
        bytes: usize,
        room: Option<u32>,
    },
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
        let (mut previous_room, hasher) = (self.last_room, Hasher::new_with_initial(self.salt));
        for (room, record) in records.iter() {
            let start = self.buffer.len();
            codec::append(&mut self.buffer, &[room, previous_room, record.len() as u32]);
            self.buffer.extend(crc(&hasher, &self.buffer[start..]));
            self.buffer.extend_from_slice(record);
            self.buffer.extend(crc(&hasher, record));
            previous_room = room;
        }
        self.torn = true;
        self.file.write_all(&self.buffer)?;
        (self.torn, self.last_room) = (false, previous_room);
        self.len += self.buffer.len() as u64;
        Ok(())
    }
}

fn crc(salted: &Hasher, bytes: &[u8]) -> [u8; CRC_BYTES] {
    let mut hasher = salted.clone();
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

/// The intact header at the start of `bytes`, and what follows it.
fn header<'a>(salted: &Hasher, bytes: &'a [u8]) -> Option<([u32; 3], &'a [u8])> {
    let mut rest = bytes;
    let fields = codec::take(&mut rest).ok()?;
    Some((fields, rest.strip_prefix(&crc(salted, &bytes[..bytes.len() - rest.len()]))?))
}

/// Reads a segment, in time that is linear whatever it holds. A torn last write gives nothing.
pub(super) fn pieces(segment: &[u8], salt: u32) -> impl Iterator<Item = Piece<'_>> {
    let salted = Hasher::new_with_initial(salt);
    let mut bytes = segment.strip_prefix(FIRST_LINE).unwrap_or(segment);
    std::iter::from_fn(move || {
        let next = (0..bytes.len()).find_map(|at| Some((at, header(&salted, &bytes[at..])?)));
        match next {
            Some((0, ([room, _, len], body))) => {
                let (record, rest) = body.split_at_checked(len as usize)?;
                bytes = rest.get(CRC_BYTES..)?;
                Some(if rest.starts_with(&crc(&salted, record)) {
                    Piece::Record { room, record }
                } else {
                    Piece::Damage { bytes: record.len() + CRC_BYTES, room: Some(room) }
                })
            }
            Some((skipped, ([_, previous_room, _], _))) => {
                bytes = &bytes[skipped..];
                Some(Piece::Damage { bytes: skipped, room: Some(previous_room) })
            }
            None if bytes.len() < LONGEST_HEADER_BYTES => None,
            None => Some(Piece::Damage { bytes: std::mem::take(&mut bytes).len(), room: None }),
        }
    })
}

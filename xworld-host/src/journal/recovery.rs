//! Rebuilding transcripts from segments, which may be torn or damaged.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use xworld_shared::codec;

use super::segment::{Piece, pieces};
use crate::rooms::{Record, Transcript};
use crate::storage::Chapter;

const DAMAGED: &str = "the match's journal was damaged on the server's disk";

/// What a journal holds.
#[derive(Default)]
pub(crate) struct Recovery {
    /// Oldest first.
    pub segments: Vec<PathBuf>,
    /// Chapters that had ended, and may not have reached storage.
    pub chapters: Vec<Chapter>,
    /// The segments that are damaged, and how many of their bytes could not be read.
    pub damage: BTreeMap<PathBuf, usize>,
    /// By match id. `None` once the result is stored.
    matches: BTreeMap<String, Option<Found>>,
}

struct Found {
    room: u32,
    transcript: Transcript,
    /// Whether a record after these is missing.
    incomplete: bool,
}

impl Found {
    fn position(&self) -> (u32, usize, bool) {
        (
            self.transcript.chapter,
            self.transcript.events.len(),
            self.transcript.fault.is_some() || self.incomplete,
        )
    }
}

impl Recovery {
    /// The matches that had no stored result. One that has lost a record comes with a fault, since
    /// going on would take back what its players saw.
    pub fn take_matches(&mut self) -> Vec<Transcript> {
        let found = std::mem::take(&mut self.matches).into_values().flatten();
        let with_fault = |Found { mut transcript, incomplete, .. }| {
            transcript.fault = transcript.fault.or(incomplete.then(|| DAMAGED.into()));
            transcript
        };
        found.map(with_fault).collect()
    }

    pub(super) fn read(&mut self, path: PathBuf, bytes: &[u8], salt: u32) {
        let mut rooms = HashMap::<u32, Found>::new();
        let mut headless = HashSet::new();
        for piece in pieces(bytes, salt) {
            let (room, record) = match piece {
                Piece::Record { room, record } => {
                    (room, codec::decode(record).or(Err(record.len())))
                }
                Piece::Damage { bytes, room: Some(room) } => (room, Err(bytes)),
                Piece::Damage { bytes, room: None } => {
                    *self.damage.entry(path.clone()).or_default() += bytes;
                    continue;
                }
            };
            match record {
                Ok(Record::Whole(transcript)) => {
                    let fresh = Found { room, transcript, incomplete: false };
                    if let Some(earlier) = rooms.remove(&room) {
                        self.replace(earlier, &fresh);
                    }
                    rooms.insert(room, fresh);
                }
                Ok(Record::Events { chapter, offset, events }) => {
                    let Some(Found { transcript, incomplete, .. }) = rooms.get_mut(&room) else {
                        if headless.insert(room) {
                            self.note_lost_carry_over(room, chapter, offset);
                        }
                        continue;
                    };
                    *incomplete |=
                        (chapter, offset as usize) != (transcript.chapter, transcript.events.len());
                    if !*incomplete {
                        transcript.events.extend_from_slice(events);
                    }
                }
                Ok(Record::Closed) => {
                    self.matches.extend(
                        rooms.remove(&room).map(|found| (found.transcript.header.match_id, None)),
                    );
                }
                Err(bytes) => {
                    *self.damage.entry(path.clone()).or_default() += bytes;
                    rooms.entry(room).and_modify(|found| found.incomplete = true);
                }
            }
        }
        rooms.into_values().for_each(|found| self.keep(found));
        self.segments.push(path);
    }

    /// Events have come for a room whose transcript is lost. If they go on from where an earlier
    /// segment left that room, it must not be restored from there.
    fn note_lost_carry_over(&mut self, room: u32, chapter: u32, offset: u32) {
        for found in self.matches.values_mut().flatten().filter(|found| found.room == room) {
            found.incomplete |= found.position() == (chapter, offset as usize, false);
        }
    }

    /// A room's key has been given a whole new transcript.
    fn replace(&mut self, earlier: Found, fresh: &Found) {
        if earlier.transcript.header.match_id != fresh.transcript.header.match_id {
            self.keep(earlier);
        } else if earlier.transcript.chapter < fresh.transcript.chapter && !earlier.incomplete {
            self.chapters.push(earlier.transcript.to_chapter());
        }
    }

    /// A segment whose first write was torn can know less than the one before it.
    fn keep(&mut self, found: Found) {
        match self.matches.get(&found.transcript.header.match_id) {
            Some(None) => {}
            Some(Some(known)) if known.position() > found.position() => {}
            _ => drop(self.matches.insert(found.transcript.header.match_id.clone(), Some(found))),
        }
    }

    /// Leaves out the chapters of matches whose results, and so whose chapters, are stored.
    pub fn forget_finished_chapters(&mut self, live: &[Transcript]) {
        let live: HashSet<&str> = live.iter().map(|room| &*room.header.match_id).collect();
        self.chapters.retain(|chapter| live.contains(&*chapter.match_id));
    }
}

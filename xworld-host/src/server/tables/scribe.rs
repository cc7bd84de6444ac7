//! The thread that writes one room thread's journal, so that a slow disk never blocks it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::Mail;
use crate::journal::{Journal, Segment};
use crate::rooms::Records;
use crate::server::net::Address;
use crate::server::shared::{Shared, Trouble};

/// A segment is replaced at this size, or at four times what it began with if that is more.
const SEGMENT_BYTES: u64 = 8 << 20;
const RETRY_DELAY: Duration = Duration::from_millis(250);

pub(crate) struct Writing {
    pub records: Records,
    /// All the rooms as they are after `records`, with which to begin a new segment.
    pub carry_over: Option<Records>,
}

pub(crate) struct Written {
    /// The buffer, to use again.
    pub records: Records,
    pub wants_carry_over: bool,
    /// A segment that has been replaced, and its successor.
    pub replaced: Option<(PathBuf, File)>,
}

pub(crate) struct Scribe {
    pub journal: Arc<Journal>,
    pub segment: Segment,
    pub shared: Arc<Shared>,
    pub thread: usize,
    pub answer_to: Address<Mail>,
}

impl Scribe {
    pub fn run(mut self, writings: &Receiver<Writing>) {
        let mut limit = SEGMENT_BYTES.max(4 * self.segment.len());
        for Writing { records, carry_over } in writings {
            if !self.append(&records) {
                return;
            }
            let replaced = carry_over.and_then(|rooms| {
                let replaced = self.replace_segment(&rooms);
                limit = if replaced.is_some() {
                    SEGMENT_BYTES.max(4 * self.segment.len())
                } else {
                    limit + SEGMENT_BYTES
                };
                replaced
            });
            self.answer_to.send(Mail::Written(Written {
                records,
                wants_carry_over: self.segment.len() > limit,
                replaced,
            }));
        }
        if let Err(error) = self.segment.file().sync_data() {
            tracing::error!(%error, "cannot sync the journal");
        }
    }

    /// Tries until it works, with the rooms paused, or until the server stops.
    fn append(&mut self, records: &Records) -> bool {
        let (trouble, mut has_failed) = (Trouble::Journal { thread: self.thread }, false);
        while let Err(error) = self.segment.append(records) {
            self.shared
                .set_trouble(trouble, Some(format!("the journal cannot be written: {error}")));
            if self.shared.stopped.load(Relaxed) {
                return false;
            }
            has_failed = true;
            std::thread::sleep(RETRY_DELAY);
        }
        if has_failed {
            self.shared.set_trouble(trouble, None);
        }
        true
    }

    fn replace_segment(&mut self, rooms: &Records) -> Option<(PathBuf, File)> {
        let warn = |error: &std::io::Error| tracing::warn!(%error, "cannot begin a new part of the journal");
        let old =
            std::mem::replace(&mut self.segment, self.journal.begin(rooms).inspect_err(warn).ok()?);
        Some((old.path().into(), self.segment.file().try_clone().inspect_err(warn).ok()?))
    }
}

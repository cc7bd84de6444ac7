//! The threads that call storage, so that no other ever waits for it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::time::{Duration, Instant};

use super::net::Address;
use super::shared::{Shared, Trouble};
use super::tables;
use super::threads::Threads;
use crate::journal::Journal;
use crate::rooms::RoomKey;
use crate::storage::{Chapter, FinishedMatch, Retention, Storage};

/// Chapters wait this long for a result to share a sync with. The journal has them meanwhile.
const CHAPTER_DELAY: Duration = Duration::from_secs(1);
/// While storage is failing, chapters past this are dropped, and leave a gap in a match's history.
const MOST_WAITING_CHAPTER_BYTES: usize = 64 << 20;
const RETRY_DELAY: Duration = Duration::from_millis(250);
const PRUNE_PERIOD: Duration = Duration::from_secs(60);

/// How many leaderboards, histories and results of old matches may be waiting to be read.
const MOST_BROWSING: usize = 10_000;

pub(super) type Question = Box<dyn FnOnce(&dyn Storage) + Send>;

pub(super) enum Job {
    Chapter(Chapter),
    Result(Box<FinishedMatch>, RoomKey, Address<tables::Mail>),
    Retire { old: PathBuf, successor: File },
}

/// The threads end once every clone of this is gone and their work is done.
#[derive(Clone)]
pub(crate) struct Clerk {
    questions: Sender<Question>,
    browsing: SyncSender<Question>,
    jobs: Sender<Job>,
    waiting_chapter_bytes: Arc<AtomicUsize>,
}

/// The work that a clerk has been given.
pub(super) struct Desk {
    pub questions: Receiver<Question>,
    pub browsing: Receiver<Question>,
    pub jobs: Receiver<Job>,
}

impl Clerk {
    pub fn start(
        storage: Arc<dyn Storage>,
        journal: Arc<Journal>,
        retention: Retention,
        shared: Arc<Shared>,
        threads: &mut Threads,
    ) -> io::Result<Clerk> {
        let (clerk, Desk { questions, browsing, jobs }) = Clerk::with_desk();
        for (name, asked) in [("xworld-reader", questions), ("xworld-browser", browsing)] {
            let storage = storage.clone();
            threads.spawn(name, move || asked.iter().for_each(|question| question(&*storage)))?;
        }
        let waiting_chapter_bytes = clerk.waiting_chapter_bytes.clone();
        let writer = Writer { storage, journal, retention, shared, waiting_chapter_bytes };
        threads.spawn("xworld-writer", move || writer.run(&jobs))?;
        Ok(clerk)
    }

    pub(super) fn with_desk() -> (Clerk, Desk) {
        let ((questions, asked), (browsing, browsed), (jobs, given)) =
            (channel(), sync_channel(MOST_BROWSING), channel());
        let clerk = Clerk { questions, browsing, jobs, waiting_chapter_bytes: Arc::default() };
        (clerk, Desk { questions: asked, browsing: browsed, jobs: given })
    }

    /// For what no match waits on. False if too much of that is waiting already.
    pub fn browse(&self, question: impl FnOnce(&dyn Storage) + Send + 'static) -> bool {
        self.browsing.try_send(Box::new(question)).is_ok()
    }

    pub fn ask(&self, question: impl FnOnce(&dyn Storage) + Send + 'static) {
        self.questions.send(Box::new(question)).ok();
    }

    pub fn store_chapter(&self, chapter: Chapter) {
        if self.waiting_chapter_bytes.load(Relaxed) > MOST_WAITING_CHAPTER_BYTES {
            return tracing::warn!(
                room = chapter.match_id,
                "storage is behind, so part of a match's history is lost"
            );
        }
        self.waiting_chapter_bytes.fetch_add(chapter.bytes.len(), Relaxed);
        self.jobs.send(Job::Chapter(chapter)).ok();
    }

    /// Tries until it works, and then answers with [`tables::Mail::Committed`].
    pub fn commit(
        &self,
        finished: Box<FinishedMatch>,
        room: RoomKey,
        answer_to: Address<tables::Mail>,
    ) {
        self.jobs.send(Job::Result(finished, room, answer_to)).ok();
    }

    /// Deletes a journal segment, once all that was handed over before now is stored.
    pub fn retire(&self, old: PathBuf, successor: File) {
        self.jobs.send(Job::Retire { old, successor }).ok();
    }
}

struct Writer {
    storage: Arc<dyn Storage>,
    journal: Arc<Journal>,
    retention: Retention,
    shared: Arc<Shared>,
    waiting_chapter_bytes: Arc<AtomicUsize>,
}

/// What the next transaction is for.
#[derive(Default)]
struct Batch {
    chapters: Vec<Chapter>,
    matches: Vec<FinishedMatch>,
    rooms: Vec<(RoomKey, Address<tables::Mail>)>,
    retired: Vec<(PathBuf, File)>,
    due: Option<Instant>,
    has_failed: bool,
}

impl Batch {
    fn add(&mut self, job: Job) {
        let delay = if matches!(job, Job::Result(..)) { Duration::ZERO } else { CHAPTER_DELAY };
        if !self.has_failed {
            self.due = self.due.into_iter().chain([Instant::now() + delay]).min();
        }
        match job {
            Job::Chapter(chapter) => self.chapters.push(chapter),
            Job::Result(finished, room, address) => {
                self.matches.push(*finished);
                self.rooms.push((room, address));
            }
            Job::Retire { old, successor } => self.retired.push((old, successor)),
        }
    }
}

impl Writer {
    fn run(&self, jobs: &Receiver<Job>) {
        let (mut batch, mut prune_at) = (Batch::default(), Instant::now());
        loop {
            let due = batch.due.map_or(prune_at, |due| due.min(prune_at));
            match jobs.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(job) => [job].into_iter().chain(jobs.try_iter()).for_each(|job| batch.add(job)),
                Err(RecvTimeoutError::Timeout) => {}
                // What fails now is still in the journal, for the next start.
                Err(RecvTimeoutError::Disconnected) => {
                    return batch.due.map_or((), |_| self.commit(&mut batch));
                }
            }
            if batch.due.is_some_and(|due| due <= Instant::now()) {
                self.commit(&mut batch);
            }
            if prune_at <= Instant::now() {
                let pruned = self.storage.prune(&self.retention, crate::unix_time_ms());
                let has_more =
                    pruned.inspect_err(|error| tracing::warn!(%error, "cannot delete old matches"));
                prune_at = Instant::now()
                    + if has_more.unwrap_or(false) {
                        Duration::from_millis(10)
                    } else {
                        PRUNE_PERIOD
                    };
            }
        }
    }

    fn commit(&self, batch: &mut Batch) {
        let commits = self.storage.commit(&batch.chapters, &batch.matches);
        let trouble =
            commits.as_ref().err().map(|error| format!("results cannot be stored: {error}"));
        self.shared.set_trouble(Trouble::Storage, trouble);
        let Ok(commits) = commits else {
            (batch.due, batch.has_failed) = (Some(Instant::now() + RETRY_DELAY), true);
            return;
        };
        let Batch { chapters, matches, rooms, retired, .. } = std::mem::take(batch);
        self.shared
            .courier
            .iter()
            .filter(|_| !matches.is_empty())
            .for_each(|bell| bell.notify_one());
        self.waiting_chapter_bytes
            .fetch_sub(chapters.iter().map(|chapter| chapter.bytes.len()).sum(), Relaxed);
        for ((finished, (room, address)), commit) in matches.into_iter().zip(rooms).zip(commits) {
            address.send(tables::Mail::Committed(room, finished.result.into(), commit));
        }
        for (old, successor) in retired {
            if let Err(error) = self.journal.retire(&[old], [&successor]) {
                tracing::warn!(%error, "cannot delete an old part of the journal");
            }
        }
    }
}

//! Handing each result to a studio at least once.
//!
//! A result joins storage's undelivered ones in the transaction that stores it, and leaves them only
//! after the handler has taken it. So a handler that is slow or down delays no match.

mod schedule;

use std::collections::VecDeque;
use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::shared::Shared;
use super::task;
use crate::storage::{MatchResult, Storage};
use schedule::{Attempt, Schedule};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const READ_AT_ONCE: usize = 256;
/// Deliveries are written down together, this long after the first. A kill repeats those.
const RECEIPT_DELAY: Duration = Duration::from_millis(100);
const STORAGE_RETRY: Duration = Duration::from_secs(1);

/// Why a handler has not taken a result. Any error converts into it.
pub type HandlerError = Box<dyn Error + Send + Sync>;

pub(crate) type ResultHandler = Arc<
    dyn Fn(MatchResult) -> Pin<Box<dyn Future<Output = Result<(), HandlerError>> + Send>>
        + Send
        + Sync,
>;

pub(crate) struct Courier {
    shared: Arc<Shared>,
    storage: Arc<dyn Storage>,
    handler: ResultHandler,
    /// The studio's, where its pools and clients live, if the server was started in one.
    runtime: Option<Handle>,
    started: Instant,
    schedule: Schedule,
    /// Results that have been read and never tried, and the number of the last to be read.
    fresh: VecDeque<(u64, MatchResult)>,
    read_up_to: u64,
    /// When to look for more.
    look_at: Option<Duration>,
    receipts: Vec<u64>,
    receipts_due: Option<Duration>,
    in_flight: JoinSet<(Attempt, Result<(), String>)>,
}

impl Courier {
    pub fn new(shared: Arc<Shared>, storage: Arc<dyn Storage>, handler: ResultHandler) -> Courier {
        Courier {
            shared,
            storage,
            handler,
            runtime: Handle::try_current().ok(),
            started: Instant::now(),
            schedule: Schedule::default(),
            fresh: VecDeque::new(),
            read_up_to: 0,
            look_at: Some(Duration::ZERO),
            receipts: Vec::new(),
            receipts_due: None,
            in_flight: JoinSet::new(),
        }
    }

    /// Runs on a thread of its own, where waiting for storage holds up nothing else.
    pub async fn run(mut self) {
        let shared = self.shared.clone();
        let Some(bell) = &shared.courier else { return };
        while !shared.stopped.load(Relaxed) {
            let now = self.started.elapsed();
            self.start_deliveries(now);
            if self.receipts_due.is_some_and(|due| due <= now) {
                self.write_receipts(now);
            }
            shared.failing_results.store(self.schedule.failing(), Relaxed);
            let look_at = self.look_at.filter(|_| self.schedule.room(now) > 0);
            let due = [self.schedule.next_due(now), self.receipts_due, look_at]
                .into_iter()
                .flatten()
                .min();
            tokio::select! {
                () = bell.notified() => self.look_at = Some(now),
                Some(Ok((attempt, outcome))) = self.in_flight.join_next() => self.finish(attempt, outcome.is_ok()),
                () = tokio::time::sleep(due.unwrap_or_default().saturating_sub(now)), if due.is_some() => {}
            }
        }
        self.write_receipts(Duration::ZERO);
    }

    /// New results go first, so that old failures cannot keep them waiting.
    fn start_deliveries(&mut self, now: Duration) {
        while self.schedule.room(now) > 0 {
            if self.fresh.is_empty() && self.look_at.is_some_and(|at| at <= now) {
                self.read_fresh(now);
            }
            if let Some((number, result)) = self.fresh.pop_front() {
                let attempt = self.schedule.start_new(number);
                self.deliver(attempt, result);
            } else if let Some(attempt) = self.schedule.start_retry(now) {
                match self.storage.undelivered(attempt.number - 1, 1).map(|mut found| found.pop()) {
                    Ok(Some((number, result))) if number == attempt.number => {
                        self.deliver(attempt, result)
                    }
                    // Someone has removed it by hand.
                    Ok(_) => self.schedule.finish(attempt, true, now),
                    Err(_) => self.schedule.finish(attempt, false, now),
                }
            } else {
                break;
            }
        }
    }

    fn read_fresh(&mut self, now: Duration) {
        match self.storage.undelivered(self.read_up_to, READ_AT_ONCE) {
            Ok(found) => {
                self.look_at = (found.len() == READ_AT_ONCE).then_some(now);
                self.read_up_to = found.last().map_or(self.read_up_to, |(number, _)| *number);
                self.fresh = found.into();
            }
            Err(error) => {
                tracing::error!(%error, "cannot read the results that wait for delivery");
                self.look_at = Some(now + STORAGE_RETRY);
            }
        }
    }

    fn deliver(&mut self, attempt: Attempt, result: MatchResult) {
        let (handler, runtime) =
            (self.handler.clone(), self.runtime.clone().unwrap_or_else(Handle::current));
        self.in_flight.spawn(async move {
            let room = result.match_id.clone();
            let handled = async move { handler(result).await.map_err(|error| error.to_string()) };
            let outcome = task::bounded(&runtime, TIME_LIMIT, handled).await.flatten();
            if let Err(cause) = &outcome {
                tracing::warn!(
                    room,
                    ?cause,
                    failures = attempt.failures + 1,
                    "a result was not delivered, and will be tried again"
                );
            }
            (attempt, outcome)
        });
    }

    fn finish(&mut self, attempt: Attempt, has_worked: bool) {
        let now = self.started.elapsed();
        self.schedule.finish(attempt, has_worked, now);
        if has_worked {
            self.receipts.push(attempt.number);
            self.receipts_due.get_or_insert(now + RECEIPT_DELAY);
        }
    }

    fn write_receipts(&mut self, now: Duration) {
        if self.receipts.is_empty() || self.storage.delivered(&self.receipts).is_ok() {
            self.receipts.clear();
        }
        self.receipts_due = self.receipts.first().map(|_| now + STORAGE_RETRY);
    }
}

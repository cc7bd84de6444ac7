//! A server's log, written to stderr by a thread of its own, so that a slow terminal or a full pipe
//! never holds up a room.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

/// Lines that would make more than this wait are dropped, and counted.
const MOST_WAITING_BYTES: usize = 4 << 20;
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

enum Entry {
    Line(Vec<u8>),
    Flush(Sender<()>),
}

#[derive(Clone)]
pub struct Log {
    entries: Sender<Entry>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    waiting_bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl Log {
    /// Sends all of `tracing` to stderr.
    pub fn install() -> io::Result<Log> {
        let log = Log::to(io::stderr())?;
        let writer = log.clone();
        tracing_subscriber::fmt()
            .with_writer(move || writer.clone())
            .with_ansi(io::stderr().is_terminal())
            .with_target(false)
            .init();
        Ok(log)
    }

    fn to(mut out: impl Write + Send + 'static) -> io::Result<Log> {
        let ((entries, queue), counts) = (channel(), Arc::<Counts>::default());
        let log = Log { entries, counts: counts.clone() };
        // A log that cannot be written is no reason to stop serving.
        let write = move |entry| {
            if let dropped @ 1.. = counts.dropped_lines.swap(0, Relaxed) {
                writeln!(out, "{dropped} lines of the log were dropped, as it was not being read")
                    .ok();
            }
            match entry {
                Entry::Line(line) => {
                    out.write_all(&line).ok();
                    counts.waiting_bytes.fetch_sub(line.len(), Relaxed);
                }
                Entry::Flush(done) => drop(done),
            }
        };
        std::thread::Builder::new()
            .name("xworld-log".into())
            .spawn(move || queue.iter().for_each(write))?;
        Ok(log)
    }

    /// Waits a little for the lines so far to be written.
    pub fn catch_up(&self) {
        let (done, awaited) = channel();
        self.entries.send(Entry::Flush(done)).ok();
        awaited.recv_timeout(FLUSH_LIMIT).ok();
    }
}

/// `tracing` writes each line in one piece.
impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.counts.waiting_bytes.load(Relaxed) > MOST_WAITING_BYTES {
            self.counts.dropped_lines.fetch_add(1, Relaxed);
        } else {
            self.counts.waiting_bytes.fetch_add(line.len(), Relaxed);
            self.entries.send(Entry::Line(line.into())).ok();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_nobody_reads_blocks_nothing_and_counts_what_it_drops() {
        let (reader, writer) = io::pipe().unwrap();
        let mut log = Log::to(writer).unwrap();
        let line = format!("{}\n", "x".repeat(1023));
        (0..10_000).for_each(|_| log.write_all(line.as_bytes()).unwrap());
        drop(log);

        let text = io::read_to_string(reader).unwrap();
        let counts = text.lines().filter_map(|line| line.split_once(" lines of the log"));
        let dropped: usize = counts.map(|(count, _)| count.parse::<usize>().unwrap()).sum();
        assert!(dropped > 5000);
        assert_eq!(text.matches(&line).count() + dropped, 10_000);
    }
}

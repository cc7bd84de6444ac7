//! Streaming files through hashes, on all cores and in a fixed amount of memory.

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use super::PackageError;

/// Small enough that a chunk is still in the processor's cache when it is hashed.
const CHUNK_BYTES: usize = 64 << 10;
/// Below this much work for each, another thread costs more than it saves.
const BYTES_PER_THREAD: u64 = 4 << 20;
const MAX_THREADS: usize = 16;

/// Hands everything in `reader` to `sink`, and returns how many bytes that was.
pub(super) fn stream(
    mut reader: impl Read,
    path: &str,
    mut sink: impl FnMut(&[u8]) -> Result<(), PackageError>,
) -> Result<u64, PackageError> {
    let (mut chunk, mut total) = (vec![0; CHUNK_BYTES], 0);
    loop {
        match reader.read(&mut chunk) {
            Ok(0) => return Ok(total),
            Ok(count) => {
                sink(&chunk[..count])?;
                total += count as u64;
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(PackageError::io("read", Path::new(path))(cause)),
        }
    }
}

/// Runs `work` on each file and returns the results in order, or the first file's error.
pub(super) fn map_files<F: Sync, T: Send>(
    files: &[F],
    total_bytes: u64,
    work: impl Fn(&F) -> Result<T, PackageError> + Sync,
) -> Result<Vec<T>, PackageError> {
    let worthwhile = (total_bytes / BYTES_PER_THREAD).min(files.len().min(MAX_THREADS) as u64);
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    map_on(if worthwhile < 2 { 1 } else { cores().min(worthwhile as usize) }, files, work)
}

/// The same on up to `threads`, for work that mostly waits.
pub(super) fn map_on<F: Sync, T: Send, E: Send>(
    threads: usize,
    files: &[F],
    work: impl Fn(&F) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let threads = threads.min(files.len());
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(file) = files.get(index) else { return results };
            let result = work(file);
            if result.is_err() {
                // Earlier files are already taken, so the first error is still found.
                next.store(files.len(), Ordering::Relaxed);
            }
            results.push((index, result));
        }
    };
    let mut results = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(take_turns)).collect();
        let mut results = take_turns();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

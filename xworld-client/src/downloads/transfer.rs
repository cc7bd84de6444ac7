//! Getting files into the cache: several at once, going on from where each stopped.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use flate2::read::GzDecoder;
use xworld_shared::files::FileEntry;

use super::cache::Cache;
use super::{DownloadError, Loaded, release};

const FILES_AT_ONCE: usize = 6;
const RETRY_DELAYS_MS: [u64; 3] = [100, 500, 2000];
/// An attempt that gets this much further before it is cut off does not count as a failure.
const HEADWAY_BYTES: u64 = 1 << 20;

/// Hears how much of one file is there. An error stops its download.
type Report<'a> = &'a mut dyn FnMut(u64) -> Result<(), DownloadError>;

pub(super) struct Transfer<'a> {
    agent: &'a ureq::Agent,
    cache: &'a Cache,
    /// The URLs of the game's files, with no hash yet.
    origin: String,
    cdn: Option<String>,
}

/// `attempt` is told how many have failed. Wrong bytes are tried again, since a proxy's may be stale.
pub(super) fn with_retries<T>(
    mut attempt: impl FnMut(usize) -> Result<T, DownloadError>,
) -> Result<T, DownloadError> {
    for (failures, delay_ms) in RETRY_DELAYS_MS.into_iter().enumerate() {
        match attempt(failures) {
            Err(DownloadError::Failed { .. } | DownloadError::Tampered { .. }) => {}
            settled => return settled,
        }
        thread::sleep(Duration::from_millis(delay_ms));
    }
    attempt(RETRY_DELAYS_MS.len())
}

impl<'a> Transfer<'a> {
    pub fn new(
        agent: &'a ureq::Agent,
        cache: &'a Cache,
        game: &str,
        server: &str,
        cdn: Option<&str>,
    ) -> Self {
        let files = |base: &str| format!("{base}/files/{game}/");
        Transfer { agent, cache, origin: files(server), cdn: cdn.map(files) }
    }

    pub fn read(&self, file: &FileEntry) -> Result<Vec<u8>, DownloadError> {
        self.fetch(file, &mut |_| Ok(()))?;
        release::read_checked(self.cache, file)
    }

    pub fn fetch_all(
        &self,
        files: &[FileEntry],
        progress: impl FnMut(Loaded) -> ControlFlow<()> + Send,
    ) -> Result<(), DownloadError> {
        let distinct = BTreeMap::from_iter(files.iter().map(|file| (file.sha256, file)));
        let loaded = Loaded { bytes: 0, total: distinct.values().map(|file| file.size).sum() };
        let shared = Mutex::new((distinct.into_values(), loaded, progress, None));
        let lock = || shared.lock().expect("`progress` has panicked");
        let next = || lock().0.next();
        let work = || {
            while let Some(file) = next() {
                let mut counted = 0;
                let mut report = |bytes| {
                    let (_, loaded, progress, failure) = &mut *lock();
                    loaded.bytes = loaded.bytes + bytes - std::mem::replace(&mut counted, bytes);
                    let goes_on = failure.is_none() && progress(*loaded).is_continue();
                    goes_on.then_some(()).ok_or(DownloadError::Cancelled)
                };
                if let Err(error) = self.fetch(file, &mut report).and_then(|()| report(file.size)) {
                    lock().3.get_or_insert(error);
                    return;
                }
            }
        };
        thread::scope(|scope| {
            (0..FILES_AT_ONCE.min(files.len())).for_each(|_| drop(scope.spawn(work)))
        });
        lock().3.take().map_or(Ok(()), Err)
    }

    fn fetch(&self, file: &FileEntry, report: Report) -> Result<(), DownloadError> {
        let path = self.cache.part_path(file);
        let unusable = DownloadError::cache(&path);
        if self.cache.has(file) {
            return Ok(());
        }
        let Some(mut part) = self.cache.claim(file).map_err(&unusable)? else { return Ok(()) };
        with_retries(|failures| {
            let cdn = self.cdn.as_ref().filter(|_| failures == 0);
            loop {
                let before = part.seek(SeekFrom::End(0)).map_err(&unusable)?;
                report(before.min(file.size))?;
                let appended = match before < file.size {
                    true => {
                        self.append(cdn.unwrap_or(&self.origin), file, before, &mut part, report)
                    }
                    false => Ok(()),
                };
                let has_headway =
                    part.stream_position().map_err(&unusable)? >= before + HEADWAY_BYTES;
                match appended {
                    Ok(()) => break,
                    Err(DownloadError::Failed { .. }) if has_headway => {}
                    Err(DownloadError::Gone { file }) if cdn.is_some() => {
                        return Err(DownloadError::failed(&file, "HTTP 404"));
                    }
                    Err(error) => return Err(error),
                }
            }
            let is_sound = self.cache.complete(file, &mut part).map_err(&unusable)?;
            is_sound
                .then_some(())
                .ok_or_else(|| DownloadError::Tampered { file: file.path.clone() })
        })
    }

    /// Adds the bytes from `from` on, and never more than the file should have.
    fn append(
        &self,
        base: &str,
        file: &FileEntry,
        from: u64,
        part: &mut File,
        report: Report,
    ) -> Result<(), DownloadError> {
        let request = self.agent.get(format!("{base}{}", hex::encode(file.sha256)));
        let request = match from {
            0 => request.header("Accept-Encoding", "gzip"),
            _ => request
                .header("Accept-Encoding", "identity")
                .header("Range", format!("bytes={from}-")),
        };
        let response = request.call().map_err(|cause| DownloadError::failed(&file.path, cause))?;
        let (head, body) = DownloadError::unless_ok(&file.path, response)?.into_parts();
        let mut body: Box<dyn Read> = match head.headers.get("Content-Encoding") {
            Some(coding) if coding == "gzip" => Box::new(GzDecoder::new(body.into_reader())),
            _ => Box::new(body.into_reader()),
        };
        // A proxy may send the whole file instead of the range.
        let (mut at, mut chunk) = (if head.status == 206 { from } else { 0 }, vec![0; 64 << 10]);
        while at <= file.size
            && let count @ 1.. =
                body.read(&mut chunk).map_err(|cause| DownloadError::failed(&file.path, cause))?
        {
            let known = from.saturating_sub(at).min(count as u64) as usize;
            part.write_all(&chunk[known..count]).map_err(DownloadError::cache(&self.cache.dir))?;
            at += count as u64;
            report(at.max(from).min(file.size))?;
        }
        Ok(())
    }
}

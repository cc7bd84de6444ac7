//! Files that are ready to be sent: checked against their signed list, and compressed, once each.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempPath};
use tokio::sync::Semaphore;

use crate::package::{FileEntry, Package};

/// A smaller file gains less than the header costs, and a larger would keep its first player waiting.
const COMPRESSED_BYTES: std::ops::RangeInclusive<u64> = 256..=64 << 20;
/// Enough of a file to tell whether it is compressed already.
const SAMPLE_BYTES: usize = 16 << 10;
const LONGEST_UNUSED: Duration = Duration::from_secs(24 * 60 * 60);

type Failure = Box<dyn Error + Send + Sync>;
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Copy>>>>;
/// By SHA-256, with when each was last asked for.
type Slots = HashMap<[u8; 32], (Slot, Instant)>;

pub(crate) struct Copies {
    /// For the compressed files. It is emptied at each start.
    dir: PathBuf,
    /// With when the unused ones were last dropped.
    slots: Mutex<(Slots, Instant)>,
    /// So that a release's first players do not take the processors from running matches.
    turns: Arc<Semaphore>,
}

pub(crate) struct Copy {
    pub plain: PathBuf,
    pub gzip: Option<TempPath>,
    /// How `plain` looked when it was checked.
    stamp: Stamp,
    /// `plain` itself, if the package has no file of its own for it.
    _unpacked: Option<TempPath>,
}

type Stamp = (u64, Option<SystemTime>);

fn stamp(file: fs::Metadata) -> Stamp {
    (file.len(), file.modified().ok())
}

impl Copies {
    pub fn new(dir: PathBuf) -> Copies {
        fs::remove_dir_all(&dir).ok();
        let turns = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Copies {
            dir,
            slots: (HashMap::new(), Instant::now()).into(),
            turns: Semaphore::new(turns).into(),
        }
    }

    /// Fails if the file on the disk is not the one that was signed.
    pub async fn get(
        &self,
        package: Arc<Package>,
        file: FileEntry,
        has_space: bool,
    ) -> Result<Arc<Copy>, Failure> {
        let mut slot = self.slot(file.sha256).lock_owned().await;
        if let Some(copy) = &*slot
            && tokio::fs::metadata(&copy.plain).await.is_ok_and(|now| stamp(now) == copy.stamp)
        {
            return Ok(copy.clone());
        }
        let (turn, dir) = (self.turns.clone().acquire_owned().await?, self.dir.clone());
        // The slot goes with the work, which carries on even if its client hangs up.
        let work = move || {
            let (_turn, copy) = (turn, prepare(&package, &file, &dir, has_space)?);
            Ok(slot.insert(copy.into()).clone())
        };
        tokio::task::spawn_blocking(work).await?
    }

    fn slot(&self, sha256: [u8; 32]) -> Slot {
        let ((slots, swept), now) = (&mut *self.slots.lock(), Instant::now());
        if now - *swept > LONGEST_UNUSED / 24 {
            slots.retain(|_, (_, used)| now - *used < LONGEST_UNUSED);
            *swept = now;
        }
        let (slot, used) = slots.entry(sha256).or_insert_with(|| (Slot::default(), now));
        *used = now;
        slot.clone()
    }
}

fn prepare(
    package: &Package,
    file: &FileEntry,
    dir: &Path,
    has_space: bool,
) -> Result<Copy, Failure> {
    let (plain, unpacked) = match package.locate(file) {
        Some(path) => (path, None),
        None => {
            let mut unpacked = scratch_file(dir)?;
            package.stream(file, |chunk| unpacked.write_all(chunk))?;
            (unpacked.path().into(), Some(unpacked.into_temp_path()))
        }
    };
    let (stamp, mut compressor) = (stamp(fs::metadata(&plain)?), None);
    let mut is_undecided = has_space && COMPRESSED_BYTES.contains(&file.size);
    // A failure to compress costs only bandwidth.
    package.stream(file, |chunk| {
        if std::mem::take(&mut is_undecided) && shrinks(&chunk[..chunk.len().min(SAMPLE_BYTES)]) {
            compressor =
                scratch_file(dir).ok().map(|to| GzEncoder::new(to, Compression::default()));
        }
        compressor.take_if(|compressor| compressor.write_all(chunk).is_err());
        Ok(())
    })?;
    let gzip = compressor.and_then(|compressor| compressor.finish().ok());
    Ok(Copy { plain, gzip: gzip.map(NamedTempFile::into_temp_path), stamp, _unpacked: unpacked })
}

fn scratch_file(dir: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(dir)?;
    NamedTempFile::new_in(dir)
}

fn shrinks(sample: &[u8]) -> bool {
    let mut compressor = GzEncoder::new(Vec::new(), Compression::fast());
    let compressed = compressor.write_all(sample).and_then(|()| compressor.finish());
    compressed.is_ok_and(|compressed| compressed.len() < sample.len() * 9 / 10)
}

//! Files by hash, in one folder. `<sha256>.part` is the start of one, and is locked while it grows.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use xworld_shared::files::{FileEntry, parse_hex};

const PART: &str = ".part";

#[derive(Clone, Debug)]
pub(super) struct Cache {
    pub dir: PathBuf,
    pub limit_bytes: u64,
}

impl Cache {
    pub fn path(&self, file: &FileEntry) -> PathBuf {
        self.dir.join(hex::encode(file.sha256))
    }

    pub fn part_path(&self, file: &FileEntry) -> PathBuf {
        self.dir.join(hex::encode(file.sha256) + PART)
    }

    /// Whether it has a sound copy, which then counts as just used.
    pub fn has(&self, file: &FileEntry) -> bool {
        let check = |mut copy: File| {
            Ok(matches(&mut copy, file)? && copy.set_modified(SystemTime::now()).is_ok())
        };
        File::options()
            .read(true)
            .write(true)
            .open(self.path(file))
            .and_then(check)
            .unwrap_or(false)
    }

    /// Waits for anyone else who is fetching the file. Gives `None` if they have got it.
    pub fn claim(&self, file: &FileEntry) -> io::Result<Option<File>> {
        fs::create_dir_all(&self.dir)?;
        let part = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.part_path(file))?;
        part.lock()?;
        Ok(Some(part).filter(|_| !self.has(file)))
    }

    /// Keeps the claimed part as the file if it is that, and otherwise empties it.
    pub fn complete(&self, file: &FileEntry, part: &mut File) -> io::Result<bool> {
        let is_sound = matches(part, file)?;
        if is_sound { fs::rename(self.part_path(file), self.path(file)) } else { part.set_len(0) }?;
        Ok(is_sound)
    }

    /// Gets back under the limit, as far as it can. It touches no file that is not its own.
    pub fn trim<'a>(&self, keep: impl Iterator<Item = &'a FileEntry>) {
        let keep = HashSet::<_>::from_iter(keep.map(|file| file.sha256));
        let describe = |entry: fs::DirEntry| {
            let (sha256, file) = (
                parse_hex(entry.file_name().to_str()?.trim_end_matches(PART))?,
                entry.metadata().ok()?,
            );
            Some((file.modified().ok(), file.len(), sha256, entry.path()))
        };
        let mut files = Vec::from_iter(
            fs::read_dir(&self.dir).into_iter().flatten().flatten().filter_map(describe),
        );
        files.sort();
        let mut total: u64 = files.iter().map(|(_, size, ..)| size).sum();
        for (_, size, sha256, path) in files {
            if total > self.limit_bytes && !keep.contains(&sha256) && fs::remove_file(path).is_ok()
            {
                total -= size;
            }
        }
    }
}

fn matches(copy: &mut File, file: &FileEntry) -> io::Result<bool> {
    let (mut sha256, mut chunk) = (Sha256::new(), vec![0; 64 << 10]);
    copy.rewind()?;
    while let count @ 1.. = copy.read(&mut chunk)? {
        sha256.update(&chunk[..count]);
    }
    Ok(sha256.finalize()[..] == file.sha256)
}

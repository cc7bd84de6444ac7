//! Noticing saves, by polling. Unlike notifications, that works on container and network mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use walkdir::{DirEntry, WalkDir};

const PERIOD: Duration = Duration::from_millis(25);
/// An editor may empty a file before it writes it, or save several.
const SETTLING: Duration = Duration::from_millis(10);
/// A large folder is looked at less often, so that looking takes at most a tenth of a core.
const REST_FACTOR: u32 = 9;
const OUTPUT: [&str; 4] = ["target", "dist", "games", "data"];

type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

pub struct Watcher {
    roots: BTreeSet<PathBuf>,
    stamps: Stamps,
    /// Of the files that have changed before. A bundler that writes the same bytes again would
    /// otherwise set itself off for ever.
    contents: BTreeMap<PathBuf, u64>,
}

impl Watcher {
    /// Watches the current folder.
    pub fn new() -> Watcher {
        let roots = BTreeSet::from([".".into()]);
        Watcher { stamps: look(&roots), roots, contents: BTreeMap::new() }
    }

    pub fn also_watch(&mut self, roots: &BTreeSet<PathBuf>) {
        let new = BTreeSet::from_iter(roots.difference(&self.roots).cloned());
        for (path, stamp) in look(&new) {
            self.stamps.entry(path).or_insert(stamp);
        }
        self.roots.extend(new);
    }

    /// Gives the files that have changed, come or gone since the last call.
    pub fn wait(&mut self) -> BTreeSet<PathBuf> {
        loop {
            let started = Instant::now();
            let mut now = look(&self.roots);
            if now == self.stamps {
                std::thread::sleep(PERIOD.max(started.elapsed() * REST_FACTOR));
                continue;
            }
            std::thread::sleep(SETTLING);
            now = look(&self.roots);
            let before = std::mem::replace(&mut self.stamps, now.clone());
            let touched =
                before.keys().chain(now.keys()).filter(|path| before.get(*path) != now.get(*path));
            let mut changed = BTreeSet::from_iter(touched.cloned());
            changed.retain(|path| {
                let mut hasher = DefaultHasher::new();
                std::fs::read(path).ok().hash(&mut hasher);
                self.contents.insert(path.clone(), hasher.finish()) != Some(hasher.finish())
            });
            if !changed.is_empty() {
                return changed;
            }
        }
    }
}

fn stamp(path: &Path) -> Option<(PathBuf, (u64, Option<SystemTime>))> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    Some((path.strip_prefix(".").unwrap_or(path).into(), (file.len(), file.modified().ok())))
}

fn look(roots: &BTreeSet<PathBuf>) -> Stamps {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_litter =
            name.starts_with(['.', '~', '#']) || name.ends_with('~') || name.ends_with(".log");
        !(is_litter || name == "node_modules" || entry.depth() == 1 && OUTPUT.contains(&&*name))
    };
    let walk = |root| {
        WalkDir::new(root)
            .follow_links(true)
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || is_wanted(entry))
    };
    roots.iter().flat_map(walk).flatten().filter_map(|entry| stamp(entry.path())).collect()
}

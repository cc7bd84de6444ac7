//! Times loading, unloading, recovery from faults and live patches, with `Registry` and `RoomHost`.
//!
//! `cargo bench -p xworld-cli --bench rooms`, on Linux. It first builds the tests' fixture games.

#[allow(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../tests/e2e/support"]
mod support {
    pub mod cli;
    pub mod games;
}

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use support::cli::{package, public_key};
use support::games::faulty::{Fault, Hook, Input};
use support::games::{Variant, tally};
use xworld_host::package::PublicKey;
use xworld_host::storage::{Chapter, Commit, FinishedMatch, MatchResult, MemoryStorage};
use xworld_host::storage::{Retention, Saved, Storage, StorageError};
use xworld_host::{Player, Registry, RoomHost, RoomSpec, Seat, codec};

const TICK: Duration = Duration::from_millis(50);
/// Just short of a checkpoint, so that a restore has the most to run.
const HISTORY_TICKS: u32 = 590;

fn main() {
    // `cargo test --all-targets` also runs this program, without the flag.
    if !std::env::args().any(|arg| arg == "--bench") {
        return;
    }
    let [tally, faulty] = ["tally", "faulty"].map(|game| package(format!("tests/games/{game}"), 1));
    let reshaped = package("tests/games/faulty", 2);
    let same_shape = Variant::of(&faulty, |game| game.version = 2);

    println!("| What | Measured | Target |\n| --- | --- | --- |");
    load_and_unload(&tally);
    let undisturbed = median_and_worst(|| pause(&faulty, None));
    println!("| 250 rooms' last tick, with no fault | {undisturbed} | |");
    use Fault::*;
    for fault in [Panic, DoublePanic, StackOverflow, Abort, Exit, BadPointer, AllocationBomb] {
        let pause = median_and_worst(|| pause(&faulty, Some(fault)));
        println!("| Their pause after `{fault:?}` | {pause} | under 250 ms |");
    }
    for fault in [EndlessLoop, EndlessSleep] {
        let pause = median_and_worst(|| pause(&faulty, Some(fault)));
        println!(
            "| Their pause after `{fault:?}` | {pause} | under the deadline plus 250 ms: 500 ms |"
        );
    }
    for (how, next) in [("unchanged", same_shape.path()), ("migrated", &reshaped)] {
        let whole = median_and_worst(|| patch(&faulty, next));
        println!("| Patching all of 1,000 rooms, {how} | {whole} | no room's pause over 50 ms |");
    }
    println!("\nRooms are patched 32 at a time, so each pauses for only a part of the whole.");
}

fn registry() -> Registry {
    Registry::new([PublicKey::load(public_key()).unwrap()].into_iter().collect())
}

fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    let [median, worst] =
        [times.len() / 2, times.len() - 1].map(|at| times[at].as_secs_f64() * 1e3);
    format!("median {median:.1} ms, worst {worst:.1} ms of {}", times.len())
}

fn median_and_worst(run: impl FnMut() -> Duration) -> String {
    summary(std::iter::repeat_with(run).take(5).collect())
}

/// Each cycle verifies and loads the game, plays a match and unloads it.
fn load_and_unload(tally: &Path) {
    let registry = registry();
    let mut host = RoomHost::with_storage(&registry, Stopwatch::default()).unwrap();
    let mut cycle = |number: u32| {
        let start = Instant::now();
        registry.load(tally).unwrap();
        let (loading, room) = (start.elapsed(), &number.to_string());
        let players = [Player::human("ann", "Ann"), Player::ai()];
        host.create_room(RoomSpec::new(room, "tally", players)).unwrap();
        host.send(room, Seat(0), 0, &codec::encode(&tally::Input::End)).unwrap();
        host.take_outputs().unwrap();
        registry.withdraw("tally");
        assert!(registry.games().is_empty());
        loading
    };
    let mut times = vec![cycle(0)];
    let before = holdings();
    times.extend((1..=1000).map(cycle));
    let after = holdings();
    let [kib, processes, files] = [0, 1, 2].map(|at| after[at] - before[at]);
    println!("| Verifying and loading a game | {} | under 20 ms |", summary(times));
    println!(
        "| Growth after 1,000 loads and unloads | {:.1} MiB, {processes} processes, {files} file \
         descriptors | under 5 MiB, none, none |",
        kib as f64 / 1024.0
    );
}

/// This process's resident KiB, children and file descriptors.
fn holdings() -> [i64; 3] {
    // Workers that have been killed are reaped in the background.
    std::thread::sleep(Duration::from_millis(200));
    let field = |status: &str, name: &str| -> Option<i64> {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let status = |process: &Path| fs::read_to_string(process.join("status")).unwrap_or_default();
    let parents =
        fs::read_dir("/proc").unwrap().map(|entry| field(&status(&entry.unwrap().path()), "PPid:"));
    let children = parents.filter(|parent| *parent == Some(std::process::id().into())).count();
    let files = fs::read_dir("/proc/self/fd").unwrap().count();
    [field(&status("/proc/self".as_ref()), "VmRSS:").unwrap(), children as i64, files as i64]
}

/// Rooms of `faulty`, named by number, that will end at their next tick.
fn crowd(registry: &Registry, storage: impl Storage, rooms: u32) -> RoomHost {
    let mut host = RoomHost::with_storage(registry, storage).unwrap();
    for room in (0..rooms).map(|number| number.to_string()) {
        host.create_room(RoomSpec::new(&room, "faulty", [Player::human(&room, "")])).unwrap();
        let end = Input::EndAt(u64::from(HISTORY_TICKS) + 1);
        host.send(&room, Seat(0), 0, &codec::encode(&end)).unwrap();
    }
    for _ in 0..HISTORY_TICKS {
        host.advance(TICK).unwrap();
        host.take_outputs().unwrap();
    }
    host
}

/// From the tick in which a neighbour fails until all the healthy rooms have run it and ended.
///
/// `advance` also waits for the suspect's second run, which holds up no other room.
fn pause(faulty: &Path, fault: Option<Fault>) -> Duration {
    let (registry, stopwatch) = (registry(), Arc::new(Stopwatch::default()));
    registry.load(faulty).unwrap();
    let mut host = crowd(&registry, stopwatch.clone(), 250 + u32::from(fault.is_some()));
    if let Some(fault) = fault {
        host.send("125", Seat(0), 0, &codec::encode(&Input::FailIn(Hook::Tick, fault))).unwrap();
        host.take_outputs().unwrap();
    }
    let start = Instant::now();
    host.advance(TICK).unwrap();
    let finished = stopwatch.finished.lock().unwrap();
    assert_eq!(finished.len(), 250);
    finished[249] - start
}

fn patch(faulty: &Path, next: &Path) -> Duration {
    let registry = registry();
    registry.load(faulty).unwrap();
    let mut host = crowd(&registry, MemoryStorage::default(), 1000);
    let next = registry.load(next).unwrap();
    let start = Instant::now();
    host.patch(&next).unwrap();
    let whole = start.elapsed();
    assert!((0..1000).all(|room| host.version_of(&room.to_string()) == Some(2)));
    whole
}

/// Storage that keeps only the time at which each match finished unharmed.
#[derive(Default)]
struct Stopwatch {
    finished: Mutex<Vec<Instant>>,
}

impl Storage for Stopwatch {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        Ok(fresh)
    }

    fn saved(&self, _: &str, _: &str) -> Result<Saved, StorageError> {
        Ok(Saved::default())
    }

    fn result(&self, _: &str) -> Result<Option<MatchResult>, StorageError> {
        Ok(None)
    }

    fn commit(
        &self,
        _: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        let unharmed = matches.iter().filter(|finished| finished.result.aborted.is_none());
        self.finished.lock().unwrap().extend(unharmed.map(|_| Instant::now()));
        Ok(vec![Commit::Stored; matches.len()])
    }

    fn prune(&self, _: &Retention, _: u64) -> Result<bool, StorageError> {
        Ok(false)
    }
}

//! What rooms leave in storage: saved data and chapters.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use xworld_host::storage::{Chapter, Commit, FinishedMatch, MatchResult, MemoryStorage};
use xworld_host::storage::{Retention, Saved, Storage, StorageError};
use xworld_host::{Player, RoomError, RoomSpec, WorkerOptions};

use super::stage::{A, B, Stage, assert_says, fixture, person, undisturbed};
use crate::support::games::faulty::{self, Fault};
use crate::support::games::tally::{self, Input};

/// Keeps the chapters that it is given, and fails on request.
#[derive(Default)]
struct Archive {
    inner: MemoryStorage,
    chapters: Mutex<Vec<Chapter>>,
    full: AtomicBool,
}

impl Archive {
    fn stage(game: &str) -> (Arc<Archive>, Stage) {
        let archive = Arc::new(Archive::default());
        (archive.clone(), Stage::with(&[game], WorkerOptions::default(), archive))
    }

    /// The sizes of a match's chapters, none of which may be missing.
    fn sizes(&self, room: &str) -> Vec<usize> {
        let chapters = self.chapters.lock().unwrap();
        let own = chapters.iter().filter(|chapter| chapter.match_id == room).zip(0..);
        own.inspect(|(chapter, number)| assert_eq!(chapter.number, *number))
            .map(|(chapter, _)| chapter.bytes.len())
            .collect()
    }
}

impl Storage for Archive {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        self.inner.secret(fresh)
    }

    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
        self.inner.saved(game_id, player_id)
    }

    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        self.inner.result(match_id)
    }

    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        if self.full.load(Relaxed) {
            return Err(StorageError::new("the disk is full"));
        }
        let last_chapters = matches.iter().map(|finished| &finished.last_chapter);
        self.chapters.lock().unwrap().extend(chapters.iter().chain(last_chapters).cloned());
        self.inner.commit(chapters, matches)
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        self.inner.prune(retention, now_ms)
    }
}

#[test]
fn a_room_loads_what_the_last_one_saved_and_an_ai_keeps_nothing() {
    let mut stage = Stage::new(&["tally"]);
    for (room, played) in [("first", 0), ("second", 1)] {
        stage
            .host
            .create_room(RoomSpec::new(room, "tally", [person("ann"), Player::ai()]))
            .unwrap();
        assert_eq!(stage.tally(room).seats.map(|seat| seat.played), [played, 0]);
        stage.send(room, A, Input::End);
        stage.result(room);
    }
    assert_eq!(stage.saved("tally", "", "played"), None);
}

#[test]
fn rooms_that_share_players_never_overwrite_each_others_saves() {
    let mut stage = Stage::new(&["tally"]);
    let rooms = ["a", "b", "c", "d", "e"];
    rooms.iter().for_each(|room| stage.duel(room));
    stage.send("a", A, Input::End);
    stage.result("a");
    // These end in one batch, and reach storage in one commit.
    rooms[1..].iter().for_each(|room| stage.send(room, B, Input::End));
    for room in &rooms[1..] {
        assert_eq!(stage.result(room).players[1].rank, Some(1));
    }
    for player in ["ann", "bob"] {
        assert_eq!(stage.saved("tally", player, "played").as_deref(), Some("5"));
    }
}

#[test]
fn a_room_settles_again_after_its_worker_has_died() {
    let (archive, mut stage) = Archive::stage("faulty");
    for room in ["first", "second", "guilty"] {
        stage.host.create_room(RoomSpec::new(room, "faulty", [person("ann")])).unwrap();
    }
    stage.send("guilty", A, faulty::Input::EndAt(u64::MAX));
    archive.full.store(true, Relaxed);
    assert!(stage.host.advance(std::time::Duration::from_secs(2)).is_err());
    archive.full.store(false, Relaxed);
    stage.send("guilty", A, faulty::Input::Fail(Fault::Abort));
    assert_eq!(stage.result("second").aborted, None);
    assert_eq!(stage.saved("faulty", "ann", "played").as_deref(), Some("2"));
}

#[test]
fn a_later_version_reads_saved_data_rightly_or_refuses_it() {
    let mut stage = Stage::new(&["probe"]);
    let play = |stage: &mut Stage, room: &str| {
        stage.host.create_room(RoomSpec::new(room, "probe", [person("ann")])).unwrap();
        stage.say(room, "load");
        stage.say(room, "end");
        stage.lines(room)[2..6].to_vec()
    };
    play(&mut stage, "first");
    stage.load(fixture("probe", 2));
    let loaded = play(&mut stage, "second");
    assert_eq!(loaded[0], "Reordered { losses: 5, wins: 3 }");
    assert_says(&loaded[1], "saved data `retyped`: invalid type: integer `5`, expected a string");
    assert_eq!(loaded[2], "Added { draws: 0, wins: 3, losses: 5 }");
    assert_eq!(loaded[3], "Removed { losses: 5 }");

    // After a rollback, each version has kept the fields that only the other knows.
    stage.registry.offer(&stage.load(fixture("probe", 1)));
    assert_eq!(play(&mut stage, "third")[3], "Record { wins: 3, losses: 6 }");
    let added = stage.saved("probe", "ann", "added").unwrap();
    assert_eq!(added, r#"{"draws":1,"losses":10,"wins":6}"#);
}

#[test]
fn checkpoints_bound_a_long_real_time_room_and_it_restores_from_the_last() {
    let (archive, mut stage) = Archive::stage("faulty");
    stage.crowd(7..8);
    stage.send("7", A, faulty::Input::EndAt(5000));
    stage.advance_ms(4900 * 50);
    stage.solo("guilty", "faulty");
    stage.send("guilty", A, faulty::Input::Fail(Fault::Abort));
    stage.advance_ms(100 * 50);
    assert_eq!(stage.result("7").details, undisturbed(7, 5000));
    let sizes = archive.sizes("7");
    assert!(sizes.len() >= 8 && sizes.iter().all(|size| *size < 5000), "{sizes:?}");
}

#[test]
fn a_failure_of_storage_loses_no_chapter_and_no_result() {
    let (archive, mut stage) = Archive::stage("tally");
    stage.duel("room");
    stage.send("room", A, Input::SetTarget(u32::MAX));
    let fail_once = |stage: &mut Stage| {
        archive.full.store(true, Relaxed);
        assert!(matches!(stage.host.take_outputs(), Err(RoomError::Storage(_))));
        archive.full.store(false, Relaxed);
        stage.advance_ms(0);
    };
    for round in 0..3 {
        (0..1000).for_each(|number| stage.send("room", A, Input::Add(round * 1000 + number)));
        fail_once(&mut stage);
    }
    stage.send("room", A, Input::End);
    fail_once(&mut stage);
    assert_eq!(stage.result("room").details[0]["hash"], (0..3000).fold(0, tally::hash));
    assert_eq!(archive.sizes("room").len(), 4);
}

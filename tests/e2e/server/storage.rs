//! Storage of one's own, storage that is slow or failing, and stopping meanwhile.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use xworld_client::{Event, code};
use xworld_host::server::Limits;
use xworld_host::storage::{
    Board, Chapter, Commit, FinishedMatch, MatchResult, MemoryStorage, Rating, Retention, Saved,
    Storage, StorageError,
};

use super::rig::{Player, Site, eventually};
use crate::support::games::tally::{Input, SeatView};

/// Storage whose commits of results can be held up or made to fail.
#[derive(Default)]
struct Unreliable {
    inner: MemoryStorage,
    gate: RwLock<()>,
    fails: AtomicBool,
    panics: AtomicBool,
    attempts: AtomicU32,
}

impl Unreliable {
    fn check(&self) -> Result<(), StorageError> {
        assert!(!self.panics.load(SeqCst), "as asked");
        if self.fails.load(SeqCst) { Err(StorageError::new("as asked")) } else { Ok(()) }
    }
}

impl Storage for Unreliable {
    fn secret(&self, fresh: [u8; 32]) -> Result<[u8; 32], StorageError> {
        self.inner.secret(fresh)
    }

    fn saved(&self, game_id: &str, player_id: &str) -> Result<Saved, StorageError> {
        self.check().and_then(|()| self.inner.saved(game_id, player_id))
    }

    fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        self.inner.result(match_id)
    }

    fn rating(&self, board: Board, player_id: &str) -> Result<Option<Rating>, StorageError> {
        self.check().and_then(|()| self.inner.rating(board, player_id))
    }

    fn commit(
        &self,
        chapters: &[Chapter],
        matches: &[FinishedMatch],
    ) -> Result<Vec<Commit>, StorageError> {
        if !matches.is_empty() && self.attempts.fetch_add(1, SeqCst) == 0 {
            drop(self.gate.read());
        }
        self.check().and_then(|()| self.inner.commit(chapters, matches))
    }

    fn prune(&self, retention: &Retention, now_ms: u64) -> Result<bool, StorageError> {
        self.inner.prune(retention, now_ms)
    }
}

#[test]
fn an_own_storage_gets_the_results_and_saves_and_no_database_is_made() {
    let (site, storage) = (Site::with_tally(), Arc::new(MemoryStorage::default()));
    let _hosted = site.host_with(site.builder().storage(storage.clone()));
    let mut pair = site.pair(1);
    Player::finish(&mut pair);
    let [result] = &storage.results()[..] else { panic!("not one result") };
    assert_eq!(result.match_id, pair[0].info().match_id);
    assert_eq!(Site::played(&storage, "tally", &pair[1].id), 1);
    assert!(!site.cli.path("data/xworld.db").exists());
}

#[test]
fn storage_that_fails_or_panics_holds_results_back_and_stops_new_matches_until_it_recovers() {
    let (site, storage) = (Site::with_tally(), Arc::<Unreliable>::default());
    let _hosted = site.host_with(site.builder().storage(storage.clone()));
    for switch in [&storage.fails, &storage.panics] {
        let (mut ending, mut playing) = (site.pair(1), site.pair(1));
        switch.store(true, SeqCst);
        let mut newcomers = [site.player(), site.player()];
        newcomers[0].client.queue("tally", 1);
        assert_eq!(newcomers[1].refusal("tally", 1).0, code::STORAGE);

        ending[0].send(Input::End);
        eventually("the server is not ready", || site.get("/readyz").0 == 503);
        assert!(newcomers[1].refusal("tally", 1).1.starts_with("results cannot be stored"));
        playing[0].play(Input::Add(1));
        while let Some(event) = ending[0].poll() {
            assert!(!matches!(event, Event::Ended { .. }), "told of a result that is not stored");
        }

        switch.store(false, SeqCst);
        ending[0].details::<[SeatView; 2]>();
        assert_eq!(site.get("/readyz").0, 200);
        assert_eq!(Site::played(&storage, "tally", &ending[0].id), 1);
    }
}

#[test]
fn stopping_while_storage_hangs_saves_every_match_and_stores_each_result_once() {
    let (site, storage) = (Site::with_tally(), Arc::<Unreliable>::default());
    let hosted = site.host_with(site.builder().storage(storage.clone()));
    let (mut ending, mut playing) = (site.pair(1), site.pair(1));
    let held = storage.gate.write().unwrap();
    ending[0].send(Input::End);
    eventually("the result reaches storage", || storage.attempts.load(SeqCst) == 1);
    playing[0].play(Input::Add(1));
    drop(hosted);
    assert!(storage.inner.results().is_empty());

    let _hosted = site.host_with(site.builder().storage(storage.clone()));
    ending.iter_mut().for_each(|player| _ = player.details::<[SeatView; 2]>());
    // The first server's commit now goes through as well.
    drop(held);
    eventually("the first server lets go of storage", || Arc::strong_count(&storage) == 2);
    assert!(Player::finish(&mut playing).iter().any(|seat| seat.count == 1));
    assert_eq!(storage.inner.results().len(), 2);
    for player in ending.iter().chain(&playing) {
        assert_eq!(Site::played(&storage, "tally", &player.id), 1);
    }
}

#[test]
fn draining_starts_no_match_lets_players_reconnect_and_exits_once_matches_finish() {
    let site = Site::with_tally();
    let mut server = site.spawn(site.run_command().args(["--drain", "600"]));
    let (mut pair, mut waiting) = (site.pair(1), site.player());
    waiting.client.queue("tally", 1);
    server.send_sigterm();
    let refused = waiting.until(|event| match event {
        Event::QueueRefused { code, .. } => Some(code.clone()),
        _ => None,
    });
    assert_eq!(refused, code::SHUTTING_DOWN);
    assert_eq!(site.get("/readyz"), (503, "the server is stopping".into()));
    pair[1].client.cut();
    pair[1].play(Input::Add(1));
    Player::finish(&mut pair);
    assert!(server.exit_status().success());
    assert_eq!(Site::played(&site.database(), "tally", &pair[0].id), 1);
}

#[test]
fn a_drain_that_runs_out_or_is_cut_short_saves_the_matches() {
    let site = Site::with_tally();
    let mut server = site.spawn(site.run_command().args(["--drain", "1"]));
    let mut pair = site.pair(1);
    pair[0].play(Input::Add(1));
    server.terminate();

    let mut server = site.spawn(site.run_command().args(["--drain", "600"]));
    server.send_sigterm();
    eventually("it is draining", || site.get("/readyz").0 == 503);
    server.terminate();

    let _server = site.run();
    assert!(Player::finish(&mut pair).iter().any(|seat| seat.count == 1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_nearly_full_disk_stops_new_matches_and_lets_running_ones_finish() {
    let (site, mut limits) = (Site::with_tally(), Limits::default());
    let hosted = site.host();
    let mut pair = site.pair(1);
    drop(hosted);
    limits.free_disk_bytes = u64::MAX;
    let _hosted = site.host_with(site.builder().limits(limits));
    let reason = "the server's disk is full".to_owned();
    assert_eq!(site.player().refusal("tally", 1), (code::STORAGE.into(), reason.clone(), None));
    assert_eq!(site.get("/readyz"), (503, reason));
    Player::finish(&mut pair);
}

//! What every `Storage` must do, run on both that come with the host.

use std::collections::BTreeSet;
use std::time::Duration;

use xworld_host::Json;
use xworld_host::storage::{Board, Chapter, Commit, FinishedMatch, MatchResult, MemoryStorage};
use xworld_host::storage::{PlayerResult, PlayerSaves, Retention, Saved, SqliteStorage, Storage};

use super::stage::assert_says;

const HOUR_MS: u64 = 3_600_000;

macro_rules! on_each_storage {
    ($($check:ident),* $(,)?) => {
        mod in_memory {
            $(#[test]
            fn $check() {
                super::$check(&super::MemoryStorage::default());
            })*
        }
        mod in_sqlite {
            $(#[test]
            fn $check() {
                let folder = tempfile::tempdir().unwrap();
                super::$check(&super::SqliteStorage::open(folder.path().join("db")).unwrap());
            })*
        }
    };
}

on_each_storage! {
    the_first_secret_stays,
    a_match_is_committed_once,
    saves_belong_to_one_game_and_player_and_leave_other_keys,
    an_outdated_revision_stores_nothing_and_gives_the_current_data,
    old_matches_are_pruned_and_saves_are_not,
    the_oldest_matches_make_room_but_never_the_last_minutes,
    history_is_paged_newest_first_and_goes_with_its_matches,
    a_leaderboard_agrees_with_sorting_every_rating,
    a_result_outlasts_its_retention_until_it_is_delivered,
}

/// A match of "duel" that saves `(player, revision, key, value)`. An empty key saves nothing.
fn finished(id: &str, ended_at_ms: u64, saves: &[(&str, u64, &str, u32)]) -> FinishedMatch {
    let player = PlayerResult {
        id: "ann".into(),
        name: "Änn".into(),
        forfeited: true,
        rank: Some(2),
        ..Default::default()
    };
    let result = MatchResult {
        match_id: id.into(),
        game_id: "duel".into(),
        version: 3,
        ended_at_ms,
        players: vec![player],
        details: serde_json::json!({ "padding": "x".repeat(10_000), "share": 0.1 }),
        ..Default::default()
    };
    let save = |&(player, revision, key, value): &(&str, u64, &str, u32)| PlayerSaves {
        player_id: player.into(),
        revision,
        values: saved(0, &[(key, value)]).values.into_iter().filter(|_| !key.is_empty()).collect(),
    };
    let last_chapter = Chapter { match_id: id.into(), number: 0, bytes: vec![1, 2, 3] };
    FinishedMatch {
        deliver: false,
        first_version: result.version,
        result,
        saves: saves.iter().map(save).collect(),
        last_chapter,
    }
}

fn saved(revision: u64, values: &[(&str, u32)]) -> Saved {
    let entry = |(key, value): &(&str, u32)| (key.to_string(), Json::new(value).unwrap());
    Saved { revision, values: values.iter().map(entry).collect() }
}

fn commit(storage: &dyn Storage, matches: &[FinishedMatch]) -> Vec<Commit> {
    storage.commit(&[], matches).unwrap()
}

fn kept(storage: &dyn Storage, retention: Retention, now_ms: u64, count: u64) -> Vec<u64> {
    while storage.prune(&retention, now_ms).unwrap() {}
    (0..count).filter(|id| storage.result(&id.to_string()).unwrap().is_some()).collect()
}

fn the_first_secret_stays(storage: &dyn Storage) {
    assert_eq!([1, 2].map(|byte| storage.secret([byte; 32]).unwrap()), [[1; 32]; 2]);
}

fn a_match_is_committed_once(storage: &dyn Storage) {
    assert_eq!(storage.result("a").unwrap(), None);
    let first = finished("a", 1, &[("ann", 0, "wins", 1)]);
    let again = finished("a", 2, &[("ann", 1, "wins", 2)]);
    assert_eq!(commit(storage, &[first.clone(), first.clone()]), [Commit::Stored, Commit::Stored]);
    assert_eq!(commit(storage, &[again]), [Commit::Stored]);
    assert_eq!(storage.result("a").unwrap(), Some(first.result));
    assert_eq!(storage.saved("duel", "ann").unwrap(), saved(1, &[("wins", 1)]));
}

fn saves_belong_to_one_game_and_player_and_leave_other_keys(storage: &dyn Storage) {
    commit(storage, &[finished("a", 1, &[("ann", 0, "wins", 1), ("bob", 0, "", 0)])]);
    commit(storage, &[finished("b", 1, &[("ann", 1, "gold", 9)])]);
    assert_eq!(storage.saved("duel", "ann").unwrap(), saved(2, &[("gold", 9), ("wins", 1)]));
    assert_eq!(storage.saved("duel", "bob").unwrap(), Saved::default());
    assert_eq!(storage.saved("race", "ann").unwrap(), Saved::default());
}

fn an_outdated_revision_stores_nothing_and_gives_the_current_data(storage: &dyn Storage) {
    let first = finished("a", 1, &[("ann", 0, "wins", 1)]);
    let second = finished("b", 1, &[("bob", 0, "wins", 7), ("ann", 0, "", 0)]);
    let current = vec![Saved::default(), saved(1, &[("wins", 1)])];
    assert_eq!(commit(storage, &[first, second]), [Commit::Stored, Commit::Outdated(current)]);
    assert_eq!(storage.result("b").unwrap(), None);
    assert_eq!(storage.saved("duel", "bob").unwrap(), Saved::default());
}

fn old_matches_are_pruned_and_saves_are_not(storage: &dyn Storage) {
    let ended = |id: u64| finished(&id.to_string(), id * HOUR_MS, &[("ann", id, "wins", 1)]);
    commit(storage, &Vec::from_iter((0..600).map(ended)));
    let retention = Retention { max_age: Duration::from_millis(2 * HOUR_MS), max_bytes: u64::MAX };
    assert_eq!(kept(storage, retention, 600 * HOUR_MS, 600), [598, 599]);
    assert_eq!(storage.saved("duel", "ann").unwrap(), saved(600, &[("wins", 1)]));
}

fn the_oldest_matches_make_room_but_never_the_last_minutes(storage: &dyn Storage) {
    commit(
        storage,
        &Vec::from_iter((0..10).map(|id| finished(&id.to_string(), id * HOUR_MS, &[]))),
    );
    let at_most = |max_bytes| Retention { max_bytes, ..Retention::default() };
    assert_eq!(kept(storage, at_most(35_000), 9 * HOUR_MS, 10), [7, 8, 9]);
    assert_eq!(kept(storage, at_most(0), 9 * HOUR_MS + 60_000, 10), [9]);
}

#[test]
fn sqlite_needs_a_version_for_as_long_as_a_match_that_ran_on_it_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let storage = &SqliteStorage::open(folder.path().join("db")).unwrap();
    let patched = FinishedMatch { first_version: 2, ..finished("0", 0, &[]) };
    commit(storage, &[patched, finished("1", HOUR_MS, &[])]);
    let needed =
        |game| BTreeSet::from_iter(storage.replay_versions(game).unwrap().into_iter().flatten());
    assert_eq!((needed("duel"), needed("race")), ([2, 3].into(), [].into()));
    kept(storage, Retention { max_bytes: 0, ..Retention::default() }, HOUR_MS, 0);
    assert_eq!(needed("duel"), [3].into());
}

#[test]
fn sqlite_keeps_everything_when_reopened_and_counts_chapters_towards_its_size() {
    let folder = tempfile::tempdir().unwrap();
    let open = || SqliteStorage::open(folder.path().join("db")).unwrap();
    let mut long = finished("0", 0, &[("ann", 0, "wins", 1)]);
    long.last_chapter.number = 1;
    let chapter = Chapter { match_id: "0".into(), number: 0, bytes: vec![0; 100_000] };
    open().secret([1; 32]).unwrap();
    open().commit(&[chapter.clone(), chapter], &[long.clone(), finished("1", 0, &[])]).unwrap();

    let storage = open();
    assert_eq!(storage.secret([2; 32]).unwrap(), [1; 32]);
    assert_eq!(storage.result("0").unwrap(), Some(long.result));
    assert_eq!(storage.saved("duel", "ann").unwrap(), saved(1, &[("wins", 1)]));
    let at_most = |max_bytes| Retention { max_bytes, ..Retention::default() };
    assert_eq!(kept(&storage, at_most(130_000), HOUR_MS, 2), [0, 1]);
    assert_eq!(kept(&storage, at_most(100_000), HOUR_MS, 2), [1]);
}

#[test]
fn sqlite_refuses_a_later_versions_database_and_a_file_that_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    drop(SqliteStorage::open(&path).unwrap());
    let mut bytes = std::fs::read(&path).unwrap();
    // `user_version`, in the file's header.
    bytes[60..64].copy_from_slice(&99u32.to_be_bytes());
    for (bytes, cause) in [(bytes, "a later XWorld wrote it"), (vec![7; 4096], "not a database")] {
        std::fs::write(&path, &bytes).unwrap();
        assert_says(SqliteStorage::open(&path).err().unwrap(), cause);
        assert!(std::fs::read(&path).unwrap() == bytes, "it must be left as it was");
    }
}

/// A rated match that the first player wins.
fn duel(id: usize, game: &str, players: [&str; 2]) -> FinishedMatch {
    let mut duel = finished(&id.to_string(), id as u64, &[]);
    let player = |rank: u8| {
        let id = players[usize::from(rank) - 1];
        PlayerResult {
            id: id.into(),
            name: id.to_uppercase(),
            rank: Some(rank),
            ..Default::default()
        }
    };
    let (game_id, players) = (game.into(), vec![player(1), player(2)]);
    duel.result = MatchResult {
        game_id,
        players,
        mode: "m".into(),
        rated: true,
        details: ().into(),
        ..duel.result
    };
    duel
}

fn history_is_paged_newest_first_and_goes_with_its_matches(storage: &dyn Storage) {
    let games = [("duel", "bob"), ("other", "bob"), ("duel", "cy"), ("duel", "bob")];
    let matches =
        games.iter().enumerate().map(|(id, (game, other))| duel(id, game, ["ann", other]));
    commit(storage, &Vec::from_iter(matches));
    let ids = |player, game, before, limit| {
        let found = storage.history(player, game, before, limit).unwrap();
        (
            String::from_iter(found.iter().map(|(_, result)| &*result.match_id)),
            found.last().map(|last| last.0),
        )
    };
    assert_eq!([ids("bob", None, None, 9).0, ids("bob", Some("duel"), None, 9).0], ["310", "30"]);
    let (first, last) = ids("ann", None, None, 3);
    assert_eq!([first, ids("ann", None, last, 3).0], ["321", "0"]);
    let change = storage.result("0").unwrap().unwrap().players[1].rating.unwrap();
    assert_eq!((change.before, change.after), (1000, 895));

    storage.prune(&Retention { max_bytes: 0, ..Retention::default() }, 60_002).unwrap();
    assert_eq!(ids("ann", None, None, 9).0, "32");
    assert_eq!(
        storage.rating(Board { game_id: "duel", mode: "m" }, "ann").unwrap().unwrap().matches,
        3
    );
}

fn a_leaderboard_agrees_with_sorting_every_rating(storage: &dyn Storage) {
    let (board, mut rng) =
        (Board { game_id: "duel", mode: "m" }, xworld_shared::Rng::from_number(1));
    let names = Vec::from_iter((0..90).map(|number| format!("p{number}")));
    let matches = Vec::from_iter((0..80).map(|id| {
        let first = rng.range(0..90);
        duel(
            id,
            if id % 9 == 0 { "other" } else { "duel" },
            [&names[first], &names[(first + rng.range(1..90)) % 90]],
        )
    }));
    // The second time changes nothing.
    matches.chunks(7).chain([&matches[..]]).for_each(|batch| drop(commit(storage, batch)));

    let ratings =
        Vec::from_iter(names.iter().flat_map(|name| storage.rating(board, name).unwrap()));
    assert_eq!(ratings.iter().map(|rating| rating.matches).sum::<u32>(), 2 * 71);
    let (mut listed, mut after) = (Vec::new(), None);
    while let page @ [.., last] = &storage.leaderboard(board, after, 4, "").unwrap().entries[..] {
        after = Some(last.cursor);
        listed.extend_from_slice(page);
    }
    assert!(
        listed.len() == ratings.len()
            && listed.is_sorted_by_key(|entry| (entry.rank, entry.cursor.since))
    );
    assert!(listed.windows(2).any(|pair| pair[0].rank == pair[1].rank), "no ties were tried");
    for entry in listed {
        let ahead = ratings.iter().filter(|rating| rating.points() > entry.cursor.points).count();
        assert_eq!((entry.rank, &entry.name), (ahead as u64 + 1, &entry.player_id.to_uppercase()));
        let page = storage.leaderboard(board, None, 1, &entry.player_id).unwrap();
        assert_eq!((page.own, page.players), (Some(entry), ratings.len() as u64));
    }
}

fn a_result_outlasts_its_retention_until_it_is_delivered(storage: &dyn Storage) {
    let matches = [("a", true), ("b", false), ("c", true)]
        .map(|(id, deliver)| FinishedMatch { deliver, ..finished(id, 0, &[]) });
    commit(storage, &matches);
    storage.prune(&Retention { max_bytes: 0, ..Retention::default() }, 60_001).unwrap();
    let is_found = || ["a", "b", "c"].map(|id| storage.result(id).unwrap().is_some());
    assert_eq!(is_found(), [true, false, true]);
    let [(first, _), (last, result)] = &storage.undelivered(0, 9).unwrap()[..] else {
        panic!("not two")
    };
    assert_eq!(storage.undelivered(*first, 9).unwrap(), [(*last, result.clone())]);
    storage.delivered(&[*first]).unwrap();
    assert_eq!(is_found(), [false, false, true]);
}

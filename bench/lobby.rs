//! Measures matchmaking, leaderboards and storing results, and runs the simulation at length.
//!
//! `cargo bench -p xworld-cli --bench lobby [-- [PART]...]`. The parts are `matchmaking`, `storage`
//! and `simulation`.

#[path = "../tests/e2e/lobby/chaos.rs"]
mod chaos;
#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;
#[path = "../tests/e2e/lobby/world.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod world;

use std::time::Instant;

use xworld_host::Json;
use xworld_host::package::{Matching, Mode};
use xworld_host::server::Identity;
use xworld_host::server::simulation::{Entrant, QueueId, Queues, Rules};
use xworld_host::storage::{
    Board, Chapter, FinishedMatch, MatchResult, PlayerResult, SqliteStorage, Storage,
};
use xworld_shared::Rng;

const PLAYERS: usize = 1_000_000;
const BOARD: Board = Board { game_id: "duel", mode: "default" };

fn main() {
    let args = Vec::from_iter(std::env::args().skip(1));
    // `cargo test --all-targets` also runs this program, without the flag.
    if args.iter().any(|arg| arg == "--bench") {
        println!("| Measure | Result | Target |\n| --- | --- | --- |");
        let parts: [(_, fn()); _] =
            [("matchmaking", matchmaking), ("storage", storage), ("simulation", simulation)];
        let chosen = parts
            .into_iter()
            .filter(|(name, _)| args.len() == 1 || args.iter().any(|arg| arg == name));
        chosen.for_each(|(_, part)| part());
    }
}

fn time_ms<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let started = Instant::now();
    let value = work();
    (started.elapsed().as_secs_f64() * 1000.0, value)
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

/// The median time of one pass, and the players whom it seats.
fn pass(
    tickets: usize,
    (seats, teams, largest_party): (u8, u8, usize),
    spare_rooms: usize,
) -> (f64, usize) {
    let mode = Mode {
        id: "m".into(),
        title: "M".into(),
        player_count: seats,
        min_players: seats,
        teams,
        rated: true,
    };
    let (id, rules) = (
        QueueId { game: "g".into(), version: 1, mode: "m".into() },
        Rules::new(&mode, &Matching::default(), None),
    );
    let mut runs = Vec::from_iter((0..5).map(|seed| {
        let (mut queues, mut rng) = (Queues::default(), Rng::from_number(seed));
        for ticket in 0..tickets {
            let entrant = |member| Entrant {
                identity: Identity::new(format!("guest-{ticket:022}{member:02}"), "").into(),
                payload: Json::default(),
            };
            let party = (0..rng.range(1..=largest_party)).map(entrant).collect();
            let number = queues.join(&id, rules, party, 0).expect("the mode is rated");
            queues.rate(&id, number, (0..4).map(|_| rng.range(0..500)).sum());
        }
        let (ms, decisions) = time_ms(|| queues.pass(spare_rooms, 0));
        (ms, decisions.lineups.iter().map(|lineup| lineup.seats.len()).sum())
    }));
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    runs[2]
}

fn matchmaking() {
    for (name, shape, spare_rooms) in [
        ("duels", (2, 0, 1), usize::MAX),
        ("five on five, with parties of 1 to 3", (10, 2, 3), usize::MAX),
        ("duels, on a full server", (2, 0, 1), 0),
    ] {
        let [small, (ms, seated), large] =
            [10_000, 100_000, 1_000_000].map(|tickets| pass(tickets, shape, spare_rooms));
        println!(
            "| a pass over 100,000 tickets: {name} | {ms:.1} ms, seating {seated}; {:.1} ms for 10,000 and {:.0} ms for 1,000,000 | under 50 ms: {} |",
            small.0,
            large.0,
            verdict(ms < 50.0)
        );
    }
}

/// A rated duel, with a history of the size of a game of `rps`.
fn duel(number: usize, players: [usize; 2]) -> FinishedMatch {
    let player = |seat: usize| PlayerResult {
        id: format!("guest-{:024x}", (players[seat] as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)),
        name: format!("Player {}", players[seat]),
        rank: Some(seat as u8 + 1),
        ..Default::default()
    };
    let match_id = format!("{number:023x}");
    let (game_id, mode, players) =
        (BOARD.game_id.into(), BOARD.mode.into(), vec![player(0), player(1)]);
    let result = MatchResult {
        match_id: match_id.clone(),
        game_id,
        mode,
        rated: true,
        players,
        ..Default::default()
    };
    FinishedMatch {
        deliver: false,
        first_version: result.version,
        result,
        saves: Vec::new(),
        last_chapter: Chapter { match_id, number: 0, bytes: vec![7; 500] },
    }
}

/// Results arrive at `rate` a second, and each commit takes all that are waiting, as a server's does.
fn store(storage: &SqliteStorage, first: usize, players: usize, label: &str) {
    const RATE: f64 = 5000.0;
    const SECONDS: f64 = 10.0;
    let (mut rng, started, mut stored, mut longest_ms) =
        (Rng::from_number(1), Instant::now(), 0, 0.0f64);
    let total = (RATE * SECONDS) as usize;
    while stored < total {
        let arrived = ((started.elapsed().as_secs_f64() * RATE) as usize).min(total);
        let batch = Vec::from_iter((stored..arrived).map(|number| {
            let one = rng.range(0..players);
            duel(first + number, [one, (one + rng.range(1..players)) % players])
        }));
        if !batch.is_empty() {
            storage.commit(&[], &batch).unwrap();
            longest_ms =
                longest_ms.max((started.elapsed().as_secs_f64() - stored as f64 / RATE) * 1000.0);
        }
        stored = arrived;
    }
    let rate = stored as f64 / started.elapsed().as_secs_f64();
    println!(
        "| 5,000 rated results a second for 10 s, {label} | {rate:.0} a second stored; the longest waited {longest_ms:.0} ms | keeps up: {} |",
        verdict(longest_ms < 1000.0)
    );
}

fn storage() {
    // Beside the build, since the system's temporary folder may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    store(
        &SqliteStorage::open(folder.path().join("new.db")).unwrap(),
        0,
        20_000,
        "among 20,000 players",
    );

    let storage = SqliteStorage::open(folder.path().join("large.db")).unwrap();
    let pairs = Vec::from_iter((0..PLAYERS / 2).map(|pair| (pair, [2 * pair, 2 * pair + 1])));
    for batch in pairs.chunks(50_000) {
        storage
            .commit(
                &[],
                &Vec::from_iter(batch.iter().map(|(number, players)| duel(*number, *players))),
            )
            .unwrap();
    }
    // Now every player has one of two ratings, which is the worst case for ties.
    let (mut rng, mut after) = (Rng::from_number(2), None);
    let mut page = |label: &str| {
        let mut times = Vec::from_iter((0..2000).map(|_| {
            let player = duel(0, [rng.range(0..PLAYERS), 0]).result.players.remove(0).id;
            let (ms, page) = time_ms(|| storage.leaderboard(BOARD, after, 21, &player).unwrap());
            assert_eq!((page.entries.len(), page.players), (21, PLAYERS as u64));
            after = Some(page.own.unwrap().cursor).filter(|cursor| cursor.points > 1000);
            ms
        }));
        times.sort_by(f64::total_cmp);
        let (median, p99) = (times[1000], times[1980]);
        println!(
            "| any leaderboard page with one's own rank, among 1,000,000 players {label} | median {median:.2} ms, p99 {p99:.2} ms | under 5 ms: {} |",
            verdict(p99 < 5.0)
        );
    };
    page("with two ratings between them");
    store(&storage, PLAYERS, PLAYERS, "among 1,000,000 players");
    store(&storage, 2 * PLAYERS, 2000, "among 2,000 of those");
    page("whose ratings have spread");
}

fn simulation() {
    let totals = chaos::run(0..10_000);
    let totals = Vec::from_iter(totals.iter().map(|(what, count)| format!("{count} {what}")));
    println!(
        "| 10,000 seeds of the simulation | {} | no invariant broken: met |",
        totals.join(", ")
    );
}

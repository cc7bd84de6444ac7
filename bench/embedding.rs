//! Measures what a program that embeds `xworld-host` pays.
//!
//! `cargo bench -p xworld-cli --bench embedding`

#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use xworld_host::package::{Package, PublicKey, PublishOptions, Store};
use xworld_host::server::{Invitee, NewMatch, Server};
use xworld_host::{Player, Registry, RoomHost, RoomSpec, Seat, codec};

use support::cli::{package, public_key};
use support::games::faulty::Input;

const MATCHES: usize = 20_000;
const CALLERS: usize = 32;

fn main() {
    // `cargo test --all-targets` also runs this program, without the flag.
    if std::env::args().any(|arg| arg == "--bench") {
        let key = PublicKey::load(public_key()).unwrap();
        println!("| Measure | Result | Target |\n| --- | --- | --- |");
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(create(key));
        [1, 100, 10_000].into_iter().for_each(|rooms| tick(key, rooms));
    }
}

/// How many a second `CALLERS` tasks get through, each awaiting one at a time.
async fn rate<F: Future<Output = ()> + Send + 'static>(
    call: impl Fn(usize) -> F + Clone + Send + 'static,
) -> f64 {
    let caller = |first: usize| {
        let call = call.clone();
        async move {
            for number in (first..MATCHES).step_by(CALLERS) {
                call(number).await;
            }
        }
    };
    let started = Instant::now();
    JoinSet::from_iter((0..CALLERS).map(caller)).join_all().await;
    MATCHES as f64 / started.elapsed().as_secs_f64()
}

async fn create(key: PublicKey) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let game =
        Package::verify(package("tests/games/tally", 1), &[key].into_iter().collect()).unwrap();
    Store::new(folder.path().join("games")).publish(&game, PublishOptions::default()).unwrap();
    let delivered = Arc::new(AtomicUsize::new(0));
    let count = delivered.clone();
    let builder =
        Server::builder(folder.path().join("games"), folder.path().join("data")).trust(key);
    let server = builder
        .on_result(move |_| std::future::ready(Ok(_ = count.fetch_add(1, Relaxed))))
        .start()
        .unwrap();
    let calls = |prefix: &'static str, ends: bool| {
        let server = server.clone();
        move |number| {
            let players = ["a", "b"]
                .map(|side| Invitee::account(format!("{prefix}{side}{number}"), "Player"));
            let (server, new) =
                (server.clone(), NewMatch::new("tally", players).key(format!("{prefix}{number}")));
            async move {
                let created = server.create_match(new.join_seconds(600)).await.unwrap();
                assert!(created.is_new);
                if ends {
                    server.end_match(&created.match_id, "").await.unwrap();
                }
            }
        }
    };
    let created = rate(calls("kept", false)).await;
    let verdict = if created >= 2000.0 { "met" } else { "MISSED" };
    println!(
        "| keyed matches created by {CALLERS} callers, {MATCHES} in all | {created:.0} a second | 2,000: {verdict} |"
    );
    let started = Instant::now();
    rate(calls("ended", true)).await;
    while delivered.load(Relaxed) < MATCHES {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    println!(
        "| created, ended, stored and delivered | {:.0} a second | |",
        MATCHES as f64 / started.elapsed().as_secs_f64()
    );
    server.shutdown().await;
}

/// Each room has one player, whose view changes with each tick. The worker's time is included.
fn tick(key: PublicKey, rooms: usize) {
    let registry = Registry::new([key].into_iter().collect());
    registry.load(package("tests/games/faulty", 1)).unwrap();
    let mut host = RoomHost::new(&registry).unwrap();
    for room in (0..rooms).map(|number| number.to_string()) {
        host.create_room(RoomSpec::new(&room, "faulty", [Player::human(&room, "")])).unwrap();
        host.send(&room, Seat(0), 0, &codec::encode(&Input::EndAt(u64::MAX))).unwrap();
    }
    host.take_outputs().unwrap();
    let (ticks, started) = ((2_000_000 / rooms).clamp(700, 50_000), Instant::now());
    for _ in 0..ticks {
        host.advance(Duration::from_millis(50)).unwrap();
        assert_eq!(host.take_outputs().unwrap().len(), rooms);
    }
    let each_us = started.elapsed().as_secs_f64() * 1e6 / (ticks * rooms) as f64;
    println!("| `RoomHost`: one room's tick, among {rooms} | {each_us:.2} µs | |");
}

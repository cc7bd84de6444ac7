//! The measurements. The server has its default settings unless a part says otherwise.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use xworld_client::{Event, Fleet};
use xworld_host::package::PublishOptions;

use crate::audience::Audience;
use crate::releases;
use crate::rig::{Crowd, PATIENCE, Player, Process, Site, eventually, faulty_with, tally_with};
use crate::support::games::faulty::{Fault, Input};

/// Turns a full size into the one to use.
pub type Scale = fn(usize) -> usize;
type Part = fn(Scale);

const PARTS: [(&str, Part); 10] = [
    ("idle", idle),
    ("publish", publish),
    ("upload", releases::upload),
    ("canary", releases::canary),
    ("kills", kills),
    ("restore", restore),
    ("patch", patch),
    ("faults", faults),
    ("returns", returns),
    ("stop", stop),
];

pub fn run(args: &[String]) {
    let chosen: Vec<_> = args.iter().filter(|arg| !arg.starts_with("--")).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    let is_small = args.iter().any(|arg| arg == "--small");
    let scale: Scale = if is_small { |size| size.div_ceil(20) } else { |size| size };
    rlimit::increase_nofile_limit(16_384).unwrap();
    println!("| Measure | Result | Target |\n| --- | --- | --- |");
    for (name, part) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|chosen| *chosen == name) {
            part(scale);
        }
    }
}

pub fn row(measure: &str, value: f64, unit: &str, under: Option<f64>) {
    let verdict = |limit| if value < limit { "met" } else { "MISSED" };
    let target = under.map(|limit| format!("under {limit} {unit}: {}", verdict(limit)));
    println!("| {measure} | {value:.1} {unit} | {} |", target.unwrap_or_default());
}

pub fn ms_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn start(site: &Site) -> Process {
    site.spawn(&mut site.run_command())
}

fn processes(server: &Process) -> Vec<u32> {
    [vec![server.id()], server.workers()].concat()
}

/// The proportional set size, in which a page that processes share counts once.
fn memory_mib(server: &Process) -> f64 {
    let kib: u64 = processes(server).into_iter().map(|id| Process::memory_kib(id, "Pss")).sum();
    kib as f64 / 1024.0
}

fn cpu_ns(server: &Process) -> u64 {
    let threads = |id| fs::read_dir(format!("/proc/{id}/task")).unwrap().flatten();
    let threads = processes(server).into_iter().flat_map(threads);
    let figures = threads.flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")));
    figures.map(|text| text.split(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

fn idle(scale: Scale) {
    let site = Site::with_tally();
    let server = start(&site);
    std::thread::sleep(Duration::from_secs(1));
    let (before_ns, time) = (cpu_ns(&server), Duration::from_secs(scale(20) as u64));
    std::thread::sleep(time);
    let used_ms = (cpu_ns(&server) - before_ns) as f64 / 1e6;
    row(
        "idle with one game: memory of all processes (PSS)",
        memory_mib(&server),
        "MiB",
        Some(15.0),
    );
    row("idle: CPU in each second", used_ms / time.as_secs_f64(), "ms", None);
}

fn publish(scale: Scale) {
    let (site, releases) = (Site::with_tally(), scale(50) as u32);
    let server = site.spawn(site.run_command().arg("--threads=1"));
    let (mut pair, mut slowest_ms) = (site.pair(1), 0.0f64);
    Player::finish(&mut pair);
    let (first_mib, first_descriptors) = (memory_mib(&server), server.descriptors());
    for version in 2..=releases + 1 {
        let game = tally_with(version, |_| {});
        let started = Instant::now();
        site.publish(game.path());
        site.await_offer("tally", version);
        slowest_ms = slowest_ms.max(ms_since(started));
        Player::seat_together(&mut pair, "tally", version);
        Player::finish(&mut pair);
    }
    eventually("one worker is left", || server.workers().len() == 1);
    row(&format!("publish to offer, slowest of {releases}"), slowest_ms, "ms", Some(1000.0));
    let after = format!("after {releases} releases, each played: added");
    row(&format!("{after} memory"), memory_mib(&server) - first_mib, "MiB", Some(5.0));
    let added = server.descriptors() as i64 - first_descriptors as i64;
    println!(
        "| {after} descriptors | {added} | none: {} |",
        if added > 0 { "MISSED" } else { "met" }
    );
}

/// The crowd panics if anything is lost or doubled.
fn kills(scale: Scale) {
    let site = Site::with(tally_with(1, |game| game.ai_fallback_seconds = Some(1)));
    let (kills, players, seed) = (scale(100), scale(200), getrandom::u64().unwrap());
    eprintln!("the kills' seed is {seed}");
    let (mut server, mut crowd) = (start(&site), Crowd::new(&site, players, seed));
    for _ in 0..kills {
        // Or their growing backoff would leave most players out of most rounds.
        let everyone = crowd.totals.sign_ins + players as u64;
        crowd.play_until(|crowd| crowd.totals.sign_ins >= everyone);
        crowd.play_a_while(40 * players as u64);
        server.kill();
        server = start(&site);
    }
    let totals = crowd.settle(&site);
    println!(
        "| {kills} `kill -9`s under {players} players | none of {} inputs and {} results lost or \
         doubled | none: met |",
        totals.acknowledged,
        totals.matches.len()
    );
}

fn restore(scale: Scale) {
    let (site, rooms) = (Site::with(faulty_with(1)), scale(1000));
    let mut server = start(&site);
    let mut audience = Audience::seated(&site, rooms);
    // Nearly a whole chapter, which is the most that a restore has to run again.
    audience.watch_for(Duration::from_secs(scale(20) as u64));
    server.kill();
    let tokens: Vec<_> = audience.watchers.drain(..).map(|watcher| watcher.token).collect();
    drop(audience);

    // New sessions, so that no client's backoff is counted.
    let (mut returning, started) = (Audience::with_tokens(&site, &tokens), Instant::now());
    let _server = start(&site);
    let listening_ms = ms_since(started);
    returning.watch_until_all(|_| true);
    let restored_ms = ms_since(started);
    returning.take_pause_ms();
    row(&format!("{rooms} rooms after `kill -9`: start to URL"), listening_ms, "ms", None);
    row("start until each has sent its player a snapshot", restored_ms, "ms", Some(1000.0));
}

fn patch(scale: Scale) {
    let (site, next, rooms) = (Site::with(faulty_with(1)), faulty_with(2), scale(1000));
    let _server = start(&site);
    let mut audience = Audience::seated(&site, rooms);
    let quiet_ms = audience.quiet_pause_ms();
    audience
        .watch_during(|| site.publish_as(next.path(), PublishOptions { live: true, canary: None }));
    audience.watch_until_all(|view| view.migrated);
    audience.watch_for(Duration::from_millis(200));
    row(&format!("{rooms} real-time rooms: longest pause, undisturbed"), quiet_ms, "ms", None);
    row("longest pause in a live patch", audience.take_pause_ms(), "ms", Some(50.0));
}

/// On one thread, so that every room shares the guilty one's worker.
fn faults(scale: Scale) {
    let (site, rooms) = (Site::with(faulty_with(1)), scale(250));
    let _server = site.spawn(site.run_command().arg("--threads=1"));
    let mut audience = Audience::seated(&site, rooms);
    let quiet_ms = audience.quiet_pause_ms();
    row(&format!("{rooms} healthy rooms: longest pause, undisturbed"), quiet_ms, "ms", None);
    for (name, fault, limit_ms) in
        [("crash", Fault::Abort, 250.0), ("loop", Fault::EndlessLoop, 500.0)]
    {
        audience.watch_during(|| {
            let mut guilty = site.player().join("faulty", 1);
            guilty.send(Input::Fail(fault));
            guilty.abort_reason();
        });
        let pause_ms = audience.take_pause_ms();
        row(&format!("longest pause after a neighbour's {name}"), pause_ms, "ms", Some(limit_ms));
    }
}

/// Until the last has its seat and its view again, with the clients' own backoff.
fn returns(scale: Scale) {
    let (site, players) = (Site::with_tally(), scale(4000));
    let _server = start(&site);
    let mut fleet = Fleet::new(site.endpoint()).unwrap();
    for _ in 0..players {
        let player = fleet.add("", "");
        fleet.act(player, |session, _| session.queue("tally", 1, "", ""));
    }
    let await_views = |fleet: &mut Fleet| {
        let (started, mut seeing) = (Instant::now(), BTreeSet::new());
        while seeing.len() < players {
            assert!(started.elapsed() < PATIENCE, "only {} have a view", seeing.len());
            let note = |player, event, _: &mut _, _| {
                seeing.extend((event == Event::View).then_some(player))
            };
            fleet.poll(Duration::from_millis(2), note).unwrap();
        }
    };
    await_views(&mut fleet);
    fleet.poll(Duration::from_millis(100), |_, _, _, _| {}).unwrap();
    let started = Instant::now();
    (0..players).for_each(|player| fleet.cut(player));
    await_views(&mut fleet);
    row(
        &format!("{players} players drop at once: until all are back"),
        ms_since(started),
        "ms",
        Some(5000.0),
    );
    assert_eq!((site.status().sessions, site.status().rooms), (players, players / 2));
}

fn stop(scale: Scale) {
    let (site, rooms) = (Site::with(faulty_with(1)), scale(1000));
    let mut server = start(&site);
    let _audience = Audience::seated(&site, rooms);
    let started = Instant::now();
    server.terminate();
    row(&format!("SIGTERM to exit, with {rooms} real-time rooms"), ms_since(started), "ms", None);
    let _server = start(&site);
    assert_eq!(site.status().rooms, rooms);
}

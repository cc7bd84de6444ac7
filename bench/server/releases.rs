//! Releasing to a server that is full of players, with the commands that a team uses.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::audience::Audience;
use crate::parts::{Scale, ms_since, row, start};
use crate::rig::{Site, faulty_with, tally_with};
use crate::support::cli::{public_key, text};
use crate::support::games::{Variant, noise};

/// The most that a running process has had resident.
fn peak_mib(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kib.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}

/// Gives the publisher's peak memory.
fn publish(site: &Site, game: &Variant) -> f64 {
    let mut command = site.admin_command(&["publish", text(game.path())], &site.url());
    let (mut publisher, mut peak) = (command.stdout(Stdio::null()).spawn().unwrap(), 0.0);
    while publisher.try_wait().unwrap().is_none() {
        peak = peak_mib(publisher.id()).unwrap_or(peak);
        sleep(Duration::from_millis(5));
    }
    assert!(publisher.wait().unwrap().success());
    peak
}

pub fn upload(scale: Scale) {
    let (site, rooms, files) = (Site::with(faulty_with(1)), scale(250), scale(10_000) as u64);
    let whole =
        faulty_with(2).with_assets((0..files).map(|n| (format!("{n}.bin"), noise(n, 100_000))));
    let next = Variant::of(whole.path(), |game| game.version = 3)
        .with_assets([("0.bin", noise(files, 100_000))]);
    // Or writing the test's own files back would be timed.
    // SAFETY: it takes no arguments.
    unsafe { libc::sync() };
    let server = start(&site);
    let mut audience = Audience::seated(&site, rooms);
    let quiet_ms = audience.quiet_pause_ms();
    row(&format!("{rooms} real-time rooms: longest pause, undisturbed"), quiet_ms, "ms", None);
    let first = format!("publishing {files} files of 100 KB");
    for (name, game) in [(&*first, &whole), ("the same with one changed", &next)] {
        let (mut took_ms, mut publisher_mib) = (0.0, 0.0);
        audience.watch_during(|| {
            let started = Instant::now();
            (publisher_mib, took_ms) = (publish(&site, game), ms_since(started));
        });
        row(name, took_ms / 1000.0, "s", None);
        row("the publisher's peak memory", publisher_mib, "MiB", Some(100.0));
        row("the server's peak memory", peak_mib(server.id()).unwrap(), "MiB", Some(100.0));
        row("longest pause meanwhile", audience.take_pause_ms(), "ms", Some(50.0));
    }
}

pub fn canary(scale: Scale) {
    let (site, players) = (Site::with_tally(), scale(500).next_multiple_of(2).to_string());
    let (_server, key) = (start(&site), public_key());
    let flags = ["--players", &players, "--seconds=20", "--json", "--trust", text(&key)];
    let mut bots = site.admin_command(&[&["bots", "tally"], &flags[..]].concat(), &site.url());
    let (bots, next) = (bots.stdout(Stdio::piped()).spawn().unwrap(), tally_with(2, |_| {}));
    for (command, offer) in [
        (&["publish", text(next.path()), "--percent=10"][..], (Some(1), Some(2))),
        (&["promote", "tally"], (Some(2), None)),
        (&["rollback", "tally"], (Some(1), None)),
    ] {
        sleep(Duration::from_secs(5));
        let started = Instant::now();
        site.manage(command, true);
        row(
            &format!("`{}` under {players} bots", command[0]),
            ms_since(started),
            "ms",
            Some(1000.0),
        );
        let game = site.status().games.remove(0);
        assert_eq!((game.stable, game.canary), offer);
    }
    let report: Value = serde_json::from_slice(&bots.wait_with_output().unwrap().stdout).unwrap();
    let [matches, errors, reconnects] =
        ["matchesFinished", "errors", "reconnects"].map(|name| &report[name]);
    let verdict = if errors == 0 && reconnects == 0 { "met" } else { "MISSED" };
    println!(
        "| in their {matches} matches | {errors} errors, {reconnects} reconnects | none: {verdict} |"
    );
}

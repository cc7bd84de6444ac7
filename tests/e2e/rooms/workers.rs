//! Workers as processes: what they inherit, and what happens when others meddle with them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use xworld_host::storage::MemoryStorage;
use xworld_host::{Player, RoomSpec, WorkerOptions};

use super::stage::{A, Stage, fixture, person};
use crate::support::cli::Output;
use crate::support::games::faulty::{Fault, Input};
use crate::support::games::tally;

fn signal(pid: u32, signal: libc::c_int) {
    // SAFETY: `kill` touches no memory, and the process is one that this test started.
    assert_eq!(unsafe { libc::kill(pid as libc::pid_t, signal) }, 0);
}

/// The fields of a process's `stat`, from its state on.
fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn is_in_its_loop(pid: u32) -> bool {
    // Far more user time than anything else that these workers do.
    stat(pid).unwrap()[11].parse::<u32>().unwrap() >= 10
}

fn stage_with(games: &[&str], change: impl FnOnce(&mut WorkerOptions)) -> Stage {
    let mut options = WorkerOptions::default();
    change(&mut options);
    Stage::with(games, options, Arc::new(MemoryStorage::default()))
}

#[test]
fn a_worker_that_is_killed_or_frozen_is_replaced_and_nobody_is_blamed() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..20);
    for meddling in [libc::SIGKILL, libc::SIGSTOP, libc::SIGKILL, libc::SIGSEGV] {
        let worker = stage.worker_of("0");
        signal(worker, meddling);
        stage.advance_ms(100);
        assert_ne!(stage.worker_of("0"), worker);
        assert_eq!(stage.worker_of("0"), stage.worker_of("19"));
        wait_until(|| stat(worker).is_none());
    }
    stage.assert_crowd_finishes(0..20);
}

#[test]
fn a_turn_based_room_keeps_its_timers_and_its_ai_through_a_kill() {
    let mut stage = Stage::new(&["tally"]);
    stage.host.create_room(RoomSpec::new("room", "tally", [person("ann"), Player::ai()])).unwrap();
    stage.send("room", A, tally::Input::SetTimer { ms: 300 });
    stage.advance_ms(100);
    stage.send("room", A, tally::Input::AskWorker);
    let tally::Event::Worker { pid, .. } = stage.last_event("room") else { panic!("no reply") };
    signal(pid, libc::SIGKILL);
    stage.advance_ms(1000);
    let view = stage.tally("room");
    assert_eq!((view.timers_fired, view.seats[1].count), (1, tally::TARGET));
}

#[test]
fn an_idle_worker_that_was_killed_costs_the_next_room_nothing() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..1);
    let worker = stage.worker_of("0");
    stage.assert_crowd_finishes(0..1);
    signal(worker, libc::SIGKILL);
    stage.crowd(1..2);
    stage.assert_crowd_finishes(1..2);
}

#[test]
fn a_replacement_may_take_longer_to_start_than_a_hook_may_run() {
    let folder = tempfile::tempdir().unwrap();
    let (text, script) = (folder.path().join("text"), folder.path().join("slow-start"));
    let program = std::env::current_exe().unwrap();
    let lines = format!("#!/bin/sh\nsleep 0.5\nexec '{}'\n", program.display());
    fs::write(&text, lines).unwrap();
    // Written by another process, so that no thread's child can hold it open while it runs.
    Output::of(Command::new("install").args([&text, &script]), true);
    let mut stage = stage_with(&["faulty"], |options| options.executable = Some(script));
    stage.crowd(0..2);
    signal(stage.worker_of("0"), libc::SIGKILL);
    stage.assert_crowd_finishes(0..2);
}

#[test]
fn an_unloaded_version_leaves_no_process() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..1);
    let worker = stage.worker_of("0");
    stage.load(fixture("faulty", 2));
    stage.assert_crowd_finishes(0..1);
    wait_until(|| stat(worker).is_none());
}

#[test]
fn a_worker_inherits_neither_the_environment_nor_open_files() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    // SAFETY: `dup` touches no memory. Unlike the original, the copy stays open across `exec`.
    let copy = unsafe { libc::dup(std::os::fd::AsRawFd::as_raw_fd(&secret)) };
    let mut stage = Stage::new(&["tally"]);
    // SAFETY: the descriptor is this test's own.
    unsafe { libc::close(copy) };
    stage.duel("room");
    stage.send("room", A, tally::Input::AskWorker);
    let tally::Event::Worker { pid, mut variables } = stage.last_event("room") else { panic!() };

    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some(), "the host has more than these");
    variables.retain(|name| !["PATH", "LD_LIBRARY_PATH", "XWORLD_WORKER"].contains(&&**name));
    assert_eq!(variables, [""; 0]);
    let mut files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    let inherited = files.any(|fd| fs::read_link(fd.unwrap().path()).unwrap() == secret.path());
    assert!(!inherited || cfg!(xworld_portable), "only Linux closes what the host left open");
}

#[test]
fn a_worker_in_an_endless_loop_ends_when_its_host_is_killed() {
    const PACKAGE: &str = "XWORLD_TEST_HOST_THIS";
    if let Some(package) = std::env::var_os(PACKAGE) {
        let mut stage = stage_with(&[], |options| options.hook_deadline = Duration::from_secs(120));
        stage.load(package);
        stage.solo("room", "faulty");
        println!("\nworker {}", stage.worker_of("room"));
        stage.send("room", A, Input::Fail(Fault::EndlessLoop));
        return stage.advance_ms(0);
    }

    // The host is this same test, in another process.
    let mut host = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(PACKAGE, fixture("faulty", 1))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines().map(Result::unwrap);
    let worker = lines.find_map(|line| line.strip_prefix("worker ")?.parse().ok()).unwrap();
    wait_until(|| is_in_its_loop(worker));
    host.kill().unwrap();
    host.wait().unwrap();
    wait_until(|| stat(worker).is_none_or(|stat| stat[0] == "Z"));
}

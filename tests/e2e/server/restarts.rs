//! Matches that outlive their server.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use xworld_client::Event;

use super::faults::{endless, finish_undisturbed};
use super::rig::{Crowd, Player, Process, Site, eventually, faulty_with, tally_with};
use crate::support::cli::Output;
use crate::support::games::faulty;
use crate::support::games::tally::{Input, hash};

const STOPS: [fn(&mut Process); 2] = [Process::kill, Process::terminate];

fn segments(site: &Site) -> Vec<PathBuf> {
    let entries = fs::read_dir(site.cli.path("data/journal")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn kills_at_random_moments_lose_no_acknowledged_input_and_no_result() {
    let site = Site::with(tally_with(1, |game| game.ai_fallback_seconds = Some(1)));
    let (mut server, mut crowd) = (site.run(), Crowd::new(&site, 30, 3));
    for _ in 0..5 {
        crowd.play_a_while(1000);
        server.kill();
        server = site.run();
    }
    let totals = crowd.settle(&site);
    assert!(totals.matches.len() >= 15 && totals.disconnects >= 30);
}

#[test]
fn a_guest_keeps_their_identity_and_saved_data_across_a_restart() {
    let site = Site::with_tally();
    let mut server = site.run();
    let mut pair = site.pair(1);
    Player::finish(&mut pair);
    server.kill();
    let _server = site.run();
    let mut again = pair.each_ref().map(|old| Player::signed_in(site.endpoint(), &old.token));
    assert_eq!([&again[0].id, &again[1].id], [&pair[0].id, &pair[1].id]);
    Player::seat_together(&mut again, "tally", 1);
    assert_eq!(Player::finish(&mut again).map(|seat| seat.played), [1, 1]);
}

#[test]
fn timers_that_were_pending_at_a_restart_fire_once() {
    for stop in STOPS {
        let site = Site::with_tally();
        let mut server = site.run();
        let [mut ann, _bob] = site.pair(1);
        for ms in [0, 800, 1000] {
            ann.play(Input::SetTimer { ms });
        }
        for _ in 0..2 {
            stop(&mut server);
            server = site.run();
            ann.play(Input::Echo(0));
            ann.tally_where(|view| view.timers_fired >= 3);
        }
        // Any timer that was going to fire again would do so before this one.
        ann.play(Input::SetTimer { ms: 1001 });
        assert_eq!(ann.tally_where(|view| view.timers_fired > 3).timers_fired, 4);
    }
}

#[test]
fn room_clocks_and_seat_holds_stand_still_while_the_server_is_down() {
    const WAIT: Duration = Duration::from_secs(2);
    let outlasts_the_downtime = |stop: fn(&mut Process), by_timer: bool| {
        let site = Site::with(tally_with(1, |game| game.reconnect_seconds = 2));
        let mut server = site.run();
        let ([mut ann, bob], started) = (site.pair(1), Instant::now());
        let seat = bob.seat();
        drop(bob);
        ann.play(Input::SetTimer { ms: WAIT.as_millis() as u64 });
        stop(&mut server);
        // The downtime is the thing under test.
        std::thread::sleep(WAIT);
        let _server = site.run();
        ann.tally_where(|view| match by_timer {
            true => view.timers_fired > 0,
            false => view.seats[seat].changes.contains(&"AiTookOver".into()),
        });
        // Only a lower bound, which no slow machine can break.
        assert!(started.elapsed() > 2 * WAIT - Duration::from_millis(50));
    };
    std::thread::scope(|scope| {
        for (stop, by_timer) in STOPS.into_iter().flat_map(|stop| [(stop, true), (stop, false)]) {
            scope.spawn(move || outlasts_the_downtime(stop, by_timer));
        }
    });
}

#[test]
fn a_restored_room_that_differs_from_its_checksum_is_ended_and_its_neighbour_plays_on() {
    let site = Site::with(faulty_with(1));
    let mut server = site.run();
    let [mut diverging, mut sound] = [(); 2].map(|()| endless(&site, 1));
    diverging.play(faulty::Input::Diverge);
    server.kill();
    let _server = site.run();
    assert!(diverging.abort_reason().contains("checksum"));
    finish_undisturbed(&mut sound);
}

#[test]
fn a_match_is_restored_on_its_own_version_or_aborted_if_that_is_gone() {
    let site = Site::with_tally();
    let mut server = site.run();
    let mut pairs = vec![site.pair(1)];
    for version in 2..=4 {
        site.publish(tally_with(version, |_| {}).path());
        site.await_offer("tally", version);
        pairs.push(site.pair(version));
    }
    server.kill();
    for version in [2, 3] {
        fs::remove_dir_all(site.cli.path(format!("games/tally/{version}"))).unwrap();
    }
    // Without its history, the folder takes the number again.
    fs::remove_file(site.cli.path("games/tally/releases.json")).unwrap();
    site.publish(tally_with(3, |game| game.title = "Other bytes".into()).path());
    let _server = site.run();
    for pair in &mut pairs[1..3] {
        assert!(pair[0].abort_reason().contains("no longer on the server"));
    }
    eventually("only versions in use are loaded", || site.versions("tally").1 == [1, 4]);
    pairs[0][0].play(Input::Add(1));
    assert_eq!(pairs[0][0].tally_where(|_| true).version, 1);
}

#[test]
fn a_start_with_the_wrong_games_folder_fails_and_gives_no_match_up() {
    let site = Site::with_tally();
    let mut server = site.run();
    let mut pair = site.pair(1);
    server.kill();
    let error = Output::of(site.run_command().args(["--games", "elsewhere"]), false).stderr;
    assert!(error.contains("no game loads") && error.contains("hint: check `--games`"), "{error}");
    let _server = site.run();
    Player::finish(&mut pair);
}

#[test]
fn damage_to_the_journal_is_logged_and_ends_only_the_match_that_it_touches() {
    let site = Site::with_tally();
    let mut server = site.spawn(site.run_command().arg("--threads=1"));
    let (mut hit, mut spared) = (site.pair(1), site.pair(1));
    let marker = Input::Add(0xfeed_f00d);
    hit[0].play(&marker);
    spared[0].play(Input::Add(1));
    server.kill();
    let (path, marker) = (segments(&site).remove(0), xworld_shared::codec::encode(&marker));
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(marker.len()).position(|found| found == marker).unwrap();
    bytes[at + 1] ^= 1;
    fs::write(path, bytes).unwrap();

    let server = site.run();
    assert!(server.log().contains("part of the journal is damaged"));
    assert!(hit[0].abort_reason().contains("damaged"));
    assert!(Player::finish(&mut spared).iter().any(|seat| seat.hash == hash(0, 1)));
}

#[test]
fn matches_survive_a_kill_after_their_journal_segment_was_replaced() {
    let site = Site::with_tally();
    let mut server =
        site.spawn(site.run_command().args(["--threads=1", "--hook-deadline-ms=10000"]));
    let (first, mut idle) = (segments(&site), site.pair(1));
    idle[0].play(Input::Add(7));
    let mut busy = [(); 4].map(|()| site.pair(1));
    busy.iter_mut().for_each(|pair| _ = pair[0].play(Input::SetTarget(u32::MAX)));
    let mut rounds = 0;
    while first[0].exists() {
        for player in busy.as_flattened_mut() {
            if segments(&site).len() == 1 {
                // The game refuses it, but it is journalled all the same.
                player.client.send(0, &[0xff; 16_000]).unwrap();
            }
            player.play(Input::Add(rounds));
        }
        rounds += 1;
        assert!(rounds < 5000, "the segment was never replaced");
    }
    server.kill();

    let _server = site.run();
    for pair in &mut busy {
        pair[0].until(|event| matches!(event, Event::Seated { resumed: true, .. }).then_some(()));
        assert_eq!(Player::finish(pair).map(|seat| seat.hash), [(0..rounds).fold(0, hash); 2]);
    }
    assert!(Player::finish(&mut idle).iter().any(|seat| seat.hash == hash(0, 7)));
}

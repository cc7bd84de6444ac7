//! Versions that come and go in the games folder of a running server.

use std::fs;

use xworld_client::{Event, code};
use xworld_host::package::{SigningKey, sign_folder};

use super::rig::{Crowd, Player, Process, Site, eventually, faulty_with, tally_with};
use crate::support::games::tally::Input;
use crate::support::games::{Variant, copy_folder};

/// Puts a package in the games folder unchecked, and all at once.
fn plant(site: &Site, game: &Variant, at: &str) {
    copy_folder(game.path(), &site.cli.path("staged"));
    let to = site.cli.path("games").join(at);
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::rename(site.cli.path("staged"), to).unwrap();
}

fn await_refusal(server: &Process, game: &str, version: u32) {
    let line = format!("refusing a version game=\"{game}\" version={version} ");
    eventually("the version is refused", || server.log().contains(&line));
}

#[test]
fn running_matches_finish_on_their_version_and_the_same_sockets_then_play_the_next() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let (mut pair, mut waiting) = (site.pair(1), site.player());
    waiting.client.queue("tally", 1);
    site.publish(tally_with(2, |_| {}).path());
    let offered = waiting.until(|event| match event {
        Event::QueueRefused { code, offered, .. } if code == code::UPDATE => *offered,
        _ => None,
    });
    assert_eq!((offered, site.versions("tally")), (2, (Some(2), vec![1, 2])));

    pair[0].play(Input::Add(1));
    assert_eq!(pair[0].tally_where(|_| true).version, 1);
    Player::finish(&mut pair);
    eventually("version 1 unloads", || site.versions("tally").1 == [2]);
    assert_eq!(pair[0].refusal("tally", 1).2, Some(2));
    Player::seat_together(&mut pair, "tally", 2);
    assert_eq!(pair[0].tally_where(|_| true).version, 2);
    assert!(!pair.iter().any(Player::has_reconnected));
}

#[test]
fn a_release_under_load_ends_no_match_and_closes_no_socket() {
    let tally = |version| tally_with(version, |game| game.ai_fallback_seconds = Some(1));
    let (site, next) = (Site::with(tally(1)), tally(2));
    let _hosted = site.host();
    let mut crowd = Crowd::new(&site, 10, 2);
    crowd.play_until(|crowd| !crowd.totals.matches.is_empty());
    site.publish(next.path());
    crowd.play_until(|crowd| crowd.totals.matches.values().any(|version| *version == 2));
    assert_eq!(crowd.settle(&site).disconnects, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn fifty_versions_each_play_as_themselves_and_leave_nothing_behind() {
    let site = Site::with_tally();
    let mut server =
        site.spawn(site.run_command().args(["--threads=1", "--hook-deadline-ms=10000"]));
    let (mut pair, mut early) = (site.pair(1), (0, 0));
    Player::finish(&mut pair);
    let mut next = tally_with(2, |_| {});
    for version in 2..=50 {
        site.publish(next.path());
        next = tally_with(version + 1, |_| {});
        site.await_offer("tally", version);
        Player::seat_together(&mut pair, "tally", version);
        assert_eq!(pair[0].tally_where(|_| true).version, version);
        assert_eq!(Player::finish(&mut pair)[0].played, version - 1);
        if version == 10 {
            early = (server.descriptors(), Process::memory_kib(server.id(), "Anonymous"));
        }
    }
    eventually("one worker is left", || server.workers().len() == 1);
    eventually("no descriptor has leaked", || server.descriptors() <= early.0);
    let grown_kib = Process::memory_kib(server.id(), "Anonymous").saturating_sub(early.1);
    assert!(grown_kib < 5 << 10, "it grew by {grown_kib} KiB");
    assert_eq!(site.versions("tally").1, [50]);

    let worker = server.workers()[0];
    server.terminate();
    // It may be left as a zombie, which has no executable.
    eventually("the worker ends", || fs::read_link(format!("/proc/{worker}/exe")).is_err());
    assert!(!server.log().contains("WARN") && !server.log().contains("ERROR"));
}

#[test]
fn a_tampered_or_foreign_package_is_refused_while_other_games_are_served() {
    let (site, tampered) = (Site::with_tally(), faulty_with(1));
    fs::write(tampered.path().join("client/main.js"), "planted()").unwrap();
    plant(&site, &tampered, "faulty/1");
    let foreign = tally_with(1, |game| game.game_id = "foreign".into());
    sign_folder(foreign.path(), &SigningKey::generate().unwrap()).unwrap();
    plant(&site, &foreign, "foreign/1");
    plant(&site, &tally_with(1, |_| {}), "misplaced/1");

    let server = site.run();
    for game in ["faulty", "foreign", "misplaced"] {
        await_refusal(&server, game, 1);
        assert_eq!(site.player().refusal(game, 1).0, code::UNKNOWN_GAME);
        assert_eq!(site.get(&format!("/games/{game}/1/client/main.js")).0, 404);
    }
    eventually("the file is named", || server.log().contains("client/main.js"));
    assert_eq!(site.status().games.len(), 1);
    Player::finish(&mut site.pair(1));
}

#[test]
fn a_version_that_fails_to_verify_or_load_replaces_nothing() {
    let site = Site::with_tally();
    let server = site.run();
    let (tampered, unloadable) = (tally_with(2, |_| {}), tally_with(3, |_| {}));
    fs::write(tampered.library(), "changed").unwrap();
    unloadable.replace_library(b"signed, but no library");
    for (game, version) in [(tampered, 2), (unloadable, 3)] {
        plant(&site, &game, &format!("tally/{version}"));
        await_refusal(&server, "tally", version);
        assert_eq!(site.versions("tally"), (Some(1), vec![1]));
        Player::finish(&mut site.pair(1));
    }
    site.publish(tally_with(4, |_| {}).path());
    eventually("the idle version unloads", || site.versions("tally") == (Some(4), vec![4]));
}

#[test]
fn a_half_copied_folder_is_picked_up_once_it_is_whole() {
    let (site, next) = (Site::with_tally(), tally_with(2, |_| {}));
    let server = site.run();
    let library = fs::read(next.library()).unwrap();
    let path =
        site.cli.path("games/tally/2").join(next.library().strip_prefix(next.path()).unwrap());
    fs::write(next.library(), &library[..library.len() / 2]).unwrap();
    plant(&site, &next, "tally/2");
    await_refusal(&server, "tally", 2);
    fs::write(path, library).unwrap();
    site.await_offer("tally", 2);
}

#[test]
fn deleting_a_version_offers_the_one_before_and_its_matches_play_on() {
    let site = Site::with_tally();
    site.publish(tally_with(2, |_| {}).path());
    let _hosted = site.host();
    assert_eq!(site.versions("tally"), (Some(2), vec![2]));
    let mut pair = site.pair(2);
    fs::remove_dir_all(site.cli.path("games/tally/2")).unwrap();
    site.await_offer("tally", 1);
    fs::remove_dir_all(site.cli.path("games/tally")).unwrap();
    eventually("the game is withdrawn", || site.versions("tally") == (None, vec![2]));
    Player::finish(&mut pair);
    eventually("nothing is loaded", || site.status().games.is_empty());
}

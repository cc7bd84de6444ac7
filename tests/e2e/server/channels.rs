//! Canaries, promotion, rollback, kept versions and cleaning up, on a running server.

use std::collections::BTreeSet;

use serde_json::Value;
use xworld_client::code;
use xworld_host::package::Releases;
use xworld_shared::lobby::Request;

use super::rig::{Crowd, Player, Site, eventually, tally_with};
use crate::support::cli::text;
use crate::support::games::tally::BROKEN_VERSION;

/// Gives what it printed.
fn publish(site: &Site, version: u32, flags: &[&str]) -> String {
    let game = tally_with(version, |game| game.ai_fallback_seconds = Some(1));
    site.manage(&[&["publish", text(game.path())], flags].concat(), true).stderr
}

fn offered(site: &Site) -> (u32, Option<u32>) {
    let game = site.status().games.remove(0);
    (game.stable.unwrap(), game.canary)
}

fn releases(site: &Site) -> Releases {
    serde_json::from_str(&site.manage(&["releases", "tally", "--json"], true).stdout).unwrap()
}

fn players(crowd: &Crowd, version: u32) -> BTreeSet<String> {
    crowd.totals.players.get(&version).cloned().unwrap_or_default()
}

#[test]
fn five_hundred_players_go_through_a_canary_its_promotion_a_rollback_and_a_broken_canary() {
    let site = Site::new();
    let _server = site.run();
    publish(&site, 1, &[]);
    let mut crowd = Crowd::new(&site, 500, 7);
    crowd.play_until(|crowd| players(crowd, 1).len() == 500);

    publish(&site, 2, &["--channel=canary", "--percent=10"]);
    let (canary, everyone) = (releases(&site).canary.unwrap(), players(&crowd, 1));
    let chosen = BTreeSet::from_iter(everyone.into_iter().filter(|id| canary.is_for("tally", id)));
    assert!((20..90).contains(&chosen.len()));
    crowd.play_until(|crowd| players(crowd, 2).len() >= chosen.len());
    assert_eq!(players(&crowd, 2), chosen);

    assert_eq!(site.manage(&["promote", "tally"], true).stdout, "tally: stable 2\n");
    assert_eq!(offered(&site), (2, None));
    crowd.play_until(|crowd| players(crowd, 2).len() == 500);

    assert_eq!(site.manage(&["rollback", "tally"], true).stdout, "tally: stable 1\n");
    assert_eq!(offered(&site), (1, None));
    crowd.totals.players.clear();
    crowd.play_until(|crowd| players(crowd, 1).len() == 500);
    assert!(crowd.totals.faulted.is_empty());

    publish(&site, BROKEN_VERSION, &["--percent=10"]);
    crowd.play_until(|crowd| crowd.totals.faulted.len() >= 3 && offered(&site) == (1, None));
    let history = site.manage(&["releases", "tally"], true).stdout;
    assert!(
        history.contains("version 666 withdrawn: ") && history.contains("matches faulted"),
        "{history}"
    );
    let totals = crowd.settle(&site);
    assert_eq!((totals.disconnects, totals.sign_ins), (0, 500));
}

#[test]
fn testers_get_the_canary_and_bring_their_friends_and_that_survives_a_kill() {
    let site = Site::with_tally();
    let mut server = site.run();
    let mut pair = [Player::new(site.endpoint(), ""), Player::new(site.endpoint(), "")];
    let [(tester, token), _] = pair.each_mut().map(Player::sign_in);
    let told = publish(&site, 2, &["--tester", &tester]);
    assert!(told.contains("canary 2 for 0% and 1 tester"), "{told}");
    server.kill();
    let _server = site.run();
    pair.iter_mut().for_each(|player| drop(player.sign_in()));
    assert_eq!((pair[0].refusal("tally", 1).2, pair[1].refusal("tally", 2).2), (Some(2), Some(1)));
    for (header, version) in [(format!("Authorization: Bearer {token}\r\n"), 2), (String::new(), 1)]
    {
        let catalogue: Value =
            serde_json::from_slice(&site.get_with("/api/games", &header).2).unwrap();
        assert_eq!(catalogue["games"][0]["version"], version);
    }

    let (game, payload) = (String::from("tally"), String::new());
    let create = Request::Create {
        game: game.clone(),
        version: 2,
        mode: String::new(),
        payload: payload.clone(),
    };
    let room_code = pair[0].ask(&create).unwrap()["code"].as_str().unwrap().to_owned();
    let join = |version| Request::Join {
        code: room_code.clone(),
        game: game.clone(),
        version,
        payload: payload.clone(),
    };
    assert_eq!(pair[1].ask(&join(1)).unwrap_err().0, code::UPDATE);
    assert_eq!(pair[1].ask(&join(2)).unwrap()["version"], 2);
    pair[1].ask(&Request::Ready(true)).unwrap();
    pair[0].client.request(&Request::Start).unwrap();
    pair.iter_mut().for_each(Player::await_seat);
    assert_eq!(pair[1].tally_where(|_| true).version, 2);
    Player::finish(&mut pair);

    site.manage(&["canary", "tally", "--percent=100"], true);
    assert_eq!(site.player().refusal("tally", 1).2, Some(2));
}

#[test]
fn an_installed_client_plays_a_kept_version_until_it_is_told_to_update() {
    let site = Site::with_tally();
    let _hosted = site.host();
    publish(&site, 2, &[]);
    assert_eq!(site.manage(&["keep", "tally", "1"], true).stdout, "tally: stable 2, kept 1\n");
    Player::finish(&mut site.pair(1));
    site.manage(&["keep", "tally", "1", "--stop"], true);
    assert_eq!(site.player().refusal("tally", 1).2, Some(2));
}

#[test]
fn an_order_given_to_the_folder_reaches_the_server_but_none_leads_to_a_damaged_version() {
    let site = Site::with_tally();
    let _hosted = site.host();
    for version in [2, 3] {
        publish(&site, version, &[]);
    }
    site.cli.ok(["rollback", "tally", "--reason", "too\nhard"]);
    site.await_offer("tally", 2);
    assert!(site.cli.ok(["releases", "tally"]).stdout.ends_with("version 3 withdrawn: too hard\n"));

    eventually("version 1 unloads", || site.versions("tally").1 == [2]);
    site.cli.write("games/tally/1/client/main.js", "planted()");
    let error = site.manage(&["rollback", "tally"], false).stderr;
    assert!(error.contains("version 1 of `tally` does not load"), "{error}");
    assert_eq!((offered(&site), releases(&site).stable), ((2, None), Some(2)));
}

#[test]
fn what_a_replay_or_a_room_needs_is_served_and_kept_and_the_rest_is_neither() {
    let site = Site::with_tally();
    let _hosted = site.host();
    Player::finish(&mut site.pair(1));
    for version in [2, 3] {
        publish(&site, version, &[]);
    }
    let mut playing = site.pair(3);
    for version in [4, 5, 6] {
        publish(&site, version, &[]);
    }
    eventually("the idle versions unload", || site.versions("tally").1 == [3, 6]);
    let is_served =
        |version: &u32| site.get(&format!("/api/games/tally/versions/{version}")).0 == 200;
    assert_eq!(Vec::from_iter((1..=6).filter(is_served)), [1, 3, 6]);

    for flags in [&["clean", "--dry-run"][..], &["clean", "tally"]] {
        assert_eq!(site.manage(flags, true).stdout, "tally 2\ntally 4\n");
    }
    let is_there = |version: &u32| site.cli.path(format!("games/tally/{version}")).exists();
    assert_eq!(Vec::from_iter((1..=6).filter(is_there)), [1, 3, 5, 6]);
    Player::finish(&mut playing);
    assert_eq!(site.manage(&["clean"], true).stdout, "");
}

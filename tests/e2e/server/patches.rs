//! `xworld publish --live` against a running server.

use super::faults::{endless, finish_undisturbed};
use super::rig::{ADMIN_TOKEN, Player, Site, eventually, faulty_with, tally_with};
use crate::support::cli::{Output, public_key, text};
use crate::support::games::faulty::{Fault, Hook, Input, View};
use crate::support::games::{Variant, tally};

fn publish_live(site: &Site, game: &Variant, succeeds: bool) -> String {
    let args = ["publish", text(game.path()), "--live", "--trust"];
    Output::of(site.cli.command().args(args).arg(public_key()), succeeds).stderr
}

fn moved_and_stayed(site: &Site) -> Option<(u64, u64)> {
    site.status().games.remove(0).live_patch.map(|patch| (patch.moved, patch.stayed))
}

#[test]
fn a_live_patch_moves_the_rooms_that_can_move_reports_the_rest_and_survives_a_kill() {
    let (site, next) = (Site::with(faulty_with(1)), faulty_with(2));
    let mut server = site.run();
    let [mut first, mut second, mut staying] = [(); 3].map(|()| endless(&site, 1));
    staying.play(Input::FailIn(Hook::RefuseToMigrate, Fault::Panic));
    publish_live(&site, &next, true);
    eventually("every room is dealt with", || moved_and_stayed(&site) == Some((2, 1)));
    first.view_where(|view: &View| view.migrated);
    assert!(!first.has_reconnected());

    let mut status = site.cli.command();
    status.args(["status", "--server", &site.url()]).env("XWORLD_ADMIN_TOKEN", ADMIN_TOKEN);
    let printed = Output::of(&mut status, true).stdout;
    assert!(printed.contains("live patch to faulty version 2: 2 moved, 1 stayed"), "{printed}");
    let line = printed.lines().find(|line| line.contains(&staying.info().match_id));
    assert!(line.unwrap().contains("as asked"));

    server.kill();
    let _server = site.run();
    for (player, version) in [(&mut first, 2), (&mut second, 2), (&mut staying, 1)] {
        finish_undisturbed(player);
        let migrated = player.view_where(|_: &View| true).migrated;
        assert_eq!((player.info().version, migrated), (version, version == 2));
    }
    eventually("version 1 unloads", || site.versions("faulty").1 == [2]);
}

#[test]
fn a_live_patch_that_was_published_while_the_server_was_down_is_applied() {
    let site = Site::with_tally();
    let mut server = site.run();
    let mut pair = site.pair(1);
    pair[0].play(tally::Input::Add(5));
    server.terminate();
    publish_live(&site, &tally_with(2, |_| {}), true);
    let _server = site.run();
    let seat = pair[0].seat();
    assert_eq!(pair[0].tally_where(|view| view.version == 2).seats[seat].count, 1);
    eventually("version 1 unloads", || site.versions("tally").1 == [2]);
    Player::finish(&mut pair);
}

#[test]
fn a_live_patch_with_other_views_is_refused_and_changes_nothing() {
    let site = Site::with_tally();
    let _server = site.run();
    let mut pair = site.pair(1);
    let other_views = Variant::of(faulty_with(2).path(), |game| {
        (game.game_id, game.tick_rate_hz, game.player_count) = ("tally".into(), 0, 2);
    });
    let error = publish_live(&site, &other_views, false);
    assert!(error.contains("cannot be patched live"), "{error}");
    assert!(!site.cli.path("games/tally/2").exists());

    // The server checks for itself, whatever the folder says.
    let patch = serde_json::json!({
        "atMs": 0, "version": 2, "action": "published", "digest": "", "signer": "", "live": true,
    });
    let ledger = serde_json::json!({ "format": 1, "history": [], "pending": patch });
    site.cli.write("games/tally/releases.json", ledger.to_string());
    crate::support::games::copy_folder(other_views.path(), &site.cli.path("forced"));
    std::fs::rename(site.cli.path("forced"), site.cli.path("games/tally/2")).unwrap();
    eventually("the room is reported", || moved_and_stayed(&site) == Some((0, 1)));
    pair[0].play(tally::Input::Add(1));
    assert_eq!(pair[0].tally_where(|_| true).version, 1);
}

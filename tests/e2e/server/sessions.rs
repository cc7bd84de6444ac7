//! Signing in, losing a socket, and coming back.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use xworld_client::{Ending, Event, Presence, code};
use xworld_host::package::WhenAbsent;
use xworld_host::server::{AuthError, Identity};

use super::rig::{Crowd, Player, Site, eventually, tally_with};
use crate::support::games::tally::{Input, hash};

#[test]
fn an_own_authenticator_accepts_denies_or_has_the_client_try_again() {
    static OUTAGES: AtomicU32 = AtomicU32::new(0);
    let site = Site::with_tally();
    let _hosted = site.host_with(site.builder().authenticator(async |who| match &*who.token {
        "ann" => Ok(Identity::new("account-1", "Ann\n")),
        "bob" if OUTAGES.fetch_add(1, Relaxed) < 2 => Err(AuthError::Unavailable("later".into())),
        "bob" => Ok(Identity::new("account-2", "Bob")),
        "nobody" => Ok(Identity::new("", "")),
        _ => Err(AuthError::Denied("é".repeat(200))),
    }));
    let mut pair = ["ann", "bob"].map(|token| Player::signed_in(site.endpoint(), token));
    assert_eq!([&pair[0].id, &pair[1].id], ["account-1", "account-2"]);
    assert_eq!((pair[1].has_reconnected(), OUTAGES.load(Relaxed)), (true, 3));
    Player::seat_together(&mut pair, "tally", 1);
    assert_eq!(pair[1].info().players[pair[0].seat()].name, "Ann");

    let closing = |token| Player::new(site.endpoint(), token).closing();
    assert_eq!(closing("forged"), (code::UNAUTHORIZED.into(), "é".repeat(200)));
    assert_eq!(closing("nobody").0, code::UNAUTHORIZED);
}

#[test]
fn a_second_sign_in_replaces_the_first_and_takes_its_ticket_away() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let mut first = site.player();
    first.client.queue("tally", 1);
    first.until(|event| matches!(event, Event::Waiting { .. }).then_some(()));
    let mut second = Player::signed_in(site.endpoint(), &first.token);
    assert_eq!(second.id, first.id);
    assert_eq!(first.closing().0, code::REPLACED);
    second.client.queue("tally", 1);
    second.until(|event| {
        matches!(event, Event::Waiting { progress } if progress.found == 1).then_some(())
    });
    assert_eq!((site.status().sessions, site.status().rooms), (1, 0));
}

#[test]
fn resuming_beside_a_half_open_socket_shows_the_game_no_leave() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let [mut hanging, bob] = site.pair(1);
    hanging.play(Input::Add(1));
    let mut ann = Player::signed_in(site.endpoint(), &hanging.token);
    let seat = hanging.seat();
    ann.tally_where(|view| view.seats[seat].count == 1);
    hanging.send(Input::Add(666));
    assert_eq!(hanging.closing().0, code::REPLACED);
    drop(hanging);

    ann.play(Input::Add(2));
    let own = &Player::finish(&mut [ann, bob])[seat];
    assert_eq!((own.count, own.hash), (2, hash(hash(0, 1), 2)));
    assert!(own.changes.iter().all(|change| change == "Joined"), "{:?}", own.changes);
}

#[test]
fn random_cuts_with_inputs_in_flight_lose_and_double_nothing() {
    let site = Site::with(tally_with(1, |game| game.ai_fallback_seconds = Some(1)));
    let _hosted = site.host();
    let mut crowd = Crowd::new(&site, 16, 1);
    for _ in 0..40 {
        crowd.play_a_while(30);
        let player = crowd.rng.range(0..16usize);
        crowd.fleet.cut(player);
    }
    let totals = crowd.settle(&site);
    assert!(totals.disconnects >= 10 && totals.matches.len() >= 8);
}

#[test]
fn a_player_who_was_cut_off_at_the_end_gets_the_result_and_can_queue() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let mut pair = site.pair(1);
    pair[1].client.cut();
    pair[0].send(Input::End);
    let ending = pair[0].ending();
    assert!(matches!(ending, Ending::Finished { .. }));
    assert_eq!(pair[1].ending(), ending);

    for match_id in [pair[0].info().match_id, "no such match".into()] {
        let mut stranger = Player::new(site.endpoint(), "");
        stranger.client.act(|session, _| session.expect_match(&match_id));
        assert_eq!(stranger.ending(), Ending::Gone);
    }
    Player::seat_together(&mut pair, "tally", 1);
}

#[test]
fn a_player_whose_match_is_gone_hears_so_and_can_queue() {
    let site = Site::with_tally();
    let hosted = site.host();
    let mut pair = site.pair(1);
    drop(hosted);
    std::fs::remove_dir_all(site.cli.path("data/journal")).unwrap();
    let _hosted = site.host();
    assert_eq!(pair.each_mut().map(Player::ending), [Ending::Gone, Ending::Gone]);
    Player::seat_together(&mut pair, "tally", 1);
}

#[test]
fn the_ai_covers_an_absent_player_who_can_take_the_seat_back() {
    let site = Site::with(tally_with(1, |game| game.reconnect_seconds = 0));
    let _hosted = site.host();
    let [mut ann, mut bob] = site.pair(1);
    ann.play(Input::SetTarget(u32::MAX));
    bob.client.cut();
    let seat = bob.seat();
    ann.tally_where(|view| view.seats[seat].count > 0);
    assert_eq!(ann.info().players[seat].presence, Presence::Covered);
    assert!(bob.play(Input::Echo(1)).is_some());
    assert_eq!(bob.info().players[seat].presence, Presence::Present);
}

#[test]
fn an_absent_player_forfeits_if_the_game_says_so() {
    let site = Site::with(tally_with(1, |game| {
        (game.reconnect_seconds, game.when_absent) = (0, WhenAbsent::Forfeit);
    }));
    let _hosted = site.host();
    let [mut ann, mut bob] = site.pair(1);
    bob.client.cut();
    ann.until(|event| {
        matches!(event, Event::Presence { presence: Presence::Left, .. }).then_some(())
    });
    assert!(matches!(bob.ending(), Ending::Left | Ending::Finished { .. }));
    ann.client.act(|session, _| session.leave());
    eventually("the empty room goes", || site.status().rooms == 0);
    let result = site.admin_get(&format!("matches/{}", bob.info().match_id)).1;
    let result: serde_json::Value = serde_json::from_slice(&result).unwrap();
    assert_eq!(result["players"][bob.seat()]["forfeited"], true);
}

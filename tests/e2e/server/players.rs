//! Accounts, the players' HTTP routes, and what of the lobby outlasts a restart.

use serde_json::{Value, json};
use xworld_client::lobby::Request;
use xworld_client::{Event, code};
use xworld_host::WorkerOptions;
use xworld_host::server::{AuthError, Identity};

use super::rig::{PATIENCE, Player, Site};
use crate::support::games::huddle::{Input, View};
use crate::support::games::{huddle_with, tally};

fn get(site: &Site, path: &str, token: &str) -> (u16, Value) {
    let (status, _, body) = site.get_with(path, &format!("Authorization: Bearer {token}\r\n"));
    (status, serde_json::from_slice(&body).unwrap())
}

#[test]
fn guests_are_off_beside_an_authenticator_unless_asked_for_and_never_stand_in_for_a_bad_token() {
    let site = Site::new();
    let builder = || {
        site.builder().authenticator(async |credentials| match &*credentials.token {
            "good" => Ok(Identity::new("ann", format!("{:?}", credentials.address))),
            "sly" => Ok(Identity::new("guest-1234", "")),
            "old" => Err(AuthError::Expired),
            _ => Err(AuthError::Denied("who?".into())),
        })
    };
    let closing = |token| Player::new(site.endpoint(), token).closing().0;
    let hosted = site.host_with(builder());
    assert_eq!(
        (closing(""), &get(&site, "/api/games", "").1["guests"]),
        (code::UNAUTHORIZED.into(), &json!(false))
    );
    assert_eq!(
        get(&site, "/api/history", "old"),
        (401, json!({"code": "token-expired", "reason": "the token has expired"}))
    );
    let mut late = Player::new(site.endpoint(), "old");
    late.until(|event| {
        matches!(event, Event::Disconnected { code, .. } if code == code::TOKEN_EXPIRED)
            .then_some(())
    });
    late.client.act(|session, _| session.set_token("good"));
    late.until(|event| {
        matches!(event, Event::SignedIn { name, .. } if name == "Some(127.0.0.1)").then_some(())
    });
    drop(hosted);

    let _hosted = site.host_with(builder().guests(true));
    let guest = site.player();
    assert_eq!(Player::signed_in(site.endpoint(), &guest.token).id, guest.id);
    assert_eq!([closing("bad"), closing("sly")], [code::UNAUTHORIZED; 2]);
}

#[test]
fn leaderboards_history_and_codes_can_be_read_without_a_socket() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let mut pair = site.pair(1);
    Player::finish(&mut pair);
    let (status, board) = get(&site, "/api/games/tally/leaderboard", &pair[1].token);
    assert_eq!(
        (status, &board["own"]),
        (200, &json!({"rank": 2, "name": "Tester", "rating": 895, "matches": 1, "isYou": true}))
    );
    assert_eq!(get(&site, "/api/games/tally/leaderboard", "").1["own"], Value::Null);
    assert_eq!(
        get(&site, "/api/history?game=tally", &pair[0].token).1["matches"][0]["matchId"],
        pair[0].info().match_id
    );
    assert_eq!(get(&site, "/api/history", "").1["matches"], json!([]));

    let create = Request::Create {
        game: "tally".into(),
        version: 1,
        mode: String::new(),
        payload: String::new(),
    };
    let code = pair[0].ask(&create).unwrap()["code"].as_str().unwrap().to_lowercase();
    assert_eq!(
        get(&site, &format!("/api/rooms/{code}"), ""),
        (200, json!({"gameId": "tally", "version": 1}))
    );
    for (path, status, code) in [
        ("/api/rooms/BBBBBB", 404, code::UNKNOWN_CODE),
        ("/api/games/chess/leaderboard", 404, code::UNKNOWN_GAME),
        ("/api/games/tally/leaderboard?mode=x", 404, code::UNKNOWN_MODE),
        ("/api/games/tally/leaderboard?after=x", 400, code::BAD_MESSAGE),
    ] {
        let answer = get(&site, path, "");
        assert_eq!((answer.0, &answer.1["code"]), (status, &json!(code)));
    }
}

#[test]
fn a_late_joiner_survives_a_kill_the_match_stays_open_and_a_rematch_needs_only_the_result() {
    let site = Site::with(huddle_with(1, |game| {
        (game.ai_fallback_seconds, game.reconnect_seconds) = (None, 600);
        (game.matching.start_after_seconds, game.matching.late_join_seconds) = (0, 600);
    }));
    let mut server = site.run();
    let mut players = [(); 4].map(|()| site.player());
    let queue = |player: &mut Player| {
        player.client.act(|session, _| session.queue("huddle", 1, "open", ""))
    };
    players[..2].iter_mut().for_each(queue);
    players[..2].iter_mut().for_each(Player::await_seat);
    queue(&mut players[2]);
    players[2].await_seat();
    players[2].play(Input::Count);

    server.kill();
    let mut server = site.run();
    queue(&mut players[3]);
    players[3].await_seat();
    players.iter_mut().for_each(|player| drop(player.play(Input::Count)));
    let view: View =
        players[3].view_where(|view: &View| view.seats.iter().all(|seat| seat.count > 0));
    assert_eq!(Vec::from_iter(view.seats.iter().map(|seat| seat.count)), [1, 1, 2, 1]);
    players[3].send(Input::End);
    players.iter_mut().for_each(|player| drop(player.ending()));

    server.kill();
    let _server = site.run();
    let rematch = Request::Rematch {
        match_id: players[0].info().match_id,
        version: 1,
        payload: String::new(),
    };
    players.iter_mut().for_each(|player| drop(player.ask(&rematch).unwrap()));
    players.iter_mut().for_each(Player::await_seat);
    assert_eq!((players[0].info().players.len(), &*players[0].info().mode), (4, "open"));
}

#[test]
fn a_room_past_its_limit_of_state_or_output_ends_alone_with_the_reason() {
    let (site, mut workers) = (Site::with_tally(), WorkerOptions::default());
    site.publish(huddle_with(1, |game| game.ai_fallback_seconds = Some(0)).path());
    (workers.state_limit_bytes, workers.output_limit_bytes, workers.hook_deadline) =
        (8000, 2 << 20, PATIENCE);
    let _hosted = site.host_with(site.builder().workers(workers));
    let (mut loud, mut bystanders) = (site.pair(1), site.pair(1));
    loud[0].send(tally::Input::Emit { count: 3, bytes: 1 << 20 });
    assert!(loud[1].abort_reason().contains("output of one step"));
    let mut hoarder = site.player().join("huddle", 1);
    hoarder.send(Input::Hide("x".repeat(9000)));
    assert!(hoarder.abort_reason().contains("state has"));
    Player::finish(&mut bystanders);
}

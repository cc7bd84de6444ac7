//! A studio's own server, through the library: its matches, its vetoes and what it hears.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::task::JoinSet;
use xworld_client::lobby::Request;
use xworld_client::{Ending, Endpoint, Event, Presence, code};
use xworld_host::server::{
    self, Action, CreatedMatch, Identity, Invitee, Listener, MatchError, NewMatch, RoomFilter,
    RoomPhase, ServerBuilder, Veto,
};
use xworld_host::storage::MatchResult;

use super::rig::{Hosted, PATIENCE, Player, Site, eventually, faulty_with};
use crate::support::games::{faulty, huddle, huddle_with, tally};

#[track_caller]
fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await }).unwrap()
}

fn duel(players: [&str; 2]) -> NewMatch {
    NewMatch::new("tally", players.map(|id| Invitee::account(id, id.to_uppercase())))
        .join_seconds(600)
}

fn create(hosted: &Hosted, new: NewMatch) -> Result<CreatedMatch, MatchError> {
    block_on(hosted.server.create_match(new))
}

fn enter(site: &Site, created: &CreatedMatch) -> Vec<Player> {
    let mut players = Vec::from_iter(
        created.tickets.values().map(|ticket| Player::signed_in(site.endpoint(), ticket)),
    );
    players.iter_mut().for_each(Player::await_seat);
    players
}

/// A token is an account's id.
fn with_accounts(site: &Site) -> ServerBuilder {
    site.builder()
        .authenticator(async |credentials| Ok(Identity::new(credentials.token, "Someone")))
}

#[test]
fn a_created_match_waits_for_its_players_across_a_restart_and_the_game_sees_nobody_drop() {
    let site = Site::with_tally();
    let hosted = site.host();
    let created = create(&hosted, duel(["ann", "bob"])).unwrap();
    let mut ann = Player::signed_in(site.endpoint(), &created.tickets["ann"]);
    ann.until(|event| {
        matches!(event, Event::Waiting { progress } if (progress.found, progress.needed) == (1, 2))
            .then_some(())
    });
    let room = block_on(hosted.server.room(&created.match_id)).unwrap();
    assert_eq!(
        (room.phase, room.players[0].presence, room.players[1].presence),
        (RoomPhase::Gathering, Presence::Present, Presence::Away)
    );
    drop(hosted);

    let _hosted = site.host_with(with_accounts(&site));
    let mut bob = Player::signed_in(site.endpoint(), "bob");
    ann.await_seat();
    bob.await_seat();
    assert_eq!((&*ann.id, &*bob.info().players[0].name, bob.seat()), ("ann", "ANN", 1));
    assert!(Player::finish(&mut [ann, bob]).iter().all(|seat| seat.changes == ["Joined"]));
}

#[test]
fn a_real_time_match_does_not_tick_until_its_player_has_come() {
    let site = Site::with(faulty_with(1));
    let hosted = site.host();
    let solo = |id: &str| NewMatch::new("faulty", [Invitee::account(id, "")]);
    let waiting = create(&hosted, solo("late").join_seconds(600)).unwrap();
    // A whole match passes meanwhile, with nobody in it.
    let unattended = create(&hosted, solo("absent").join_seconds(0)).unwrap();
    eventually("it has been played", || {
        block_on(hosted.server.result(&unattended.match_id)).unwrap().is_some()
    });
    let mut late = enter(&site, &waiting).remove(0);
    assert_eq!(late.details::<u64>(), (1..=faulty::LAST_TICK).fold(0, faulty::mix));
}

#[test]
fn a_match_that_someone_never_joins_is_aborted() {
    let site = Site::with_tally();
    let hosted = site.host();
    let created = create(&hosted, duel(["ann", "bob"]).join_seconds(1)).unwrap();
    assert_eq!(
        Player::signed_in(site.endpoint(), &created.tickets["ann"]).abort_reason(),
        "not every player came"
    );
    assert!(create(&hosted, duel(["bob", "ann"])).is_ok(), "both are free again");
}

#[test]
fn a_key_gives_one_match_to_racing_calls_after_a_restart_and_once_it_is_over() {
    let (site, wager) =
        (Site::with_tally(), || duel(["ann", "bob"]).key("wager-1").option("stake", 0.1));
    let hosted = site.host();
    let race = |hosted: &Hosted| {
        let call =
            |server: server::Server| async move { server.create_match(wager()).await.unwrap() };
        block_on(async {
            JoinSet::from_iter((0..20).map(|_| call(hosted.server.clone()))).join_all().await
        })
    };
    let raced = race(&hosted);
    assert_eq!(
        (raced.iter().filter(|created| created.is_new).count(), site.status().rooms),
        (1, 1)
    );
    let is_the_same = |other: &CreatedMatch| other.tickets == raced[0].tickets;
    assert!(raced.iter().all(is_the_same));
    drop(hosted);

    let hosted = site.host();
    assert!(race(&hosted).iter().all(|again| is_the_same(again) && !again.is_new));
    let mut players = enter(&site, &raced[0]);
    players[0].send(tally::Input::End);
    // These race with the match's end.
    assert!((0..10).flat_map(|_| race(&hosted)).all(|again| is_the_same(&again) && !again.is_new));
    players[1].ending();
    eventually("no match is left", || site.status().rooms == 0);
    let result = block_on(hosted.server.result(&raced[0].match_id)).unwrap().unwrap();
    assert_eq!((result.key.as_deref(), result.options), (Some("wager-1"), json!({"stake": 0.1})));
    for other in [wager().option("stake", 5), duel(["ann", "cy"]).key("wager-1")] {
        assert!(matches!(create(&hosted, other), Err(MatchError::KeyReused)));
    }
}

#[test]
fn a_ticket_is_good_for_its_own_match_and_nothing_else() {
    let site = Site::with_tally();
    let hosted = site.host_with(with_accounts(&site));
    let created = create(&hosted, duel(["ann", "bob"])).unwrap();
    let mut first = enter(&site, &created);
    Player::finish(&mut first);
    assert_eq!(first[0].refusal("tally", 1).0, code::UNAUTHORIZED);

    let mut accounts = ["ann", "bob"].map(|id| Player::signed_in(site.endpoint(), id));
    create(&hosted, duel(["ann", "bob"])).unwrap();
    accounts.iter_mut().for_each(Player::await_seat);
    let mut stale = Player::signed_in(site.endpoint(), &created.tickets["ann"]);
    assert!(matches!(stale.ending(), Ending::Finished { .. }));
    assert_eq!(
        stale.ask(&Request::History { game: None, after: None }).unwrap_err().0,
        code::UNAUTHORIZED
    );
    let get =
        |path, token: &str| site.get_with(path, &format!("Authorization: Bearer {token}\r\n")).2;
    assert_eq!(get("/api/seat", &created.tickets["ann"]), b"null");
    assert!(
        String::from_utf8(get("/api/seat", "ann")).unwrap().contains(&accounts[0].info().match_id)
    );
    assert!(get("/api/history", &created.tickets["ann"]).starts_with(br#"{"code":"unauthorized""#));
    Player::finish(&mut accounts);

    let forged = created.tickets["ann"].replacen("ticket-F", "ticket-G", 1);
    assert_eq!(Player::new(site.endpoint(), &forged).closing().0, code::UNAUTHORIZED);
}

#[test]
fn a_match_gets_its_mode_teams_ais_options_and_attributes_or_says_what_is_wrong() {
    let site = Site::with(huddle_with(1, |_| {}));
    let hosted = site.host();
    let ann = || Invitee::account("ann", "Ann");
    let seats = [
        ann().on_team(1).with_attributes(json!({"level": 9})),
        Invitee::ai().on_team(0),
        Invitee::ai().on_team(0),
        Invitee::ai().on_team(1),
    ];
    let with_ai = || NewMatch::new("huddle", [ann(), Invitee::ai()]);
    for (new, expected) in [
        (NewMatch::new("chess", []), "no version of `chess`"),
        (with_ai().mode("solo"), "no mode `solo`"),
        (NewMatch::new("huddle", [ann()]), "for 2 players, not 1"),
        (NewMatch::new("huddle", [ann(), ann()]), "`ann` has two seats"),
        (NewMatch::new("huddle", [Invitee::ai(), Invitee::ai()]), "at least one person"),
        (NewMatch::new("huddle", [ann(), Invitee::account("", "")]), "an `id` of"),
        (
            NewMatch::new("huddle", [ann(), Invitee::ai(), Invitee::ai(), Invitee::ai()])
                .mode("teams"),
            "one of the mode's 2 teams",
        ),
        (with_ai().option("rounds", 4), "`rounds` must be one of [1,3,5]"),
        (with_ai().option("notes", "x".repeat(20_000)), "`options` can have at most"),
        (with_ai().key(""), "a `key` must have"),
    ] {
        let error = create(&hosted, new).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let created = create(
        &hosted,
        NewMatch::new("huddle", seats).mode("teams").option("rounds", 5).option("table", 7),
    )
    .unwrap();
    let view: huddle::View = enter(&site, &created)[0].view_where(|_| true);
    assert_eq!(
        (&*view.options, view.seats[0].team, &*view.seats[0].attributes),
        (r#"{"jokers":false,"rounds":5,"table":7}"#, 1, r#"{"level":9}"#)
    );
    assert!(
        matches!(create(&hosted, with_ai()), Err(MatchError::PlayerBusy { match_id, .. }) if match_id == created.match_id)
    );
}

#[test]
fn rooms_are_listed_in_pages_and_ended_with_a_reason() {
    let site = Site::with_tally();
    let hosted = site.host();
    let mut pair = site.pair(1);
    (0..6).for_each(|number| {
        drop(create(&hosted, duel([&format!("a{number}"), &format!("b{number}")])).unwrap())
    });
    let list = |filter| {
        Vec::from_iter(block_on(hosted.server.rooms(filter)).into_iter().map(|room| room.match_id))
    };
    let (all, first) =
        (list(RoomFilter::default()), list(RoomFilter { limit: 4, ..Default::default() }));
    assert_eq!(
        (
            all.len(),
            [
                first.clone(),
                list(RoomFilter { after: first.last().cloned(), ..Default::default() })
            ]
            .concat()
        ),
        (7, all)
    );
    assert!(list(RoomFilter { game: Some("chess".into()), ..Default::default() }).is_empty());

    let own = list(RoomFilter { player: Some(pair[0].id.clone()), ..Default::default() });
    for reason in ["cheating", "again"] {
        assert_eq!(
            block_on(hosted.server.end_match(&own[0], reason)).unwrap().aborted.unwrap(),
            "cheating"
        );
    }
    assert_eq!(
        (pair[1].abort_reason(), block_on(hosted.server.room(&own[0]))),
        ("cheating".into(), None)
    );
    assert!(matches!(block_on(hosted.server.end_match("none", "")), Err(MatchError::UnknownMatch)));
}

#[test]
fn a_veto_stops_each_way_into_a_match_with_its_reason_and_holds_up_nobody_else() {
    let (site, asked) = (Site::with_tally(), Arc::new(Mutex::new(Vec::new())));
    let log = asked.clone();
    let _hosted = site.host_with(with_accounts(&site).admit(move |admission| {
        let ids =
            Vec::from_iter(admission.players.iter().map(|player| player.id.clone())).join("+");
        log.lock().unwrap().push((admission.action, ids.clone()));
        async move {
            match (&*ids, admission.action) {
                ("banned", _) | (_, Action::Rematch) => Err(Veto::Denied("top up first".into())),
                ("stuck", _) => std::future::pending().await,
                ("fatal", _) => panic!("as asked"),
                _ => Ok(()),
            }
        }
    }));
    let [mut stuck, mut fatal, mut banned, mut ann, mut bob] =
        ["stuck", "fatal", "banned", "ann", "bob"].map(|id| Player::signed_in(site.endpoint(), id));
    stuck.client.queue("tally", 1);
    let vetoed = (code::VETOED.to_owned(), "top up first".to_owned());
    let (code, reason, _) = banned.refusal("tally", 1);
    assert_eq!(((code, reason), fatal.refusal("tally", 1).0), (vetoed.clone(), code::BUSY.into()));

    let create = Request::Create {
        game: "tally".into(),
        version: 1,
        mode: String::new(),
        payload: String::new(),
    };
    let code = ann.ask(&create).unwrap()["code"].as_str().unwrap().into();
    let join = Request::Join { code, game: "tally".into(), version: 1, payload: String::new() };
    assert_eq!(
        [banned.ask(&create), banned.ask(&join)],
        [Err(vetoed.clone()), Err(vetoed.clone())]
    );
    // The second waits behind the first.
    bob.client.request(&join).unwrap();
    bob.ask(&Request::Ready(true)).unwrap();
    ann.ask(&Request::Start).unwrap();
    let mut pair = [ann, bob];
    pair.iter_mut().for_each(Player::await_seat);
    Player::finish(&mut pair);
    let rematch =
        Request::Rematch { match_id: pair[0].info().match_id, version: 1, payload: String::new() };
    assert_eq!(pair[0].ask(&rematch), Err(vetoed.clone()));
    pair.iter_mut().for_each(|player| drop(player.ask(&Request::Leave)));
    assert_eq!(pair[1].ask(&rematch), Err(vetoed));
    Player::seat_together(&mut pair, "tally", 1);

    assert!(asked.lock().unwrap().contains(&(Action::Ready, "bob".into())));
    assert!(asked.lock().unwrap().contains(&(Action::Start, "ann+bob".into())));
    stuck.until(|event| {
        matches!(event, Event::QueueRefused { code, .. } if code == code::BUSY).then_some(())
    });
}

#[test]
fn a_listener_hears_of_sessions_matches_and_seats_in_order_until_the_server_stops() {
    let site = Site::with_tally();
    let hosted = site.host();
    let mut events = hosted.server.events();
    let created = create(&hosted, duel(["ann", "bob"])).unwrap();
    let mut players = enter(&site, &created);
    players[1].client.act(|session, _| session.leave());
    players[1].ending();
    Player::finish(&mut players[..1]);
    let server = hosted.server.clone();
    drop(hosted);

    let mut heard = Vec::new();
    while let Some(event) = block_on(events.next()) {
        heard.push(match event {
            server::Event::SignedIn { player, .. } => format!("+{player}"),
            server::Event::SignedOut { .. } => "-".into(),
            server::Event::MatchStarted { room } => format!("{:?}", room.phase),
            server::Event::SeatChanged { player, presence, .. } => format!("{player}:{presence:?}"),
            server::Event::MatchEnded { result } => format!("{:?}", result.players[0].rank),
            other => panic!("{other:?}"),
        });
    }
    // A connection closes in its own time, which may be before the match's end or after it.
    let (sign_outs, rest): (Vec<_>, Vec<_>) = heard.into_iter().partition(|event| event == "-");
    assert_eq!(rest.join(" "), "Gathering +ann +bob bob:Covered bob:Left Some(1)");
    assert_eq!(sign_outs.len(), 2);
    assert_eq!(block_on(server.events().next()), None);
    assert!(matches!(
        block_on(server.create_match(duel(["cy", "dee"]))),
        Err(MatchError::Unavailable(_))
    ));
}

#[test]
fn a_handler_gets_each_result_through_errors_panics_and_a_run_without_it() {
    let (site, taken, calls) = (
        Site::with_tally(),
        Arc::new(Mutex::new(Vec::<MatchResult>::new())),
        Arc::new(AtomicU32::new(0)),
    );
    let hosted =
        site.host_with(site.builder().on_result(async |_| Err("the database is down".into())));
    Player::finish(&mut site.pair(1));
    eventually("the failure shows", || site.status().failing_results == 1);
    let created = create(&hosted, duel(["ann", "bob"])).unwrap();
    drop(hosted);
    let hosted = site.host();
    block_on(hosted.server.end_match(&created.match_id, "closing")).unwrap();
    drop(hosted);

    let log = taken.clone();
    let builder = site.builder().on_result(move |result| {
        assert!(calls.fetch_add(1, SeqCst) > 0, "as asked");
        log.lock().unwrap().push(result);
        async { Ok(()) }
    });
    let _hosted = site.host_with(builder);
    eventually("both are taken", || {
        xworld_host::storage::Storage::undelivered(&site.database(), 0, 9).unwrap().is_empty()
    });
    let mut taken = Vec::from_iter(
        taken
            .lock()
            .unwrap()
            .iter()
            .map(|result| (result.aborted.clone(), result.players[0].rating.is_some())),
    );
    taken.sort();
    assert_eq!(taken, [(None, true), (Some("closing".into()), false)]);
}

#[test]
fn two_servers_share_a_process_each_under_its_own_prefix_and_know_nothing_of_each_other() {
    let sites = [Site::with_tally(), Site::with_tally()];
    let [one, other] = sites.each_ref().map(|site| {
        Hosted::new(site.builder(), site.address, async |server, address, ready| {
            let listener = Listener::bind(address).await.unwrap();
            ready.send(()).unwrap();
            server
                .serve_app(listener, axum::Router::new().nest_service("/our/play", server.router()))
                .await;
        })
    });
    let endpoint = Endpoint::new(&format!("{}/our/play", sites[1].url())).unwrap();
    let [foreign, own] =
        [&one, &other].map(|hosted| create(hosted, duel(["ann", "bob"]).key("same")).unwrap());
    assert_eq!(
        Player::new(endpoint.clone(), &foreign.tickets["ann"]).closing().0,
        code::UNAUTHORIZED
    );
    let mut players =
        ["ann", "bob"].map(|id| Player::signed_in(endpoint.clone(), &own.tickets[id]));
    players.iter_mut().for_each(Player::await_seat);
    drop(one);
    Player::finish(&mut players);
}

#[test]
fn a_match_that_its_players_have_seen_never_gathers_again() {
    let site = Site::with_tally();
    let mut server = site.run();
    let (_, created) = site
        .admin_post("matches", json!({"gameId": "tally", "players": [{"id": "a"}, {"id": "b"}]}));
    let mut players = enter(&site, &serde_json::from_value(created).unwrap());
    // The last to come gets their view from the step that begins it.
    players[1].tally_where(|_| true);
    server.kill();
    let _server = site.run();
    let rooms: serde_json::Value = serde_json::from_slice(&site.admin_get("rooms").1).unwrap();
    assert_eq!(rooms[0]["phase"], "playing");
}

#[test]
fn draining_waits_for_the_last_result_to_be_taken() {
    let (site, calls) = (Site::with_tally(), Arc::new(AtomicU32::new(0)));
    let count = calls.clone();
    let hosted = site.host_with(site.builder().on_result(move |_| {
        let is_first = count.fetch_add(1, SeqCst) == 0;
        async move { if is_first { Err("not yet".into()) } else { Ok(()) } }
    }));
    Player::finish(&mut site.pair(1));
    block_on(hosted.server.drain());
    assert_eq!(calls.load(SeqCst), 2);
}

//! Waiting rooms, and the private matches that start from them.

use xworld_client::lobby::{Phase, Request, Status};
use xworld_client::{Event, code};
use xworld_host::Json;
use xworld_host::server::simulation::Part;
use xworld_host::server::{Limits, Rate};

use super::world::{World, create, join};
use crate::support::games::huddle::Input;

fn refusals(world: &World, at: usize) -> Vec<&str> {
    let codes = world[at].events.iter().filter_map(|event| match event {
        Event::RequestRefused { code, .. } => Some(&**code),
        _ => None,
    });
    codes.collect()
}

#[test]
fn of_fifty_who_race_for_four_seats_past_a_slow_authenticator_exactly_four_are_seated() {
    let mut world = World::new();
    let [owner] = world.sign_in(["owner"]);
    let code = world.ask(owner, create("open")).code;
    world.held = vec![Part::Authenticator];
    let racers = Vec::from_iter((0..49).map(|number| world.add(&format!("racer-{number}"))));
    let request = Json::new(&join(&code, 1)).unwrap();
    racers.iter().for_each(|at| _ = world[*at].session.request(request.as_str()));
    world.wait(5);
    world.held.clear();
    world.run();

    let (seated, refused): (Vec<usize>, Vec<usize>) =
        racers.iter().partition(|at| world[**at].room.is_some());
    assert!(
        seated.len() == 3 && refused.iter().all(|at| refusals(&world, *at) == [code::ROOM_FULL])
    );
    seated.iter().for_each(|at| drop(world.ask(*at, Request::Ready(true))));
    world.ask(owner, Request::Start);
    assert_eq!(world.server.people().count(), 4);
}

#[test]
fn two_who_join_the_last_two_seats_at_once_are_both_seated() {
    let mut world = World::new();
    let [ann, bob, cy, dee] = world.sign_in(["ann", "bob", "cy", "dee"]);
    let request = Json::new(&join(&world.gather(&[ann, bob], "open"), 1)).unwrap();
    [cy, dee].into_iter().for_each(|at| _ = world[at].session.request(request.as_str()));
    world.run();
    assert_eq!(world[ann].seats(), "ANN BOB CY DEE");
}

#[test]
fn the_owner_sets_mode_options_seats_and_ais_and_the_game_gets_them() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.gather(&[ann, bob], "duel");
    world.ask(ann, Request::SetMode("teams".into()));
    world.ask(ann, Request::SetOption { id: "rounds".into(), choice: 2 });
    let member = world[bob].room().you;
    world.ask(bob, Request::Move { member, seat: 3 });
    assert_eq!(world.refusal(ann, Request::Start), code::TOO_FEW_PLAYERS);
    [1, 2, 2].into_iter().for_each(|seat| drop(world.ask(ann, Request::AddAi { seat })));
    world.ask(ann, Request::Move { member, seat: 1 });
    assert_eq!(world[bob].seats(), "ANN BOB AI AI");

    assert_eq!(
        world.refusal(ann, Request::Start),
        code::NOT_READY,
        "the terms changed after Bob agreed"
    );
    world.ask(bob, Request::Ready(true));
    world.ask(ann, Request::Start);
    assert_eq!(world[bob].sides(), "ann0 bob0 1 1");
    assert_eq!(world[bob].view().options, r#"{"jokers":false,"rounds":5}"#);
}

#[test]
fn nobody_but_the_owner_runs_the_room() {
    let mut world = World::new();
    let [ann, bob, stranger] = world.sign_in(["ann", "bob", "cy"]);
    world.gather(&[ann, bob], "open");
    let (before, member) = (world[ann].room().clone(), world[ann].room().you);
    for request in [
        Request::SetMode("duel".into()),
        Request::SetOption { id: "rounds".into(), choice: 0 },
        Request::AddAi { seat: 3 },
        Request::Kick { member },
        Request::Move { member, seat: 3 },
        Request::Start,
        Request::Queue,
    ] {
        assert_eq!(world.refusal(bob, request.clone()), code::NOT_OWNER);
        assert_eq!(world.refusal(stranger, request), code::NO_ROOM);
    }
    assert_eq!(*world[ann].room(), before);
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    let mut world = World::new();
    let [ann, bob, cy] = world.sign_in(["ann", "bob", "cy"]);
    let code = world.gather(&[ann, bob, cy], "open");
    let (own, bobs) = (world[ann].room().you, world[bob].room().you);
    assert_eq!(world.refusal(bob, Request::Move { member: bobs, seat: 0 }), code::BAD_SEAT);
    for (request, expected) in [
        (Request::SetMode("duel".into()), code::ROOM_FULL),
        (Request::SetMode("solo".into()), code::UNKNOWN_MODE),
        (Request::SetOption { id: "rounds".into(), choice: 3 }, code::UNKNOWN_OPTION),
        (Request::AddAi { seat: 1 }, code::BAD_SEAT),
        (Request::Move { member: own, seat: 4 }, code::BAD_SEAT),
        (Request::Kick { member: own }, code::BAD_SEAT),
        (
            Request::Join { code, game: "chess".into(), version: 1, payload: String::new() },
            code::WRONG_GAME,
        ),
        (join("BBBBBB", 1), code::UNKNOWN_CODE),
    ] {
        assert_eq!(world.refusal(ann, request), expected);
    }
    world[ann].session.request(r#"{"teleport":1}"#).unwrap();
    world.run();
    assert_eq!(
        (refusals(&world, ann).last(), world[ann].seats()),
        (Some(&code::BAD_MESSAGE), "ANN BOB CY -".into())
    );
}

#[test]
fn a_kicked_player_is_told_and_cannot_come_back() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    let code = world.gather(&[ann, bob], "duel");
    let member = world[bob].room().you;
    world.ask(ann, Request::Kick { member });
    assert_eq!(
        (world[bob].dismissal().unwrap(), world[ann].seats()),
        (code::KICKED.into(), "ANN -".into())
    );
    assert_eq!(world.refusal(bob, join(&code, 1)), code::KICKED);
}

#[test]
fn a_seat_is_held_for_five_minutes_and_then_the_room_passes_on_and_at_last_goes() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.gather(&[ann, bob], "duel");
    world.go_offline(bob);
    assert_eq!(world[ann].room().seats[1].as_ref().unwrap().status, Status::Away);
    assert_eq!(world.refusal(ann, Request::Start), code::NOT_READY);
    world.wait(290);
    world.come_back(bob);
    world.go_offline(ann);
    world.wait(301);
    assert_eq!(
        (world[bob].seats(), world[bob].room().owner),
        ("- BOB".into(), world[bob].room().you)
    );
    world.come_back(ann);
    assert!(world[ann].room.is_none());
    [ann, bob].into_iter().for_each(|at| world.go_offline(at));
    world.wait(301);
    assert_eq!(world.server.holdings(), []);
}

#[test]
fn a_release_moves_the_whole_room_and_whoever_is_behind_is_told_to_update() {
    let mut world = World::new();
    let [ann, bob, cy] = world.sign_in(["ann", "bob", "cy"]);
    let code = world.gather(&[ann, bob], "open");
    world.ask(ann, Request::SetOption { id: "rounds".into(), choice: 2 });
    world.release(2, |game| game.matching.options[0].choices.truncate(2));
    world.run();
    assert_eq!(
        (world[bob].room().version, world[bob].room().options["rounds"].as_u64()),
        (2, Some(3))
    );
    assert_eq!(world.registry.loaded("huddle"), [2], "a waiting room holds no version");
    for (at, request) in [(ann, Request::Start), (bob, Request::Ready(true)), (cy, join(&code, 1))]
    {
        assert_eq!(world.refusal(at, request), code::UPDATE);
    }
    [ann, bob].into_iter().for_each(|at| drop(world.ask(at, join(&code, 2))));
    world.ask(bob, Request::Ready(true));
    world.ask(ann, Request::Start);
    assert_eq!(
        (world[bob].sides(), world[bob].playing.as_ref().unwrap().version),
        ("ann0 bob1".into(), 2)
    );
}

#[test]
fn a_withdrawn_game_empties_its_rooms() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.gather(&[ann, bob], "teams");
    world.ask(ann, Request::Queue);
    world.registry.withdraw("huddle");
    world.server.announce_release(None);
    world.run();
    assert!([ann, bob].iter().all(
        |at| world[*at].room.is_none() && world[*at].dismissal().unwrap() == code::UNKNOWN_GAME
    ));
}

#[test]
fn a_join_while_the_result_is_being_saved_is_refused_and_the_version_then_unloads() {
    let mut world = World::new();
    let [ann, bob, late] = world.sign_in(["ann", "bob", "late"]);
    let code = world.gather(&[ann, bob], "open");
    world.ask(ann, Request::Start);
    world.held = vec![Part::Writer];
    world.play(ann, Input::End);
    assert_eq!(world.refusal(late, join(&code, 1)), code::STARTED);
    world.release(2, |_| {});
    assert_eq!((world.registry.loaded("huddle"), world[ann].ending()), (vec![1, 2], None));

    world.held.clear();
    world.run();
    assert_eq!(
        (world.registry.loaded("huddle"), world[ann].room().phase),
        (vec![2], Phase::Waiting)
    );
    assert_eq!(world.server.storage.results()[0].players.len(), 2);
}

#[test]
fn guessing_is_limited_by_player_and_by_address_and_costs_others_nothing() {
    let mut limits = Limits::default();
    limits.guesses_per_address = Rate::per_minute(15);
    let mut world = World::with(|_| {}, limits);
    let people = ["owner", "guesser", "classmate", "accomplice", "elsewhere"]
        .map(|account| world.add(account));
    let [owner, guesser, classmate, accomplice, elsewhere] = people;
    people
        .into_iter()
        .for_each(|at| world[at].address = format!("192.0.2.{}", at / 4).parse().ok());
    let code = world.gather(&[owner], "open");
    let guess = |world: &mut World, at| {
        (0..20).filter(|_| world.refusal(at, join("BBBBBB", 1)) == code::UNKNOWN_CODE).count()
    };

    assert_eq!(guess(&mut world, guesser), 10);
    assert_eq!(world.refusal(guesser, join(&code, 1)), code::TOO_MANY_GUESSES);
    world.ask(classmate, join(&code, 1));
    assert_eq!(guess(&mut world, accomplice), 5);
    world.ask(elsewhere, join(&code, 1));
    world.ask(classmate, join(&code, 1));
    world.wait(6);
    world.ask(guesser, join(&code, 1));
}

#[test]
fn requests_and_rooms_past_their_limits_are_refused_and_the_connection_stays() {
    let mut limits = Limits::default();
    (limits.waiting_rooms, limits.requests) = (1, Rate::per_minute(1));
    let mut world = World::with(|_| {}, limits);
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.ask(ann, create(""));
    assert_eq!(
        [world.refusal(bob, create("")), world.refusal(ann, Request::Start)],
        [code::BUSY, code::TOO_FAST]
    );
    world.wait(60);
    world.ask(ann, Request::Ready(true));
}

//! Playing the same people again.

use xworld_client::lobby::{News, Request, Status};
use xworld_client::{Event, code};

use super::world::{World, join, rematch};
use crate::support::games::huddle::Input;

/// Strangers who have just played each other. Gives the match's id.
fn played(world: &mut World, people: &[usize], mode: &str) -> String {
    world.queue(people.iter().copied(), mode);
    world.wait(15);
    let match_id = world[people[0]].match_id();
    world.play(people[0], Input::End);
    match_id
}

#[test]
fn a_rematch_starts_with_the_same_teams_once_all_have_asked() {
    let mut world = World::new();
    let [ann, bob, cy] = world.sign_in(["ann", "bob", "cy"]);
    let match_id = played(&mut world, &[ann, bob, cy], "teams");
    assert_eq!(world[ann].sides(), "ann0 cy0 bob1 1");

    let room = world.ask(bob, rematch(&match_id, 1));
    assert!(room.is_rematch && room.seats[0].as_ref().unwrap().status == Status::Invited);
    let invitation = News::Rematch { match_id: match_id.clone(), name: "BOB".into() };
    assert!(world[ann].events.iter().any(
        |event| matches!(event, Event::News { json } if json.read::<News>().unwrap() == invitation)
    ));
    world.ask(ann, rematch(&match_id, 1));
    assert_eq!(world[ann].matches_begun(), 1);
    world.ask(cy, rematch(&match_id, 1));
    assert_eq!((world[ann].matches_begun(), world[ann].sides()), (2, "ann0 cy0 bob1 1".into()));
    assert_eq!(
        (world[ann].view().seats[0].played, &*world[ann].view().seats[1].attributes),
        (1, "2")
    );
}

#[test]
fn two_who_ask_at_once_meet_in_one_room() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    let request =
        xworld_host::Json::new(&rematch(&played(&mut world, &[ann, bob], "duel"), 1)).unwrap();
    [ann, bob].into_iter().for_each(|at| _ = world[at].session.request(request.as_str()));
    world.run();
    assert_eq!(world[ann].match_id(), world[bob].match_id());
}

#[test]
fn someone_who_declines_moves_on_or_says_nothing_frees_their_seat() {
    let ways: [fn(&mut World, usize); _] = [
        |world, at| world.ask_for(at, Request::Leave).unwrap(),
        |world, at| world.queue([at], "open"),
        |world, _| world.wait(61),
    ];
    for way in ways {
        let mut world = World::new();
        let [ann, bob] = world.sign_in(["ann", "bob"]);
        let match_id = played(&mut world, &[ann, bob], "duel");
        world.ask(ann, rematch(&match_id, 1));
        way(&mut world, bob);
        assert_eq!((world[ann].seats(), world[ann].room().is_rematch), ("ANN -".into(), false));

        world[bob].session.cancel();
        world.ask(bob, rematch(&match_id, 1));
        assert_eq!(world[ann].matches_begun(), 2, "they may still change their mind");
    }
}

#[test]
fn a_private_room_s_rematch_keeps_its_code_and_options_and_follows_a_release() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    let code = world.gather(&[ann], "duel");
    world.ask(ann, Request::SetOption { id: "jokers".into(), choice: 1 });
    world.ask(bob, join(&code, 1));
    world.ask(bob, Request::Ready(true));
    world.ask(ann, Request::Start);
    let match_id = world[ann].match_id();
    world.release(2, |_| {});
    world.play(ann, Input::End);

    assert_eq!(world.refusal(bob, rematch(&match_id, 1)), code::UPDATE);
    assert_eq!(world.ask(bob, rematch(&match_id, 2)).code, code);
    world.ask(ann, rematch(&match_id, 2));
    assert_eq!(
        (world[bob].playing.as_ref().unwrap().version, &*world[bob].view().options),
        (2, r#"{"jokers":true,"rounds":3}"#)
    );
}

#[test]
fn against_the_ai_it_starts_at_once_and_a_stranger_gets_none() {
    let mut world = World::new();
    let [ann, stranger] = world.sign_in(["ann", "stranger"]);
    let match_id = played(&mut world, &[ann], "duel");
    world.ask(ann, rematch(&match_id, 1));
    assert_eq!(world[ann].matches_begun(), 2);
    for match_id in [&match_id, &world[ann].match_id(), "none"] {
        assert_eq!(world.refusal(stranger, rematch(match_id, 1)), code::UNKNOWN_MATCH);
    }
}

#[test]
fn a_rematch_that_someone_has_declined_never_starts_by_itself_and_nobody_is_asked_twice() {
    let mut world = World::new();
    let [ann, bob, cy] = world.sign_in(["ann", "bob", "cy"]);
    let match_id = played(&mut world, &[ann, bob, cy], "open");
    (0..3).for_each(|_| drop(world.ask(ann, rematch(&match_id, 1))));
    let offers = world[cy].events.iter().filter(|event| matches!(event, Event::News { .. }));
    assert_eq!(offers.count(), 1);
    world.ask_for::<()>(cy, Request::Leave).unwrap();
    assert!(!world.ask(bob, rematch(&match_id, 1)).is_rematch);
    assert_eq!(world[ann].matches_begun(), 1);
}

//! Coming into a match that has begun.

use xworld_client::lobby::Request;
use xworld_client::{Ending, Event, code};
use xworld_host::server::Limits;

use super::world::{GAME, World, join};
use crate::support::games::huddle::Input;

fn two_of_four(world: &mut World) -> [usize; 4] {
    let people = world.sign_in(["ann", "bob", "cy", "dee"]);
    world.queue([people[0], people[1]], "open");
    world.wait(10);
    people
}

#[test]
fn a_late_joiner_gets_a_new_seat_the_whole_view_and_a_result() {
    let mut world = World::new();
    let [ann, _, cy, _] = two_of_four(&mut world);
    world.play(ann, Input::Count);
    world.queue([cy], "open");
    assert_eq!((world[cy].sides(), world[cy].view().seats[0].count), ("ann0 bob1 cy2".into(), 1));
    assert!(world[ann].events.iter().any(|event| matches!(event, Event::Joined { seat, player } if seat.0 == 2 && player.name == "CY")));
    assert_eq!(
        world[ann].session.info().unwrap().players,
        world[cy].session.info().unwrap().players
    );

    world.go_offline(cy);
    world.come_back(cy);
    world.play(cy, Input::End);
    assert!(
        matches!(world[ann].ending(), Some(Ending::Finished { ranks, .. }) if ranks == [2, 2, 1])
    );
    assert!(world.server.storage.results()[0].players[2].rating.is_some());
}

#[test]
fn nobody_joins_after_the_game_s_time_or_where_it_allows_none() {
    for (seconds, wait) in [(30, 30), (0, 0)] {
        let mut world =
            World::with(|game| game.matching.late_join_seconds = seconds, Limits::default());
        let [.., cy, _] = two_of_four(&mut world);
        world.wait(wait);
        world.queue([cy], "open");
        assert_eq!(world[cy].matches_begun(), 0);
    }
}

#[test]
fn a_leaver_s_team_is_made_up_but_never_by_the_leaver() {
    let mut world = World::new();
    let [ann, bob, cy, dee, eve] = world.sign_in(["ann", "bob", "cy", "dee", "eve"]);
    world.queue([ann, bob, cy, dee], "teams");
    world[bob].session.leave();
    world.queue([bob, eve], "teams");
    assert_eq!(
        (world[eve].sides(), world[bob].playing.is_none()),
        ("ann0 cy0 bob1 dee1 eve1".into(), true)
    );
}

#[test]
fn a_private_match_takes_late_joiners_by_its_code_alone() {
    let mut world = World::new();
    let [ann, bob, friend, stranger] = world.sign_in(["ann", "bob", "friend", "stranger"]);
    let code = world.gather(&[ann, bob], "open");
    world.ask(ann, Request::Start);
    world.queue([stranger], "open");
    world.ask(friend, join(&code, 1));
    assert_eq!(world[friend].sides(), "ann0 bob1 friend2");
    world[stranger].session.cancel();
    world.wait(30);
    assert_eq!(world.refusal(stranger, join(&code, 1)), code::STARTED);
}

#[test]
fn a_live_patch_keeps_a_match_open_to_the_new_version_s_queue() {
    let mut world = World::new();
    let [.., cy, _] = two_of_four(&mut world);
    world.release(2, |_| {});
    world.server.announce_release(world.registry.offered(GAME));
    world.run();
    world[cy].session.queue(GAME, 2, "open", "");
    world.run();
    assert_eq!(world[cy].sides(), "ann0 bob1 cy2");
}

/// Each part in turn stands still while a match ends and someone is on their way into it.
#[test]
fn whoever_arrives_as_the_match_ends_is_in_its_result_or_back_in_the_queue() {
    for held in World::new().server.parts() {
        let mut world = World::new();
        let [ann, _, cy, _] = two_of_four(&mut world);
        world.held = vec![held];
        world.send(ann, Input::Count);
        world.run();
        world.send(ann, Input::End);
        world[cy].session.queue(GAME, 1, "open", "");
        world.run();
        world.held.clear();
        world.run();

        let is_in_result = world.server.storage.results()[0].seat_of("cy").is_some();
        assert_eq!(
            (world[cy].ending().is_some(), world[cy].dismissal()),
            (is_in_result, None),
            "{held:?}"
        );
        world.wait(16);
        assert_eq!(world[cy].matches_begun(), 1, "{held:?}");
    }
}

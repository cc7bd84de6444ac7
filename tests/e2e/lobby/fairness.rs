//! What a player can and cannot do to, or learn of, the others in a match.

use xworld_client::lobby::Request;
use xworld_client::{Event, code};
use xworld_host::codec;
use xworld_shared::Rng;
use xworld_shared::wire::ClientMessage;

use super::world::{World, rematch};
use crate::support::games::huddle::Input;

fn duel() -> (World, [usize; 2]) {
    let mut world = World::new();
    let pair = world.sign_in(["ann", "bob"]);
    world.queue(pair, "duel");
    (world, pair)
}

#[test]
fn two_moves_at_the_same_moment_both_count() {
    let (mut world, pair) = duel();
    pair.into_iter().for_each(|at| world.send(at, Input::Count));
    world.settle();
    assert!(pair.iter().all(|at| world[*at].view().seats.iter().all(|seat| seat.count == 1)));
}

#[test]
fn neither_a_hidden_hand_nor_the_seed_leaks_through_play_resuming_late_joining_or_history() {
    const MARKER: &str = "QUEEN+OF+SPADES";
    let mut world = World::new();
    let [ann, bob, late] = world.sign_in(["ann", "bob", "late"]);
    world.queue([ann, bob], "open");
    world.wait(10);
    let match_id = world[ann].match_id();
    world.play(ann, Input::Hide(MARKER.into()));
    world.go_offline(bob);
    world.come_back(bob);
    world.queue([late], "open");
    world.play(bob, Input::End);
    let [returning] = world.sign_in(["bob"]);
    world
        .ask_for::<serde_json::Value>(returning, Request::History { game: None, after: None })
        .unwrap();
    [ann, returning, late].into_iter().for_each(|at| drop(world.ask(at, rematch(&match_id, 1))));

    // A delta can split it, so a part counts.
    let has_part = |world: &World, at: usize, secret: &[u8]| {
        secret.windows(5).any(|part| world[at].received.windows(5).any(|seen| seen == part))
    };
    let has_seen = |world: &World, at| has_part(world, at, MARKER.as_bytes());
    assert_eq!(
        [ann, bob, late, returning].map(|at| has_seen(&world, at)),
        [true, false, false, false]
    );
    // The simulated lobby's first random bytes end the match's id, and the next are its seed.
    let mut rng = Rng::from_number(0);
    let random = Vec::from_iter((0..38).map(|_| rng.bits() as u8));
    assert!(match_id.ends_with(&hex::encode(&random[..6])));
    assert!((0..world.people.len()).all(|at| !has_part(&world, at, &random[6..])));

    world.play(ann, Input::Hide(MARKER.into()));
    world.play(ann, Input::Reveal);
    assert!(has_seen(&world, late));
}

#[test]
fn an_undecodable_input_is_refused_and_the_match_goes_on() {
    let (mut world, [ann, bob]) = duel();
    let mut rng = Rng::from_number(1);
    let mut inputs =
        vec![Vec::new(), vec![1, 0xff, 0xff, 0xff, 0xff, 0x0f], vec![1, 1, 0xff], vec![0, 0]];
    // Lists within lists, as deep as a message allows.
    inputs.push([[3, 1].repeat(8000), vec![9]].concat());
    inputs.extend(
        (0..200).map(|_| Vec::from_iter((0..rng.range(2..40)).map(|_| rng.range(0..=255)))),
    );
    inputs.retain(|bytes| bytes.len() > 1000 || codec::decode::<Input>(bytes).is_err());
    for bytes in &inputs {
        world[ann].session.send(0, bytes, 0.0).unwrap();
        world.run();
    }
    let refused =
        world[ann].events.iter().filter(|event| matches!(event, Event::InputRefused { .. }));
    assert_eq!(refused.count(), inputs.len());
    world.play(bob, Input::Count);
    assert_eq!(world[ann].view().seats[1].count, 1);
}

#[test]
fn no_bytes_from_one_player_act_for_another_seat() {
    let (mut world, [ann, bob]) = duel();
    let (match_id, mut rng) = (world[ann].match_id(), Rng::from_number(2));
    let count = codec::encode(&Input::Count);
    for _ in 0..300 {
        let number = world[ann].view().seats[1].count + 1;
        let mut bytes = codec::encode(&match rng.range(0..3) {
            0 => ClientMessage::Hello { protocol: 1, name: "ANN", token: "ann", resume: &match_id },
            1 => ClientMessage::Request { number, json: r#"{"move":{"member":1,"seat":0}}"# },
            _ => ClientMessage::Input { number, opcode: 0, bytes: &count },
        });
        let at = rng.range(0..bytes.len() * 2);
        bytes.get_mut(at).into_iter().for_each(|byte| *byte = rng.range(5..=255));
        let [intruder] = world.sign_in(["bob"]);
        world[intruder].socket.as_mut().unwrap().send(bytes);
        world.settle();
        world.go_offline(intruder);
    }
    let seats = world[ann].view().seats;
    assert!(seats[0].count == 0 && seats[1].count > 0 && world[ann].dismissal().is_none());
    assert_eq!(world[bob].dismissal().unwrap(), code::REPLACED);

    let stranger = world.add("stranger");
    world[stranger].session.expect_match(&match_id);
    world.run();
    assert_eq!(
        (world[stranger].matches_begun(), world[stranger].session.view().is_none()),
        (0, true)
    );
}

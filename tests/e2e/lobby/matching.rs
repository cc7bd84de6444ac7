//! Queues, ratings and what players can read of their results.

use std::time::Duration;

use xworld_client::lobby::{History, Leaderboard, Phase, Request};
use xworld_client::{Ending, Event, WaitReason, code};
use xworld_host::server::Limits;
use xworld_host::server::simulation::Part;
use xworld_host::storage::{Board, Storage};

use super::world::{GAME, World, create};
use crate::support::games::huddle::Input;

fn without_ai() -> World {
    World::with(|game| game.ai_fallback_seconds = None, Limits::default())
}

fn leaderboard(world: &mut World, at: usize, mode: &str, after: Option<String>) -> Leaderboard {
    world.ask_for(at, Request::Leaderboard { game: GAME.into(), mode: mode.into(), after }).unwrap()
}

#[test]
fn an_account_that_queues_twice_on_one_socket_or_two_has_one_ticket_and_one_seat() {
    let mut world = without_ai();
    let [first, bob, cy] = world.sign_in(["ann", "bob", "cy"]);
    world.queue([first, first], "duel");
    let [second] = world.sign_in(["ann"]);
    world.queue([second], "duel");
    assert_eq!(world[first].dismissal().unwrap(), code::REPLACED);
    assert_eq!(world[second].progress().unwrap().found, 1);

    world.queue([bob, cy, second], "duel");
    assert_eq!((world[bob].sides(), world[cy].matches_begun()), ("ann0 bob1".into(), 0));
    assert_eq!(world.server.people().filter(|(_, player)| *player == "ann").count(), 1);
}

#[test]
fn a_socket_that_was_given_up_never_takes_over_from_its_successor() {
    let mut world = World::new();
    world.held = vec![Part::Authenticator];
    let [ann] = world.sign_in(["ann"]);
    let _half_open = world[ann].cut(0.0);
    world.wait(1);
    world.held.clear();
    world.queue([ann], "duel");
    assert_eq!((world[ann].dismissal(), world[ann].progress().unwrap().found), (None, 1));
}

#[test]
fn with_no_ai_a_player_waits_however_long_and_then_matches() {
    let mut world = without_ai();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.queue([ann], "duel");
    world.wait(3600);
    world.queue([bob], "duel");
    assert_eq!(world[ann].match_id(), world[bob].match_id());
}

#[test]
fn someone_who_arrives_exactly_at_the_deadline_is_matched_and_each_lands_in_one_match() {
    for (late_us, expected) in [(0, "ann0 bob1"), (1, "ann0 1")] {
        let mut world = World::new();
        let [ann, bob] = world.sign_in(["ann", "bob"]);
        world[ann].session.queue(GAME, 1, "duel", "");
        world.settle();
        world.wait(14);
        world.server.pass(Duration::from_secs(1));
        if late_us > 0 {
            world.settle();
            world.server.pass(Duration::from_micros(late_us));
        }
        world[bob].session.queue(GAME, 1, "duel", "");
        world.settle();
        world.wait(20);
        assert_eq!(world[ann].sides(), expected);
        assert_eq!([ann, bob].map(|at| world[at].matches_begun()), [1, 1]);
    }
}

#[test]
fn modes_never_mix_and_the_game_gets_mode_options_payload_and_attributes() {
    let mut world = World::new();
    let [ann, bob, cy] = world.sign_in(["ann", "bob", "cy"]);
    world[ann].session.queue(GAME, 1, "", r#"{"hat":1}"#);
    world.queue([bob], "open");
    world.queue([cy], "duel");
    let view = world[ann].view();
    assert_eq!((&*view.mode, &*view.options), ("duel", r#"{"jokers":false,"rounds":3}"#));
    assert_eq!((&*view.seats[0].payload, &*view.seats[1].attributes), (r#"{"hat":1}"#, "2"));
    assert_eq!((world[bob].matches_begun(), world[bob].progress().unwrap().needed), (0, 4));
}

#[test]
fn a_ticket_that_cannot_be_taken_is_refused_with_its_cause() {
    let mut limits = Limits::default();
    limits.tickets = 1;
    let mut world = World::with(|_| {}, limits);
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.queue([bob, bob], "open");
    assert_eq!(world[bob].dismissal(), None);
    let long = format!("{:?}", "x".repeat(1024));
    for (game, version, mode, payload, expected) in [
        ("chess", 1, "", "", code::UNKNOWN_GAME),
        (GAME, 2, "", "", code::UPDATE),
        (GAME, 1, "solo", "", code::UNKNOWN_MODE),
        (GAME, 1, "", "{", code::BAD_MESSAGE),
        (GAME, 1, "", &long, code::TOO_LARGE),
        (GAME, 1, "", "", code::BUSY),
    ] {
        world[ann].session.queue(game, version, mode, payload);
        world.run();
        assert_eq!(world[ann].dismissal().unwrap(), expected);
    }
}

#[test]
fn a_cancelled_ticket_matches_nobody_and_the_others_hear_of_it() {
    let mut world = without_ai();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.queue([ann, bob], "open");
    assert!(world[ann].progress().unwrap().start_in_ms.is_some());
    world[bob].session.cancel();
    world.wait(60);
    let progress = world[ann].progress().unwrap();
    assert_eq!((progress.found, progress.start_in_ms, world[ann].matches_begun()), (1, None, 0));
}

#[test]
fn a_full_server_gives_that_as_the_reason_for_waiting_and_then_refuses() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    world.server.set_full(true);
    world.queue([ann, bob], "duel");
    assert_eq!(world[ann].progress().unwrap().reason, WaitReason::Capacity);
    world.wait(4);
    assert_eq!([ann, bob].map(|at| world[at].dismissal().unwrap()), [code::BUSY; 2]);
}

#[test]
fn results_move_ratings_which_then_keep_players_apart_for_a_while() {
    let mut world = World::new();
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    for _ in 0..3 {
        world.queue([ann, bob], "duel");
        world.wait(3);
        world.play(ann, Input::End);
    }
    world.queue([ann, bob], "duel");
    assert_eq!(
        (world[ann].progress().unwrap().reason, world[ann].matches_begun()),
        (WaitReason::Rating, 3)
    );
    world[ann].session.cancel();
    world[bob].session.cancel();

    let board = leaderboard(&mut world, bob, "duel", None);
    let rows = Vec::from_iter(
        board.entries.iter().map(|row| (row.rank, &*row.name, row.matches, row.is_you)),
    );
    assert_eq!(
        (rows, board.own.as_ref()),
        (vec![(1, "ANN", 3, false), (2, "BOB", 3, true)], board.entries.last())
    );
    assert_eq!(leaderboard(&mut world, bob, "teams", None), Leaderboard::default());
    let history: History =
        world.ask_for(bob, Request::History { game: None, after: None }).unwrap();
    let own = Vec::from_iter(
        history.matches.iter().map(|past| past.players[usize::from(past.seat)].rating.unwrap()),
    );
    assert_eq!((own.len(), own[2].before, own[0].after), (3, 1000, board.entries[1].rating));
    assert!(own[0].before == own[1].after && own[0].after < own[0].before);
}

#[test]
fn long_lists_come_in_pages_that_show_no_account_ids() {
    let mut world = World::new();
    let [champion] = world.sign_in(["champion"]);
    for number in 0..25 {
        let [other] = world.sign_in([&format!("account-{number}")]);
        world.gather(&[champion, other], "duel");
        world.ask(champion, Request::Start);
        world.play(champion, Input::End);
        world.wait(1);
    }
    let [reader] = world.sign_in(["champion"]);
    let first = leaderboard(&mut world, reader, "", None);
    let second = leaderboard(&mut world, reader, "", first.next);
    assert_eq!(
        (first.entries.len(), second.entries.len(), second.players, second.next),
        (20, 6, 26, None)
    );
    assert_eq!(second.own.unwrap().rank, 1);
    let first: History =
        world.ask_for(reader, Request::History { game: Some(GAME.into()), after: None }).unwrap();
    let second: History =
        world.ask_for(reader, Request::History { game: None, after: first.next }).unwrap();
    assert_eq!((first.matches.len(), second.matches.len(), second.next), (20, 5, None));
    assert!(!String::from_utf8_lossy(&world[reader].received).contains("account-"));
}

#[test]
fn matches_with_the_ai_count_only_where_the_game_says_so() {
    for counts in [false, true] {
        let mut world =
            World::with(|game| game.matching.rate_ai_matches = counts, Limits::default());
        let [ann] = world.sign_in(["ann"]);
        world.queue([ann], "duel");
        world.wait(15);
        world.play(ann, Input::End);
        assert!(matches!(world[ann].ending(), Some(Ending::Finished { .. })));
        assert_eq!(leaderboard(&mut world, ann, "duel", None).players, u64::from(counts));
    }
}

#[test]
fn a_party_queues_onto_one_team_and_is_still_together_afterwards() {
    let mut world = World::new();
    let [ann, bob, cy, dee] = world.sign_in(["ann", "bob", "cy", "dee"]);
    world.queue([cy], "teams");
    let code = world.gather(&[ann, bob], "teams");
    assert_eq!(world.ask(ann, Request::Queue).phase, Phase::Queued);
    assert_eq!(world[bob].progress().unwrap().found, 3);
    world.queue([dee], "teams");
    assert_eq!(world[dee].sides(), "ann0 bob0 cy1 dee1");
    assert_eq!(
        Vec::from_iter(
            world[dee].playing.iter().flat_map(|info| &info.players).flat_map(|seat| seat.team)
        ),
        [0, 0, 1, 1]
    );

    world.play(bob, Input::End);
    assert!(
        matches!(world[ann].ending(), Some(Ending::Finished { ranks, .. }) if ranks == [1, 1, 3, 3])
    );
    assert_eq!((&world[bob].room().code, world[bob].room().phase), (&code, Phase::Waiting));
    let points = |player| {
        world
            .server
            .storage
            .rating(Board { game_id: GAME, mode: "teams" }, player)
            .unwrap()
            .unwrap()
            .points()
    };
    assert_eq!(["ann", "bob", "cy"].map(points), [1079, 1079, 921]);
}

#[test]
fn a_party_s_ticket_goes_when_any_member_drops_cancels_or_leaves() {
    let ways: [fn(&mut World, usize); _] = [
        |world, at| world.go_offline(at),
        |world, at| drop(world.ask(at, Request::Cancel)),
        |world, at| drop(world.ask(at, Request::Ready(false))),
        |world, at| world.ask_for(at, Request::Leave).unwrap(),
        |world, at| world.queue([at], "duel"),
    ];
    for way in ways {
        let mut world = World::new();
        let [ann, bob] = world.sign_in(["ann", "bob"]);
        world.gather(&[ann, bob], "teams");
        world.ask(ann, Request::Queue);
        way(&mut world, bob);
        world.wait(20);
        assert_eq!((world[ann].room().phase, world[ann].matches_begun()), (Phase::Waiting, 0));
    }
}

#[test]
fn a_party_larger_than_a_team_cannot_queue_nor_a_queued_player_open_a_room() {
    let mut world = World::new();
    let [ann, bob, cy, dee] = world.sign_in(["ann", "bob", "cy", "dee"]);
    world.gather(&[ann, bob, cy], "teams");
    assert_eq!(world.refusal(ann, Request::Queue), code::PARTY_TOO_LARGE);
    world.queue([dee], "teams");
    assert_eq!(world.refusal(dee, create("")), code::QUEUED);
}

#[test]
fn when_a_whole_team_has_left_the_other_wins() {
    let mut world = World::with(|game| game.matching.late_join_seconds = 0, Limits::default());
    let people = world.sign_in(["ann", "bob", "cy", "dee"]);
    world.queue(people, "teams");
    assert_eq!(world[0].sides(), "ann0 cy0 bob1 dee1");
    for at in [1, 3] {
        assert!(!world[0].events.iter().any(|event| matches!(event, Event::Ended { .. })));
        world[at].session.leave();
        world.run();
    }
    assert!(
        matches!(world[0].ending(), Some(Ending::Finished { ranks, .. }) if ranks == [1, 1, 3, 3])
    );
}

#[test]
fn friends_cannot_get_round_unrated_private_matches_by_queueing_against_each_other() {
    let mut world =
        World::with(|game| game.matching.rate_private_matches = false, Limits::default());
    let [ann, bob] = world.sign_in(["ann", "bob"]);
    for request in [Request::Start, Request::Queue] {
        world.gather(&[ann, bob], "duel");
        world.ask(ann, request);
        world.play(ann, Input::End);
    }
    assert_eq!(
        Vec::from_iter(world.server.storage.results().iter().map(|result| result.rated)),
        [false; 2]
    );
}

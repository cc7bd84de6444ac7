//! When a room's hooks run, and what a panic in one does.

use xworld_host::{Json, OutputKind, Player, RoomError, RoomSpec, Seat};
use xworld_shared::wire::MAX_INPUT_BYTES;

use super::stage::{A, B, Stage, assert_says, fixture, person};
use crate::support::games::faulty::{self, Fault, Hook};
use crate::support::games::tally::{self, Event, Input};

const OPENING: [&str; 2] = ["start at 0 ms", "seat change at 0 ms"];

fn probe() -> Stage {
    let mut stage = Stage::new(&["probe"]);
    stage.solo("room", "probe");
    assert_eq!(stage.lines("room"), OPENING);
    stage
}

fn since_opening(stage: &mut Stage) -> Vec<String> {
    stage.lines("room").split_off(OPENING.len())
}

#[test]
fn the_clock_has_moved_when_a_tick_runs_and_timers_come_first() {
    let mut stage = probe();
    stage.say("room", "set timer");
    stage.advance_ms(299);
    let expected = ["message at 0 ms", "tick at 100 ms", "timer at 200 ms", "tick at 200 ms"];
    assert_eq!(since_opening(&mut stage), expected);
}

#[test]
fn a_room_ends_once_when_the_hook_returns_and_then_ignores_everything() {
    let mut stage = probe();
    stage.say("room", "end");
    stage.say("room", "draw");
    stage.advance_ms(1000);
    stage.say("room", "draw");
    stage.host.leave("room", A).unwrap();
    stage.host.abort("room", "too late").unwrap();
    stage.advance_ms(1000);
    assert_eq!(since_opening(&mut stage), ["message at 0 ms", "end at 0 ms"]);
    assert_eq!(stage.result("room").players[0].rank, Some(1));
    assert_eq!(stage.host.room_count(), 0);
}

#[test]
fn an_aborted_room_runs_its_end_hook_and_saves_nothing() {
    let mut stage = probe();
    stage.host.abort("room", "closing time").unwrap();
    assert_eq!(stage.abort_reason("room"), "closing time");
    assert_eq!(since_opening(&mut stage), ["end at 0 ms"]);
    assert_eq!(stage.saved("probe", "room", "added"), None);
}

#[test]
fn a_panic_in_any_hook_of_a_room_ends_it_alone_and_its_end_hook_runs_once() {
    let mut stage = Stage::new(&["probe"]);
    stage.solo("bystander", "probe");
    for hook in ["message", "tick", "timer", "seat change", "catch up", "end", "settle"] {
        stage.solo(hook, "probe");
        stage.say(hook, "set timer");
        stage.say(hook, &format!("panic in {hook}"));
        stage.advance_ms(200);
        stage.host.disconnect(hook, A).unwrap();
        stage.host.reconnect(hook, A).unwrap();
        stage.advance_ms(0);
        stage.say(hook, "end");

        let reason = stage.abort_reason(hook);
        assert_says(&reason, "the game panicked at ");
        assert_says(&reason, &format!("as asked, in {hook}"));
        assert_eq!(stage.saved("probe", hook, "added"), None);
        let lines = stage.lines(hook);
        let ends = lines.iter().filter(|line| line.starts_with("end at")).count();
        // What a hook sent before it panicked is taken back, and nobody hears a player who is away.
        assert_eq!(ends, usize::from(!["end", "seat change"].contains(&hook)), "{hook}: {lines:?}");
    }
    stage.say("bystander", "end");
    assert_eq!(stage.result("bystander").aborted, None);
}

#[test]
fn a_panic_in_any_hook_of_a_game_ends_its_match_and_keeps_the_worker() {
    let mut stage = Stage::new(&["faulty"]);
    stage.solo("bystander", "faulty");
    stage.send("bystander", A, faulty::Input::EndAt(u64::MAX));
    let worker = stage.worker_of("bystander");
    use Hook::*;
    for hook in [Tick, Timer, SeatChange, View, EncodeView, Bot, Settle] {
        let room = &format!("{hook:?}");
        let player = if hook == Bot { Player::ai() } else { person(room) };
        let options = Json::new(&(hook, Fault::Panic)).unwrap();
        let created =
            stage.host.create_room(RoomSpec::new(room, "faulty", [player]).options(options));
        assert_eq!(created.is_err(), [SeatChange, View, EncodeView].contains(&hook), "{room}");
        stage.advance_ms(2000);
        assert_says(stage.abort_reason(room), "as asked");
        assert_eq!(stage.saved("faulty", room, "played"), None);
    }
    assert_eq!(stage.worker_of("bystander"), worker);
}

#[test]
fn a_failed_start_says_why_and_gives_its_module_back() {
    let mut stage = Stage::new(&[]);
    for (fault, cause) in [(Fault::Panic, "as asked"), (Fault::Exit, "the game ")] {
        stage.load(fixture("faulty", 1));
        let spec = RoomSpec::new(format!("{fault:?}"), "faulty", [person("ann")]);
        let failed =
            stage.host.create_room(spec.options(Json::new(&(Hook::Start, fault)).unwrap()));
        let Err(RoomError::StartFailed { reason, .. }) = failed else { panic!("{failed:?}") };
        assert_says(reason, cause);
        stage.registry.withdraw("faulty");
        assert_eq!((stage.host.room_count(), stage.registry.loaded("faulty")), (0, vec![]));
    }
}

#[test]
fn a_room_id_is_used_once() {
    let mut stage = probe();
    let again = |stage: &mut Stage| {
        stage.host.create_room(RoomSpec::new("room", "probe", [person("bob")])).unwrap_err()
    };
    assert!(matches!(again(&mut stage), RoomError::DuplicateRoom(_)));
    stage.say("room", "end");
    assert_eq!(stage.result("room").players[0].id, "room");
    assert!(matches!(again(&mut stage), RoomError::DuplicateRoom(_)));
}

#[test]
fn requests_that_make_no_sense_are_errors() {
    let mut stage = Stage::new(&["tally"]);
    let host = &mut stage.host;
    let mut create = |game, players: &[&str]| {
        let spec = RoomSpec::new("room", game, players.iter().copied().map(person));
        host.create_room(spec).unwrap_err().to_string()
    };
    assert_eq!(create("chess", &["ann"]), "no version of `chess` is on offer");
    assert_eq!(create("tally", &["ann"]), "`tally` is for 2 players, not 1");
    assert_eq!(create("tally", &["ann", "ann"]), "the player `ann` has two seats");

    host.create_room(RoomSpec::new("room", "tally", [person("ann"), Player::ai()])).unwrap();
    assert!(matches!(host.send("other", A, 0, &[]), Err(RoomError::UnknownRoom(_))));
    for seat in [B, Seat(2), Seat(255)] {
        assert!(matches!(host.send("room", seat, 0, &[]), Err(RoomError::NoPlayer { .. })));
        assert!(matches!(host.leave("room", seat), Err(RoomError::NoPlayer { .. })));
    }
    let huge = host.send("room", A, 0, &[0; MAX_INPUT_BYTES + 1]);
    assert!(matches!(huge, Err(RoomError::TooLarge(_))));
}

#[test]
fn a_seed_makes_a_room_repeatable() {
    let mut stage = Stage::new(&["probe"]);
    let mut draw = |room: &str, seed: Option<u64>| {
        let spec = RoomSpec::new(room, "probe", [person("ann")]);
        stage.host.create_room(seed.into_iter().fold(spec, RoomSpec::seed)).unwrap();
        stage.say(room, "draw");
        stage.lines(room).remove(OPENING.len())
    };
    assert_eq!(draw("a", Some(1)), draw("b", Some(1)));
    assert_ne!(draw("c", Some(1)), draw("d", Some(2)));
    assert_ne!(draw("e", None), draw("f", None));
}

#[test]
fn replies_and_refusals_reach_only_the_sender() {
    let mut stage = Stage::new(&["tally"]);
    stage.duel("room");
    stage.send("room", B, Input::Echo(7));
    stage.send("room", B, Input::Refuse);
    stage.host.send("room", B, 0, &[0xff]).unwrap();
    let refused =
        |input, reason: &str| OutputKind::Refused { seat: B, input, reason: reason.into() };
    let bytes = xworld_host::codec::encode(&Event::Echo(7));
    let expected = [
        OutputKind::Message { to: B.into(), opcode: 0, bytes },
        refused(2, "as asked"),
        refused(3, "the game has no such input"),
    ];
    assert_eq!(Vec::from_iter(stage.outputs("room").skip(1).cloned()), expected);
}

#[test]
fn a_turn_based_timer_fires_once_and_on_time() {
    let mut stage = Stage::new(&["tally"]);
    stage.duel("room");
    stage.advance_ms(5);
    stage.send("room", A, Input::SetTimer { ms: 1000 });
    stage.send("room", A, Input::SetTimer { ms: u64::MAX });
    let fired = [999, 1, 86_400_000].map(|ms| {
        stage.advance_ms(ms);
        stage.tally("room").timers_fired
    });
    assert_eq!(fired, [0, 1, 1]);
}

#[test]
fn batches_larger_than_a_socket_buffer_pass_both_ways() {
    let mut stage = Stage::new(&["tally"]);
    stage.duel("room");
    for _ in 0..100 {
        stage.host.send("room", A, 0, &[0xff; MAX_INPUT_BYTES]).unwrap();
    }
    stage.send("room", A, Input::Emit { count: 500, bytes: 4000 });
    stage.send("room", A, Input::Add(9));
    assert_eq!(stage.messages("room").len(), 500);
    let last = Event::Blob { index: 499, bytes: vec![499u32 as u8; 4000] };
    assert_eq!(stage.last_event::<Event>("room"), last);
    assert_eq!(stage.tally("room").seats[0].hash, tally::hash(0, 9));
}

//! A room that fails ends alone.

use std::sync::Arc;

use xworld_host::storage::MemoryStorage;

use super::stage::{A, Stage, assert_says, little_memory};
use crate::support::games::faulty::{Fault, Hook, Input, View};
use crate::support::games::tally;

/// Elsewhere the system says only that a worker crashed, and sets it no limit on memory.
const ON_LINUX: bool = cfg!(all(target_os = "linux", not(xworld_portable)));

fn stage(games: &[&str]) -> Stage {
    Stage::with(games, little_memory(), Arc::new(MemoryStorage::default()))
}

fn tally_worker(stage: &mut Stage, room: &str) -> u32 {
    stage.send(room, A, tally::Input::AskWorker);
    let tally::Event::Worker { pid, .. } = stage.last_event(room) else { panic!("no reply") };
    pid
}

fn ends_alone_among_250(input: Input, cause: &str) {
    let mut stage = stage(&["faulty", "tally"]);
    stage.crowd(0..125);
    stage.solo("guilty", "faulty");
    stage.crowd(125..250);
    stage.duel("other game");
    let other_worker = tally_worker(&mut stage, "other game");
    stage.advance_ms(500);

    // In the middle of a batch, after rooms whose work is lost and before rooms that never ran.
    let ask = |stage: &mut Stage, room: u32| stage.send(&room.to_string(), A, Input::AskPid);
    ask(&mut stage, 0);
    stage.send("guilty", A, input);
    ask(&mut stage, 249);
    stage.assert_crowd_finishes(0..250);
    assert_eq!(["0", "249"].map(|room| stage.messages(room).len()), [1, 1]);

    assert_says(stage.abort_reason("guilty"), cause);
    assert_eq!(stage.saved("faulty", "guilty", "played"), None);
    assert_eq!(tally_worker(&mut stage, "other game"), other_worker);
}

fn crash(cause_on_linux: &str) -> &str {
    if ON_LINUX { cause_on_linux } else { "crashed" }
}

#[test]
fn a_panic_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::Panic), "as asked");
}

#[test]
fn a_panic_while_encoding_ends_one_room() {
    ends_alone_among_250(Input::FailIn(Hook::EncodeView, Fault::Panic), "as asked");
}

#[test]
fn a_double_panic_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::DoublePanic), crash("aborted"));
}

#[test]
fn a_stack_overflow_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::StackOverflow), crash("stack overflow"));
}

#[test]
fn an_abort_ends_one_room() {
    ends_alone_among_250(Input::FailIn(Hook::Tick, Fault::Abort), crash("aborted"));
}

#[test]
fn an_abort_while_settling_ends_one_room() {
    ends_alone_among_250(Input::FailIn(Hook::Settle, Fault::Abort), crash("aborted"));
}

#[test]
fn an_exit_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::Exit), crash("ended its process"));
}

#[test]
fn a_bad_pointer_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::BadPointer), crash("bad pointer"));
}

#[test]
fn an_endless_loop_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::EndlessLoop), "overran its deadline of 250 ms");
}

#[test]
fn an_endless_sleep_in_a_view_ends_one_room() {
    ends_alone_among_250(Input::FailIn(Hook::View, Fault::EndlessSleep), "overran its deadline");
}

#[test]
#[cfg(all(target_os = "linux", not(xworld_portable)))]
fn an_allocation_bomb_ends_one_room() {
    ends_alone_among_250(Input::Fail(Fault::AllocationBomb), "ran out of memory");
}

#[test]
fn several_guilty_rooms_in_one_batch_each_end_for_their_own_reason() {
    let mut stage = stage(&["faulty"]);
    stage.crowd(0..5);
    let faults = [
        ("a", Fault::Abort, crash("aborted")),
        ("b", Fault::Panic, "as asked"),
        ("c", Fault::BadPointer, crash("bad pointer")),
    ];
    for (room, fault, _) in faults {
        stage.solo(room, "faulty");
        stage.send(room, A, Input::FailIn(Hook::Tick, fault));
    }
    stage.assert_crowd_finishes(0..5);
    faults.into_iter().for_each(|(room, _, cause)| assert_says(stage.abort_reason(room), cause));
}

#[test]
#[cfg(all(target_os = "linux", not(xworld_portable)))]
fn a_room_that_finds_the_memory_hoarded_is_moved_and_not_ended() {
    let mut stage = stage(&["faulty"]);
    stage.crowd(0..3);
    stage.send("0", A, Input::Hoard);
    let shared = stage.worker_of("1");
    stage.send("1", A, Input::Borrow { mib: 64 });
    let [hoarder, borrower] = ["0", "1"].map(|room| stage.worker_of(room));
    assert!(hoarder != shared && borrower != shared && borrower != hoarder);
    stage.assert_crowd_finishes(0..3);
}

#[test]
#[cfg(all(target_os = "linux", not(xworld_portable)))]
fn a_room_whose_output_cannot_leave_the_worker_is_found_and_ended() {
    let mut stage = stage(&["tally"]);
    let rooms = ["a", "b", "guilty", "c", "d"];
    rooms.iter().for_each(|room| stage.duel(room));
    // This fits in the worker's memory once, but not also in its reply.
    stage.send("guilty", A, tally::Input::Emit { count: 1020, bytes: 65_000 });
    rooms.iter().for_each(|room| stage.send(room, A, tally::Input::Add(1)));
    assert_says(stage.abort_reason("guilty"), "ran out of memory");
    for room in ["a", "b", "c", "d"] {
        assert_eq!(stage.tally(room).seats[0].count, 1);
    }
}

#[test]
fn a_room_that_restores_differently_is_ended_and_never_continued() {
    let mut stage = stage(&["faulty"]);
    stage.crowd(0..3);
    stage.solo("unrepeatable", "faulty");
    stage.send("unrepeatable", A, Input::Diverge);
    stage.advance_ms(100);
    stage.solo("guilty", "faulty");
    let before = stage.outputs("unrepeatable").count();
    stage.send("guilty", A, Input::Fail(Fault::Abort));
    stage.assert_crowd_finishes(0..3);
    assert_says(stage.abort_reason("unrepeatable"), "differs from the recorded checksum");
    assert_eq!(stage.outputs("unrepeatable").count(), before + 1);
}

#[test]
fn a_restore_repeats_no_event_and_ends_with_the_same_view() {
    let mut stage = Stage::new(&["faulty"]);
    stage.solo("room", "faulty");
    stage.send("room", A, Input::Inflate { bytes: 300_000 });
    let worker = stage.worker_of("room");
    stage.advance_ms(100);
    let before: View = stage.view("room", A);
    stage.solo("guilty", "faulty");
    stage.send("guilty", A, Input::Fail(Fault::Exit));
    assert_eq!((stage.messages("room").len(), stage.view("room", A)), (1, before));
    assert_ne!(stage.worker_of("room"), worker);
}

//! Live patches: running rooms move to a later version, or stay and say why.

use xworld_host::package::Manifest;
use xworld_host::{Player, RoomSpec};

use super::stage::{A, B, Stage, assert_says, fixture, person};
use crate::support::games::faulty::{self, Fault, Hook};
use crate::support::games::tally::{self, Input};
use crate::support::games::{Variant, tally_version};

/// The version that each patch led to, and whether the room moved.
fn moves(stage: &mut Stage, room: &str) -> Vec<(u32, bool)> {
    stage.patches(room).iter().map(|patch| (patch.version, patch.stayed.is_none())).collect()
}

fn why_it_stayed(stage: &mut Stage, room: &str) -> String {
    assert_eq!(stage.host.version_of(room), Some(1));
    let [patched] = stage.patches(room).try_into().unwrap();
    patched.stayed.unwrap()
}

fn patch_faulty(stage: &mut Stage) {
    let second = stage.load(fixture("faulty", 2));
    stage.host.patch(&second).unwrap();
}

#[test]
fn a_room_moves_with_its_state_timers_ai_and_waiting_inputs() {
    let mut stage = Stage::new(&["tally"]);
    stage.host.create_room(RoomSpec::new("room", "tally", [person("ann"), Player::ai()])).unwrap();
    stage.send("room", A, Input::SetTimer { ms: 500 });
    stage.advance_ms(100);
    stage.send("room", A, Input::Add(1));
    stage.host.patch(&stage.load(tally_version(2).path())).unwrap();
    assert_eq!(moves(&mut stage, "room"), [(2, true)]);
    assert_eq!((stage.tally("room").version, stage.registry.loaded("tally")), (2, vec![2]));

    stage.send("room", A, Input::Add(2));
    stage.advance_ms(399);
    assert_eq!(stage.tally("room").timers_fired, 0);
    stage.advance_ms(1);
    let view = stage.tally("room");
    assert_eq!((view.timers_fired, view.seats[1].count), (1, tally::TARGET));
    assert_eq!(view.seats[0].hash, [1, 2].into_iter().fold(0, tally::hash));
    stage.send("room", A, Input::End);
    assert_eq!(stage.result("room").version, 2);
}

#[test]
fn a_held_seat_stays_held_through_a_patch() {
    let mut stage = Stage::new(&["tally"]);
    stage.duel("room");
    stage.host.disconnect("room", B).unwrap();
    stage.host.patch(&stage.load(tally_version(2).path())).unwrap();
    assert_eq!(stage.view::<tally::View>("room", B).version, 1);
    stage.host.reconnect("room", B).unwrap();
    assert_eq!(stage.view::<tally::View>("room", B).version, 2);
}

#[test]
fn patches_in_a_row_each_move_every_room_and_none_moves_one_back() {
    let mut stage = Stage::new(&["tally"]);
    let rooms = Vec::from_iter((0..100).map(|number| number.to_string()));
    rooms.iter().for_each(|room| stage.duel(room));
    for version in [2, 4, 3, 4] {
        rooms.iter().for_each(|room| stage.send(room, A, Input::Add(version)));
        stage.host.patch(&stage.load(tally_version(version).path())).unwrap();
    }
    for room in &rooms {
        assert_eq!(moves(&mut stage, room), [(2, true), (4, true)]);
        assert_eq!(stage.tally(room).seats[0].hash, [2, 4, 3, 4].into_iter().fold(0, tally::hash));
    }
    assert_eq!(stage.registry.loaded("tally"), [4]);
}

#[test]
fn a_room_that_ends_as_the_patch_comes_finishes_on_its_own_version() {
    let mut stage = Stage::new(&["tally"]);
    stage.duel("room");
    stage.send("room", A, Input::End);
    stage.host.patch(&stage.load(tally_version(2).path())).unwrap();
    assert_eq!((stage.result("room").version, moves(&mut stage, "room")), (1, vec![]));
}

#[test]
fn a_changed_shape_migrates_and_the_room_restores_on_its_new_version() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..40);
    stage.advance_ms(500);
    patch_faulty(&mut stage);
    assert!(stage.view::<faulty::View>("39", A).migrated);
    assert_eq!(stage.registry.loaded("faulty"), [2]);
    stage.advance_ms(500);
    stage.solo("guilty", "faulty");
    stage.send("guilty", A, faulty::Input::Fail(Fault::Abort));
    stage.assert_crowd_finishes(0..40);
    assert_eq!(stage.result("0").version, 2);
}

#[test]
fn an_unchanged_shape_does_not_migrate() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..1);
    let same = Variant::of(&fixture("faulty", 1), |game| game.version = 2);
    stage.host.patch(&stage.load(same.path())).unwrap();
    assert_eq!(moves(&mut stage, "0"), [(2, true)]);
    assert!(!stage.view::<faulty::View>("0", A).migrated);
}

#[test]
fn a_room_whose_migration_fails_finishes_where_it_is_and_the_others_move() {
    for (hook, fault, cause) in [
        (Hook::RefuseToMigrate, Fault::Panic, "its state does not fit: as asked"),
        (Hook::Migrate, Fault::Panic, "the game panicked"),
        (Hook::Migrate, Fault::StackOverflow, "the new version crashed"),
        (Hook::Migrate, Fault::EndlessLoop, "the new version overran its deadline"),
    ] {
        let mut stage = Stage::new(&["faulty"]);
        stage.crowd(0..50);
        stage.send("40", A, faulty::Input::FailIn(hook, fault));
        stage.advance_ms(500);
        patch_faulty(&mut stage);
        assert_says(why_it_stayed(&mut stage, "40"), cause);
        stage.assert_crowd_finishes(0..50);
        let moved = (0..50).filter(|room| stage.result(&room.to_string()).version == 2);
        assert_eq!(moved.count(), 49);
        assert_eq!(stage.registry.loaded("faulty"), [2]);
    }
}

#[test]
fn a_migration_that_keeps_crashing_is_not_tried_on_every_room() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..50);
    for room in 0..50 {
        stage.send(&room.to_string(), A, faulty::Input::FailIn(Hook::Migrate, Fault::Abort));
    }
    patch_faulty(&mut stage);
    let reasons = (0..50).map(|room| why_it_stayed(&mut stage, &room.to_string()));
    assert_eq!(reasons.filter(|reason| !reason.contains("other matches")).count(), 3);
    stage.assert_crowd_finishes(0..50);
}

#[test]
fn a_version_that_the_room_or_its_clients_could_not_follow_is_refused() {
    let refusal = |library: &str, change: fn(&mut Manifest)| {
        let mut stage = Stage::new(&["faulty"]);
        stage.crowd(0..1);
        let next = Variant::of(&fixture(library, 1), |game| {
            (game.game_id, game.version) = ("faulty".into(), 2);
            (game.player_count, game.tick_rate_hz) = (1, 20);
            change(game);
        });
        stage.host.patch(&stage.load(next.path())).unwrap();
        let reason = why_it_stayed(&mut stage, "0");
        stage.assert_crowd_finishes(0..1);
        reason
    };
    assert_says(refusal("tally", |_| {}), "its clients could not follow: `view` had the fields");
    assert_eq!(refusal("probe", |_| {}), "the game no longer has a bot");
    assert_eq!(refusal("faulty", |game| game.tick_rate_hz = 30), "the tick rate has changed");
    assert_eq!(refusal("faulty", |game| game.player_count = 2), "the player count has changed");
}

//! Players who drop, return and leave.

use xworld_host::package::WhenAbsent;
use xworld_host::storage::MatchResult;
use xworld_host::{OutputKind, Player, RoomError, RoomSpec};

use super::stage::{A, B, Stage, fixture, person};
use crate::support::games::tally::{Input, TARGET, View};
use crate::support::games::{Variant, faulty};

const HOLD_MS: u64 = 10_000;

fn duel(when_absent: WhenAbsent) -> Stage {
    let mut stage = Stage::new(&[]);
    let package = Variant::of(&fixture("tally", 1), |game| {
        (game.when_absent, game.reconnect_seconds) = (when_absent, HOLD_MS as u32 / 1000);
    });
    stage.load(package.path());
    stage.duel("room");
    stage
}

/// Each seat's rank, and whether it forfeited.
fn standings(result: MatchResult) -> Vec<(u8, bool)> {
    result.players.iter().map(|player| (player.rank.unwrap(), player.forfeited)).collect()
}

#[test]
fn a_held_seat_is_given_back_with_a_fresh_view() {
    let mut stage = duel(WhenAbsent::Forfeit);
    stage.host.disconnect("room", B).unwrap();
    stage.send("room", A, Input::Add(1));
    stage.advance_ms(HOLD_MS - 1);
    assert_eq!(stage.view::<View>("room", B).seats[0].count, 0);
    assert!(matches!(stage.host.send("room", B, 0, &[]), Err(RoomError::NoPlayer { .. })));

    stage.host.reconnect("room", B).unwrap();
    stage.advance_ms(10 * HOLD_MS);
    let view: View = stage.view("room", B);
    assert_eq!(view, stage.tally("room"));
    assert_eq!(view.seats[1].changes, ["Joined", "Dropped", "Returned"]);
}

#[test]
fn a_second_connection_gets_the_view_and_the_game_sees_nothing() {
    let mut stage = duel(WhenAbsent::Forfeit);
    let first = stage.tally("room");
    stage.host.reconnect("room", B).unwrap();
    let last = stage.outputs("room").next_back().cloned();
    let bytes = xworld_host::codec::encode(&first).into();
    assert_eq!(last, Some(OutputKind::View { to: B.into(), bytes }));
}

#[test]
fn a_player_who_stays_away_forfeits_and_a_second_drop_does_not_extend_the_hold() {
    let mut stage = duel(WhenAbsent::Forfeit);
    stage.host.disconnect("room", A).unwrap();
    stage.advance_ms(HOLD_MS - 1);
    stage.host.disconnect("room", A).unwrap();
    assert_eq!(stage.host.room_count(), 1);
    stage.advance_ms(1);
    assert_eq!(standings(stage.result("room")), [(2, true), (1, false)]);
}

#[test]
fn the_ai_takes_over_after_the_hold_and_gives_the_seat_back() {
    let mut stage = duel(WhenAbsent::Ai);
    stage.host.disconnect("room", B).unwrap();
    stage.advance_ms(HOLD_MS);
    assert_eq!(stage.tally("room").seats[1].count, 0);
    stage.advance_ms(5 * 20);
    assert_eq!(stage.tally("room").seats[1].count, 5);

    stage.host.reconnect("room", B).unwrap();
    stage.advance_ms(1000);
    stage.send("room", B, Input::Add(1));
    let seat = &stage.view::<View>("room", B).seats[1];
    assert_eq!(seat.count, 6);
    assert_eq!(seat.changes, ["Joined", "Dropped", "AiTookOver", "Returned"]);
}

#[test]
fn the_ai_plays_on_for_one_who_quits_and_they_cannot_return() {
    let mut stage = duel(WhenAbsent::Ai);
    stage.host.leave("room", B).unwrap();
    stage.advance_ms(1000);
    assert_eq!(stage.tally("room").seats[1].count, TARGET);
    assert!(matches!(stage.host.reconnect("room", B), Err(RoomError::NoPlayer { .. })));
    stage.send("room", A, Input::End);
    assert_eq!(standings(stage.result("room")), [(1, false), (2, true)]);
}

#[test]
fn a_match_with_no_person_left_ends() {
    let mut stage = Stage::new(&["tally"]);
    stage.host.create_room(RoomSpec::new("room", "tally", [person("ann"), Player::ai()])).unwrap();
    stage.host.leave("room", A).unwrap();
    assert_eq!(standings(stage.result("room")), [(2, true), (1, false)]);
}

#[test]
fn the_ai_covers_for_ten_minutes_at_most() {
    let mut stage = Stage::new(&[]);
    let package = Variant::of(&fixture("faulty", 1), |game| {
        (game.tick_rate_hz, game.reconnect_seconds) = (1, 10);
    });
    stage.load(package.path());
    stage.solo("room", "faulty");
    stage.send("room", A, faulty::Input::EndAt(u64::MAX));
    stage.host.disconnect("room", A).unwrap();
    stage.advance_ms(609_000);
    assert_eq!(stage.host.room_count(), 1);
    stage.advance_ms(1000);
    assert!(stage.result("room").players[0].forfeited);
}

#[test]
fn leaving_just_after_the_last_move_is_no_forfeit() {
    let mut stage = duel(WhenAbsent::Forfeit);
    stage.send("room", A, Input::End);
    stage.host.leave("room", A).unwrap();
    assert_eq!(standings(stage.result("room")), [(1, false), (2, false)]);
}

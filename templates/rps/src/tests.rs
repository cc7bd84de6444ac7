use super::*;
use xworld::testing::{Match, Playtest};

const A: Seat = Seat(0);
const B: Seat = Seat(1);

fn play_round(game: &mut Match<Rps>, a: Hand, b: Hand) {
    game.send(A, a).unwrap();
    game.send(B, b).unwrap();
    game.advance(TO_REVEAL);
}

#[test]
fn two_won_rounds_win_the_match_and_ties_do_not_count() {
    let mut game = Match::<Rps>::new(2);
    play_round(&mut game, Hand::Rock, Hand::Scissors);
    play_round(&mut game, Hand::Paper, Hand::Paper);
    play_round(&mut game, Hand::Paper, Hand::Scissors);
    assert_eq!((game.state().wins, game.ranks()), ([1, 1], None));
    play_round(&mut game, Hand::Rock, Hand::Paper);
    assert_eq!(game.ranks(), Some(vec![2, 1]));
}

#[test]
fn a_pick_is_secret_and_final() {
    let mut game = Match::<Rps>::new(2);
    game.send(A, Hand::Rock).unwrap();
    assert_eq!(game.view(A).0.picks, [Some(Hand::Rock), None]);
    assert_eq!((game.view(B).0.picks, game.view(B).1), ([None, None], [true, false]));
    assert_eq!(game.view(None).0.picks, [None, None]);
    assert!(game.send(A, Hand::Paper).is_err());
}

#[test]
fn whoever_has_not_picked_in_time_loses_the_round() {
    let mut game = Match::<Rps>::new(2);
    game.send(B, Hand::Rock).unwrap();
    game.advance(TO_PICK);
    assert_eq!(game.state().wins, [0, 1]);
}

#[test]
fn a_match_that_nobody_plays_is_drawn() {
    let mut game = Match::<Rps>::new(2);
    game.advance(2 * (TO_PICK + TO_REVEAL));
    assert_eq!(game.ranks(), Some(vec![1, 1]));
}

#[test]
fn the_ai_finds_no_fault_in_a_thousand_matches() {
    Playtest::with_bot::<Rps>(2).run(0..1000).unwrap();
}

use super::*;
use field::{DASH_COOLDOWN_TICKS, DASH_STEPS, STRIDE};
use xworld::testing::{Match, Playtest, Start};

const A: Seat = Seat(0);
const B: Seat = Seat(1);
const TICK: Duration = Duration::from_millis(50);
const DOWN: Step = Step { x: 0, y: 100, dash: false };
const UP: Step = Step { x: 0, y: -100, dash: false };

fn start(seed: u64) -> Start {
    Start { seed, tick_rate_hz: 20, ..Start::from(4) }
}

fn under_way(seed: u64) -> Match<Arena> {
    let mut game = Match::new(start(seed));
    game.advance(COUNTDOWN);
    game
}

fn random_step(rng: &mut Rng) -> Step {
    Step { x: rng.range(-128..=127), y: rng.range(-128..=127), dash: rng.chance(0.2) }
}

/// A field with one runner, in the top left corner, and nothing to collect.
fn empty_field() -> Field {
    let runner = Runner { at: Point::centre_of((0, 0)), ..Runner::default() };
    let (walls, runners) = (Walls::layout(0), vec![runner]);
    Field { walls, playing: true, left_ms: 0, runners, pickups: Vec::new() }
}

#[test]
fn nobody_moves_during_the_countdown() {
    let mut game = Match::<Arena>::new(start(0));
    let before = game.view(A);
    game.send(A, DOWN).unwrap();
    assert_eq!(game.view(A), before);
}

#[test]
fn every_open_cell_of_every_map_can_be_reached() {
    for walls in (0..Walls::LAYOUTS).map(Walls::layout) {
        assert!(CORNERS.iter().all(|corner| walls.is_open(*corner)));
        assert!(walls.open_cells().all(|cell| ai::find_route(&walls, MIDDLE, cell).is_some()));
    }
}

#[test]
fn no_steps_take_a_runner_into_a_wall() {
    for seed in 0..30 {
        let (mut game, mut rng) = (under_way(seed), Rng::from_number(seed));
        for _ in 0..100 {
            let step = random_step(&mut rng);
            for _ in 0..10 {
                game.send(A, step).unwrap();
                game.advance(TICK);
                let field = &game.state().field;
                assert!(field.walls.is_open(field.runners[A].at.cell()), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_runner_who_meets_a_corner_head_on_slides_round_it() {
    let mut field = empty_field();
    for _ in 0..30 {
        field.step(A, Step { x: 100, y: 100, dash: false });
    }
    assert!(field.runners[A].at.length() > 4 * CELL);
}

#[test]
fn no_stick_is_faster_than_a_straight_one() {
    for (x, y) in (0..=127).flat_map(|x| (0..=127).map(move |y| (x, y))) {
        let mut field = empty_field();
        let from = field.runners[A].at;
        field.step(A, Step { x, y, dash: false });
        assert!(from.to(field.runners[A].at).length() <= STRIDE, "stick {x}, {y}");
    }
}

#[test]
fn sending_faster_gains_nothing() {
    let mut game = under_way(0);
    let mut accepted = 0;
    for _ in 0..20 {
        game.advance(TICK);
        accepted += (0..50).filter(|_| game.send(A, DOWN).is_ok()).count();
    }
    assert_eq!(accepted, usize::from(SAVED_STEPS) + 19);
}

#[test]
fn steps_that_arrive_in_bunches_all_count() {
    let mut game = under_way(0);
    for step in [DOWN, UP].repeat(10) {
        game.advance(5 * TICK);
        assert!((0..5).all(|_| game.send(A, step).is_ok()));
    }
}

#[test]
fn a_prediction_is_what_the_server_does() {
    for seed in 0..30 {
        let (mut game, mut rng) = (under_way(seed), Rng::from_number(seed));
        for _ in 0..10 {
            let (mut predicted, step) = (game.view(A), random_step(&mut rng));
            for _ in 0..4 {
                Arena::predict(&mut predicted, A, &step);
                game.send(A, step).unwrap();
            }
            assert_eq!(predicted.runners[A], game.view(A).runners[A], "seed {seed}");
            game.advance(4 * TICK);
        }
    }
}

#[test]
fn pickups_score_or_speed_up() {
    for (kind, score, is_faster) in
        [(Kind::Gem, 1, false), (Kind::Star, 5, false), (Kind::Bolt, 0, true)]
    {
        let mut field = empty_field();
        field.pickups.push(Pickup { id: 1, kind, at: Point::centre_of((0, 1)) });
        for _ in 0..4 {
            field.step(A, DOWN);
        }
        let runner = &field.runners[A];
        assert_eq!((runner.score, runner.at.y > CELL / 2 + 4 * STRIDE), (score, is_faster));
        assert_eq!(field.pickups, []);
    }
}

#[test]
fn a_dash_needs_its_cooldown() {
    let mut game = under_way(0);
    let mut dashes = 0;
    for _ in 0..2 * DASH_COOLDOWN_TICKS {
        game.send(A, Step { dash: true, ..UP }).unwrap();
        dashes += u32::from(game.view(A).runners[A].dash_steps == DASH_STEPS - 1);
        game.advance(TICK);
    }
    assert_eq!(dashes, 2);
}

#[test]
fn a_bump_stuns_and_spills_and_cannot_be_repeated_at_once() {
    let players = vec![Player::human("a", "A"), Player::ai(), Player::ai(), Player::ai()];
    let mut game = Match::<Arena>::with_bot(Start { players, ..start(1) });
    let mut bumps = 0;
    while game.ranks().is_none() {
        let before = game.view(A);
        game.advance(TICK);
        for Bump { victim, spilled, .. } in game.events(A) {
            let (was, is) = (&before.runners[victim], &game.view(A).runners[victim]);
            assert!(was.shield_ticks <= 1 && is.stun_ticks == STUN_TICKS);
            bumps += u32::from(spilled > 0 && is.score + spilled == was.score);
        }
    }
    assert!(bumps > 0);
}

#[test]
fn a_stunned_runner_stays_put() {
    let mut field = empty_field();
    field.runners[A].stun_ticks = 1;
    let before = field.clone();
    field.step(A, Step { dash: true, ..DOWN });
    assert_eq!(field, before);
}

#[test]
fn ais_collect_on_every_map_and_the_best_score_wins() {
    for seed in 0..10 {
        let mut game =
            Match::<Arena>::with_bot(Start { players: vec![Player::ai(); 4], ..start(seed) });
        game.advance(COUNTDOWN + MATCH - TICK);
        assert_eq!(game.ranks(), None);
        game.advance(TICK);
        let scores: Vec<u32> = game.view(B).runners.iter().map(|runner| runner.score).collect();
        assert!(scores.iter().all(|score| *score >= 5), "seed {seed}: {scores:?}");
        let place = |own: &u32| 1 + scores.iter().filter(|score| *score > own).count() as u8;
        assert_eq!(game.ranks(), Some(scores.iter().map(place).collect()), "seed {seed}");
    }
}

#[test]
fn the_ai_finds_no_fault() {
    Playtest::with_bot::<Arena>(start(0)).run(0..3).unwrap();
}

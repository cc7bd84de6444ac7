//! A playtest finds each kind of fault that is planted in a sound game.

use std::collections::HashSet;
use std::time::UNIX_EPOCH;

use xworld_shared::Json;
use xworld_shared::prelude::*;
use xworld_shared::testing::{FaultKind, Playtest, Start};

use crate::assert_says;

/// Players take turns to add to a total, until it reaches 40. The options name its flaw.
#[derive(Default, Serialize, Deserialize)]
struct Race {
    total: u32,
    turn: Seat,
    attempts: u32,
    bonus: Option<Option<u8>>,
    #[serde(skip)]
    streak: u32,
}

impl Game for Race {
    type Input = u8;
    type View = (u32, Seat);
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Race::default()
    }

    fn apply(&mut self, seat: Seat, add: u8, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        let flaw: String = ctx.options().read().unwrap();
        match &*flaw {
            "counts refusals" => self.attempts += 1,
            "draws before refusing" => _ = ctx.rng().bits(),
            "trusts the input" => _ = [0; 200][usize::from(add)],
            _ => {}
        }
        if seat != self.turn || !(1..=3).contains(&add) {
            return Err("add one to three, on your turn".into());
        }
        (self.total, self.turn) = (self.total + u32::from(add), Seat(1 - seat.0));
        self.streak += 1;
        match &*flaw {
            "panics seldom" => assert!(!ctx.rng().chance(0.002), "unlucky"),
            "stalls" if self.total == 17 => self.turn = Seat(9),
            "goes round" => self.total %= 30,
            "skips a field" => self.total += self.streak % 2,
            "nests options" => self.bonus = Some(None),
            "iterates a hash set" => self.total += HashSet::from([0, 1]).iter().next().unwrap(),
            "reads the clock" => self.attempts = UNIX_EPOCH.elapsed().unwrap().subsec_nanos(),
            _ => {}
        }
        if self.total >= 40 {
            ctx.end(Outcome::winner(seat));
        }
        Ok(())
    }

    fn view(&self, _: &Viewer) -> Self::View {
        (self.total, self.turn)
    }
}

impl Bot for Race {
    type Memory = ();

    fn bot((_, turn): &Self::View, seat: Seat, _: &mut (), rng: &mut Rng) -> Option<u8> {
        (*turn == seat).then(|| rng.range(1..=3))
    }
}

fn with(flaw: &str) -> Start {
    Start { options: Json::new(flaw).unwrap(), ..Start::from(2) }
}

#[test]
fn a_sound_game_passes_with_its_bot_or_without() {
    let summary = Playtest::with_bot::<Race>(with("")).run(0..200).unwrap();
    assert!(
        summary.matches == 200 && summary.inputs_accepted > 2800 && summary.inputs_refused > 200
    );
    assert_eq!(Playtest::with_bot::<Race>(with("")).run(0..200), Ok(summary));
    Playtest::without_bot::<Race>(with("")).run(0..20).unwrap();
    Playtest::without_bot::<Race>(with("trusts the input")).inputs(|_| 2).run(0..20).unwrap();
}

#[test]
fn each_planted_fault_is_found_with_a_seed_that_shows_it_again() {
    for (flaw, kind, words) in [
        ("panics seldom", FaultKind::Panic, "unlucky"),
        ("trusts the input", FaultKind::Panic, "the input 255 from seat"),
        ("stalls", FaultKind::NeverEnds, "no AI has a move"),
        ("goes round", FaultKind::NeverEnds, "after 500 steps"),
        ("counts refusals", FaultKind::RefusalChangedState, "from seat"),
        ("draws before refusing", FaultKind::RefusalChangedState, "from seat"),
        ("skips a field", FaultKind::LostInCheckpoint, "#[serde(skip)]"),
        ("nests options", FaultKind::LostInCheckpoint, "Some(None)"),
        ("iterates a hash set", FaultKind::Nondeterminism, "HashMap"),
        ("reads the clock", FaultKind::Nondeterminism, "clock"),
    ] {
        let test = Playtest::with_bot::<Race>(with(flaw)).most_steps(500);
        let fault = test.run(0..1000).expect_err(flaw);
        assert_eq!(fault.kind, kind, "{flaw}: {fault}");
        assert_says(&fault, words);
        assert_eq!(test.run([fault.seed]).expect_err(flaw).kind, kind, "{flaw}");
    }
}

//! Many seeded matches, each checked for the mistakes that would end one on a server.

use super::strays::Stock;
use super::trial::Trial;
use super::{Fault, Start};
use crate::game::{GameRoom, OPCODE};
use crate::module::{Ai, Tools};
use crate::tables::ids_met_by;
use crate::{Bot, Game, Player, Rng, ServerRoom, codec};
use std::marker::PhantomData;

/// Plays a match for each seed with the AI in every seat, and stops at the first [`Fault`].
///
/// With odd seeds, between the AI's moves it sends stray inputs from any seat: earlier moves again, and values that
/// it makes up. It then replays the match through checkpoints, as a restored server would.
///
/// ```
/// # use xworld_shared::{Bot, testing::Playtest};
/// # fn test<Duel: Bot>() {
/// Playtest::with_bot::<Duel>(2).run(0..1000).unwrap();
/// # }
/// ```
pub struct Playtest<R = ()> {
    pub(super) start: Start,
    pub(super) ai: Option<Ai>,
    pub(super) most_steps: usize,
    pub(super) stray: Option<Box<MakeStray>>,
    room: PhantomData<R>,
}

type MakeStray = dyn Fn(&mut Rng) -> (u16, Vec<u8>);

/// What a [`Playtest`] did, to check that it did enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Summary {
    pub matches: u64,
    pub inputs_accepted: u64,
    pub inputs_refused: u64,
}

impl Playtest {
    /// For a game's [`Bot`], from a number of players or a [`Start`], whose seed is ignored.
    pub fn with_bot<G: Bot>(start: impl Into<Start>) -> Playtest<GameRoom<G>> {
        Playtest { ai: Some(Ai::of::<G>()), ..Playtest::room(start) }
    }

    /// For a game with no bot, which stray inputs and timers must bring to an end.
    pub fn without_bot<G: Game>(start: impl Into<Start>) -> Playtest<GameRoom<G>> {
        Playtest::room(start)
    }

    /// For a [`ServerRoom`]. It gets no stray messages but those of [`strays`](Playtest::strays).
    pub fn room<R: ServerRoom>(start: impl Into<Start>) -> Playtest<R> {
        let mut start = start.into();
        for player in &mut start.players {
            *player = Player { id: String::new(), ai: true, ..player.clone() };
        }
        Playtest { start, ai: None, most_steps: 200_000, stray: None, room: PhantomData }
    }
}

impl<G: Game> Playtest<GameRoom<G>> {
    /// Makes the stray inputs, in place of those that are made up from the type.
    pub fn inputs(self, make: impl Fn(&mut Rng) -> G::Input + 'static) -> Self {
        self.strays(move |rng| (OPCODE, codec::encode(&make(rng))))
    }
}

impl<R: ServerRoom> Playtest<R> {
    /// Makes the stray messages, each an opcode and bytes.
    pub fn strays(self, make: impl Fn(&mut Rng) -> (u16, Vec<u8>) + 'static) -> Self {
        Playtest { stray: Some(Box::new(make)), ..self }
    }

    /// How many ticks, waits and inputs show that a match never ends. The default is 200,000.
    pub fn most_steps(self, most_steps: usize) -> Self {
        Playtest { most_steps, ..self }
    }

    /// Plays a match for each seed.
    ///
    /// # Panics
    /// If the game's view, input or event cannot be sent, as `xworld build` would say.
    pub fn run(&self, seeds: impl IntoIterator<Item = u64>) -> Result<Summary, Fault> {
        let (protocol, ids) = ids_met_by(|| R::protocol(&[]));
        let stock = Stock { protocol: protocol.unwrap_or_else(|error| panic!("{error}")), ids };
        let (mut summary, mut tools, mut first) = (Summary::default(), Tools::new(self.ai), None);
        for seed in seeds {
            let mut trial = Trial::new(self, seed);
            trial.guard(|trial| {
                trial.play(&stock, &mut tools, &mut summary)?;
                trial.check()
            })?;
            summary.matches += 1;
            first.get_or_insert(trial);
        }
        // By now a clock has moved on, and other matches have had their turn with any statics.
        first.iter_mut().try_for_each(|trial| trial.guard(Trial::check))?;
        Ok(summary)
    }
}

//! How a match ended, as the game sees it.

use crate::{Json, Seat};
use serde::{Deserialize, Serialize};

/// The standing of each seat at the end of a match, and anything else that the game wants kept.
///
/// ```
/// # use xworld_shared::{Outcome, Seat};
/// let outcome = Outcome::by_score([7, 12, 7]);
/// assert_eq!([0, 1, 2].map(|seat| outcome.rank(Seat(seat))), [2, 1, 2]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// By seat. Seats past the end score 0.
    scores: Vec<i64>,
    details: Json,
}

impl Outcome {
    /// Everyone shares first place.
    pub fn draw() -> Outcome {
        Outcome::default()
    }

    /// One seat wins, and the others share second place.
    pub fn winner(seat: Seat) -> Outcome {
        Outcome::by_score((0..=seat.0).map(|other| other == seat.0))
    }

    /// Ranks the seats by their scores, given in seat order. Higher is better, and equals tie.
    pub fn by_score(scores: impl IntoIterator<Item = impl Into<i64>>) -> Outcome {
        Outcome { scores: scores.into_iter().map(Into::into).collect(), details: Json::default() }
    }

    /// Adds the game's own account of the match, which is stored as JSON and shown to its players.
    ///
    /// # Panics
    /// If JSON cannot hold `details`, as with a map whose keys are tuples.
    pub fn with_details(self, details: &impl Serialize) -> Outcome {
        Outcome { details: Json::new(details).expect("an outcome's details must be JSON"), ..self }
    }

    /// The seat's place, from 1.
    pub fn rank(&self, seat: Seat) -> u8 {
        let own = self.scores.get(seat.index()).copied().unwrap_or(0);
        1 + self.scores.iter().take(Seat::LIMIT).filter(|score| **score > own).count() as u8
    }

    /// What [`with_details`](Self::with_details) added.
    pub fn details(&self) -> &Json {
        &self.details
    }
}

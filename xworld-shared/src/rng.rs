//! Random numbers that are the same on every machine and in every release.

use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::{Rng as _, SeedableRng};
use serde::{Deserialize, Serialize};
use std::ops::{Bound, RangeBounds};

/// ChaCha12, so that players cannot work out later draws from earlier ones.
///
/// The sampling is written here because `rand` may change its values between versions, and gives
/// different ones for `usize` in wasm.
///
/// ```
/// # use xworld_shared::Rng;
/// let mut rng = Rng::new([7; 32]);
/// let die: u8 = rng.range(1..=6);
/// assert!((1..=6).contains(&die));
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Position", into = "Position")]
pub struct Rng(ChaCha12Rng);

impl Rng {
    /// The stream that `seed` starts.
    pub fn new(seed: [u8; 32]) -> Rng {
        Rng(ChaCha12Rng::from_seed(seed))
    }

    /// A stream from a short seed, for tests.
    pub fn from_number(seed: u64) -> Rng {
        Rng::new(Rng::widen_seed(seed))
    }

    /// The full seed that a short one stands for.
    pub fn widen_seed(seed: u64) -> [u8; 32] {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&seed.to_le_bytes());
        bytes
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// An integer in `range`, each as likely as the next.
    ///
    /// # Panics
    /// If the range is empty or lacks an end.
    pub fn range<T: Integer>(&mut self, range: impl RangeBounds<T>) -> T {
        let (low, high) = match (range.start_bound(), range.end_bound()) {
            (Bound::Included(low), Bound::Included(high)) => (low.widen(), high.widen()),
            (Bound::Included(low), Bound::Excluded(high)) => (low.widen(), high.widen() - 1),
            _ => panic!("a random range needs both ends"),
        };
        assert!(low <= high, "the random range is empty");
        let span = (high - low) as u64;
        let mask = u64::MAX.checked_shr(span.leading_zeros()).unwrap_or(0);
        loop {
            let draw = self.bits() & mask;
            if draw <= span {
                return T::narrow(low + i128::from(draw));
            }
        }
    }

    /// A number from 0 up to, but not including, 1.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// True with the given probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    /// One of `items`, unless there are none.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        (!items.is_empty()).then(|| &items[self.range(0..items.len())])
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.range(0..=last));
        }
    }

    /// An unrelated generator for each `label`, which leaves this one where it is.
    pub(crate) fn fork(&self, label: u64) -> Rng {
        let mut side = ChaCha12Rng::from_seed(self.0.get_seed());
        side.set_stream(label.wrapping_add(1));
        let mut seed = [0; 32];
        side.fill_bytes(&mut seed);
        Rng::new(seed)
    }

    pub(crate) fn words_drawn(&self) -> u64 {
        self.0.get_word_pos() as u64
    }
}

#[derive(Serialize, Deserialize)]
struct Position {
    seed: [u8; 32],
    words_drawn: u64,
}

impl From<Rng> for Position {
    fn from(rng: Rng) -> Position {
        Position { seed: rng.0.get_seed(), words_drawn: rng.words_drawn() }
    }
}

impl From<Position> for Rng {
    fn from(position: Position) -> Rng {
        let mut rng = Rng::new(position.seed);
        rng.0.set_word_pos(position.words_drawn.into());
        rng
    }
}

/// The integer types that [`Rng::range`] gives.
pub trait Integer: Copy {
    #[doc(hidden)]
    fn widen(self) -> i128;
    #[doc(hidden)]
    fn narrow(wide: i128) -> Self;
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Integer for $int {
            fn widen(self) -> i128 {
                self as i128
            }
            fn narrow(wide: i128) -> Self {
                wide as Self
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

//! A game's [`Bot`], with its types hidden behind bytes.

use crate::game::OPCODE;
use crate::{Bot, Rng, Seat, codec};

/// A game's AI.
#[derive(Clone, Copy)]
pub struct Ai {
    new_brain: fn() -> Box<dyn Brain>,
    pub(crate) delay_us: u64,
}

impl Ai {
    /// The AI of the game `B`.
    pub fn of<B: Bot>() -> Ai {
        Ai {
            new_brain: || Box::new(Memory::<B>(B::Memory::default())),
            delay_us: (B::DELAY.as_micros() as u64).max(1000),
        }
    }

    pub(crate) fn new_brain(&self) -> Box<dyn Brain> {
        (self.new_brain)()
    }
}

/// The AI in one seat. It reads the bytes that a player would be sent, and so sees no more.
pub(crate) trait Brain {
    fn think(&mut self, view: &[u8], seat: Seat, rng: &mut Rng) -> Option<(u16, Vec<u8>)>;
}

struct Memory<B: Bot>(B::Memory);

impl<B: Bot> Brain for Memory<B> {
    fn think(&mut self, view: &[u8], seat: Seat, rng: &mut Rng) -> Option<(u16, Vec<u8>)> {
        let view = codec::decode(view).expect("a view must read back as it was written");
        B::bot(&view, seat, &mut self.0, rng).map(|input| (OPCODE, codec::encode(&input)))
    }
}

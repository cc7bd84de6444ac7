//! Two players who mark a board. `compare/colyseus/server.mjs` has the same rules.

use xworld::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Turns {
    /// The mark of each player's last input, by which the load generator sees it take effect.
    marks: [u16; 2],
    moves: u16,
    board: Vec<u8>,
}

impl Game for Turns {
    /// A cell and a mark.
    type Input = (u8, u16);
    type View = Turns;
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Turns { marks: [0; 2], moves: 0, board: vec![0; 64] }
    }

    fn apply(
        &mut self,
        seat: Seat,
        (cell, mark): (u8, u16),
        _: &mut Context<Self>,
    ) -> Result<(), Refusal> {
        self.board[usize::from(cell & 63)] = seat.0 + 1;
        (self.marks[seat], self.moves) = (mark, self.moves.wrapping_add(1));
        Ok(())
    }

    fn view(&self, _: &Viewer) -> Turns {
        self.clone()
    }
}

xworld::export!(Turns);

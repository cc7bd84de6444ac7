//! Four players who move every tick. `compare/colyseus/server.mjs` has the same rules.

mod runner;

use runner::Runner;
use xworld::prelude::*;

#[derive(Serialize, Deserialize)]
struct Arena {
    runners: [Runner; 4],
    directions: [u8; 4],
}

impl Game for Arena {
    /// A direction and a mark.
    type Input = (u8, u16);
    type View = [Runner; 4];
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Arena { runners: [Runner::NEW; 4], directions: [0; 4] }
    }

    fn apply(
        &mut self,
        seat: Seat,
        input: (u8, u16),
        _: &mut Context<Self>,
    ) -> Result<(), Refusal> {
        (self.directions[seat], self.runners[seat].mark) = input;
        Ok(())
    }

    fn tick(&mut self, _: Duration, ctx: &mut Context<Self>) {
        for (runner, direction) in self.runners.iter_mut().zip(self.directions) {
            runner.step(direction, ctx.ticks());
        }
    }

    fn view(&self, _: &Viewer) -> [Runner; 4] {
        self.runners
    }
}

xworld::export!(Arena);

//! Eight players among 200 entities, a changing half of which move each tick.
//! `compare/colyseus/server.mjs` has the same rules.

#[path = "../../bench-arena/src/runner.rs"]
mod runner;

use runner::{Runner, moved};
use xworld::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Entity {
    id: u16,
    x: f32,
    y: f32,
    health: u8,
}

#[derive(Clone, Serialize, Deserialize)]
struct World {
    runners: [Runner; 8],
    entities: Vec<Entity>,
}

#[derive(Serialize, Deserialize)]
struct Swarm {
    world: World,
    directions: [u8; 8],
}

impl Game for Swarm {
    /// A direction and a mark.
    type Input = (u8, u16);
    type View = World;
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        let entity = |id| Entity {
            id,
            x: f32::from(id) * 4.93,
            y: f32::from(id * 37 % 200) * 4.97,
            health: 100,
        };
        Swarm {
            world: World { runners: [Runner::NEW; 8], entities: (0..200).map(entity).collect() },
            directions: [0; 8],
        }
    }

    fn apply(
        &mut self,
        seat: Seat,
        input: (u8, u16),
        _: &mut Context<Self>,
    ) -> Result<(), Refusal> {
        (self.directions[seat], self.world.runners[seat].mark) = input;
        Ok(())
    }

    fn tick(&mut self, _: Duration, ctx: &mut Context<Self>) {
        let tick = ctx.ticks();
        for (runner, direction) in self.world.runners.iter_mut().zip(self.directions) {
            runner.step(direction, tick);
        }
        for Entity { id, x, y, .. } in &mut self.world.entities {
            if (u64::from(*id) * 7 + tick) % 10 < 5 {
                // Diagonals only, so that both coordinates change.
                (*x, *y) = moved(*x, *y, (*id % 4 * 2 + 1) as u8);
            }
        }
    }

    fn view(&self, _: &Viewer) -> World {
        self.world.clone()
    }
}

xworld::export!(Swarm);

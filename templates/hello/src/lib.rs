//! A counter that runs for three ticks, on the trait for games with their own messages.

use xworld::prelude::*;

const START: i64 = 0;
const LAST_TICK: u64 = 3;

/// From a player: a number to add, as a little-endian `i32`.
const ADD: u16 = 1;
/// To everyone: the tick as a little-endian `u64`, then the counter as an `i64`.
const COUNT: u16 = 2;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    tick: u64,
    counter: i64,
    /// The sum of this tick's inputs, if there were any.
    added: Option<i64>,
}

impl Hello {
    fn count(&self) -> Vec<u8> {
        [self.tick.to_le_bytes(), self.counter.to_le_bytes()].concat()
    }
}

impl ServerRoom for Hello {
    type Timer = ();

    fn on_room_start(_: &[Player], _: &mut RoomContext<Self>) -> Self {
        Hello { tick: 0, counter: START, added: None }
    }

    fn on_message(
        &mut self,
        _: Seat,
        message: Message,
        _: &mut RoomContext<Self>,
    ) -> Result<(), Refusal> {
        let (ADD, Ok(bytes)) = (message.opcode, message.bytes.try_into()) else {
            return Err("send opcode 1 with a four-byte number".into());
        };
        *self.added.get_or_insert(0) += i64::from(i32::from_le_bytes(bytes));
        Ok(())
    }

    fn on_tick(&mut self, _: Duration, ctx: &mut RoomContext<Self>) {
        self.tick = ctx.ticks();
        self.counter += self.added.take().unwrap_or(1);
        ctx.broadcast(COUNT, &self.count());
        if self.tick == LAST_TICK {
            ctx.end_room(Outcome::draw().with_details(&self.counter));
        }
    }

    fn on_catch_up(&self, _: &Viewer, out: &mut CatchUp) {
        out.send(COUNT, &self.count());
    }
}

xworld::export!(Hello);

#[cfg(test)]
mod tests;

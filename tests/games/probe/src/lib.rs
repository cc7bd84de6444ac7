//! A test room that broadcasts a line of text from each hook, and takes commands as text.
//!
//! It panics in the hook that its options name, or that `panic in HOOK` does.

mod records;

use xworld::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Probe {
    panics_in: Option<String>,
}

impl Probe {
    fn trip(&self, hook: &str) {
        assert!(self.panics_in.as_deref() != Some(hook), "as asked, in {hook}");
    }

    fn announce(&self, hook: &str, ctx: &mut RoomContext<Self>) {
        say(format!("{hook} at {} ms", ctx.now_ms()), ctx);
        self.trip(hook);
    }
}

fn say(line: String, ctx: &mut RoomContext<Probe>) {
    ctx.broadcast(0, line.as_bytes());
}

impl ServerRoom for Probe {
    type Timer = ();

    fn on_room_start(_: &[Player], ctx: &mut RoomContext<Self>) -> Self {
        let probe = Probe { panics_in: ctx.options().read().unwrap() };
        probe.announce("start", ctx);
        probe
    }

    fn on_message(
        &mut self,
        seat: Seat,
        message: Message,
        ctx: &mut RoomContext<Self>,
    ) -> Result<(), Refusal> {
        match str::from_utf8(message.bytes).unwrap() {
            "end" => ctx.end_room(Outcome::winner(seat)),
            "set timer" => ctx.set_timer((), Duration::from_millis(150)),
            "draw" => say(ctx.rng().bits().to_string(), ctx),
            "load" => records::load(seat, ctx).into_iter().for_each(|line| say(line, ctx)),
            other => self.panics_in = other.strip_prefix("panic in ").map(String::from),
        }
        self.announce("message", ctx);
        Ok(())
    }

    fn on_tick(&mut self, _: Duration, ctx: &mut RoomContext<Self>) {
        self.announce("tick", ctx);
    }

    fn on_timer(&mut self, (): (), ctx: &mut RoomContext<Self>) {
        self.announce("timer", ctx);
    }

    fn on_seat_change(&mut self, _: Seat, _: SeatChange, ctx: &mut RoomContext<Self>) {
        self.announce("seat change", ctx);
    }

    fn on_catch_up(&self, _: &Viewer, out: &mut CatchUp) {
        out.send(0, b"catch up");
        self.trip("catch up");
    }

    fn on_room_end(&mut self, ctx: &mut RoomContext<Self>) {
        self.announce("end", ctx);
    }

    fn settle(&self, _: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        records::save(saves)?;
        self.trip("settle");
        Ok(())
    }
}

xworld::export!(Probe);

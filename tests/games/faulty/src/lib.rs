//! A real-time test game that fails on request, in any way and in any hook.

mod faults;
pub mod protocol;

use protocol::{Fault, Hook, Input, LAST_TICK, View, mix};
use xworld::prelude::*;

#[derive(Default, Serialize, Deserialize)]
pub struct Faulty {
    tick: u64,
    last_tick: u64,
    #[cfg_attr(reshaped, serde(rename = "mixed"))]
    value: u64,
    migrated: bool,
    armed: Armed,
    noise_bytes: u32,
    #[serde(skip)]
    hoard: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Armed(Option<(Hook, Fault)>);

impl Armed {
    fn enter(self, hook: Hook) {
        if let Some((_, fault)) = self.0.filter(|(armed, _)| *armed == hook) {
            faults::commit(fault);
        }
    }
}

/// Encodes as a [`View`] does. The samples that `xworld build` makes up are never armed.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Tripwire(View, #[serde(skip)] Armed);

impl Serialize for Tripwire {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = self.0.serialize(serializer);
        self.1.enter(Hook::EncodeView);
        written
    }
}

impl Faulty {
    fn arm(&mut self, hook: Hook, fault: Fault, ctx: &mut Context<Self>) {
        self.armed = Armed(Some((hook, fault)));
        ctx.set_timer((), Duration::ZERO);
    }
}

impl Game for Faulty {
    type Input = Input;
    type View = Tripwire;
    type Event = u32;
    type Timer = ();

    fn start(ctx: &mut Context<Self>) -> Self {
        let mut game = Faulty { last_tick: LAST_TICK, ..Faulty::default() };
        if let Ok((hook, fault)) = ctx.options().read() {
            game.arm(hook, fault, ctx);
        }
        game.armed.enter(Hook::Start);
        game
    }

    fn apply(&mut self, _: Seat, input: Input, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        match input {
            Input::Stir(number) => self.value = mix(self.value, number.into()),
            Input::EndAt(tick) => self.last_tick = tick,
            Input::Fail(fault) => faults::commit(fault),
            Input::FailIn(hook, fault) => self.arm(hook, fault, ctx),
            Input::Hoard => self.hoard.append(&mut faults::hoard()),
            Input::Borrow { mib } => faults::borrow(mib),
            Input::Diverge => self.value = mix(self.value, std::process::id().into()),
            Input::Inflate { bytes } => self.noise_bytes = bytes,
            Input::AskPid => ctx.reply(std::process::id()),
        }
        Ok(())
    }

    fn tick(&mut self, _: Duration, ctx: &mut Context<Self>) {
        self.armed.enter(Hook::Tick);
        self.tick = ctx.ticks();
        self.value = mix(self.value, self.tick);
        if self.tick >= self.last_tick {
            ctx.end(Outcome::winner(Seat(0)).with_details(&self.value));
        }
    }

    fn view(&self, _: &Viewer) -> Tripwire {
        self.armed.enter(Hook::View);
        let noise = (0..self.noise_bytes).map(|at| mix(mix(self.value, at.into()), 0) as u8);
        let Faulty { tick, value, migrated, armed: Armed(armed), .. } = *self;
        Tripwire(View { tick, value, migrated, armed, noise: noise.collect() }, self.armed)
    }

    fn timer(&mut self, (): (), _: &mut Context<Self>) {
        self.armed.enter(Hook::Timer);
    }

    fn seat_change(&mut self, _: Seat, _: SeatChange, _: &mut Context<Self>) {
        self.armed.enter(Hook::SeatChange);
    }

    fn settle(&self, _: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        saves.update(Seat(0), "played", |played: &mut u32| *played += 1)?;
        self.armed.enter(Hook::Settle);
        Ok(())
    }

    fn migrate(old: &OldState) -> Result<Self, MigrateError> {
        #[derive(Serialize, Deserialize)]
        struct First {
            tick: u64,
            last_tick: u64,
            value: u64,
            migrated: bool,
            armed: Armed,
            noise_bytes: u32,
        }
        let First { tick, last_tick, value, armed, noise_bytes, .. } = old.read()?;
        armed.enter(Hook::Migrate);
        if let Armed(Some((Hook::RefuseToMigrate, _))) = armed {
            return Err("as asked".into());
        }
        Ok(Faulty { tick, last_tick, value, migrated: true, armed, noise_bytes, hoard: Vec::new() })
    }
}

/// It never moves, so a match that it plays has the result of an undisturbed one.
impl Bot for Faulty {
    type Memory = ();
    const DELAY: Duration = Duration::from_millis(50);

    fn bot(view: &Tripwire, _: Seat, _: &mut (), _: &mut Rng) -> Option<Input> {
        Armed(view.0.armed).enter(Hook::Bot);
        None
    }
}

xworld::export!(Faulty);

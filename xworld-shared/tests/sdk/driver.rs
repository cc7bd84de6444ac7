//! Drives a module as a host does, in this process.

use serde::de::DeserializeOwned;
use xworld_shared::abi::{AiSupport, Command, Event, Output, Progress, Report, Settlement, Setup};
use xworld_shared::module::Module;
use xworld_shared::prelude::*;
use xworld_shared::{SeatSet, codec};

/// One room of a module.
pub struct Driver<R: ServerRoom>(Module<R>);

/// What a command reported.
#[derive(Default)]
pub struct Step {
    outputs: Vec<(SeatSet, Vec<u8>)>,
    pub checksum: Option<[u8; 4]>,
    pub checkpoint: Vec<u8>,
    pub settlement: Option<Settlement>,
    /// A warning, or why the room declined or was aborted.
    pub trouble: Option<String>,
}

impl Step {
    pub fn outputs(&self) -> impl Iterator<Item = (SeatSet, Output<'_>)> {
        self.outputs.iter().map(|(to, bytes)| (*to, codec::decode(bytes).unwrap()))
    }
}

pub fn setup(players: usize, tick_rate_hz: u32) -> Setup {
    Setup {
        seed: [7; 32],
        tick_rate_hz,
        players: (0..players).map(|n| Player::human(format!("id{n}"), format!("P{n}"))).collect(),
        saved: vec![Default::default(); players],
        ..Setup::default()
    }
}

impl<R: ServerRoom> Driver<R> {
    /// A module with no room yet.
    pub fn empty() -> Self {
        Driver(Module::new(None, AiSupport::Missing))
    }

    pub fn start(module: Module<R>, setup: Setup) -> (Self, Step) {
        let mut driver = Driver(module);
        driver.restore(&[], &[]);
        let step = driver.run(&[Event::Start(setup.into())]);
        (driver, step)
    }

    pub fn restore(&mut self, checkpoint: &[u8], events: &[Event]) -> Step {
        self.command(Command::Restore { room: 0, checkpoint, events: &encode_all(events) })
    }

    pub fn adopt(&mut self, checkpoint: &[u8]) -> Step {
        self.command(Command::Adopt { room: 0, checkpoint })
    }

    pub fn run(&mut self, events: &[Event]) -> Step {
        self.run_with(events, SeatSet::NONE, false)
    }

    pub fn input(&mut self, input: &impl Serialize) -> Step {
        self.run(&[Event::Input { seat: Seat(0), opcode: 0, bytes: &codec::encode(input) }])
    }

    pub fn checkpoint(&mut self) -> Step {
        self.run_with(&[], SeatSet::NONE, true)
    }

    pub fn run_with(&mut self, events: &[Event], resync: SeatSet, checkpoint: bool) -> Step {
        self.command(Command::Run { room: 0, events: &encode_all(events), resync, checkpoint })
    }

    fn command(&mut self, command: Command) -> Step {
        let mut step = Step::default();
        for report in codec::each(self.0.run(&codec::encode(&command), &Progress::default())) {
            match report.unwrap() {
                Report::Output { to, output } => step.outputs.push((to, codec::encode(&output))),
                Report::Done { checksum, .. } => step.checksum = checksum,
                Report::Checkpoint(bytes) => step.checkpoint = bytes.into(),
                Report::Ended(settlement) => step.settlement = Some(settlement),
                Report::Warning(why)
                | Report::Declined(why)
                | Report::Aborted { reason: why, .. } => {
                    step.trouble = Some(why.into());
                }
                _ => {}
            }
        }
        step
    }
}

fn encode_all(events: &[Event]) -> Vec<u8> {
    events.iter().flat_map(codec::encode).collect()
}

/// A room whose state is any `T`. Its options hold the encoding of that value.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Holder<T>(T);

impl<T: Serialize + DeserializeOwned + 'static> ServerRoom for Holder<T> {
    type Timer = ();

    fn on_room_start(_: &[Player], ctx: &mut RoomContext<Self>) -> Self {
        let bytes: Vec<u8> = ctx.options().read().unwrap();
        Holder(codec::decode(&bytes).unwrap())
    }

    fn on_message(
        &mut self,
        _: Seat,
        _: Message,
        _: &mut RoomContext<Self>,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    fn on_catch_up(&self, _: &Viewer, out: &mut CatchUp) {
        out.send(0, &codec::encode(&self.0));
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Driver<Holder<T>> {
    pub fn holding(value: &T) -> (Self, Step) {
        let options = xworld_shared::Json::new(&codec::encode(value)).unwrap();
        Driver::start(Self::empty().0, Setup { options, ..setup(1, 0) })
    }

    pub fn held(&mut self) -> T {
        match self.run_with(&[], Seat(0).into(), false).outputs().next() {
            Some((_, Output::Message { bytes, .. })) => codec::decode(bytes).unwrap(),
            other => panic!("{other:?}"),
        }
    }
}

//! A turn-based test game whose view shows every input, timer and seat change that reached it.

pub mod protocol;

use protocol::{Event, Input, SeatView, TARGET, View, hash};
use std::sync::LazyLock;
use xworld::prelude::*;

/// Tests make further versions without compiling, by overwriting the number in the library.
const STAMP: &str = concat!("tally-version=", env!("TALLY_VERSION"));

// A filled static and a thread-local with a destructor would each outlast `dlclose`.
static BALLAST: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let (_, version) = std::hint::black_box(STAMP).split_once('=').unwrap();
    vec![version.parse().unwrap(); 1 << 18]
});
thread_local! {
    static VERSION: Box<u32> = Box::new(BALLAST[0]);
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    target: u32,
    timers_set: u32,
    timers_fired: u32,
    seats: [SeatView; 2],
}

impl Game for Tally {
    type Input = Input;
    type View = View;
    type Event = Event;
    type Timer = u32;

    fn start(ctx: &mut Context<Self>) -> Self {
        let seats = [Seat(0), Seat(1)].map(|seat| SeatView {
            played: ctx.load(seat, "played").unwrap_or_default(),
            ..SeatView::default()
        });
        Tally { target: TARGET, timers_set: 0, timers_fired: 0, seats }
    }

    fn apply(&mut self, seat: Seat, input: Input, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        assert_ne!(VERSION.with(|version| **version), protocol::BROKEN_VERSION);
        match input {
            Input::Add(_) if self.seats[seat].count >= self.target => {
                return Err("you have reached the target".into());
            }
            Input::Add(number) => {
                self.seats[seat].count += 1;
                self.seats[seat].hash = hash(self.seats[seat].hash, number);
            }
            Input::SetTarget(target) => self.target = target,
            Input::SetTimer { ms } => {
                self.timers_set += 1;
                ctx.set_timer(self.timers_set, Duration::from_millis(ms));
            }
            Input::Echo(number) => ctx.reply(Event::Echo(number)),
            Input::Refuse => return Err("as asked".into()),
            Input::Emit { count, bytes } => {
                for index in 0..count {
                    ctx.emit(Event::Blob { index, bytes: vec![index as u8; bytes as usize] });
                }
            }
            Input::AskWorker => {
                let variables = std::env::vars().map(|(name, _)| name).collect();
                ctx.reply(Event::Worker { pid: std::process::id(), variables });
            }
            Input::End => ctx.end(Outcome::winner(seat).with_details(&self.seats)),
        }
        if self.seats.iter().all(|seat| seat.count >= self.target) {
            let [first, second] = self.seats.each_ref().map(|seat| (seat.count, seat.hash));
            ctx.end(Outcome::by_score([first > second, second > first]).with_details(&self.seats));
        }
        Ok(())
    }

    fn view(&self, _: &Viewer) -> View {
        View {
            version: VERSION.with(|version| **version),
            target: self.target,
            timers_fired: self.timers_fired,
            seats: self.seats.clone(),
        }
    }

    fn timer(&mut self, _: u32, _: &mut Context<Self>) {
        self.timers_fired += 1;
    }

    fn seat_change(&mut self, seat: Seat, change: SeatChange, _: &mut Context<Self>) {
        self.seats[seat].changes.push(format!("{change:?}"));
    }

    fn settle(&self, _: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        saves.seats().try_for_each(|seat| saves.update(seat, "played", |n: &mut u32| *n += 1))
    }
}

impl Bot for Tally {
    type Memory = ();
    const DELAY: Duration = Duration::from_millis(20);

    fn bot(view: &View, seat: Seat, _: &mut (), rng: &mut Rng) -> Option<Input> {
        (view.seats[seat].count < view.target).then(|| Input::Add(rng.range(0..1000)))
    }
}

xworld::export!(Tally);

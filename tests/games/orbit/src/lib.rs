//! A chaotic game, in which a difference of one bit soon shows. Built for wasm it exports its rooms,
//! which no released game does. `tests/scripts/wasm-parity.sh` compares the two builds.

use std::collections::{BTreeMap, HashMap, HashSet};
use xworld::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
pub struct Body {
    place: [f64; 2],
    heading: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Orbit {
    bodies: BTreeMap<u32, Body>,
    visits: HashMap<(i8, i8), usize>,
    names: HashSet<String>,
    deck: Vec<usize>,
}

impl Game for Orbit {
    type Input = f32;
    type View = BTreeMap<u32, Body>;
    type Event = usize;
    /// The body that is due to appear.
    type Timer = u32;

    fn start(ctx: &mut Context<Self>) -> Self {
        ctx.set_timer(0, Duration::ZERO);
        Orbit { deck: (0..52).collect(), ..Orbit::default() }
    }

    fn apply(&mut self, _: Seat, turn: f32, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        let chosen = ctx.rng().range(0..=self.bodies.len());
        let body = self.bodies.values_mut().nth(chosen).ok_or("a miss")?;
        body.heading = math::fmodf(body.heading + math::powf(turn.abs(), 1.3), 7.0);
        ctx.rng().shuffle(&mut self.deck);
        ctx.emit(self.deck[0]);
        Ok(())
    }

    fn tick(&mut self, dt: Duration, ctx: &mut Context<Self>) {
        for Body { place: [x, y], heading } in self.bodies.values_mut() {
            let pull = math::exp(-math::hypot(*x, *y) / 9.0) + math::log(2.0 + math::sin(*x * *y));
            *heading += math::tanhf(math::atan2(*y, *x) as f32) * pull as f32;
            *x = math::fma(math::cosf(*heading).into(), 30.0 * dt.as_secs_f64(), *x * 0.99);
            *y += f64::from(math::sinf(*heading)) * pull.sqrt() + ctx.rng().unit() - 0.5;
            *self.visits.entry((*x as i8 / 4, *y as i8 / 4)).or_default() += 1;
        }
    }

    fn timer(&mut self, id: u32, ctx: &mut Context<Self>) {
        let place = [(); 2].map(|()| ctx.rng().unit() * 20.0 - 10.0);
        self.bodies.insert(id, Body { place, heading: 0.0 });
        self.bodies.retain(|other, _| other + 12 > id);
        self.names.insert(format!("{:.3}", place[0]));
        let delay = Duration::from_millis(ctx.rng().range(1..700));
        ctx.set_timer(id + 1, delay);
    }

    fn view(&self, _: &Viewer) -> Self::View {
        self.bodies.clone()
    }
}

impl Bot for Orbit {
    type Memory = ();
    const DELAY: Duration = Duration::from_millis(120);

    fn bot(view: &Self::View, _: Seat, _: &mut (), rng: &mut Rng) -> Option<f32> {
        view.values().next().map(|body| body.heading * rng.unit() as f32)
    }
}

/// The manual's examples run here, where they have the dependencies that a game has.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/games.md")]
struct Manual;

#[cfg(target_arch = "wasm32")]
mod exports {
    use std::cell::RefCell;

    type Run = Box<dyn FnMut(&[u8]) -> Vec<u8>>;

    thread_local! {
        static BUFFER: RefCell<Vec<u8>> = RefCell::default();
        static RUN: RefCell<Run> = RefCell::new({
            let mut module = xworld::module_of!(super::Orbit);
            Box::new(move |batch| module.run(batch, &Default::default()).into())
        });
    }

    /// Where the next batch goes, or where the last one's reports are.
    #[unsafe(no_mangle)]
    extern "C" fn buffer(len: usize) -> *mut u8 {
        BUFFER.with_borrow_mut(|buffer| {
            buffer.resize(len, 0);
            buffer.as_mut_ptr()
        })
    }

    /// Runs the batch, and gives the length of its reports.
    #[unsafe(no_mangle)]
    extern "C" fn run() -> usize {
        BUFFER.with_borrow_mut(|buffer| {
            *buffer = RUN.with_borrow_mut(|run| run(buffer));
            buffer.len()
        })
    }
}

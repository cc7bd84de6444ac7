//! A program of its own, because it counts every allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use xworld_shared::abi::{Command, Event, Progress, Setup};
use xworld_shared::prelude::*;
use xworld_shared::{Json, SeatSet, codec, module_of};

struct Counting(AtomicUsize);

#[global_allocator]
static HEAP: Counting = Counting(AtomicUsize::new(0));

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(start, layout) }
    }
}

/// Shows as many letters as its options say.
#[derive(Serialize, Deserialize)]
struct Banner(usize);

impl Game for Banner {
    type Input = ();
    type View = String;
    type Event = ();
    type Timer = ();

    fn start(ctx: &mut Context<Self>) -> Self {
        Banner(ctx.options().read().unwrap())
    }

    fn apply(&mut self, _: Seat, (): (), _: &mut Context<Self>) -> Result<(), Refusal> {
        Ok(())
    }

    fn view(&self, _: &Viewer) -> String {
        "x".repeat(self.0)
    }
}

#[test]
fn one_large_view_does_not_inflate_the_other_rooms() {
    const LARGE: usize = 100_000;
    let mut module = module_of!(Banner);
    let mut run = |room, event: Event| {
        let events = &codec::encode(&event);
        let run = Command::Run { room, events, resync: SeatSet::NONE, checkpoint: false };
        let create = Command::Restore { room, checkpoint: &[], events: &[] };
        let is_new = matches!(event, Event::Start(_));
        let batch = if is_new { codec::encode(&(create, run)) } else { codec::encode(&run) };
        module.run(&batch, &Progress::default());
    };
    for room in 0..100 {
        let options = Json::new(&if room == 0 { LARGE } else { 10 }).unwrap();
        let (players, saved) = (vec![Player::human("a", "A")], vec![Default::default()]);
        let setup = Setup { tick_rate_hz: 20, options, players, saved, ..Setup::default() };
        run(room, Event::Start(setup.into()));
    }
    let before = HEAP.0.load(Relaxed);
    (0..100 * 100).for_each(|turn| run(turn % 100, Event::Tick));
    let grown = HEAP.0.load(Relaxed).saturating_sub(before);
    assert!(grown < 3 * LARGE, "it grew by {grown} bytes");
}

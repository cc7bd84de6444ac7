//! The ways in which game code can go wrong.

use crate::protocol::Fault;
use std::hint::black_box;
use std::time::Duration;

const MIB: usize = 1 << 20;

pub fn commit(fault: Fault) {
    match fault {
        Fault::Panic => panic!("as asked"),
        Fault::DoublePanic => {
            let _second = PanicsWhenDropped;
            panic!("as asked");
        }
        Fault::StackOverflow => drop(black_box(recurse(0))),
        Fault::Abort => std::process::abort(),
        Fault::Exit => std::process::exit(0),
        // SAFETY: none. The crash is the purpose.
        Fault::BadPointer => unsafe {
            black_box(std::ptr::dangling_mut::<u64>()).write_volatile(1)
        },
        Fault::EndlessLoop => loop {
            black_box(());
        },
        Fault::EndlessSleep => loop {
            std::thread::sleep(Duration::from_secs(60));
        },
        // Untouched pages count towards the worker's limit, and spare the machine.
        Fault::AllocationBomb => loop {
            std::mem::forget(black_box(Vec::<u8>::with_capacity(64 * MIB)));
        },
    }
}

/// Leaves 8 to 16 MiB, which is enough for all but a large allocation.
pub fn hoard() -> Vec<Vec<u8>> {
    let chunk = || {
        let mut chunk = Vec::new();
        chunk.try_reserve_exact(8 * MIB).ok().map(|()| chunk)
    };
    // The cap is for systems on which workers have no limit.
    let mut chunks = Vec::with_capacity(512);
    chunks.extend(std::iter::from_fn(chunk).take(512));
    chunks.pop();
    chunks
}

pub fn borrow(mib: u32) {
    black_box(Vec::<u8>::with_capacity(mib as usize * MIB));
}

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("and again");
    }
}

fn recurse(depth: u64) -> Vec<u64> {
    let frame = black_box([depth; 256]);
    let mut rest = if black_box(true) { recurse(depth + 1) } else { Vec::new() };
    rest.extend(black_box(frame));
    rest
}

//! What `faulty` and its player send each other. The tests include this file by its path.

use serde::{Deserialize, Serialize};

/// The tick that ends a match, unless [`Input::EndAt`] says otherwise: two seconds in.
pub const LAST_TICK: u64 = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// Mixes a number into the running state.
    Stir(u32),
    EndAt(u64),
    /// Fails now, in the rules.
    Fail(Fault),
    /// Fails when the hook next runs. A room's options can hold the same pair, as JSON.
    FailIn(Hook, Fault),
    /// Takes all but a few MiB of the worker's memory, and keeps it while the room lasts.
    Hoard,
    /// Uses this much memory for a moment, as an innocent room might.
    Borrow {
        mib: u32,
    },
    /// Mixes the worker's process id into the state, which no restore can repeat.
    Diverge,
    /// Gives the view this many bytes of noise, all of which change each tick.
    Inflate {
        bytes: u32,
    },
    /// Replied to with the worker's process id, the game's only event.
    AskPid,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// With the message "as asked".
    Panic,
    DoublePanic,
    StackOverflow,
    Abort,
    Exit,
    BadPointer,
    EndlessLoop,
    EndlessSleep,
    AllocationBomb,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hook {
    Start,
    Tick,
    /// Arming this one sets a timer.
    Timer,
    SeatChange,
    View,
    /// Half way through the view's `Serialize`.
    EncodeView,
    Bot,
    /// After `settle` has saved.
    Settle,
    /// In a live patch from version 1, whose state has another shape than later versions'.
    Migrate,
    /// Not a fault: `migrate` returns an error.
    RefuseToMigrate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub tick: u64,
    /// Follows from the ticks and the [`Input::Stir`]s alone. The outcome's details hold its last
    /// value.
    pub value: u64,
    /// Whether `migrate` made the state.
    pub migrated: bool,
    pub armed: Option<(Hook, Fault)>,
    pub noise: Vec<u8>,
}

/// A tick mixes in its number, and [`Input::Stir`] its own, starting from 0.
pub fn mix(value: u64, number: u64) -> u64 {
    (value ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}

//! What `tally` and its players send each other. The tests include this file by its path.

use serde::{Deserialize, Serialize};

/// How many numbers each seat adds, unless [`Input::SetTarget`] says otherwise.
pub const TARGET: u32 = 20;

/// Under this number, the game panics on any input.
pub const BROKEN_VERSION: u32 = 666;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// Counts, in any turn. A seat that has reached the target is refused, and the match ends when
    /// both have. The higher count wins, then the higher hash.
    Add(u32),
    SetTarget(u32),
    /// Each of these sets a timer of its own.
    SetTimer {
        ms: u64,
    },
    /// Replied to with [`Event::Echo`].
    Echo(u32),
    /// Refused with "as asked".
    Refuse,
    /// Sends everyone `count` of [`Event::Blob`].
    Emit {
        count: u32,
        bytes: u32,
    },
    /// Replied to with [`Event::Worker`].
    AskWorker,
    /// Ends the match, with the sender as its winner.
    End,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Echo(u32),
    Blob { index: u32, bytes: Vec<u8> },
    Worker { pid: u32, variables: Vec<String> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The version of the code that made this view.
    pub version: u32,
    pub target: u32,
    pub timers_fired: u32,
    pub seats: [SeatView; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeatView {
    pub count: u32,
    /// [`hash`] of the numbers added.
    pub hash: u64,
    /// The saved count of matches, under the key "played", as the match found it.
    pub played: u32,
    /// The names of the seat's changes, such as "Joined" and "Dropped".
    pub changes: Vec<String>,
}

/// Continues a hash that starts at 0, and in which order matters.
pub fn hash(so_far: u64, number: u32) -> u64 {
    (so_far ^ (u64::from(number) + 1)).wrapping_mul(0x100_0000_01b3)
}

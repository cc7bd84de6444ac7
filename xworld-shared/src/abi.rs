//! The boundary between a host and a game's library: a batch of [`Command`]s in, a batch of
//! [`Report`]s out, as [`codec`](crate::codec) bytes. Games never use this module.
//!
//! [`Event`]s are also what journals store, so their encoding never changes within an
//! [`ABI_VERSION`](crate::ABI_VERSION): variants are only added at the end.

use crate::codec::raw;
use crate::schema::Protocol;
use crate::tables::{Compiled, Heading, sheet::Sheet};
use crate::{Json, Player, Seat, SeatChange, SeatSet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use crate::state::to_json as state_to_json;

/// What a library's exported function returns a pointer to.
#[repr(C)]
pub struct Entry {
    /// Comes first in every version, so that a host can check it before it trusts the rest.
    pub abi_version: u32,
    /// Makes the module, which lives as long as the process, and copies the release's tables.
    pub open: unsafe extern "C" fn(Bytes) -> *mut c_void,
    /// Runs a batch. The bytes that it returns last until the next call.
    pub call: unsafe extern "C" fn(*mut c_void, Bytes, &Progress) -> Bytes,
}

/// Borrowed bytes, as C sees them.
#[repr(C)]
pub struct Bytes {
    /// The first byte.
    pub start: *const u8,
    /// How many there are.
    pub len: usize,
}

/// What a module is running, in memory that the host can still read when the worker has died.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Progress {
    hooks: AtomicU32,
    /// The room's number plus one, or 0 between rooms.
    room: AtomicU32,
    events: AtomicU32,
}

impl Progress {
    /// A count that moves on each time that game code is called.
    pub fn hooks(&self) -> u32 {
        self.hooks.load(Relaxed)
    }

    /// The room that is running, and how many of the command's events it has begun.
    pub fn room(&self) -> Option<(u32, u32)> {
        Some((self.room.load(Relaxed).checked_sub(1)?, self.events.load(Relaxed)))
    }

    pub(crate) fn enter(&self, room: Option<u32>) {
        self.room.store(room.map_or(0, |room| room + 1), Relaxed);
        self.events.store(0, Relaxed);
        self.begin_hook();
    }

    pub(crate) fn begin_event(&self) {
        self.events.store(self.events.load(Relaxed) + 1, Relaxed);
    }

    pub(crate) fn begin_hook(&self) {
        self.hooks.store(self.hooks().wrapping_add(1), Relaxed);
    }
}

/// What a host asks of a module. The host numbers the rooms.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Command<'a> {
    /// Answered with [`Report::Described`].
    Describe,
    /// Gives a room its next events, and brings the viewers in `resync` up to date.
    Run {
        room: u32,
        #[serde(serialize_with = "raw")]
        events: &'a [u8],
        resync: SeatSet,
        checkpoint: bool,
    },
    /// Rebuilds a room in silence. With no checkpoint, its first event is [`Event::Start`], here
    /// or in the `Run` that follows.
    Restore {
        room: u32,
        #[serde(serialize_with = "raw")]
        checkpoint: &'a [u8],
        #[serde(serialize_with = "raw")]
        events: &'a [u8],
    },
    /// Takes over a room from another version's checkpoint. Answered with this version's
    /// [`Report::Checkpoint`], or with [`Report::Declined`].
    Adopt {
        room: u32,
        #[serde(serialize_with = "raw")]
        checkpoint: &'a [u8],
    },
    /// Forgets a room.
    Drop { room: u32 },
    /// Asks the AI for a move outside any room, for a load test. `bot` names its memory, which a
    /// `seed` starts afresh. Answered with [`Report::Room`] and perhaps [`Report::AiMove`].
    Think {
        bot: u32,
        seed: Option<u64>,
        seat: Seat,
        #[serde(serialize_with = "raw")]
        view: &'a [u8],
    },
    /// Brings spectators up to date, and keeps them so until the room is restored or adopted.
    Spectate { room: u32 },
    /// Answered with [`Report::Inspected`], and with `input`, an opcode and bytes, put into words.
    Inspect {
        room: u32,
        #[serde(borrow)]
        input: Option<(u16, &'a [u8])>,
    },
    /// Checks a sheet for each of [`Description::tables`]. Answered with [`Report::Tables`].
    CompileTables(Vec<Sheet>),
}

/// Something that happens to a room. Its state follows from its version and these alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Event<'a> {
    Start(Box<Setup>),
    /// Moves a real-time room's clock to [`tick_time_us`] of its next tick, and runs it.
    Tick,
    /// Moves a turn-based room's clock on.
    Wait {
        ms: u64,
    },
    /// A player's input. Each seat's are numbered from 1, by their order.
    Input {
        seat: Seat,
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    AiInput {
        seat: Seat,
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    Seat {
        seat: Seat,
        change: SeatChange,
    },
    /// The state's checksum at this point, which a restored room must match.
    Check([u8; 4]),
    /// Newer saved data, by seat, on which an ended room settles again.
    Resettle(Vec<SavedValues>),
    /// Ends the room from outside, with no outcome.
    Abort {
        reason: &'a str,
    },
    /// A late joiner takes a new seat, after the others.
    Join(Box<(Player, SavedValues)>),
}

/// The room's clock during tick number `tick`.
pub fn tick_time_us(tick: u64, tick_rate_hz: u32) -> u64 {
    tick * 1_000_000 / u64::from(tick_rate_hz.max(1))
}

/// One player's saved data in one game, by key.
pub type SavedValues = BTreeMap<String, Json>;

/// What a room starts from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Setup {
    pub seed: [u8; 32],
    pub tick_rate_hz: u32,
    pub mode: String,
    pub options: Json,
    pub players: Vec<Player>,
    /// By seat.
    pub saved: Vec<SavedValues>,
}

/// What a module tells its host. A room's reports lie between `Room` and `Done`.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Report<'a> {
    Room(u32),
    Output {
        to: SeatSet,
        #[serde(borrow)]
        output: Output<'a>,
    },
    /// `wake_us` is the room time at which a timer or an AI is next due.
    Done {
        checksum: Option<[u8; 4]>,
        wake_us: Option<u64>,
    },
    /// The host gives this back as an [`Event::AiInput`], so that a replay runs no AI.
    AiMove {
        seat: Seat,
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    Log(&'a str),
    Warning(&'a str),
    Checkpoint(#[serde(serialize_with = "raw")] &'a [u8]),
    /// No checkpoint could be made, or adopted. The room is unharmed.
    Declined(&'a str),
    Ended(Settlement),
    /// The room ended with no outcome, after `events` of the command's events had begun.
    Aborted {
        reason: &'a str,
        events: u32,
    },
    Described(Result<Description, String>),
    ForSpectators(#[serde(borrow)] Output<'a>),
    /// The state is for [`state_to_json`].
    Inspected {
        #[serde(serialize_with = "raw")]
        state: &'a [u8],
        input: Option<&'a str>,
    },
    Tables(Result<Compiled, String>),
}

/// What a room sends to players.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Output<'a> {
    Snapshot {
        time_ms: u64,
        #[serde(serialize_with = "raw")]
        view: &'a [u8],
    },
    Delta {
        time_ms: u64,
        #[serde(serialize_with = "raw")]
        patch: &'a [u8],
    },
    Message {
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    Reply {
        input: u32,
        opcode: u16,
        #[serde(serialize_with = "raw")]
        bytes: &'a [u8],
    },
    Refused {
        input: u32,
        reason: &'a str,
    },
}

/// All that a finished room leaves behind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Settlement {
    /// By seat, from 1.
    pub ranks: Vec<u8>,
    /// Who left before the end. The host cannot tell, as its events run on past it.
    pub forfeited: SeatSet,
    pub details: Json,
    pub saves: Vec<Save>,
}

/// A value to store for a seat's player.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Save {
    pub seat: Seat,
    pub key: String,
    pub value: Json,
}

/// What a module says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The types that its clients read and write.
    pub protocol: Protocol,
    /// Who plays its AI seats.
    pub ai: AiSupport,
    /// [`Bot::DELAY`](crate::Bot::DELAY).
    pub ai_delay_ms: u64,
    /// The tables that it needs.
    pub tables: Vec<Heading>,
    /// Whether it has been given them all.
    pub has_tables: bool,
}

/// Who plays a game's AI seats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AiSupport {
    /// Its [`Bot`](crate::Bot).
    Bot,
    /// Nobody: it is a [`Game`](crate::Game) with no `Bot`.
    Missing,
    /// It is a [`ServerRoom`](crate::ServerRoom), and plays them in its own hooks.
    OwnMessages,
}

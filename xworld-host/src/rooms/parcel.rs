//! What rooms have produced, held back until its journal records have been written.

use std::ops::Range;

use xworld_shared::abi::Output;
use xworld_shared::wire::{Presence, ServerMessage};
use xworld_shared::{Seat, SeatSet, codec};

use super::{Record, RoomKey, Transcript};
use crate::storage::{Chapter, FinishedMatch, MatchResult};

/// Its owner writes `journal`, then delivers `outputs`, then acts on `notices`.
#[derive(Default)]
pub(crate) struct Parcel {
    pub journal: Records,
    pub outputs: Outputs,
    pub notices: Vec<Notice>,
}

impl Parcel {
    pub fn is_empty(&self) -> bool {
        self.journal.0.is_empty() && self.outputs.pieces.is_empty() && self.notices.is_empty()
    }
}

/// Something for a parcel's owner to do or know.
pub(crate) enum Notice {
    /// Store this.
    Chapter(Chapter),
    /// Commit this, and call [`Rooms::committed`](super::Rooms::committed).
    Finished(RoomKey, Box<FinishedMatch>),
    /// Tell the players, and call [`Rooms::remove`](super::Rooms::remove).
    Closed(RoomKey, Box<MatchResult>),
    /// A player has come or gone.
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only a server has sessions"))]
    Seat(RoomKey, Seat, Presence),
    /// A live patch has dealt with a room.
    Patched(Box<Patched>),
}

/// What a live patch did with one room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patched {
    /// The room's match.
    pub match_id: String,
    /// The game's id.
    pub game_id: String,
    /// The version that the patch leads to.
    pub version: u32,
    /// Why the room stays on its own version. `None` if it has moved.
    pub stayed: Option<String>,
}

/// Journal records: each a room's key, a length and a [`Record`].
#[derive(Default)]
pub(crate) struct Records(pub Vec<u8>);

impl Records {
    pub fn push(&mut self, room: RoomKey, record: &Record<&Transcript>) {
        self.0.extend(room.0.to_le_bytes());
        self.0.extend([0; 4]);
        let start = self.0.len();
        codec::append(&mut self.0, record);
        let len = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&len.to_le_bytes());
    }

    #[cfg(feature = "server")]
    pub fn iter(&self) -> impl Iterator<Item = (u32, &[u8])> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let mut number = || Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?));
            let (room, len) = (number()?, number()?);
            Some((room, rest.split_off(..len as usize)?))
        })
    }
}

/// Encoded [`ServerMessage`]s and whom they are for.
#[derive(Default)]
pub(crate) struct Outputs {
    bytes: Vec<u8>,
    pieces: Vec<(RoomKey, SeatSet, Kind, Range<usize>)>,
}

/// What a delivery needs to know about a message without reading it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// No message: these seats are now in the journal, so their players can be told of them.
    Opened,
    Snapshot,
    Delta,
    /// A reply or refusal, worth sending again to a player who was cut off.
    Answer,
    Ack(u32),
    Other,
}

impl Outputs {
    pub fn push(&mut self, room: RoomKey, to: SeatSet, message: &ServerMessage) {
        let kind = match message {
            ServerMessage::Snapshot { .. } => Kind::Snapshot,
            ServerMessage::Delta { .. } => Kind::Delta,
            ServerMessage::Reply { .. } | ServerMessage::InputRefused { .. } => Kind::Answer,
            ServerMessage::Ack(number) => Kind::Ack(*number),
            _ => Kind::Other,
        };
        let start = self.bytes.len();
        codec::append(&mut self.bytes, message);
        self.pieces.push((room, to, kind, start..self.bytes.len()));
    }

    pub fn push_output(&mut self, room: RoomKey, to: SeatSet, output: Output) {
        self.push(room, to, &output.into());
    }

    pub fn push_opened(&mut self, room: RoomKey, to: SeatSet) {
        self.pieces.push((room, to, Kind::Opened, 0..0));
    }

    /// Moves all of `other` to the end of these.
    pub fn append(&mut self, other: &mut Outputs) {
        let shift = self.bytes.len();
        self.bytes.extend_from_slice(&other.bytes);
        let shifted = |(room, to, kind, at): (_, _, _, Range<usize>)| {
            (room, to, kind, at.start + shift..at.end + shift)
        };
        self.pieces.extend(other.pieces.drain(..).map(shifted));
        other.bytes.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = (RoomKey, SeatSet, Kind, &[u8])> {
        self.pieces.iter().map(|(room, to, kind, at)| (*room, *to, *kind, &self.bytes[at.clone()]))
    }

    /// The bytes of all the messages, each counted once.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.pieces.clear();
    }
}

//! What rooms produce, as values.

use std::sync::Arc;

use xworld_shared::wire::ServerMessage;
use xworld_shared::{Seat, SeatSet, delta};

use crate::Patched;
use crate::storage::MatchResult;

/// Something that came out of a room.
#[derive(Clone, Debug, PartialEq)]
pub struct RoomOutput {
    /// The room's id.
    pub room: Arc<str>,
    /// What it was.
    pub kind: OutputKind,
}

/// What can come out of a room. A game's views and events are read with [`decode`](crate::codec::decode).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum OutputKind {
    /// A room's message or reply, or a game's event.
    Message { to: SeatSet, opcode: u16, bytes: Vec<u8> },
    /// A whole view, which has changed.
    View { to: SeatSet, bytes: Arc<[u8]> },
    /// The rules turned down the seat's input of this number, counting from 1.
    Refused { seat: Seat, input: u32, reason: String },
    /// A live patch has moved the room, or left it.
    Patched(Patched),
    /// The room is gone, and this is in storage.
    Ended(MatchResult),
}

/// A room's id, and the view that each seat was last sent.
pub(super) struct Audience {
    pub id: Arc<str>,
    pub views: Vec<Arc<[u8]>>,
}

impl Audience {
    pub fn read(&mut self, to: SeatSet, message: ServerMessage) -> Option<OutputKind> {
        let first = to.iter().next()?;
        let bytes: Arc<[u8]> = match message {
            ServerMessage::Message { opcode, bytes }
            | ServerMessage::Reply { opcode, bytes, .. } => {
                return Some(OutputKind::Message { to, opcode, bytes: bytes.into() });
            }
            ServerMessage::InputRefused { input, reason } => {
                return Some(OutputKind::Refused { seat: first, input, reason: reason.into() });
            }
            ServerMessage::Snapshot { view, .. } => view.into(),
            ServerMessage::Delta { patch, .. } => {
                let mut view = Vec::new();
                delta::apply(self.views.get(first.index())?, patch, &mut view).ok()?;
                view.into()
            }
            _ => return None,
        };
        let seats = self.views.iter_mut().zip(Seat::first(Seat::LIMIT));
        seats.filter(|(_, seat)| to.contains(*seat)).for_each(|(view, _)| *view = bytes.clone());
        Some(OutputKind::View { to, bytes })
    }
}

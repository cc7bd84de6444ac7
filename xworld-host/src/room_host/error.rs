//! How a call can fail.

use std::io;

use xworld_shared::Seat;
use xworld_shared::wire::MAX_INPUT_BYTES;

use crate::storage::StorageError;

/// Why a [`RoomHost`](super::RoomHost) did not do as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum RoomError {
    #[error("no version of `{0}` is on offer")]
    UnknownGame(String),
    #[error("there is no room `{0}`")]
    UnknownRoom(String),
    #[error("the room id `{0}` is taken")]
    DuplicateRoom(String),
    #[error("`{game}` has no mode `{mode}`")]
    UnknownMode { game: String, mode: String },
    #[error("`{game}` is for {fewest}{} players, not {given}", if most > fewest { format!(" to {most}") } else { String::new() })]
    PlayerCount { game: String, fewest: u8, most: u8, given: usize },
    #[error("the player in seat {} must be on one of the mode's {teams} teams, or on none if it has none", seat.0)]
    Team { seat: Seat, teams: u8 },
    #[error("the room `{0}` has ended, or has used all its seats")]
    NoSeat(String),
    #[error("the player `{0}` has two seats")]
    DuplicatePlayer(String),
    #[error("seat {} of the room `{room}` has no connected player", seat.0)]
    NoPlayer { room: String, seat: Seat },
    #[error("a message can have at most {MAX_INPUT_BYTES} bytes, and this one has {0}")]
    TooLarge(usize),
    #[error("the room `{room}` did not start: {reason}")]
    StartFailed { room: String, reason: String },
    /// Nothing is lost: the next call tries again.
    #[error("storage failed: {0}")]
    Storage(#[from] StorageError),
    #[error("the operating system refused: {0}")]
    Io(#[from] io::Error),
}

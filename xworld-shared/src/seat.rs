//! Who is in a room.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::cell::Cell;
use std::ops::{Index, IndexMut};

/// A place in a room, counted from 0. It indexes arrays, slices and vectors.
///
/// ```
/// # use xworld_shared::Seat;
/// let mut wins = [0, 0];
/// wins[Seat(1)] += 1;
/// assert_eq!(wins, [0, 1]);
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Seat(pub u8);

impl Seat {
    /// The most seats that a room can have.
    pub const LIMIT: usize = 128;

    /// The seat's number, as an index.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The first `count` seats.
    pub fn first(count: usize) -> impl Iterator<Item = Seat> + use<> {
        (0..count.min(Self::LIMIT) as u8).map(Seat)
    }
}

macro_rules! index_by_seat {
    ($($list:ty),*) => {$(
        impl<T> Index<Seat> for $list {
            type Output = T;
            fn index(&self, seat: Seat) -> &T {
                &self[seat.index()]
            }
        }
        impl<T> IndexMut<Seat> for $list {
            fn index_mut(&mut self, seat: Seat) -> &mut T {
                &mut self[seat.index()]
            }
        }
    )*};
}
index_by_seat!([T], Vec<T>);

/// Some of a room's seats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeatSet(u128);

impl SeatSet {
    /// No seats.
    pub const NONE: SeatSet = SeatSet(0);

    /// Whether the set has no seats.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `seat` is in the set.
    pub fn contains(self, seat: Seat) -> bool {
        self.0 & SeatSet::from(seat).0 != 0
    }

    /// Puts `seat` in the set or takes it out.
    pub fn set(&mut self, seat: Seat, member: bool) {
        let bit = SeatSet::from(seat).0;
        self.0 = if member { self.0 | bit } else { self.0 & !bit };
    }

    /// The seats of either set.
    pub fn or(self, other: SeatSet) -> SeatSet {
        SeatSet(self.0 | other.0)
    }

    /// The seats of both sets.
    pub fn and(self, other: SeatSet) -> SeatSet {
        SeatSet(self.0 & other.0)
    }

    /// The seats that `other` lacks.
    pub fn without(self, other: SeatSet) -> SeatSet {
        SeatSet(self.0 & !other.0)
    }

    /// The seats, in order.
    pub fn iter(self) -> impl Iterator<Item = Seat> + use<> {
        let mut bits = self.0;
        std::iter::from_fn(move || {
            let seat = (bits != 0).then(|| Seat(bits.trailing_zeros() as u8));
            bits &= bits.wrapping_sub(1);
            seat
        })
    }
}

impl From<Seat> for SeatSet {
    fn from(seat: Seat) -> SeatSet {
        SeatSet(1u128.checked_shl(seat.0.into()).unwrap_or(0))
    }
}

impl FromIterator<Seat> for SeatSet {
    fn from_iter<I: IntoIterator<Item = Seat>>(seats: I) -> SeatSet {
        seats.into_iter().map(SeatSet::from).fold(SeatSet::NONE, SeatSet::or)
    }
}

/// Whoever a seat was given to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Player {
    /// The account's id. It is empty for an AI.
    pub id: String,
    /// The name that others see.
    pub name: String,
    /// Whether the seat was filled with the game's AI.
    pub ai: bool,
    /// Their team, from 0, if the mode has teams.
    pub team: Option<u8>,
    /// What the client sent when it joined, such as a chosen character. Players can forge it.
    pub payload: Json,
    /// What the server's authenticator vouches for.
    pub attributes: Json,
}

impl Player {
    /// A person, with no payload or attributes.
    pub fn human(id: impl Into<String>, name: impl Into<String>) -> Player {
        Player { id: id.into(), name: name.into(), ..Player::default() }
    }

    /// The game's AI.
    pub fn ai() -> Player {
        Player { name: "AI".into(), ai: true, ..Player::default() }
    }

    /// The same player, on a team.
    pub fn on_team(self, team: impl Into<Option<u8>>) -> Player {
        Player { team: team.into(), ..self }
    }
}

/// JSON text, which the platform passes on without knowing its type. The default is `null`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Json(String);

impl Json {
    /// Writes `value` as JSON.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> Result<Json, serde_json::Error> {
        serde_json::to_string(value).map(Json)
    }

    /// Checks that `text` is JSON. Empty text is `null`.
    pub fn parse(text: &str) -> Result<Json, serde_json::Error> {
        let json = Json(text.into());
        json.read::<serde::de::IgnoredAny>().map(|_| json)
    }

    /// Text from a server, which whoever reads it will check.
    pub(crate) fn unchecked(text: &str) -> Json {
        Json(text.into())
    }

    /// Reads the value as a `T`. Ask for an `Option` where there may be none.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.as_str())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        if self.0.is_empty() { "null" } else { &self.0 }
    }
}

/// What happened to a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SeatChange {
    /// The seat was filled. This follows the room's start for each seat, and comes for a late joiner.
    Joined,
    /// The player's connection is gone. The seat is held for them.
    Dropped,
    /// The player is back, and has the seat again if the AI took it over.
    Returned,
    /// The AI now plays for an absent player.
    AiTookOver,
    /// The player quit or stayed away too long, and cannot return.
    Left,
}

/// Who a view is for.
///
/// A view that never asks is the same for everyone, and is then made only once.
#[derive(Debug)]
pub struct Viewer {
    seat: Option<Seat>,
    asked: Cell<bool>,
}

impl Viewer {
    /// The player in `seat`, or a spectator.
    pub fn new(seat: impl Into<Option<Seat>>) -> Viewer {
        Viewer { seat: seat.into(), asked: Cell::new(false) }
    }

    /// The viewer's seat. A spectator has none.
    pub fn seat(&self) -> Option<Seat> {
        self.asked.set(true);
        self.seat
    }

    /// Whether the viewer sits in `seat`.
    pub fn is(&self, seat: Seat) -> bool {
        self.seat() == Some(seat)
    }

    pub(crate) fn was_asked(&self) -> bool {
        self.asked.get()
    }
}

//! The lower of the two traits that a game can implement: its own messages, as bytes.

use crate::abi::{Output, Report};
use crate::schema::{Protocol, SchemaError};
use crate::tables::Tables;
use crate::{BaseContext, MigrateError, OldState, Outcome, Player, SaveError, Saves};
use crate::{Seat, SeatChange, Viewer, codec};
use serde::{Serialize, de::DeserializeOwned};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

/// A room that sends and receives its own messages. Most games want [`Game`](crate::Game).
///
/// The implementing type is the room's state. Every hook must depend only on that state, its
/// arguments and the context, because a room is restored by running its hooks again.
///
/// ```
/// # use xworld_shared::prelude::*;
/// #[derive(Serialize, Deserialize)]
/// struct Echo;
///
/// impl ServerRoom for Echo {
///     type Timer = ();
///
///     fn on_room_start(_: &[Player], _: &mut RoomContext<Self>) -> Self {
///         Echo
///     }
///
///     fn on_message(
///         &mut self,
///         _: Seat,
///         message: Message,
///         ctx: &mut RoomContext<Self>,
///     ) -> Result<(), Refusal> {
///         ctx.broadcast(message.opcode, message.bytes);
///         Ok(())
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait ServerRoom: Serialize + DeserializeOwned + 'static {
    /// What tells the room's timers apart; `()` if it has one or none.
    type Timer: Serialize + DeserializeOwned + PartialEq;

    /// Makes the state.
    fn on_room_start(players: &[Player], ctx: &mut RoomContext<Self>) -> Self;

    /// Handles a player's message. A refusal reaches only the sender, and undoes nothing.
    fn on_message(
        &mut self,
        player: Seat,
        message: Message,
        ctx: &mut RoomContext<Self>,
    ) -> Result<(), Refusal>;

    /// Runs at the game's tick rate. The clock has already moved on by `dt`.
    fn on_tick(&mut self, dt: Duration, ctx: &mut RoomContext<Self>) {}

    /// Runs when a timer is due.
    fn on_timer(&mut self, timer: Self::Timer, ctx: &mut RoomContext<Self>) {}

    /// Runs when a player comes or goes.
    fn on_seat_change(&mut self, seat: Seat, change: SeatChange, ctx: &mut RoomContext<Self>) {}

    /// Brings a returning viewer up to date. Messages sent while they were away are not kept.
    fn on_catch_up(&self, viewer: &Viewer, out: &mut CatchUp) {}

    /// Runs once when the room ends, also after another hook has panicked.
    fn on_room_end(&mut self, ctx: &mut RoomContext<Self>) {}

    /// As [`Game::settle`](crate::Game::settle).
    fn settle(&self, outcome: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        Ok(())
    }

    /// As [`Game::migrate`](crate::Game::migrate).
    fn migrate(old: &OldState) -> Result<Self, MigrateError> {
        old.read()
    }

    /// Encodes what `viewer` sees, if the room has views for the platform to keep in step.
    #[doc(hidden)]
    fn write_view(&self, viewer: &Viewer, out: &mut Vec<u8>) -> bool {
        false
    }

    /// The types of the room's messages, if it has any.
    #[doc(hidden)]
    fn protocol(tables: Tables) -> Result<Protocol, SchemaError> {
        Ok(Protocol::of_tables(tables, Default::default()))
    }

    /// A message, as a person would read it.
    #[doc(hidden)]
    fn describe_input(opcode: u16, bytes: &[u8]) -> String {
        format!("{bytes:?} with opcode {opcode}")
    }
}

/// A message between a room and a player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    /// What kind of message it is. The game chooses the numbers.
    pub opcode: u16,
    /// The content.
    pub bytes: &'a [u8],
}

/// Why the rules turned an input down. Make one from text: `Err("not your turn".into())`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(pub String);

impl<T: Into<String>> From<T> for Refusal {
    fn from(reason: T) -> Refusal {
        Refusal(reason.into())
    }
}

/// What a [`ServerRoom`]'s hooks can do, beyond what is in [`BaseContext`].
pub struct RoomContext<'a, R: ServerRoom>(pub(crate) &'a mut BaseContext<R::Timer>);

impl<R: ServerRoom> RoomContext<'_, R> {
    /// Sends a message to everyone who is connected.
    pub fn broadcast(&mut self, opcode: u16, bytes: &[u8]) {
        self.0.send_to_all(opcode, bytes);
    }

    /// Sends a message to one player.
    pub fn send_to(&mut self, seat: Seat, opcode: u16, bytes: &[u8]) {
        self.0.send(seat.into(), opcode, bytes);
    }

    /// Answers the message that is being handled.
    ///
    /// # Panics
    /// Outside [`ServerRoom::on_message`].
    pub fn reply(&mut self, opcode: u16, bytes: &[u8]) {
        self.0.answer(opcode, bytes);
    }

    /// Ends the room when the running hook returns. If called twice, the first outcome stands.
    pub fn end_room(&mut self, outcome: Outcome) {
        self.0.finish(outcome);
    }
}

impl<R: ServerRoom> Deref for RoomContext<'_, R> {
    type Target = BaseContext<R::Timer>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl<R: ServerRoom> DerefMut for RoomContext<'_, R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

/// The way to a viewer who is being brought up to date.
pub struct CatchUp<'a> {
    /// None for spectators.
    pub(crate) seat: Option<Seat>,
    pub(crate) reports: &'a mut Vec<u8>,
}

impl CatchUp<'_> {
    /// Sends the viewer a message.
    pub fn send(&mut self, opcode: u16, bytes: &[u8]) {
        let output = Output::Message { opcode, bytes };
        let report = match self.seat {
            Some(seat) => Report::Output { to: seat.into(), output },
            None => Report::ForSpectators(output),
        };
        codec::append(self.reports, &report);
    }
}

//! The XWorld SDK: what every game compiles, for the server and for players.
//!
//! Implement [`Game`] (and [`Bot`], for an AI), or the lower [`ServerRoom`], and name the type in
//! [`export!`]. This crate has no I/O, clock or threads: time and input arrive as arguments.
//!
//! ```
//! # extern crate xworld_shared as xworld;
//! use xworld::prelude::*;
//!
//! /// Whoever takes the last stick wins.
//! #[derive(Serialize, Deserialize)]
//! struct Nim {
//!     sticks: u8,
//!     turn: Seat,
//! }
//!
//! impl Game for Nim {
//!     type Input = u8;
//!     type View = (u8, Seat);
//!     type Event = ();
//!     type Timer = ();
//!
//!     fn start(_: &mut Context<Self>) -> Self {
//!         Nim { sticks: 4, turn: Seat(0) }
//!     }
//!
//!     fn apply(&mut self, seat: Seat, take: u8, ctx: &mut Context<Self>) -> Result<(), Refusal> {
//!         if seat != self.turn || !(1..=self.sticks.min(3)).contains(&take) {
//!             return Err("take one to three sticks, on your turn".into());
//!         }
//!         (self.sticks, self.turn) = (self.sticks - take, Seat(1 - seat.0));
//!         if self.sticks == 0 {
//!             ctx.end(Outcome::winner(seat));
//!         }
//!         Ok(())
//!     }
//!
//!     fn view(&self, _: &Viewer) -> (u8, Seat) {
//!         (self.sticks, self.turn)
//!     }
//! }
//!
//! xworld::export!(Nim);
//!
//! let mut game = xworld::testing::Match::<Nim>::new(2);
//! game.send(Seat(0), 1).unwrap();
//! game.send(Seat(1), 3).unwrap();
//! assert_eq!(game.ranks(), Some(vec![2, 1]));
//! ```

#![warn(missing_docs)]

pub mod abi;
pub mod client;
pub mod codec;
mod context;
pub mod delta;
#[doc(hidden)]
pub mod export;
pub mod files;
mod game;
pub mod lobby;
pub mod module;
mod outcome;
mod rng;
mod room;
mod saves;
pub mod schema;
mod seat;
mod state;
pub mod tables;
pub mod testing;
pub mod wire;

pub use context::BaseContext;
pub use game::{Bot, Context, Game};
pub use outcome::Outcome;
pub use rng::{Integer, Rng};
pub use room::{CatchUp, Message, Refusal, RoomContext, ServerRoom};
pub use saves::{SaveError, Saves};
pub use seat::{Json, Player, Seat, SeatChange, SeatSet, Viewer};
pub use state::{MigrateError, OldState};
pub use tables::{Id, Row};

/// Maths that gives the same bits on every machine, which std's `sin`, `exp` and `powf` do not.
///
/// The names are C's: `math::sin` takes an `f64` and `math::sinf` an `f32`.
pub use libm as math;

/// The version of the boundary between a host and a game's library. They must agree on it.
pub const ABI_VERSION: u32 = 1;

/// The id of the only mode of a game that names none.
pub const DEFAULT_MODE: &str = "default";

/// The version of XWorld that this SDK belongs to.
pub const FRAMEWORK_VERSION: &str = env!("CARGO_PKG_VERSION");

/// What most games import.
pub mod prelude {
    pub use crate::{
        Bot, CatchUp, Context, Game, Id, Message, MigrateError, OldState, Outcome, Player, Refusal,
        Rng, RoomContext, Row, SaveError, Saves, Seat, SeatChange, ServerRoom, Viewer, math,
    };
    pub use serde::{Deserialize, Serialize};
    pub use std::time::Duration;
}

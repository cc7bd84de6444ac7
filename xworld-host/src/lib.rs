//! The XWorld game server, as a library. Use it at one of three levels:
//!
//! 1. A [`Registry`] and a [`RoomHost`]: rooms with no network, no async runtime and a clock that
//!    you move. This needs none of the crate's features.
//! 2. The whole server, from `Server::builder`, with your own authenticator and storage if you like.
//! 3. `Server::router`, mounted in an axum application of your own.
//!
//! Games run in worker processes, which are your own executable started again and caught before
//! its `main`. That needs no set-up. The library logs through `tracing`, and never prints.

#![warn(missing_docs)]

#[cfg(feature = "server")]
mod journal;
mod offer;
#[cfg_attr(all(target_os = "linux", not(xworld_portable)), path = "os/linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(xworld_portable))), path = "os/portable.rs")]
mod os;
pub mod package;
#[cfg(feature = "playground")]
pub mod playground;
mod registry;
mod room_host;
mod rooms;
#[cfg(feature = "server")]
pub mod server;
pub mod storage;
mod worker;

pub use offer::Offer;
pub use registry::{LoadError, Module, Registry};
pub use room_host::{OutputKind, RoomError, RoomHost, RoomOutput, RoomSpec};
pub use rooms::Patched;
pub use worker::{BotMove, Bots, WorkerError, WorkerOptions, compile_tables, describe};
pub use xworld_shared::{Json, Player, Seat, SeatSet, codec};

/// Bytes from the operating system's generator.
fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(bytes)
}

fn unix_time_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

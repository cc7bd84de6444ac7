//! The native XWorld client: sockets and TLS around the [`Session`] that browsers also run.
//!
//! A [`Client`] is one player, and a [`Fleet`] is many on one thread. Both reconnect by themselves,
//! need no async runtime and start no thread. A [`Downloader`] fetches a release's assets.
//!
//! ```no_run
//! use std::time::Duration;
//! use xworld_client::{Client, Endpoint, Event};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut client = Client::new(Endpoint::new("http://127.0.0.1:7350")?, "Player", "")?;
//! client.queue("hello", 1);
//! while let Some(event) = client.next_event(Duration::from_secs(30))? {
//!     match event {
//!         Event::Seated { .. } => drop(client.send(1, &5i32.to_le_bytes())?),
//!         Event::Ended { ending, .. } => return Ok(println!("{ending:?}")),
//!         _ => {}
//!     }
//! }
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod client;
mod downloads;
mod endpoint;
mod fleet;
mod socket;

pub use client::Client;
pub use downloads::{DownloadError, Downloader, Loaded, Release};
pub use endpoint::{Endpoint, EndpointError};
pub use fleet::Fleet;
pub use xworld_shared::client::{Event, InputId, RequestId, SendError, Session};
pub use xworld_shared::files::FileEntry;
pub use xworld_shared::lobby;
pub use xworld_shared::wire::{Ending, MatchInfo, Presence, Progress, SeatInfo, WaitReason, code};

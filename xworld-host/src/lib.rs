//! The XWorld server.

pub mod package;
mod registry;
mod worker;

pub use registry::{LoadError, Module, Registry};
pub use worker::{BotMove, Bots, WorkerError, WorkerOptions, describe};

/// Bytes from the operating system's generator.
fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(bytes)
}

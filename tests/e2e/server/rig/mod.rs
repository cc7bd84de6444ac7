//! Servers and players for the server's tests and its benchmark.

mod crowd;
mod player;
mod process;
mod relay;
mod site;

pub use crowd::Crowd;
pub use player::Player;
pub use process::Process;
pub use relay::Relay;
pub use site::{ADMIN_TOKEN, Hosted, Site, faulty_with, tally_with};

use std::time::{Duration, Instant};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

//! Where a server says no.

use std::time::Duration;

use super::allowance::Rate;

/// A server's limits. Those for one address treat an IPv6 /64 as one, and spare loopback.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The most WebSockets at once, and the most HTTP connections. The default is 100,000.
    pub connections: usize,
    /// The same for one address. The default is 10,000.
    pub connections_per_address: usize,
    /// For a TLS handshake, for HTTP headers, and for signing in. The default is 10 s each.
    pub handshake: Duration,
    /// A connection that has been silent for this long is closed. The default is 25 s.
    pub silence: Duration,
    /// One connection's messages, where each 4 KiB counts as one more. The default is 300 a second.
    pub messages: Rate,
    /// One connection's requests to the lobby. The default is 20 a second.
    pub requests: Rate,
    /// One address's new guests. The default is 10,000 at once, and then 5 a second.
    pub new_guests_per_address: Rate,
    /// One player's wrong room codes. The default is 10 at once, and then 10 a minute.
    pub guesses: Rate,
    /// One address's wrong room codes. The default is 500 at once, and then 2 a second.
    pub guesses_per_address: Rate,
    /// One address's pages of leaderboards and history, and rematches. The default is 100 a second.
    pub pages_per_address: Rate,
    /// One address's new waiting rooms. The default is 1,000 at once, and then 10 a second.
    pub new_rooms_per_address: Rate,
    /// The most players in all queues. The default is 100,000.
    pub tickets: usize,
    /// The most waiting rooms. The default is 100,000.
    pub waiting_rooms: usize,
    /// With less than this free on the data folder's disk, no match starts, so that the running
    /// ones can finish. The default is 256 MiB, of which SQLite's log can take half.
    pub free_disk_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            connections: 100_000,
            connections_per_address: 10_000,
            handshake: Duration::from_secs(10),
            silence: Duration::from_secs(25),
            messages: Rate::per_second(300).with_burst(600),
            requests: Rate::per_second(20).with_burst(100),
            new_guests_per_address: Rate::per_second(5).with_burst(10_000),
            guesses: Rate::per_minute(10),
            guesses_per_address: Rate::per_second(2).with_burst(500),
            pages_per_address: Rate::per_second(100).with_burst(1000),
            new_rooms_per_address: Rate::per_second(10).with_burst(1000),
            tickets: 100_000,
            waiting_rooms: 100_000,
            free_disk_bytes: 256 << 20,
        }
    }
}

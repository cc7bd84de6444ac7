//! Measures `xworld run` against its targets for updates, faults and restarts. Linux only.
//!
//! `cargo bench -p xworld-cli --bench server [-- [PART]... [--small]]`. The parts are `idle`,
//! `publish`, `upload`, `canary`, `kills`, `restore`, `patch`, `faults`, `returns` and `stop`.
//! `--small` only shows that they work.

#[cfg(target_os = "linux")]
#[path = "server/audience.rs"]
mod audience;
#[cfg(target_os = "linux")]
#[path = "server/parts.rs"]
mod parts;
#[cfg(target_os = "linux")]
#[path = "server/releases.rs"]
mod releases;
#[cfg(target_os = "linux")]
#[path = "../tests/e2e/server/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod rig;
#[cfg(target_os = "linux")]
#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

fn main() {
    // `cargo test --all-targets` also runs this program, without the flag.
    if std::env::args().any(|arg| arg == "--bench") {
        #[cfg(target_os = "linux")]
        parts::run(&Vec::from_iter(std::env::args().skip(1)));
        #[cfg(not(target_os = "linux"))]
        eprintln!("this benchmark reads `/proc`, so it needs Linux");
    }
}

//! The SDK, through what it exports. They are one program so that it is linked once.

mod checksums;
mod deltas;
mod driver;
mod formats;
mod migration;
mod playing;
mod playtests;
mod resuming;
mod rng;
mod saves;
mod schema;
mod session;
mod views;

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run.
fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

//! Progress on stderr, lined up with cargo's, whose output comes in between.

use std::fmt::Display;
use std::io::{self, Write};

/// Says what is being done, or has been.
pub fn status(verb: &str, what: impl Display) {
    // Progress that nobody can read is no reason to stop.
    writeln!(io::stderr(), "{verb:>12} {what}").ok();
}

/// A number of bytes, as a person would say it.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.0} KB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

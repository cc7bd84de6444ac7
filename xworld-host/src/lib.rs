//! The XWorld server.

pub mod package;

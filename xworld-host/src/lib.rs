//! The XWorld server.

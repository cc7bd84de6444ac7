//! Tests that cross crates, through the `xworld` binary. They are one program so that it is linked
//! once and each game is built once.

mod authoring;
mod lobby;
mod packages;
mod rooms;
#[cfg(unix)]
mod server;
mod sheets;
mod support;

//! The whole server, with compiled games, real sockets and SQLite.

mod backend;
mod commands;
mod config;
mod faults;
mod gateway;
mod hosting;
mod patches;
mod players;
mod restarts;
mod rig;
mod sessions;
mod storage;
mod updates;
mod webhooks;

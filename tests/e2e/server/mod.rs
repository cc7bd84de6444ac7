//! The whole server, with compiled games, real sockets and SQLite.

mod backend;
mod channels;
mod commands;
mod config;
mod delivery;
mod faults;
mod gateway;
mod hosting;
mod patches;
mod players;
mod publishing;
mod restarts;
mod rig;
mod sessions;
mod storage;
mod updates;
mod webhooks;

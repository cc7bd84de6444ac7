//! `Registry` and `RoomHost`, with compiled games and a clock that the tests move.

mod faults;
mod hooks;
mod loading;
mod patches;
mod saves;
mod seats;
mod stage;
mod storage;
mod tables;
mod versions;
#[cfg(target_os = "linux")]
mod workers;

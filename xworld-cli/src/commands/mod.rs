//! One module a command, each with its `Args` and its `run`.

pub mod bots;
pub mod build;
pub mod channels;
pub mod clean;
pub mod demo;
pub mod dev;
pub mod keygen;
pub mod new;
pub mod pack;
pub mod publish;
pub mod releases;
pub mod run;
pub mod sign;
pub mod status;
pub mod verify;

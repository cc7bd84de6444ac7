//! One module a command, each with its `Args` and its `run`.

pub mod build;
pub mod demo;
pub mod keygen;
pub mod new;
pub mod pack;
pub mod publish;
pub mod sign;
pub mod verify;

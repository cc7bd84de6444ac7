//! What the tests share.

pub mod cli;
pub mod games;
pub mod workbook;

//! The XWorld SDK.

/// The version of the boundary between a host and a game's library.
pub const ABI_VERSION: u32 = 1;
/// The version of XWorld.
pub const FRAMEWORK_VERSION: &str = "0.1.0";

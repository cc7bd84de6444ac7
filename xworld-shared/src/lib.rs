//! The XWorld SDK.

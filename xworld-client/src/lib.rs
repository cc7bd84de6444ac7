//! The native XWorld client.

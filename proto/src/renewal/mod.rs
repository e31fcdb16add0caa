//! Renewals: new keys for a leaf and the nodes above it, within one epoch.
//!
//! Everybody follows their signed headers, and nobody opens them before the next commit. By then
//! later renewals have replaced most of their nodes, so a member needs at most one share a level.

mod renewed;
mod renewers;

pub use renewed::Renewed;
pub use renewers::Renewers;

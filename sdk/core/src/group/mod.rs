//! One member's view of one group: a state machine without I/O.
//!
//! Callers supply log entries, the time and randomness. Only entries of the log move a group on:
//! making a commit, a renewal or a message leaves it where it is, and a rejected entry changes nothing.

mod chains;
mod commit;
mod keys;
mod message;
mod path;
mod profile;
mod receive;
mod renewal;
mod resent;
mod saved;
mod schedule;
mod signal;
mod state;
#[cfg(test)]
mod tests;
mod welcome;

pub use commit::{CommitError, Proposal};
pub use keys::{NeededKeys, PublicKeys};
pub(crate) use message::Authentic;
pub use message::{Opened, Unreadable};
pub use profile::ProfileKeys;
pub use receive::{Applied, Author};
pub use renewal::COVER_WITHIN;
pub use saved::SavedRow;
pub use state::{Group, Identity};
pub use welcome::{Joined, PackageSecrets, VerifiedWelcome};

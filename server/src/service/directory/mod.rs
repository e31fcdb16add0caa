//! Accounts, their devices and their key packages.

mod accounts;
mod arrivals;
mod deletion;
mod invites;
mod journal;
mod key_log;
mod keys;
mod packages;
mod revocation;
mod status;

pub(super) use revocation::Announcer;

//! Accounts, their devices and their key packages.

mod accounts;
mod arrivals;
mod deletion;
mod invites;
mod packages;
mod revocation;
mod standing;

pub(super) use revocation::Announcer;

//! Workloads that measure what a group's operations cost its members. Each gets new accounts and a
//! new group at each size.

mod chat;
mod group;
mod growth;
mod membership;
mod updates;

pub(super) use chat::steady as chat;
pub(super) use growth::growth;
pub(super) use membership::{churn, mass_join};
pub(super) use updates::{absence, everybody as everybody_updates, one as one_update};

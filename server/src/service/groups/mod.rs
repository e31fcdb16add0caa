//! The calls that write to a group's log, or read its public state.
//!
//! A submission is first checked alone (`submission`). It then waits for its group's `writer`,
//! which checks a batch of submissions against the group (`staging`, `commit`, `renewal`, `knock`)
//! and stores it.

mod commit;
mod knock;
mod renewal;
mod replay;
mod signal;
mod staging;
mod state;
mod submission;
mod writer;

pub(super) use state::lacks;

//! What runs behind a client. The `worker` owns the device, and `tasks` keeps a `session` with the
//! relay, moves attachments and erases what is due.

mod backoff;
mod links;
mod session;
mod shared;
mod state;
mod tasks;
pub(crate) mod transfers;
mod waiters;
mod worker;

pub(crate) use shared::Shared;
pub(crate) use tasks::run;

//! From what a user asks to the relay: `actions` and `posts` wait in the `outbox`, the `planner`
//! picks one, `submissions` makes a call of it, and `replies` takes the answer.

pub(super) mod actions;
mod adding;
mod arrivals;
pub(super) mod idempotency;
pub(super) mod outbox;
pub(super) mod planner;
pub(super) mod posts;
pub(super) mod replies;
mod submissions;
pub(super) mod uploads;

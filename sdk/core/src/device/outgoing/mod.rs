//! From what a user asks to the relay. `requests` and `posts` check it and put it in the outbox.
//! `duties` says what each conversation needs next, and `updates` when that is a new leaf key. The
//! `planner` starts it in all of them.
//! `commits`, `adding` and `messages` make the calls, `replies` takes the answers, and `endings`
//! takes an intent out of the outbox.

mod adding;
mod commits;
mod duties;
mod endings;
mod messages;
mod planner;
mod posts;
mod replies;
mod requests;
#[cfg(feature = "testing")]
mod stand_in;
mod updates;

pub use posts::Posted;
pub use requests::GroupChange;
#[cfg(feature = "testing")]
pub use stand_in::{KeyChange, StandIn};

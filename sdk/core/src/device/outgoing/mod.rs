//! From what a user asks to the relay. `requests` and `posts` check it and put it in the outbox.
//! `duties` says what each conversation needs next, and the `planner` starts that in all of them.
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

pub use posts::Posted;
pub use requests::GroupChange;

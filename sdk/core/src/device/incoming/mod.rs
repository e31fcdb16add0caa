//! From what the relay delivers to the history: `inbox` takes the stream, `joining` its welcomes
//! and `entries` each log, which holds `commits` and `messages` with their `content`.

mod commits;
mod content;
mod entries;
mod inbox;
mod joining;
mod messages;
mod renewals;
mod undecoded;

pub(super) use content::Came;

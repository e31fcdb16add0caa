//! Whole clients against a relay or a member that misbehaves, a thief and an eavesdropper.
//!
//! Each test runs the real relay and real clients in its own process, without sockets and on
//! tokio's paused clock, so it takes the same course every time. Only those in `push` need sockets.

mod account_keys;
mod altering;
mod answers;
mod archives;
mod backlogs;
mod content;
mod disappearing;
mod erasure;
mod eviction;
mod garbage;
mod heirs;
mod identities;
mod joiners;
mod key_log;
mod misrouting;
mod missed;
mod order;
mod own_data;
mod pipelining;
mod private_state;
mod profiles;
mod push;
mod reading;
mod renewals;
mod search;
mod secrecy;
mod staying_erased;
mod support;

//! Group chat from end to end, over real sockets.

mod admin;
mod binaries;
mod bytes;
mod conversations;
mod deletion;
mod directs;
mod idempotency;
#[cfg(feature = "kemtls")]
mod kemtls;
mod membership;
mod messages;
mod operated;
mod push;
mod readers;
mod stored;
mod trust;
mod unsent;
mod websockets;

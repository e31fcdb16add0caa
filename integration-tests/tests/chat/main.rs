//! Group chat from end to end, over real sockets.

mod admin;
mod binaries;
mod bytes;
mod certificates;
mod conversations;
mod deletion;
mod directs;
mod idempotency;
#[cfg(feature = "kemtls")]
mod kemtls;
mod membership;
mod messages;
mod operated;
mod proxies;
mod push;
mod push_service;
mod readers;
mod stored;
mod trust;
mod unsent;
mod websockets;

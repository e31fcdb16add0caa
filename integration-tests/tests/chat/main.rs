//! Group chat from end to end, over real sockets.

mod binaries;
mod bytes;
mod conversations;
mod membership;
mod messages;

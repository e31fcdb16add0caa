//! Group chat from end to end, over real sockets.

mod membership;

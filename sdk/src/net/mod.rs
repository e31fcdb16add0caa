//! Reaching a relay: `tls` makes a connection, `rpc` makes calls on it, and `dial` chooses the address.

pub(crate) mod dial;
pub(crate) mod rpc;
pub(crate) mod tls;

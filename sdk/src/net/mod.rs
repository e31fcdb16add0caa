//! Reaching a relay: `tls` or `browser` makes a connection, `rpc` makes calls on it, and `dial` chooses the address.

#[cfg(target_family = "wasm")]
mod browser;
pub(crate) mod channel;
pub(crate) mod dial;
pub(crate) mod grpc;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod roots;
pub(crate) mod rpc;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod tls;
#[cfg(not(target_family = "wasm"))]
mod websocket;

//! The public half of the Sheaf protocol: what the relay and every member compute alike.
//!
//! Apart from the generated gRPC code, `websocket` and [`path`], nothing here holds a secret of a
//! group, does I/O or reads a clock. Whether a commit is valid depends only on a [`PublicState`] and
//! the commit's bytes.
//!
//! This crate is internal to Sheaf, and its Rust API may change in any release. Its `.proto` files
//! are stable: generate your own types from them.

#![doc(hidden)]

mod address;
mod capacity;
#[cfg(feature = "grpc")]
mod codec;
mod commit;
pub mod directory;
#[cfg(feature = "grpc")]
mod encoded;
mod evidence;
mod fields;
mod identity;
mod ids;
mod invite;
mod joining;
mod key_history;
mod knock;
pub mod limits;
mod log;
mod name;
mod package;
pub mod path;
mod realm;
mod refusal;
mod renewal;
mod request;
mod routing;
mod state;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod text;
mod tree;
pub mod unicode;
mod violation;
#[cfg(feature = "websocket")]
pub mod websocket;
pub mod wire;

pub use address::{
    Address, AddressError, Transport, WEBSOCKET_PATH, WEBSOCKET_PROTOCOL, is_loopback,
    websocket_url,
};
pub use capacity::Capacity;
#[cfg(feature = "grpc")]
pub use codec::decode_bounded;
pub use commit::{Changes, Draft, Verified, decode_core, header_message};
#[cfg(feature = "grpc")]
pub use encoded::Encoded;
pub use evidence::{Evidence, envelope, signed_message};
pub use fields::count_fields;
pub use identity::{Certificate, Deletion, Revocation};
pub use ids::{AccountId, DeviceId, GroupId, Hash, LinkId, MessageId, ParseIdError, fixed};
pub use invite::{Invite, InviteError, PINNED_SERVER_NAME, authority_fingerprint};
pub use key_history::{AccountKeys, KeyHistory, key_id};
pub use knock::Knock;
pub use log::Cursor;
pub use name::{Name, NameError, fold};
pub use package::KeyPackage;
pub use realm::{
    ACCOUNT_KEYS, EVICTION, Encoder, FEATURES, HEIRS, INVITE_LINKS, KeyKind, PROFILES, RENEWALS,
    RULES_2, Realm, VERSION,
};
pub use refusal::{RELAY_METADATA, Reason, Refusal, TOKEN_METADATA};
pub use renewal::{Renewed, Renewers};
pub use request::{NoticeKind, Request};
pub use routing::Routing;
pub use state::{Absent, InviteLink, Lineage, PublicState, Slot};
pub use tree::{Leaf, Node, Position, Tree};
pub use violation::Violation;

/// A relay's admin API, generated from `sheaf/admin/v1/admin.proto`.
#[allow(missing_docs)]
pub mod admin {
    include!(concat!(env!("OUT_DIR"), "/sheaf.admin.v1.rs"));
}

/// The daemon's local API, generated from `sheaf/daemon/v1/daemon.proto`.
#[allow(missing_docs, clippy::large_enum_variant)]
pub mod daemon {
    include!(concat!(env!("OUT_DIR"), "/sheaf.daemon.v1.rs"));

    /// That file as an encoded `FileDescriptorSet`, for gRPC reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/daemon.binpb"));
}

//! The public state of a group, which is the same at the relay and at every member.

mod additions;
mod links;
mod parts;
mod path;
mod public;
mod roles;
mod roster;

pub(crate) use additions::{CurrentKey, optional};
pub use links::InviteLink;
pub(crate) use links::Links;
pub use parts::Slot;
pub(crate) use path::Sender;
pub(crate) use public::context;
pub use public::{Lineage, PublicState};
pub use roles::Absent;
pub(crate) use roles::Roles;
pub(crate) use roster::Roster;

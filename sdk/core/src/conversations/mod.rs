//! The conversations that a device has, and its memberships in their groups.

pub(crate) mod acceptances;
mod list;
mod settings;

pub(crate) use list::Conversations;
pub(crate) use settings::{LONGEST_LIFE, check_update};

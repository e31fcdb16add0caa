//! The conversations that a device has, and its memberships in their groups.

pub(crate) mod acceptances;
mod list;
mod own;
mod settings;

pub(crate) use list::Conversations;
pub use own::is_own_group;
pub(crate) use own::own_group_id;
pub(crate) use settings::{LONGEST_LIFE, check_state_key, check_update};

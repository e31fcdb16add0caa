//! Telling an *own group*, which is for one account's devices and is never shown, from all others.
//!
//! Its id says so. A device thus knows what it has joined even if it cannot open the welcome.

use crate::GroupId;

const PREFIX: &[u8] = b"sheaf1";

/// Whether a group is for the devices of one account.
pub fn is_own_group(id: GroupId) -> bool {
    id.as_bytes().starts_with(PREFIX)
}

/// Makes an own group's id of a random one.
pub(crate) fn own_group_id(random: GroupId) -> GroupId {
    let mut bytes = *random.as_bytes();
    bytes[..PREFIX.len()].copy_from_slice(PREFIX);
    bytes.into()
}

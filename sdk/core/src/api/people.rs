//! How accounts and groups are shown, and the links by which people join.

use std::{fmt, time::Duration};

use crate::AccountId;

/// How this account wants to be shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Card {
    /// As it was set; empty if there is none.
    pub display_name: String,
    /// For `Client::image`.
    pub avatar: Option<String>,
}

/// An avatar, or a group's image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`, going by the data itself.
    pub media_type: &'static str,
    /// Under 256 KiB.
    pub data: Vec<u8>,
}

/// Whom an invite link lets in. By default that is any number of accounts, until it is revoked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct LinkTerms {
    pub(crate) expires_after: u64,
    pub(crate) uses: u32,
    pub(crate) needs_approval: bool,
}

impl LinkTerms {
    /// Makes it work for this long, in whole seconds. Zero sets no limit.
    pub fn expires_after(mut self, time: Duration) -> Self {
        self.expires_after = time.as_secs().max((!time.is_zero()).into());
        self
    }

    /// Makes it let in so many accounts. Zero sets no limit.
    pub fn uses(mut self, uses: u32) -> Self {
        self.uses = uses;
        self
    }

    /// Says whether an admin has to approve each account.
    pub fn needs_approval(mut self, needs_approval: bool) -> Self {
        self.needs_approval = needs_approval;
        self
    }
}

/// A way into a group.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct InviteLink {
    /// Names it, and lets nobody in.
    pub id: String,
    /// Whoever has it can join. Only the devices of the account that made the link know it.
    pub url: Option<String>,
    /// The admin that made it.
    pub by: String,
    /// In seconds since 1970.
    pub expires: Option<u64>,
    /// How many more accounts it lets in, if there is a limit.
    pub uses_left: Option<u32>,
    /// Whether an admin has to approve each of them.
    pub needs_approval: bool,
}

/// Leaves out the URL.
impl fmt::Debug for InviteLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InviteLink").field(&self.id).finish()
    }
}

/// An account that waits for an admin's approval.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinRequest {
    /// Its name.
    pub name: String,
    /// Its identity.
    pub account: AccountId,
    /// The id of the link that it came by.
    pub link: String,
}

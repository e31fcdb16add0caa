//! What the client's calls return.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use sheaf_crypto::Secret;
use sheaf_proto::{text, wire};

use crate::{
    AccountId, DeviceId, Distrust, Error, GroupId, Message, Preferences, SkipReason, Status,
};

/// Changes to a group. What is not set stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Update(pub(crate) wire::Update);

impl Update {
    /// A title of 1 to 1,024 bytes. One that shows nothing counts as empty.
    pub fn title(mut self, title: &str) -> Self {
        let is_blank = title
            .chars()
            .all(|c| c.is_whitespace() || text::is_invisible(c));
        self.0.title = Some(if is_blank { "" } else { title.trim() }.to_owned());
        self
    }

    /// A description of at most 8 KiB.
    pub fn description(mut self, description: &str) -> Self {
        self.0.description = Some(description.trim().to_owned());
        self
    }

    /// Makes new messages disappear this long after a device gets them: whole seconds, rounded up,
    /// and at most 366 days. Zero makes them stay.
    pub fn disappear_after(mut self, time: Duration) -> Self {
        let fraction = time.subsec_nanos() > 0;
        self.0.lifetime = Some(time.as_secs().saturating_add(fraction.into()));
        self
    }

    /// Sets a key of the [state](GroupInfo::state), or removes it if the value is empty. A key has 1 to
    /// 255 bytes, and the whole state at most 8 KiB.
    pub fn state(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.0.state.insert(key.into(), value.into());
        self
    }

    /// Says whether new members get the recent messages.
    pub fn shares_history(mut self, shares: bool) -> Self {
        self.0.shares_history = Some(shares);
        self
    }

    /// Removes the group's image. `Client::update_group_with_image` sets one.
    pub fn without_image(self) -> Self {
        self.image(wire::Attachment::default())
    }

    #[doc(hidden)]
    pub fn image(mut self, image: wire::Attachment) -> Self {
        self.0.image = Some(image);
        self
    }
}

/// A secret that all members of a group share. It is wiped when it is dropped.
#[derive(Clone, Debug)]
pub struct Exported {
    /// Members with the same number here have the same secret. Export again after
    /// [`EventKind::Changed`](crate::EventKind::Changed).
    pub epoch: u64,
    pub(crate) secret: Secret,
}

impl Exported {
    /// Its bytes.
    pub fn secret(&self) -> &[u8; 32] {
        self.secret.expose()
    }
}

/// What an archive has brought.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    /// How many conversations it has.
    pub conversations: u64,
    /// How many of its messages were new to this home.
    pub messages: u64,
}

/// Somebody who was not added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The account's name.
    pub name: String,
    /// Why not.
    pub reason: SkipReason,
}

impl Skipped {
    /// The error for a direct conversation whose other side was skipped, unless it is there already.
    #[doc(hidden)]
    pub fn into_result(self) -> Result<(), Error> {
        let Self { name, reason } = self;
        Err(match reason {
            SkipReason::AlreadyMember => return Ok(()),
            SkipReason::UnknownAccount => Error::UnknownAccount(name),
            SkipReason::KeyChanged => Error::Untrusted {
                name,
                reason: Distrust::KeyChanged,
            },
            SkipReason::NoKeyPackage | SkipReason::UpgradeNeeded => {
                Error::Relay(format!("cannot reach {name:?}: {reason}"))
            }
        })
    }
}

/// A group as this device knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// Stays the same when the group is continued in a successor.
    pub id: GroupId,
    /// The rules that it keeps: 1 until all its devices have a release that knows version 2's, and
    /// from then on 2. Under version 1's, an account is no longer a member once its last device is revoked.
    pub version: u32,
    /// For a direct conversation, the other account's name. Empty until a device that could not
    /// open its welcome is sent it again.
    pub title: String,
    /// What to show: the title or, in a direct conversation, the other account's [`Member::display_name`].
    pub display_name: String,
    /// For `Client::image`. In a direct conversation it is the other account's avatar.
    pub image: Option<String>,
    /// An app's own data, which every member has, later joiners too.
    pub state: BTreeMap<String, Vec<u8>>,
    /// Whether new members get the recent messages.
    pub shares_history: bool,
    /// How many accounts wait for an admin's approval.
    pub join_requests: usize,
    /// May be empty.
    pub description: String,
    /// The other account's name, if this is a direct conversation.
    pub direct: Option<String>,
    /// How long new messages stay, if not for good.
    pub disappear_after: Option<Duration>,
    /// Messages of other accounts after the last one that this account has read.
    pub unread: u64,
    /// How many of those mention this account.
    pub mentions: u64,
    /// What this account's user has chosen for it.
    pub preferences: Preferences,
    /// Who added this device, unless it founded the group.
    pub invited_by: Option<String>,
    /// When the last message arrived, or else when the device joined, by this device's clock.
    pub active_at: u64,
    /// The number of commits since the founding one.
    pub epoch: u64,
    /// The same for all devices that agree on the roster and on every commit. Absent while the
    /// device does not have the epoch's secrets.
    pub authenticator: Option<[u8; 32]>,
    /// What this device can do in the group.
    pub status: Status,
    /// Whether members who are not admins may add.
    pub anyone_may_add: bool,
    /// The member that takes over if no admin can act.
    pub heir: Option<String>,
    /// By name.
    pub members: Vec<Member>,
    /// How many of the user's requests wait in the outbox.
    pub queued: usize,
}

/// An account in a group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: String,
    /// What to call it; its name if it has chosen nothing else. One that could pass for another account
    /// ends with its name, as in `Alice (@mallory)`.
    pub display_name: String,
    /// For `Client::image`.
    pub avatar: Option<String>,
    /// Its identity, which roles and membership go by.
    pub account: AccountId,
    /// Whether it is an admin.
    pub admin: bool,
    /// Whether it has asked to leave, or has been deleted.
    pub leaving: bool,
    /// Why it blocks sending, if it does.
    pub distrust: Option<Distrust>,
    /// Its devices in the group. With none, it has revoked its last one, and its next is added by itself.
    pub devices: Vec<MemberDevice>,
}

/// A device in a group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberDevice {
    /// The device.
    pub id: DeviceId,
    /// When it last replaced its keys, in seconds since 1970; absent if it never has. A renewal
    /// counts once a commit has covered it.
    pub updated: Option<u64>,
}

/// Who this device is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The account's name.
    pub name: String,
    /// The account.
    pub account: AccountId,
    /// The device.
    pub device: DeviceId,
    /// The realm's name.
    pub realm: String,
    /// The realm's suite.
    pub suite: String,
}

/// An account key that this device has seen under some name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contact {
    /// The name, exactly as the account spells it.
    pub name: String,
    /// Names the key. That is the account's own id, until the account replaces its first key.
    pub account: AccountId,
    /// Whether it is the one key under this name that is trusted: the first, or the one that the
    /// user has accepted.
    pub trusted: bool,
    /// 80 digits that are the same on both sides if each has the other's true account key.
    pub safety_number: String,
}

/// A reader as the home knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReaderInfo {
    /// What its program calls it.
    pub name: String,
    /// The cursor of the last event that it has handled.
    pub cursor: u64,
}

/// An unread message of another account that is not blocked, or an invitation that is still open.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notification {
    /// Where it belongs.
    pub group: GroupId,
    /// For a direct conversation, the other account's name.
    pub title: String,
    /// Whether the group is a direct conversation.
    pub direct: bool,
    /// Who invited this account, if it has yet to accept.
    pub invited_by: Option<String>,
    /// `None` if the news is the invitation itself.
    pub message: Option<Message>,
}

/// What the user has yet to be told of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notifications {
    /// Oldest first.
    pub items: Vec<Notification>,
    /// Whether the home may have more already.
    pub more: bool,
    /// Why the device has not caught up with the relay, if it has not.
    pub behind: Option<Error>,
}

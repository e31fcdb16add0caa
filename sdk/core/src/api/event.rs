//! What has happened in a device's groups.

use serde::{Deserialize, Serialize};

use crate::{AccountId, DeviceId, Distrust, GroupId, Message, MessageId, Skipped};

/// One item of a group's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Resume from it. It rises with each event of this device, in any group, and may skip numbers.
    pub cursor: u64,
    /// The group.
    pub group: GroupId,
    /// The place in the group's log, the same for every member. Events that the device adds of its
    /// own share the place of the entry before or after them. It starts again after
    /// [`EventKind::Continued`].
    pub seq: u64,
    /// Seconds since 1970, by the clock of whoever caused the event. It does not give the order.
    pub time: u64,
    /// What happened.
    pub kind: EventKind,
}

/// What happened. Names, titles and texts are other people's: escape them before showing them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A member, maybe this device, sent a message. It is given as it is now.
    Message(Message),
    /// The author changed this message's text. It is given as it is now.
    Edited(Message),
    /// A message was deleted.
    #[non_exhaustive]
    Deleted {
        /// The message.
        message: MessageId,
        /// Its author, or an admin.
        by: String,
    },
    /// A message's time ran out. It is gone from the history, with the events about it.
    #[non_exhaustive]
    Disappeared {
        /// The message.
        message: MessageId,
    },
    /// A member reacted to a message, or took that back.
    #[non_exhaustive]
    Reacted {
        /// The message.
        message: MessageId,
        /// The member.
        by: String,
        /// The reaction.
        emoji: String,
        /// Whether it was taken back.
        removed: bool,
    },
    /// A member, maybe this account, has read up to and including a message.
    #[non_exhaustive]
    Read {
        /// The message.
        message: MessageId,
        /// The member.
        by: String,
    },
    /// This device founded the group, or was added to it.
    #[non_exhaustive]
    Joined {
        /// The founder or the inviter.
        by: String,
    },
    /// A commit started a new epoch.
    Changed(Change),
    /// A member asked to leave, or its account was deleted. The next commit removes it; if the
    /// relay's operator deleted it, the next commit of an admin.
    #[non_exhaustive]
    Leaving {
        /// The member.
        name: String,
    },
    /// Some of the group's settings arrived or changed. The others are absent.
    #[non_exhaustive]
    Updated {
        /// Who said so.
        by: String,
        /// The title.
        title: Option<String>,
        /// The description.
        description: Option<String>,
        /// Seconds after which new messages disappear, or 0 if they stay.
        disappear_after: Option<u64>,
        /// Whether its image changed.
        #[serde(default)]
        image: bool,
        /// The keys of its state that changed.
        #[serde(default)]
        state: Vec<String>,
        /// Whether new members get the recent messages.
        shares_history: Option<bool>,
    },
    /// Messages that this device was entitled to and cannot read.
    Gap(Gap),
    /// A message that is damaged or forged, or of a kind that this release does not know.
    #[non_exhaustive]
    Unreadable {
        /// Whom the relay says that it is from.
        sender: Option<String>,
        /// Whether it is authentic, and of a kind that only a later release can show. Upgrading
        /// does not bring it back, since its key is spent.
        newer: bool,
    },
    /// This device could not open an epoch. It reads nothing until a repair, which is automatic.
    #[non_exhaustive]
    CannotOpen {
        /// Who made the commit, or the renewal whose share did not open. The relay may be to blame
        /// instead, since nobody signs a share.
        by: String,
    },
    /// The log has commits in this device's name that it never made: it was restored from a backup,
    /// or somebody has a copy of it. It repairs once.
    Restored,
    /// That happened again within a week of the repair, so a copy of the device is in use. The
    /// device has revoked itself, which shuts the copy out too.
    Cloned,
    /// A member's device, maybe one of this account, seems to exist twice.
    #[non_exhaustive]
    Copied {
        /// The member.
        name: String,
        /// The device.
        device: DeviceId,
        /// Whether the device is sure of it, and has revoked itself. Otherwise this is a warning,
        /// which a device that was restored from a backup causes too.
        revoked: bool,
    },
    /// Sending is blocked until this member is removed or trusted with `Client::trust`.
    #[non_exhaustive]
    Untrusted {
        /// The member.
        name: String,
        /// Its key, as in [`Contact::account`](crate::Contact::account).
        account: AccountId,
        /// What is wrong with it.
        reason: Distrust,
    },
    /// The relay has lost entries that a device had read. An admin's device founds a successor.
    #[non_exhaustive]
    RolledBack {
        /// The member that says so, unless this device saw it for itself.
        reported_by: Option<String>,
    },
    /// The conversation carries on in a successor group, under the same id. What the relay has
    /// lost arrives once its sender is online.
    #[non_exhaustive]
    Continued {
        /// The admin whose device brought this one in.
        by: String,
    },
    /// Two admins founded successors, and a member has moved on to the other one. Unless
    /// [`Self::Continued`] follows, this device has that one as a separate group, or must ask an
    /// admin there to add it.
    #[non_exhaustive]
    Split {
        /// The first member that said so.
        name: String,
    },
    /// The relay says that it has lost part of the log of keys, as after a restore. It could hide a false
    /// key that way, so compare safety numbers if this recurs.
    KeyLogRestored,
    /// The conversation's [`Preferences`](crate::Preferences) have changed, here or on another device.
    PreferencesChanged,
    /// The display name or the avatar of a member, maybe this account, arrived or changed.
    #[non_exhaustive]
    ProfileChanged {
        /// The member. It is empty if there are several.
        name: String,
    },
    /// The account's private state, its card or a device's name changed, here or on another device.
    /// The event's `group` is none that the device has.
    #[non_exhaustive]
    AccountChanged {
        /// The keys of the state that changed.
        state: Vec<String>,
    },
    /// An account asks for an admin's approval, or no longer waits for it.
    #[non_exhaustive]
    JoinRequested {
        /// The account.
        name: String,
        /// Whether it waits now.
        waiting: bool,
    },
    /// Messages were erased for this account alone, or added from an archive or by an inviter. Read the
    /// conversation again.
    #[non_exhaustive]
    HistoryChanged {
        /// The erased messages, if only some were.
        erased: Vec<MessageId>,
        /// Whether the conversation itself is gone.
        forgotten: bool,
    },
    /// The relay sent something that breaks the protocol. The device ignored it and asks again.
    #[non_exhaustive]
    RelayFault {
        /// The rule that it broke.
        detail: String,
    },
    /// Somebody whom this device was to add was not added.
    NotAdded(Skipped),
    /// A stored request of this device cannot be carried out, and has been given up.
    #[non_exhaustive]
    Failed {
        /// What was asked for.
        request: String,
        /// Why not.
        reason: String,
        /// The message, if it was one and has not been deleted or sent again since.
        message: Option<Message>,
    },
}

/// What a commit changed. Members are given by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Change {
    /// The committer.
    pub by: String,
    /// The epoch that it started.
    pub epoch: u64,
    /// New members.
    pub added: Vec<String>,
    /// Those of them that came by an invite link.
    pub by_link: Vec<String>,
    /// Whether an invite link was made or revoked.
    pub links_changed: bool,
    /// Members that an admin removed.
    pub removed: Vec<String>,
    /// Members that were removed at their own request, or after 90 days without a device.
    pub left: Vec<String>,
    /// Members that got a further device.
    pub linked: Vec<String>,
    /// Members that lost a device by revoking it.
    pub revoked: Vec<String>,
    /// Members that have replaced their account key, and so have a new safety number.
    pub rekeyed: Vec<String>,
    /// Members that lost a device because its keys were stale. It comes back when it next connects.
    pub evicted: Vec<String>,
    /// Who may now take over from the admins, if that changed. It is empty for nobody.
    pub heir: Option<String>,
    /// New admins.
    pub promoted: Vec<String>,
    /// Members that are no longer admins.
    pub demoted: Vec<String>,
    /// Whether members who are not admins may now add, if that changed.
    pub anyone_may_add: Option<bool>,
    /// Whether the committer has new keys.
    pub rotated: bool,
    /// If the commit is a repair, who made the commit before it.
    pub repair_after: Option<String>,
    /// The bytes of the whole commit, as the committer uploaded it, without TLS and HTTP/2. Of a
    /// commit that adds devices, only the committer knows them.
    pub uploaded: Option<u64>,
    /// The bytes of it that this device downloaded: the header and its own share.
    pub downloaded: u64,
}

/// A stretch of the log in which this device is missing messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// The first place at which one may be.
    pub first: u64,
    /// The last such place.
    pub last: u64,
    /// How many are missing, at least.
    pub messages: u64,
    /// Why.
    pub cause: GapCause,
}

/// Why messages are missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapCause {
    /// They were sent in epochs that this device could not open. Their senders are asked for them.
    Closed,
    /// The relay deleted them before this device fetched them.
    Expired,
    /// This member's counter skipped them. They may be part of a gap that was already reported.
    Skipped(String),
    /// The relay lost them, and this member, who sent them, may no longer send them again.
    RolledBack(String),
    /// This device was away for so long that the group evicted it. Their number is not known.
    Away,
}

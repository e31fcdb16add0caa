//! Events as they are stored, and their conversion from and to those that apps see.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, GroupId, MessageId};

use crate::api::{event as api, status, view};

#[derive(Encode, Decode)]
pub(crate) struct StoredEvent {
    #[n(0)]
    pub(crate) conversation: GroupId,
    #[n(1)]
    pub(crate) seq: u64,
    #[n(2)]
    pub(crate) time: u64,
    #[n(3)]
    pub(crate) what: What,
}

/// What happened, without the content of any message.
#[derive(Encode, Decode)]
pub(crate) enum What {
    #[n(0)]
    Plain(#[n(0)] Box<EventKind>),
    #[n(1)]
    Posted(#[n(0)] MessageId),
    #[n(2)]
    Edited(#[n(0)] MessageId),
    #[n(3)]
    Failed {
        #[n(0)]
        request: String,
        #[n(1)]
        reason: String,
        #[n(2)]
        message: Option<MessageId>,
    },
    #[n(4)]
    Reacted {
        #[n(0)]
        message: MessageId,
        /// The reaction's own id, under which its emoji lies beside the message.
        #[n(1)]
        reaction: MessageId,
        #[n(2)]
        by: String,
        #[n(3)]
        removed: bool,
    },
}

impl From<api::EventKind> for What {
    fn from(kind: api::EventKind) -> Self {
        Self::Plain(Box::new(kind.into()))
    }
}

/// Declares the record of a public type, with a number for each variant and field, and converts
/// between the two. A variant or a field that is missing here fails to compile.
macro_rules! record {
    (struct $module:ident::$name:ident { $($(#[$attribute:meta])* $n:literal $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Encode, Decode)]
        pub(crate) struct $name { $(#[n($n)] $(#[$attribute])* pub(crate) $field: $type,)* }

        impl From<$module::$name> for $name {
            fn from($module::$name { $($field,)* }: $module::$name) -> Self {
                Self { $($field: $field.into(),)* }
            }
        }

        impl From<$name> for $module::$name {
            fn from($name { $($field,)* }: $name) -> Self {
                Self { $($field: $field.into(),)* }
            }
        }
    };
    ($(#[$attribute:meta])* enum $module:ident::$name:ident {
        $($n:literal $variant:ident $(($value:ident: $inner:ty))? $({ $($(#[$own:meta])* $m:literal $field:ident: $type:ty),* })?,)*
        $(except $other:pat)?
    }) => {
        #[derive(Clone, Encode, Decode)]
        $(#[$attribute])*
        pub(crate) enum $name { $(#[n($n)] $variant $((#[n(0)] $inner))? $({ $(#[n($m)] $(#[$own])* $field: $type),* })?,)* }

        impl From<$module::$name> for $name {
            fn from(public: $module::$name) -> Self {
                match public {
                    $($module::$name::$variant $(($value))? $({ $($field),* })? =>
                        Self::$variant $(($value.into()))? $({ $($field: $field.into()),* })?,)*
                    $($other => unreachable!("it is stored as another kind of `What`"),)?
                }
            }
        }

        impl From<$name> for $module::$name {
            fn from(stored: $name) -> Self {
                match stored {
                    $($name::$variant $(($value))? $({ $($field),* })? =>
                        Self::$variant $(($value.into()))? $({ $($field: $field.into()),* })?,)*
                }
            }
        }
    };
}

record! {
    #[cfg_attr(
        target_pointer_width = "64",
        expect(clippy::large_enum_variant, reason = "it lives only while one event is read or written")
    )]
    enum api::EventKind {
        0 Deleted { 0 message: MessageId, 1 by: String },
        1 Disappeared { 0 message: MessageId },
        2 Reacted { 0 message: MessageId, 1 by: String, 2 emoji: String, 3 removed: bool },
        3 Read { 0 message: MessageId, 1 by: String },
        4 Joined { 0 by: String },
        5 Changed(change: Change),
        6 Leaving { 0 name: String },
        7 Updated {
            0 by: String,
            1 title: Option<String>,
            2 description: Option<String>,
            3 disappear_after: Option<u64>,
            #[cbor(default)] 4 image: bool,
            #[cbor(default)] 5 state: Vec<String>,
            6 shares_history: Option<bool>
        },
        8 Gap(gap: Gap),
        9 Unreadable { 0 sender: Option<String>, 1 newer: bool },
        10 CannotOpen { 0 by: String },
        11 Restored,
        12 Cloned,
        13 Copied { 0 name: String, 1 device: DeviceId, 2 revoked: bool },
        14 Untrusted { 0 name: String, 1 account: AccountId, 2 reason: Distrust },
        15 RolledBack { 0 reported_by: Option<String> },
        16 Continued { 0 by: String },
        17 Split { 0 name: String },
        18 RelayFault { 0 detail: String },
        19 NotAdded(skipped: Skipped),
        20 KeyLogRestored,
        21 PreferencesChanged,
        22 ProfileChanged { 0 name: String },
        23 AccountChanged { 0 state: Vec<String> },
        24 JoinRequested { 0 name: String, 1 waiting: bool },
        40 HistoryChanged { 0 erased: Vec<MessageId>, 1 forgotten: bool },
        except api::EventKind::Message(_) | api::EventKind::Edited(_) | api::EventKind::Failed { .. }
    }
}

record! {
    struct api::Change {
        0 by: String,
        1 epoch: u64,
        2 added: Vec<String>,
        3 removed: Vec<String>,
        4 left: Vec<String>,
        5 linked: Vec<String>,
        6 revoked: Vec<String>,
        7 promoted: Vec<String>,
        8 demoted: Vec<String>,
        9 anyone_may_add: Option<bool>,
        10 rotated: bool,
        11 repair_after: Option<String>,
        12 uploaded: Option<u64>,
        13 downloaded: u64,
        #[cbor(default)] 14 rekeyed: Vec<String>,
        #[cbor(default)] 15 evicted: Vec<String>,
        16 heir: Option<String>,
        #[cbor(default)] 17 by_link: Vec<String>,
        #[cbor(default)] 18 links_changed: bool,
    }
}

record! { struct api::Gap { 0 first: u64, 1 last: u64, 2 messages: u64, 3 cause: GapCause, } }

record! { enum api::GapCause { 0 Closed, 1 Expired, 2 Skipped(by: String), 3 RolledBack(by: String), 4 Away, } }

record! { struct view::Skipped { 0 name: String, 1 reason: SkipReason, } }

record! {
    #[derive(Copy, PartialEq)]
    enum status::SkipReason {
        0 UnknownAccount, 1 AlreadyMember, 2 NoKeyPackage, 3 KeyChanged, 4 UpgradeNeeded,
    }
}

record! {
    #[derive(Copy, PartialEq)]
    enum status::Distrust {
        0 KeyChanged, 1 DeceptiveName, 2 WasRemoved, 3 Outsider, 4 Withdrawn, 5 Replaced, 6 NotLogged,
    }
}

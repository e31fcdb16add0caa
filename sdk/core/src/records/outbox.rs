//! The requests that wait to be carried out.

use std::collections::{BTreeMap, BTreeSet};

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, MessageId, wire};

use super::{conversation::Carried, event::Skipped, wire::Wire};

/// A stored request. It says what is wanted, so it can be built again on any later epoch.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Intent {
    #[n(0)]
    pub(crate) id: MessageId,
    /// The id that the relay accepts at most once, however often the request is built.
    #[n(1)]
    pub(crate) submission: MessageId,
    #[n(2)]
    pub(crate) action: Action,
    /// For a message, the group and the epoch in which it was last submitted. Until there is one, the
    /// message can still be changed or dropped.
    #[n(3)]
    pub(crate) attempt: Option<(GroupId, u64)>,
    /// For a post, whether its text was changed before the first attempt.
    #[n(4)]
    pub(crate) edited: bool,
}

#[derive(Clone, Encode, Decode)]
pub(crate) enum Action {
    /// Stands for the founding commit, which the membership keeps.
    #[n(0)]
    Found,
    #[n(1)]
    Send {
        #[n(0)]
        content: Box<Wire<wire::Content>>,
        /// When the relay got its attachment, if it has one. Until then it holds up its conversation.
        #[n(1)]
        uploaded: Option<u64>,
        /// If it forwards an attachment, the blob that the relay is to copy.
        #[cbor(n(2), with = "minicbor::bytes")]
        copy_of: Option<Vec<u8>>,
    },
    /// Sends the profile, as it is by then, to devices that may lack it.
    #[n(2)]
    SendProfile,
    /// Asks for the profile although this device has one, since it may have missed an update.
    #[n(3)]
    AskProfile,
    /// Sends messages again that some devices lack.
    #[n(4)]
    Resend(#[n(0)] Backlog),
    /// Gives the relay the blob of a post that is to be sent again.
    #[n(5)]
    Upload {
        #[n(0)]
        message: MessageId,
        #[n(1)]
        post: Box<Wire<wire::Post>>,
    },
    #[n(6)]
    Add(#[n(0)] Addition),
    #[n(7)]
    SetRole {
        #[n(0)]
        accounts: BTreeSet<AccountId>,
        #[n(1)]
        role: Role,
    },
    #[n(8)]
    SetPolicy {
        #[n(0)]
        anyone_may_add: bool,
    },
    #[n(9)]
    Rotate,
    #[n(10)]
    Leave,
    /// Asks for the messages of a gap.
    #[n(11)]
    AskAgain(#[n(0)] Wire<wire::Missed>),
    /// Puts the hash of the settings, as they are by then, in the group's state.
    #[n(12)]
    PinProfile,
    /// Says who may take over from the admins. It is `quiet` if it only restates that in a successor.
    #[n(13)]
    NameHeir {
        #[n(0)]
        heir: Option<AccountId>,
        #[n(1)]
        quiet: bool,
    },
    /// Tells devices that have joined what they would otherwise never learn.
    #[n(14)]
    Brief(#[n(0)] Brief),
    #[n(15)]
    OpenLink {
        /// The group that the link names.
        #[n(0)]
        group: GroupId,
        #[n(1)]
        opening: Wire<wire::LinkOpening>,
        #[n(2)]
        voucher: Wire<wire::Voucher>,
    },
    #[n(16)]
    CloseLink(#[cbor(n(0), with = "minicbor::bytes")] Hash),
}

/// What goes into one annex, as it is by the time that it is sent.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Brief {
    #[n(0)]
    pub(crate) devices: Vec<(AccountId, DeviceId)>,
    /// Whose cards.
    #[n(1)]
    pub(crate) cards: Vec<AccountId>,
    /// The recent posts before this position.
    #[n(2)]
    pub(crate) history_before: Option<u64>,
}

/// What an admin can make of a member.
#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Role {
    /// No longer a member.
    #[n(0)]
    Removed,
    /// An ordinary member.
    #[n(1)]
    Member,
    /// An admin.
    #[n(2)]
    Admin,
}

/// At most [`sheaf_proto::limits::CLAIM_NAMES`] accounts to add, in one commit if their devices fit.
#[derive(Clone, Default, Encode, Decode)]
pub(crate) struct Addition {
    #[n(0)]
    pub(crate) names: Vec<String>,
    /// Those that did not fit in the commit for `names`, and come in the next.
    #[n(1)]
    pub(crate) later: Vec<String>,
    /// Present for a successor. An intent from version 1 has here the devices to add, and whether
    /// their accounts are admins.
    #[n(2)]
    pub(crate) carried: Option<BTreeMap<DeviceId, bool>>,
    /// For a successor, the only accounts to add.
    #[n(3)]
    pub(crate) members: Vec<Carried>,
    /// For a successor, the features that its predecessor had.
    #[n(4)]
    pub(crate) features: u64,
    /// The user has been told that these accounts could not be added before.
    #[n(5)]
    pub(crate) again: bool,
    /// Nobody asked for it, so it adds only further devices of members.
    #[n(6)]
    pub(crate) members_only: bool,
    /// The revision of the profile in the first attempt's welcomes.
    #[n(7)]
    pub(crate) revision: Option<u64>,
    /// Those whom the last attempt left out.
    #[n(8)]
    pub(crate) skipped: Vec<Skipped>,
    /// If the one account has come by an invite link, its request.
    #[n(9)]
    pub(crate) knock: Option<Box<Wire<wire::Knock>>>,
}

/// Messages that some devices are owed after a rollback or a repair.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Backlog {
    #[n(0)]
    pub(crate) devices: Vec<(AccountId, DeviceId)>,
    /// Numbers in the journal. With `false`, the devices only learn that they lack that message.
    #[n(1)]
    pub(crate) messages: Vec<(u64, bool)>,
    /// They have asked for these after a repair, and may still be owed earlier ones.
    #[n(2)]
    pub(crate) asked: bool,
}

//! What a device knows of its place in one group, beside the group's own state.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, wire};

use super::{event::Distrust, people::Knocker, wire::Wire};

/// A membership's row.
#[derive(Encode, Decode)]
pub(crate) struct StoredMembership {
    #[n(0)]
    pub(crate) leaf: u32,
    #[n(1)]
    pub(crate) requests: Vec<Wire<wire::Request>>,
    #[n(2)]
    pub(crate) progress: Progress,
}

/// How far the device has come in a group. All times are by the device's clock.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Progress {
    #[n(0)]
    pub(crate) conversation: GroupId,
    #[n(1)]
    pub(crate) state: MembershipState,
    /// The place of the last entry that it has read.
    #[n(2)]
    pub(crate) seq: u64,
    #[cbor(n(3), with = "minicbor::bytes")]
    pub(crate) chain: Hash,
    /// The place of the entry with which it joined.
    #[n(4)]
    pub(crate) joined_seq: u64,
    #[n(5)]
    pub(crate) joined_at: u64,
    /// The founding commit, until the relay has it.
    #[n(6)]
    pub(crate) founding: Option<Wire<wire::Commit>>,
    /// When it read the oldest of the open requests.
    #[n(7)]
    pub(crate) requests_since: u64,
    #[n(8)]
    pub(crate) arrivals: Arrivals,
    /// The devices that block sending.
    #[n(9)]
    pub(crate) blocked: BTreeMap<DeviceId, (AccountId, Distrust)>,
    /// Whether any did when the membership ended. Such a member must not be able to clear its block
    /// by removing this device and adding it again.
    #[n(10)]
    pub(crate) ended_blocked: bool,
    #[n(11)]
    pub(crate) missed: Missed,
    /// The place of the last message of its own that it has read back.
    #[n(12)]
    pub(crate) sent_seq: u64,
    #[n(13)]
    pub(crate) last_committer: String,
    /// The tag and the length of the last commit that it made in this epoch.
    #[n(14)]
    pub(crate) upload: Option<(Vec<u8>, u64)>,
    /// Messages of this epoch have expired unread, so it cannot know which of its keys are spent.
    #[n(15)]
    pub(crate) must_update: bool,
    /// A message has carried its signed acceptance since members last joined.
    #[n(16)]
    pub(crate) acceptance_shown: bool,
    /// Another device has repaired, and nobody has been seen to send it the profile.
    #[n(17)]
    pub(crate) profile_owed: bool,
    #[n(18)]
    pub(crate) repair: Repair,
    #[n(19)]
    pub(crate) rollback: Rollback,
    #[n(20)]
    pub(crate) rivalry: Rivalry,
    /// The place at which it last reported a fault of the relay.
    #[n(21)]
    pub(crate) fault_at: Option<u64>,
    /// Since when a renewal has waited for a commit: the earlier of its signed time and its arrival.
    #[n(22)]
    pub(crate) pending_since: Option<u64>,
    /// Since when it has sent without the renewal that was due.
    #[n(23)]
    pub(crate) put_off_since: Option<u64>,
    /// If it is stranded: its leaf in the relay's version of the group, and when it joined there.
    #[n(24)]
    pub(crate) stay_at_relay: Option<(u32, u64)>,
    /// The last epoch that began with anybody's repair.
    #[n(25)]
    pub(crate) last_repair: Option<u64>,
    /// When it last asked for the messages of a gap.
    #[n(26)]
    pub(crate) asked_at: Option<u64>,
    /// The account that added it, unless its own account was in the group before.
    #[n(27)]
    pub(crate) inviter: Option<AccountId>,
    /// The era and the number of the latest head of the log of keys that a message has carried.
    #[n(28)]
    pub(crate) head_shown: Option<(u64, u64)>,
    /// A message has carried one that the relay has not signed, and the user has been told.
    #[cbor(n(29), default)]
    pub(crate) head_refused: bool,
    /// When it learnt that the group needs a successor.
    #[n(30)]
    pub(crate) rolled_back_at: Option<u64>,
    /// The stamp of its account's card, as a device that is still in the group has shown it there.
    #[cbor(n(31), default)]
    pub(crate) card_shown: u64,
    /// The accounts that ask to join by an invite link.
    #[cbor(n(32), default)]
    pub(crate) knockers: BTreeMap<AccountId, Knocker>,
    /// The first of the positions that are kept free for the history that its inviter is to share.
    #[n(33)]
    pub(crate) history_room: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum MembershipState {
    #[n(0)]
    Member,
    /// The device's leave request or its revocation is in the log. It reads until it is removed.
    #[n(1)]
    Leaving,
    #[n(2)]
    Left,
    #[n(3)]
    Removed,
    /// A copy of the device was active in the group, so it has revoked itself.
    #[n(4)]
    Cloned,
    /// The conversation has moved to another group. For a week, late messages are still read here.
    #[n(5)]
    Superseded {
        #[n(0)]
        since: u64,
    },
    /// The week in which late messages are still read has passed.
    #[n(6)]
    Retired,
    /// The device was evicted for its stale keys. Its account is a member, so it will be added again.
    #[n(7)]
    Dormant,
}

/// The members' new devices that wait to be added.
#[derive(Clone, Default, Encode, Decode)]
pub(crate) struct Arrivals {
    #[n(0)]
    pub(crate) devices: BTreeMap<DeviceId, AccountId>,
    /// When the log told of the first of them.
    #[n(1)]
    pub(crate) since: u64,
}

/// The messages that the device could not read.
#[derive(Clone, Default, Encode, Decode)]
pub(crate) struct Missed {
    /// While the epoch is closed: the first entry not read, and how many messages have gone by.
    #[n(0)]
    pub(crate) gap: Option<(u64, u64)>,
    /// How many have been reported. Their senders' counters will skip them too.
    #[n(1)]
    pub(crate) reported: u64,
}

/// What the log has shown of a duplicate of this device, and what the device has done about it.
#[derive(Clone, Default, Encode, Decode)]
pub(crate) struct Repair {
    #[n(0)]
    pub(crate) state: RepairState,
    /// When it last repaired because of a duplicate.
    #[n(1)]
    pub(crate) repaired_at: Option<u64>,
    /// The places of commits in its name that it did not recognise. One of them may have carried out
    /// a request that is still queued.
    #[n(2)]
    pub(crate) unrecognised: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum RepairState {
    #[default]
    #[n(0)]
    Sound,
    /// The log has a message in the device's name that it never wrote.
    #[n(1)]
    UpdateDue,
    /// The log has a commit in the device's name that it never made.
    #[n(2)]
    RepairDue,
    /// The log has both.
    #[n(3)]
    BothDue,
}

/// Whether the relay's log still continues what the group's members have read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Rollback {
    #[n(0)]
    Intact,
    /// Another member says that it does not. This device can still read the log.
    #[n(1)]
    Heard,
    /// It does not continue what this device has read, and the other members are yet to be told.
    #[n(2)]
    Unreported,
    /// They have been told.
    #[n(3)]
    Reported,
}

/// What is known of a rival: another successor of the same group, which has won over this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Rivalry {
    #[n(0)]
    Unrivalled,
    /// The log says that some member has moved on to a rival.
    #[n(1)]
    Announced,
    /// This device has the rival as a separate conversation.
    #[n(2)]
    Outranked,
    #[n(3)]
    OutrankedAndAnnounced,
}

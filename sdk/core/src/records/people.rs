//! What is known of people, and of those who want to join.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, Hash, wire};

use super::wire::Wire;

/// An account that has shown a card.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Person {
    #[n(0)]
    pub(crate) name: String,
    #[n(1)]
    pub(crate) card: Wire<wire::Card>,
}

/// A card as one device has shown it in a conversation.
#[derive(Encode, Decode)]
pub(crate) struct ShownCard {
    #[n(0)]
    pub(crate) device: DeviceId,
    #[n(1)]
    pub(crate) stamp: u64,
    #[n(2)]
    pub(crate) signed: Wire<wire::SignedCard>,
}

/// This device's request to join a group by an invite link.
#[derive(Encode, Decode)]
pub(crate) struct OwnKnock {
    #[cbor(n(0), with = "minicbor::bytes")]
    pub(crate) link: Hash,
    /// Who made the link.
    #[n(1)]
    pub(crate) admin: AccountId,
    /// The hash of the link's voucher.
    #[cbor(n(2), with = "minicbor::bytes")]
    pub(crate) voucher: [u8; 16],
    #[n(3)]
    pub(crate) knock: Wire<wire::Knock>,
}

/// Another account's request, in short.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Knocker {
    #[n(0)]
    pub(crate) name: String,
    #[cbor(n(1), with = "minicbor::bytes")]
    pub(crate) link: Hash,
    /// When this device read it, or last tried to let it in.
    #[n(2)]
    pub(crate) since: u64,
    /// That of its key package.
    #[n(3)]
    pub(crate) expires: u64,
    /// How often this device has tried.
    #[n(4)]
    pub(crate) tries: u32,
}

//! What a device has seen of the log of keys.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, GroupId, wire};

use super::wire::Wire;

#[derive(Default, Encode, Decode)]
pub(crate) struct LogState {
    /// The log's public key. It comes with the first head.
    #[cbor(n(0), with = "minicbor::bytes")]
    pub(crate) key: Vec<u8>,
    #[n(1)]
    pub(crate) head: Option<Wire<wire::DirectoryHead>>,
    /// When the relay was last asked.
    #[n(2)]
    pub(crate) checked_at: u64,
    /// Whether a head of this era has listed this account.
    #[n(3)]
    pub(crate) listed: bool,
    #[n(4)]
    pub(crate) heard: Vec<Heard>,
    /// What was wrong with the last answer, which the user has been told.
    #[n(5)]
    pub(crate) fault: Option<String>,
    /// The keys that have been listed for this account, and whose histories the device has not seen.
    #[n(6)]
    pub(crate) unexplained: Vec<AccountId>,
    /// With an account that is not listed, or those keys.
    #[n(7)]
    pub(crate) patience: Patience,
}

/// How long the relay has owed something.
#[derive(Default, Encode, Decode)]
pub(crate) struct Patience {
    #[n(0)]
    pub(crate) first: u64,
    /// The last check that has counted.
    #[n(1)]
    pub(crate) last: u64,
    #[n(2)]
    pub(crate) checks: u8,
}

/// A head that a member has shown, and that this device does not have.
#[derive(Encode, Decode)]
pub(crate) struct Heard {
    #[n(0)]
    pub(crate) head: Wire<wire::DirectoryHead>,
    #[n(1)]
    pub(crate) conversation: GroupId,
    #[n(2)]
    pub(crate) by: String,
    #[n(3)]
    pub(crate) patience: Patience,
}

/// A name whose trusted key the log has yet to confirm.
#[derive(Encode, Decode)]
pub(crate) struct Lookup {
    #[n(0)]
    pub(crate) name: String,
    #[n(1)]
    pub(crate) patience: Patience,
}

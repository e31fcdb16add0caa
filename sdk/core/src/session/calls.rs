//! What a device asks its host to say to the relay, and what the host brings back.

use sheaf_proto::{Refusal, wire};

use crate::GroupId;

/// What a device wants of its connection. The host carries it out once the transaction is durable.
#[derive(Default)]
pub struct Plan {
    /// Calls to make side by side. Each one's reply is handed in with its lane.
    pub calls: Vec<(Lane, Call)>,
    /// A barrier to send up the stream of deliveries.
    pub barrier: Option<u64>,
    /// The device has just caught up for the first time on this connection.
    pub caught_up: bool,
    /// The relay has accepted a submission and delivered its log up to there, so the connection works.
    pub progressed: bool,
    /// The flushes up to the one with this ticket are done.
    pub flushed: Option<u64>,
    /// The device waits for a delivery that the relay owes it, so silence means a broken connection.
    pub expects_delivery: bool,
    /// The host is to drop this connection, and make a new one.
    pub reconnect: bool,
    /// The host is to ask for a plan again after this many seconds, even if nothing has happened.
    pub wake_in: u64,
}

/// A lane has one call under way at a time, and waits for no other lane's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Key packages and revocations.
    Account,
    /// The log of keys.
    KeyLog,
    /// Typing notices.
    Signals,
    /// Everything that one conversation submits.
    Conversation(GroupId),
}

/// A call of `RelayService`.
#[expect(missing_docs, reason = "relay.proto describes them")]
pub enum Call {
    StockKeyPackages(wire::StockKeyPackagesRequest),
    GetAccount(wire::GetAccountRequest),
    Revoke(wire::RevokeRequest),
    ReplaceKey(wire::ReplaceKeyRequest),
    LookUp(wire::LookUpRequest),
    ClaimKeyPackages(wire::ClaimKeyPackagesRequest),
    FetchKeys(wire::FetchKeysRequest),
    /// A commit or a renewal. After a lost race, a fetch of no keys comes first. The relay answers it when it is this
    /// device's turn, and refuses it if another commit has won meanwhile, which saves the upload.
    SubmitCommit(Option<wire::FetchKeysRequest>, Box<wire::CommitSubmission>),
    Submit(Box<wire::SubmitRequest>),
    SendSignal(wire::SendSignalRequest),
}

/// The relay's answer to a [`Call`].
pub enum Reply {
    /// The key packages that it holds.
    Stocked(wire::StockKeyPackagesResponse),
    /// What it has of this account.
    Account(wire::GetAccountResponse),
    /// What its log of keys says.
    LookedUp(wire::LookUpResponse),
    /// Other devices' key packages.
    Claimed(wire::ClaimKeyPackagesResponse),
    /// Other members' public keys.
    Keys(wire::FetchKeysResponse),
    /// The log has the submission at this place, and so many further messages of it right after.
    Accepted(u64, u32),
    /// The call has succeeded, and there is nothing to make of its answer.
    Done,
    /// The call has not taken effect.
    Refused(Refusal),
}

/// What a relay says of itself. One of version 1 says nothing, which gives the default.
#[derive(Clone, Copy, Default)]
pub struct RelayInfo {
    /// Its clock.
    pub time: Option<u64>,
    /// The additions to the protocol that it knows.
    pub features: u64,
    /// The size of the largest blob that it takes, or 0 if it has not said.
    pub blob_bytes: u64,
    /// Whether it takes several messages in one call, and a blob's pieces side by side.
    pub pipelining: bool,
}

impl From<&wire::LoginResponse> for RelayInfo {
    fn from(login: &wire::LoginResponse) -> Self {
        Self {
            time: Some(login.time).filter(|time| *time > 0),
            features: login.features,
            blob_bytes: login.blob_bytes,
            pipelining: login.pipelining,
        }
    }
}

//! The validation rules. Each has one identifier, shared by `docs/protocol.md` and its test.

/// The rule of the protocol that some input breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum Violation {
    #[error("the {0} is missing or malformed (rule F1)")]
    Malformed(&'static str),
    #[error("more than {limit} {what} (rule F2)")]
    Limit { what: &'static str, limit: usize },
    #[error("the commit is not in its one encoding, or is from a later release (rule F3)")]
    UnknownField,

    #[error("a certificate is not signed by its account (rule I1)")]
    CertificateSignature,
    #[error("a revocation is signed by neither its account nor its device (rule I2)")]
    RevocationSignature,
    #[error("a key package is not signed by its device (rule I3)")]
    PackageSignature,
    #[error("a notice is not signed by a member for its present stay in this group (rule I4)")]
    NoticeSignature,
    #[error("a challenge is not signed by its device (rule I5)")]
    ProofSignature,
    #[error("a deletion is not signed by its account (rule I6)")]
    DeletionSignature,

    #[error("a new account key is not signed by the key before it and by a device (rule I7)")]
    ReplacementSignature,
    #[error("a head of the log of keys is not signed by the relay, or a proof fails (rule I8)")]
    DirectoryProof,
    #[error("the invite link's key has not signed this key package for this group (rule I9)")]
    LinkSignature,
    #[error("the message is not signed by the device that the evidence names (rule I10)")]
    MessageSignature,

    #[error("the commit is for another group (rule C1)")]
    WrongGroup,
    #[error("the commit is not for the next epoch, or not for this one's renewals (rule C2)")]
    WrongEpoch,
    #[error("the time is before that of the last commit (rule C3)")]
    TimeRunsBack,
    #[error("the sender is not in the group (rule C4)")]
    UnknownSender,
    #[error("the header is not signed by its sender (rule C5)")]
    HeaderSignature,
    #[error("epoch 0, and no other, has a founding; it has no operation and no repair (rule C6)")]
    Founding,
    #[error("only an admin may do that (rule C7)")]
    NotAdmin,
    #[error("the account is not in the group (rule C8)")]
    UnknownAccount,
    #[error("a commit cannot remove its own sender (rule C9)")]
    RemovesSender,
    #[error("the key package has expired (rule C10)")]
    PackageExpired,
    #[error("the device has been revoked (rule C11)")]
    Revoked,
    #[error("a commit cannot add to an account that it removes (rule C12)")]
    AddsRemoved,
    #[error("the commit needs a new path (rule C13)")]
    PathRequired,
    #[error("the path does not have one key for each level (rule C14)")]
    PathLength,
    #[error("the repair's ciphertext has the wrong length (rule C15)")]
    RepairShape,
    #[error("the state does not have the hash that the header gives (rule C16)")]
    StateHash,
    #[error("a device lacks a feature that the group has or turns on: upgrade needed (rule C17)")]
    UpgradeNeeded,
    #[error("the commit uses a feature that is not on, or turns on one that cannot be (rule C18)")]
    FeatureOff,

    #[error("the new account key does not follow from the one that the group has (rule K1)")]
    RivalKey,
    #[error("the account has replaced its key, and the new one has not signed this (rule K2)")]
    NotEndorsed,
    #[error("the leaf is not stale, or the group waits for too many devices (rule E1)")]
    NotStale,
    #[error("the key package is from before its device was evicted (rule E2)")]
    StalePackage,
    #[error("the invite link is open already (rule L1)")]
    LinkOpen,
    #[error("the group has no such invite link; it may be revoked, used up or expired (rule L2)")]
    UnknownLink,
    #[error("the invite link has expired (rule L3)")]
    LinkExpired,
    #[error("the invite link is used up (rule L4)")]
    LinkUsedUp,
    #[error("the account is in the group already (rule L5)")]
    AlreadyMember,
    #[error("an admin has removed the account, so no invite link admits it (rule L6)")]
    Barred,
    #[error("the group has no renewals, or its tree has no node to renew (rule R1)")]
    NoRenewals,
    #[error("the leaf has been renewed in this epoch already (rule R2)")]
    RenewedTwice,
    #[error("the renewal is not signed by its sender for this place in the log (rule R3)")]
    RenewalSignature,

    #[error("a public key does not match its hash (rule B1)")]
    KeyMismatch,
    #[error("a public key does not parse (rule B2)")]
    BadKey,
    #[error("the ciphertext does not have the shape that the tree demands (rule B3)")]
    CiphertextShape,
    #[error("the welcome does not have one share for each added device (rule B4)")]
    WelcomeShape,
    #[error("an annex, and nothing else, names leaves of its epoch, in rising order (rule B5)")]
    AnnexLeaves,

    #[error("a leaf is not signed by its device (rule S1)")]
    LeafSignature,
    #[error("a device is in the group twice (rule S2)")]
    DuplicateDevice,
    #[error("a key is in the tree twice (rule S3)")]
    DuplicateKey,
    #[error("an epoch in the state is out of order (rule S4)")]
    EpochOrder,
    #[error("a node is not what its setter attested (rule S5)")]
    Attestation,
    #[error("a leaf was signed later than a node above it (rule S6)")]
    StaleNode,
    #[error("a node lies outside the tree, or a part of the state is given twice (rule S7)")]
    TreeShape,
    #[error("no admin has a leaf, or one is not a member (rule S8)")]
    Admins,
    #[error("a member is listed as having no leaf, and cannot be (rule S9)")]
    Absent,

    #[error("the state lists keys, devices or an heir that it cannot have (rule S10)")]
    Additions,
    #[error("the state lists invite links or barred accounts that it cannot have (rule S11)")]
    Links,
    #[error("the welcome's commit does not add this device (rule W1)")]
    NotInvited,
    #[error("the welcome is to a group that this device is in, or to an epoch it left (rule W2)")]
    WelcomeReplayed,
    #[error("the entry does not follow the last one (rule W3)")]
    EntrySkipped,
}

impl Violation {
    /// Applies rule F2.
    pub fn check_limit(count: usize, limit: usize, what: &'static str) -> Result<(), Self> {
        ensure(count <= limit, Self::Limit { what, limit })
    }
}

pub(crate) fn ensure(holds: bool, violation: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(violation) }
}

pub(crate) fn required<'a, T>(
    field: &'a Option<T>,
    name: &'static str,
) -> Result<&'a T, Violation> {
    field.as_ref().ok_or(Violation::Malformed(name))
}

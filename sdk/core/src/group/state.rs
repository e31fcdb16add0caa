//! What a member holds of a group.

use imbl::OrdMap;
use sheaf_crypto::{Secret, suite::Signer};
use sheaf_proto::{Certificate, Hash, Leaf, MessageId, PublicState, Realm};

use super::{
    chains::Chains,
    path::PathKey,
    schedule::{EpochSecrets, OpenEpoch},
};
use crate::records::group::Counter;

/// A device's public name and its signing key.
pub struct Identity {
    /// The realm that the device is registered with.
    pub realm: Realm,
    /// The device's certificate.
    pub certificate: Certificate,
    /// The key that the certificate certifies.
    pub signer: Box<dyn Signer>,
}

/// The public state of a group, and this device's secrets in it. Cheap to clone.
#[derive(Clone)]
pub struct Group {
    pub(super) public: PublicState,
    pub(super) leaf: u32,
    pub(super) secrets: Secrets,
    pub(super) chains: Chains,
    /// By leaf, for each sender of which a message has been read.
    pub(super) counters: OrdMap<u32, Counter>,
}

/// The secrets that only commits and renewals change.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Secrets {
    /// Absent while this device cannot open the current epoch.
    pub(super) epoch: Option<OpenEpoch>,
    /// The last epoch that was open, and the seed of its repair key.
    pub(super) repair: Option<(u64, Secret)>,
    /// The keys that this device holds on its own path. A leaf key that it has renewed stays until
    /// the epoch ends, since a message's sender may not have read of the renewal.
    pub(super) path: Vec<PathKey>,
    /// Commits of this device on the present state. Any of them may yet be the one in the log.
    pub(super) own_commits: Vec<OwnCommit>,
    /// The same for its renewals, each as the keys of its path.
    pub(super) own_renewals: Vec<Vec<PathKey>>,
    /// There were too many of either, so one that is not among them is no sign of a clone.
    pub(super) forgot_commits: bool,
}

/// What a device needs in order to follow its own commit, which has no share for it.
#[derive(Clone, PartialEq)]
pub(super) struct OwnCommit {
    pub(super) tag: Hash,
    pub(super) label: Option<MessageId>,
    pub(super) epoch: EpochSecrets,
    pub(super) path: Vec<PathKey>,
}

impl Secrets {
    /// Takes out the device's own attempts, and whether it has forgotten some. Once the log has a
    /// commit or a renewal, no other that was made on the same state can follow.
    pub(super) fn take_attempts(&mut self) -> (Vec<OwnCommit>, Vec<Vec<PathKey>>, bool) {
        use std::mem::take;
        (
            take(&mut self.own_commits),
            take(&mut self.own_renewals),
            take(&mut self.forgot_commits),
        )
    }
}

impl Group {
    /// What the relay and the other members hold too.
    pub fn public(&self) -> &PublicState {
        &self.public
    }

    /// The index of this device's leaf.
    pub fn leaf_index(&self) -> u32 {
        self.leaf
    }

    /// This device's leaf. Once the device has been removed, this is no longer its own.
    pub fn leaf(&self) -> Option<&Leaf> {
        self.public.tree().leaf(self.leaf)
    }

    /// Whether this device has the current epoch's secrets.
    pub fn is_open(&self) -> bool {
        self.secrets.epoch.is_some()
    }

    /// Whether this device has the secret key of its leaf. A renewal that it has no record of takes that
    /// away, though the epoch stays open.
    pub fn has_leaf_key(&self) -> bool {
        let is_own = |key: &PathKey| key.position.level() == 0 && key.is_in(self.public.tree());
        self.secrets.path.iter().any(is_own)
    }

    /// The same for all devices that agree on the roster and on every commit so far.
    pub fn authenticator(&self) -> Option<Hash> {
        self.secrets
            .epoch
            .as_ref()
            .map(|epoch| *epoch.authenticator.expose())
    }

    /// Erases every secret. The public state stays, and so does who has sent in which epoch.
    pub fn erase(&mut self) {
        self.secrets = Secrets::default();
        self.chains = Chains::default();
    }

    /// The group as the member at another leaf has it, without the keys of that member's path.
    #[cfg(feature = "testing")]
    pub(crate) fn at_leaf(mut self, leaf: u32) -> Self {
        self.secrets.path.clear();
        Self { leaf, ..self }
    }

    pub(super) fn closed(public: PublicState, leaf: u32) -> Self {
        let (secrets, chains, counters) = Default::default();
        Self {
            public,
            leaf,
            secrets,
            chains,
            counters,
        }
    }

    /// Takes the secrets of the epoch that the public state is in.
    pub(super) fn open_epoch(&mut self, epoch: EpochSecrets, new_keys: Vec<PathKey>) {
        self.chains = Chains::new(epoch.message_root, self.public.tree().capacity());
        self.secrets.epoch = Some(epoch.open);
        self.secrets.repair = Some((self.public.epoch(), epoch.repair));
        self.secrets.path.extend(new_keys);
    }
}

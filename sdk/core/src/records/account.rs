//! The device's own account, and whom it knows.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, wire};

use super::{event::Distrust, wire::Wire};

#[derive(Encode, Decode)]
pub(crate) struct Registration {
    #[n(0)]
    pub(crate) realm: String,
    #[n(1)]
    pub(crate) suite: String,
    #[n(2)]
    pub(crate) certificate: Wire<wire::Certificate>,
    /// Locates the relay. Its token lets the device register again with a relay that has lost it.
    #[n(3)]
    pub(crate) invite: String,
    /// False until the relay has confirmed the device.
    #[n(4)]
    pub(crate) registered: bool,
    #[n(5)]
    pub(crate) revocations: Vec<Wire<wire::Revocation>>,
    /// Whether another device certified this one. If it is not registered, the link broke off.
    #[n(6)]
    pub(crate) linked: bool,
    /// Revocations of the devices that this one is linking. They count unless the link is finished.
    #[n(7)]
    pub(crate) unfinished: Vec<Wire<wire::Revocation>>,
    #[cbor(n(8), default)]
    pub(crate) histories: Histories,
}

/// How the account's first key has been replaced.
#[derive(Default, Encode, Decode)]
pub(crate) struct Histories {
    /// The one that this device goes by.
    #[n(0)]
    pub(crate) adopted: Option<Wire<wire::KeyHistory>>,
    /// One that this device has made, and that the relay may or may not have taken.
    #[n(1)]
    pub(crate) proposed: Option<Wire<wire::KeyHistory>>,
    /// Those that it has heard of, and has no reason to trust yet.
    #[n(2)]
    pub(crate) offered: Vec<Wire<wire::KeyHistory>>,
    /// Whether the relay says that it has not taken the proposed one.
    #[cbor(n(3), default)]
    pub(crate) refused: bool,
}

/// What lets the device connect without logging in again.
#[derive(Encode, Decode)]
pub(crate) struct Token {
    #[cbor(n(0), with = "minicbor::bytes")]
    pub(crate) bytes: Vec<u8>,
    #[n(1)]
    pub(crate) issued: u64,
}

/// The row's secrets are the seeds of the package's leaf key and welcome key.
#[derive(Encode, Decode)]
pub(crate) struct KeyPackage {
    #[n(0)]
    pub(crate) last_resort: bool,
    /// When a third of its life is gone, so that a long absence still finds it valid, or sooner after
    /// an update.
    #[n(1)]
    pub(crate) replace_at: u64,
    /// Set once the relay no longer offers it.
    #[n(2)]
    pub(crate) erase_at: Option<u64>,
    /// The features that it offers. One from an older release keeps the device out of newer groups.
    #[n(3)]
    pub(crate) features: u64,
    /// Version 1 has not noted it.
    #[n(4)]
    pub(crate) made: Option<u64>,
}

/// One of the account keys that have been seen under names that look alike.
#[derive(Encode, Decode)]
pub(crate) struct Pin {
    #[n(0)]
    pub(crate) name: String,
    /// The key's id. That of an account's first key is the account's own.
    #[n(1)]
    pub(crate) key: AccountId,
    #[n(2)]
    pub(crate) distrust: Option<Distrust>,
    /// The keys that it has replaced, from the first. Without a history, only the first is known.
    #[cbor(n(3), default)]
    pub(crate) earlier: Vec<AccountId>,
    /// The devices that it is known to have endorsed, oldest first.
    #[cbor(n(4), default)]
    pub(crate) devices: Vec<DeviceId>,
    /// Whether the user has chosen to trust it.
    #[cbor(n(5), default)]
    pub(crate) verified: bool,
    /// The era in which the log of keys has listed it.
    #[n(6)]
    pub(crate) logged: Option<u64>,
    /// When this device first saw any other of the account.
    #[n(7)]
    pub(crate) first_met: Option<u64>,
    /// The devices that have been seen under this key, each with the time from which it counts as known.
    #[cbor(n(8), default)]
    pub(crate) met: Vec<(DeviceId, u64)>,
}

impl Pin {
    pub(crate) fn new(name: &str, key: AccountId, distrust: Option<Distrust>) -> Self {
        Self {
            name: name.to_owned(),
            key,
            distrust,
            earlier: Vec::new(),
            devices: Vec::new(),
            verified: false,
            logged: None,
            first_met: None,
            met: Vec::new(),
        }
    }

    pub(crate) fn account(&self) -> AccountId {
        self.earlier.first().copied().unwrap_or(self.key)
    }
}

/// What is stored of the device's own time.
#[derive(Clone, Copy, Default, PartialEq, Encode, Decode)]
pub(crate) struct Offsets {
    /// Seconds by which it is ahead of the system's clock.
    #[n(0)]
    pub(crate) system: i64,
    /// Seconds by which it is ahead of the relay's clock, if a relay has told the time.
    #[n(1)]
    pub(crate) relay: Option<i64>,
    /// A time that it has certainly reached.
    #[n(2)]
    pub(crate) reached: u64,
    /// At the last start, the relay said that less time had passed than the system did.
    #[n(3)]
    pub(crate) doubted: bool,
}

//! The parts of a group's roles that later features have added.

use std::collections::BTreeMap;

use super::{links::Links, public::PublicState};
use crate::{
    identity::{Deletion, Revocation},
    ids::{AccountId, DeviceId, Hash, fixed},
    key_history::{KeyHistory, endorsement_claim, key_id},
    limits,
    realm::{ACCOUNT_KEYS, EVICTION, Encoder, HEIRS, INVITE_LINKS, PROFILES},
    tree::Leaf,
    violation::{Violation, ensure},
    wire::{self, operation::Kind},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Additions {
    /// For each member that has replaced its first key.
    pub(crate) keys: BTreeMap<AccountId, CurrentKey>,
    /// The devices that members have gained in the last week.
    pub(crate) newcomers: Dated,
    pub(crate) profile: Option<Hash>,
    /// The devices that were evicted, and may come back.
    pub(crate) dormant: Dated,
    pub(crate) heir: Option<AccountId>,
    pub(crate) links: Links,
}

/// Devices with their accounts, and the time of a commit for each.
pub(crate) type Dated = BTreeMap<(AccountId, DeviceId), u64>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CurrentKey {
    pub(crate) key: Vec<u8>,
    /// Its signature for each of the account's leaves.
    pub(crate) endorsements: BTreeMap<DeviceId, Vec<u8>>,
}

impl Additions {
    pub(super) fn parse(wire: &wire::Roles) -> Result<Self, Violation> {
        let dated = |all: &[wire::DatedDevice]| {
            Result::<_, Violation>::from_iter(all.iter().map(|it| {
                let account = AccountId::from_slice(&it.account)?;
                Ok(((account, DeviceId::from_slice(&it.device)?), it.since))
            }))
        };
        let keys = wire.keys.iter().map(|it| {
            let endorsements = (it.endorsements.iter())
                .map(|it| Ok((DeviceId::from_slice(&it.device)?, it.signature.clone())));
            let current = CurrentKey {
                key: it.key.clone(),
                endorsements: endorsements.collect::<Result<_, Violation>>()?,
            };
            Ok((AccountId::from_slice(&it.account)?, current))
        });
        Ok(Self {
            keys: keys.collect::<Result<_, Violation>>()?,
            newcomers: dated(&wire.newcomers)?,
            profile: optional(&wire.profile, "profile's hash")?,
            dormant: dated(&wire.dormant)?,
            heir: optional(&wire.heir, "heir")?.map(AccountId::from),
            links: Links::parse(wire)?,
        })
    }

    /// Roles that have only these fields.
    pub(super) fn to_wire(&self) -> wire::Roles {
        let dated = |all: &Dated| {
            Vec::from_iter(
                all.iter()
                    .map(|((account, device), since)| wire::DatedDevice {
                        device: device.to_vec(),
                        account: account.to_vec(),
                        since: *since,
                    }),
            )
        };
        let endorsement = |(device, signature): (&DeviceId, &Vec<u8>)| wire::Endorsement {
            device: device.to_vec(),
            signature: signature.clone(),
        };
        let keys = self.keys.iter().map(|(account, it)| wire::CurrentKey {
            account: account.to_vec(),
            key: it.key.clone(),
            endorsements: it.endorsements.iter().map(endorsement).collect(),
        });
        wire::Roles {
            keys: keys.collect(),
            newcomers: dated(&self.newcomers),
            profile: self.profile.map(Vec::from).unwrap_or_default(),
            dormant: dated(&self.dormant),
            heir: self.heir.map(AccountId::to_vec).unwrap_or_default(),
            ..self.links.to_wire()
        }
    }

    pub(super) fn encode(&self, mut encoder: Encoder) -> Encoder {
        encoder = encoder.number(self.keys.len() as u64);
        for (account, it) in &self.keys {
            encoder = encoder.array(account.as_bytes()).bytes(&it.key);
            encoder = encoder.number(it.endorsements.len() as u64);
            for (device, signature) in &it.endorsements {
                encoder = encoder.array(device.as_bytes()).bytes(signature);
            }
        }
        for devices in [&self.newcomers, &self.dormant] {
            encoder = encoder.number(devices.len() as u64);
            for ((account, device), since) in devices {
                encoder = encoder.array(account.as_bytes()).array(device.as_bytes());
                encoder = encoder.number(*since);
            }
        }
        let profile = self.profile.as_ref().map_or(&[][..], |it| it);
        let heir = self.heir.as_ref().map_or(&[][..], |it| it.as_bytes());
        self.links.encode(encoder.bytes(profile).bytes(heir))
    }
}

/// Reads a field that is empty, or has 32 bytes.
pub(crate) fn optional(bytes: &[u8], field: &'static str) -> Result<Option<Hash>, Violation> {
    (!bytes.is_empty()).then(|| fixed(bytes, field)).transpose()
}

impl Kind {
    /// The feature that this kind needs, if it can be used in the commit that turns the feature on.
    pub fn feature(&self) -> u64 {
        match self {
            Self::Keys(_) => ACCOUNT_KEYS,
            Self::Profile(_) => PROFILES,
            Self::Evict(_) => EVICTION,
            Self::Heir(_) => HEIRS,
            Self::OpenLink(_) | Self::CloseLink(_) | Self::Admit(_) => INVITE_LINKS,
            _ => 0,
        }
    }
}

impl PublicState {
    /// Whether all these features are on.
    pub fn has(&self, features: u64) -> bool {
        self.features() & features == features
    }

    /// The key that has replaced a member's first, if the group knows of one.
    pub fn current_key(&self, account: AccountId) -> Option<&[u8]> {
        Some(&self.roles.additions.keys.get(&account)?.key)
    }

    /// The id of a member's key, as far as the group knows.
    pub fn key_id(&self, account: AccountId) -> AccountId {
        (self.current_key(account)).map_or(account, |key| key_id(&self.realm, account, key))
    }

    /// Whether a device has joined after its account, and in the week before `time`, as one has that a
    /// thief has just made with the recovery phrase.
    pub fn is_newcomer(&self, device: (AccountId, DeviceId), time: u64) -> bool {
        let since = self.roles.additions.newcomers.get(&device);
        since.is_some_and(|it| time < it.saturating_add(limits::NEWCOMER))
    }

    /// Whether a history goes on from a member's key, so that a commit would replace that.
    pub fn lags_behind(&self, history: &KeyHistory) -> bool {
        let since = history.witnesses_since(self.key_id(history.account()));
        self.is_member(history.account()) && since.is_some_and(|it| !it.is_empty())
    }

    /// Whether a commit with the feature can give a member the key that a history ends with.
    pub fn can_replace(&self, history: &KeyHistory) -> bool {
        let mut devices = (self.leaves_of(history.account())).map(|it| it.certificate.device());
        self.lags_behind(history)
            && devices.all(|it| !history.keeps(it) || history.endorsement(it).is_some())
    }

    /// Whether devices that the group knows at `time` have signed each replacement that it lacks, or
    /// else whether it knows the account's device that `consents`.
    pub(crate) fn is_vouched_for(
        &self,
        history: &KeyHistory,
        consents: DeviceId,
        time: u64,
    ) -> bool {
        let account = history.account();
        let knows = |it: &DeviceId| {
            self.find_device(account, *it).is_some() && !self.is_newcomer((account, *it), time)
        };
        let witnesses = history.witnesses_since(self.key_id(account));
        witnesses.is_some_and(|all| all.iter().all(knows)) || knows(&consents)
    }

    /// The salted hash of the profile, if an admin has set it.
    pub fn profile(&self) -> Option<&Hash> {
        self.roles.additions.profile.as_ref()
    }

    /// The member that may make itself an admin.
    pub fn heir(&self) -> Option<AccountId> {
        self.roles.additions.heir
    }

    /// When a device was evicted, if it has not come back since.
    pub fn evicted_at(&self, account: AccountId, device: DeviceId) -> Option<u64> {
        self.roles
            .additions
            .dormant
            .get(&(account, device))
            .copied()
    }

    /// Whether the group waits for an evicted device of this account.
    pub fn awaits(&self, account: AccountId) -> bool {
        let [first, last] = [[0; 32], [u8::MAX; 32]].map(|it| (account, DeviceId::from(it)));
        let mut devices = self.roles.additions.dormant.range(first..=last);
        devices.next().is_some()
    }

    /// How many more devices can be evicted.
    pub fn room_for_evicted(&self) -> usize {
        let dormant = limits::DORMANT_DEVICES.saturating_sub(self.roles.additions.dormant.len());
        dormant.min(limits::ABSENT_MEMBERS.saturating_sub(self.roles.absent.len()))
    }

    /// Whether a device is not evicted, or has made the key package with these terms since.
    pub fn lets_back(&self, (account, device): (AccountId, DeviceId), made: u64) -> bool {
        let evicted = self.evicted_at(account, device);
        evicted.is_none_or(|at| at <= made.saturating_add(limits::CLOCK_SKEW))
    }

    /// Applies rule S10, and rule K2 to each leaf.
    pub(crate) fn check_additions(&self) -> Result<(), Violation> {
        let it = &self.roles.additions;
        let is_here = |&(account, device): &_| self.find_device(account, device).is_some();
        let possible = (self.has(ACCOUNT_KEYS) || it.keys.is_empty() && it.newcomers.is_empty())
            && (self.has(PROFILES) || it.profile.is_none())
            && (self.has(EVICTION) || it.dormant.is_empty())
            && it.keys.keys().all(|it| self.is_member(*it))
            && it.newcomers.keys().all(is_here)
            && it.dormant.len() <= limits::DORMANT_DEVICES
            && (it.dormant.keys()).all(|it| self.is_member(it.0) && !is_here(it))
            && (it.heir).is_none_or(|it| self.has(HEIRS) && self.is_member(it));
        ensure(possible, Violation::Additions)?;
        let mut claims = Vec::new();
        for (account, current) in &it.keys {
            for device in self.leaves_of(*account).map(|it| it.certificate.device()) {
                let signature = current.endorsements.get(&device);
                let signature = signature.ok_or(Violation::NotEndorsed)?;
                claims.push(endorsement_claim(
                    &self.realm,
                    &current.key,
                    device,
                    signature,
                ));
            }
        }
        self.realm.verify_all(&claims)
    }
}

impl Leaf {
    /// From when it can be evicted. A key package does not say when it was used, so such a leaf has
    /// until a month after the package's expiry.
    pub fn stale_from(&self) -> u64 {
        match &self.terms {
            crate::tree::Terms::Path(it) => it.time.saturating_add(limits::STALE),
            crate::tree::Terms::Package(it) => it.expires.saturating_add(limits::STALE / 3),
        }
    }
}

impl Revocation {
    /// Whether a commit on `state` can carry out this revocation. Under version 1's rules it needs
    /// the account's signature.
    pub fn applies_to(&self, state: &PublicState) -> bool {
        match state.current_key(self.account()) {
            Some(key) => self.holds_under(&state.realm, key),
            None => self.is_by_account() || state.has_rules_2(),
        }
    }

    /// The operation that carries it out on `state`, with only the signatures that it needs there.
    pub fn operation(&self, state: &PublicState) -> Kind {
        let mut wire = self.as_wire().clone();
        if state.current_key(self.account()).is_none() {
            wire.endorsement.clear();
            if self.is_by_account() {
                (wire.device_signature, wire.copied) = Default::default();
            }
        }
        Kind::Revoke(wire)
    }
}

impl Deletion {
    /// As [`Revocation::applies_to`].
    pub(crate) fn applies_to(&self, state: &PublicState) -> bool {
        let key = state.current_key(self.account());
        state.has_rules_2() && key.is_none_or(|key| self.holds_under(&state.realm, key))
    }

    /// As [`Revocation::operation`].
    pub(crate) fn operation(&self, state: &PublicState) -> Kind {
        let mut wire = self.as_wire().clone();
        if state.current_key(self.account()).is_none() {
            wire.endorsement.clear();
        }
        Kind::Deletion(wire)
    }
}

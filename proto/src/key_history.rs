//! Replacing an account's key.
//!
//! An account is named by its first key for good, and that key goes on signing its certificates and
//! revocations, so older groups and devices need to know nothing. Once it is replaced it no longer
//! suffices: the new key must *endorse* each device, revocation and deletion too.

use std::collections::BTreeSet;

use prost::Message as _;
use sheaf_crypto::suite::Signer;

use crate::{
    identity::{Certificate, Revocation, check_key_lengths, device_id},
    ids::{AccountId, DeviceId},
    limits,
    realm::{Claim, Realm},
    violation::{Violation, ensure},
    wire,
};

/// A verified chain from an account's first key to a later one.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyHistory {
    wire: wire::KeyHistory,
    /// The id of each key, from the first.
    ids: Vec<AccountId>,
    /// The device that has signed each replacement.
    witnesses: Vec<DeviceId>,
}

impl Eq for KeyHistory {}

/// What an account signs with.
pub struct AccountKeys {
    /// Its first key.
    pub first: Box<dyn Signer>,
    /// The key that has replaced that one, if any has.
    pub current: Option<Box<dyn Signer>>,
}

/// Names a key that has replaced an account's first. That one is named by the account's own id.
pub fn key_id(realm: &Realm, account: AccountId, key: &[u8]) -> AccountId {
    let encoder = realm.encode("account-key-id").array(account.as_bytes());
    encoder.bytes(key).hash().into()
}

impl KeyHistory {
    /// Checks a history from the wire.
    pub fn verify(realm: &Realm, wire: &wire::KeyHistory) -> Result<Self, Violation> {
        let steps = &wire.replacements;
        ensure(!steps.is_empty(), Violation::Malformed("replacement"))?;
        Violation::check_limit(steps.len(), limits::REPLACEMENTS, "replacements of a key")?;
        let most = steps.iter().map(|it| it.kept.len());
        let most = most.fold(wire.endorsements.len(), usize::max);
        Violation::check_limit(most, limits::ENDORSEMENTS, "endorsed devices")?;
        let bytes = wire.encoded_len();
        Violation::check_limit(bytes, limits::KEY_HISTORY_BYTES, "bytes of account keys")?;

        let account = AccountId::of_key(realm, &wire.account_key);
        let (mut ids, mut witnesses, mut claims) = (vec![account], Vec::new(), Vec::new());
        let mut previous = &wire.account_key;
        for step in steps {
            check_key_lengths(realm, &step.key, &step.witness)?;
            for device in &step.kept {
                DeviceId::from_slice(device)?;
            }
            let id = key_id(realm, account, &step.key);
            let is_new = !ids.contains(&id) && step.key != wire.account_key;
            ensure(is_new, Violation::Malformed("new account key"))?;
            let signers = [
                (previous, &step.signature),
                (&step.witness, &step.witness_signature),
            ];
            claims.extend(signers.map(|(key, signature)| Claim {
                key,
                message: replacement_message(realm, &ids, step),
                signature,
                otherwise: Violation::ReplacementSignature,
            }));
            witnesses.push(device_id(realm, &wire.account_key, &step.witness));
            ids.push(id);
            previous = &step.key;
        }
        for it in &wire.endorsements {
            let device = DeviceId::from_slice(&it.device)?;
            claims.push(endorsement_claim(realm, previous, device, &it.signature));
        }
        realm.verify_all(&claims)?;
        Ok(Self {
            wire: wire.clone(),
            ids,
            witnesses,
        })
    }

    /// The account.
    pub fn account(&self) -> AccountId {
        self.ids[0]
    }

    /// The id of each key, from the first.
    pub fn ids(&self) -> &[AccountId] {
        &self.ids
    }

    /// The id of the last key.
    pub fn id(&self) -> AccountId {
        self.ids[self.ids.len() - 1]
    }

    /// The last key.
    pub fn key(&self) -> &[u8] {
        &self.last().key
    }

    /// The devices that have signed the replacements since the key with this id, if it has that key.
    pub fn witnesses_since(&self, id: AccountId) -> Option<&[DeviceId]> {
        Some(&self.witnesses[self.ids.iter().position(|it| *it == id)?..])
    }

    /// The last key that both have, if each goes on from there with another.
    pub fn fork_from(&self, other: &Self) -> Option<AccountId> {
        let mut pairs = self.ids.iter().zip(&other.ids);
        let at = pairs.position(|(ours, theirs)| ours != theirs)?;
        self.ids[..at].last().copied()
    }

    /// Whether the last replacement names this device as one that stays.
    pub(crate) fn keeps(&self, device: DeviceId) -> bool {
        self.last().kept.iter().any(|it| it == device.as_bytes())
    }

    /// The last key's signature for a device.
    pub fn endorsement(&self, device: DeviceId) -> Option<&[u8]> {
        let mut all = self.wire.endorsements.iter();
        Some(&all.find(|it| it.device == device.as_bytes())?.signature)
    }

    /// Whether a revocation is of a device that the last key has endorsed, and lacks that key's consent.
    pub fn overrules(&self, realm: &Realm, revocation: &Revocation) -> bool {
        self.endorsement(revocation.device()).is_some()
            && !revocation.holds_under(realm, self.key())
    }

    /// Whether this has the last key of `other`, and so is the same or goes on from it.
    pub fn includes(&self, other: &Self) -> bool {
        self.ids.starts_with(&other.ids)
    }

    /// The devices that the last key has endorsed.
    pub fn endorsed(&self) -> impl Iterator<Item = DeviceId> {
        let all = self.wire.endorsements.iter();
        all.filter_map(|it| DeviceId::from_slice(&it.device).ok())
    }

    /// Takes the endorsements of a history with the same last key. To make room, it drops those of
    /// later devices that are `gone`.
    pub fn merge(&mut self, other: &Self, gone: impl Fn(DeviceId) -> bool) {
        if other.ids == self.ids {
            let (mut all, mut seen) =
                (std::mem::take(&mut self.wire.endorsements), BTreeSet::new());
            all.extend_from_slice(&other.wire.endorsements);
            let mut is_wanted = |id| (self.keeps(id) || !gone(id)) && seen.insert(id);
            all.retain(|it| DeviceId::from_slice(&it.device).is_ok_and(&mut is_wanted));
            all.drain(..all.len().saturating_sub(limits::ENDORSEMENTS));
            self.wire.endorsements = all;
            while self.wire.encoded_len() > limits::KEY_HISTORY_BYTES {
                self.wire.endorsements.remove(0);
            }
        }
    }

    /// The history as a protobuf message.
    pub fn as_wire(&self) -> &wire::KeyHistory {
        &self.wire
    }

    /// The same without the endorsements of later devices.
    pub fn as_first_made(&self) -> wire::KeyHistory {
        let mut wire = self.wire.clone();
        (wire.endorsements).retain(|it| self.last().kept.contains(&it.device));
        wire
    }

    fn last(&self) -> &wire::Replacement {
        &self.wire.replacements[self.witnesses.len() - 1]
    }
}

impl AccountKeys {
    /// Replaces the last of these keys, to which the `earlier` steps have led, by `new`. The `witness`
    /// is the device that does so.
    pub fn replace(
        &self,
        realm: &Realm,
        earlier: &[wire::Replacement],
        (new, sealed_seed): (&dyn Signer, Vec<u8>),
        (witness, kept): (&dyn Signer, &BTreeSet<DeviceId>),
    ) -> Result<KeyHistory, Violation> {
        let account = AccountId::of_key(realm, self.first.public_key());
        let later = earlier.iter().map(|it| key_id(realm, account, &it.key));
        let ids = Vec::from_iter([account].into_iter().chain(later));
        let mut step = wire::Replacement {
            key: new.public_key().to_vec(),
            sealed_seed,
            kept: kept.iter().map(|it| it.to_vec()).collect(),
            witness: witness.public_key().to_vec(),
            ..Default::default()
        };
        let message = replacement_message(realm, &ids, &step);
        step.signature = self.current.as_ref().unwrap_or(&self.first).sign(&message);
        step.witness_signature = witness.sign(&message);
        let wire = wire::KeyHistory {
            account_key: self.first.public_key().to_vec(),
            replacements: [earlier, &[step]].concat(),
            endorsements: kept.iter().map(|it| endorse(realm, new, *it)).collect(),
        };
        KeyHistory::verify(realm, &wire)
    }

    /// Adds a device to the history that ends with the current key.
    pub fn endorse(&self, realm: &Realm, history: &mut KeyHistory, device: DeviceId) {
        let signed = self
            .current
            .as_deref()
            .map(|key| endorse(realm, key, device));
        let mut with_device = history.clone();
        with_device.wire.endorsements = Vec::from_iter(signed);
        history.merge(&with_device, |_| false);
    }

    /// Revokes the device that has this key.
    pub fn revoke(&self, realm: &Realm, device_key: &[u8]) -> Revocation {
        let revocation = Revocation::issue(realm, &*self.first, device_key);
        match &self.current {
            Some(current) => revocation.endorsed(realm, &**current),
            None => revocation,
        }
    }

    /// Signs the deletion of the account that `own` is a device of.
    pub fn delete(&self, realm: &Realm, own: &Certificate) -> wire::Deletion {
        let endorsement = self.current.as_deref();
        wire::Deletion {
            account_key: self.first.public_key().to_vec(),
            signature: own.sign_deletion(realm, &*self.first),
            endorsement: endorsement.map_or_else(Vec::new, |key| own.sign_deletion(realm, key)),
        }
    }
}

pub(crate) fn endorsement_claim<'a>(
    realm: &Realm,
    key: &'a [u8],
    device: DeviceId,
    signature: &'a [u8],
) -> Claim<'a> {
    Claim {
        key,
        message: endorsement_message(realm, device),
        signature,
        otherwise: Violation::NotEndorsed,
    }
}

fn endorse(realm: &Realm, key: &dyn Signer, device: DeviceId) -> wire::Endorsement {
    wire::Endorsement {
        device: device.to_vec(),
        signature: key.sign(&endorsement_message(realm, device)),
    }
}

fn endorsement_message(realm: &Realm, device: DeviceId) -> Vec<u8> {
    realm
        .encode("endorsement")
        .array(device.as_bytes())
        .finish()
}

/// `before` has the ids of all earlier keys, so that a step fits in only one chain.
fn replacement_message(realm: &Realm, before: &[AccountId], step: &wire::Replacement) -> Vec<u8> {
    let before = Vec::from_iter(before.iter().flat_map(|it| *it.as_bytes()));
    let encoder = realm.encode("replacement").bytes(&before).bytes(&step.key);
    let encoder = encoder.bytes(&step.sealed_seed).bytes(&step.kept.concat());
    encoder.bytes(&step.witness).finish()
}

//! Accounts and their devices.

use std::sync::Arc;

use sheaf_crypto::suite::Signer;

use crate::{
    ids::{AccountId, DeviceId, Hash},
    limits,
    name::Name,
    realm::{Claim, Realm},
    violation::{Violation, ensure, required},
    wire,
};

/// An account's statement that a device is its own. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate(Arc<Inner>);

#[derive(Debug, PartialEq, Eq)]
struct Inner {
    wire: wire::Certificate,
    account: AccountId,
    device: DeviceId,
    hash: Hash,
}

impl Certificate {
    /// Certifies `device_key` with the account's key.
    pub fn issue(realm: &Realm, name: &Name, account: &dyn Signer, device_key: &[u8]) -> Self {
        let mut wire = wire::Certificate {
            name: name.to_string(),
            account_key: account.public_key().to_vec(),
            device_key: device_key.to_vec(),
            signature: Vec::new(),
        };
        wire.signature = account.sign(&certificate_message(realm, &wire));
        Self::new(realm, wire)
    }

    /// Checks a certificate from the wire.
    pub fn verify(realm: &Realm, wire: &wire::Certificate) -> Result<Self, Violation> {
        let certificate = Self::unverified(realm, wire.clone())?;
        realm.verify_all(&[certificate.claim(realm)])?;
        Ok(certificate)
    }

    /// Checks the form but not the signature. Use it for a certificate that was verified before it
    /// was stored, or whose signature is verified later.
    ///
    /// The rule for names here is looser than [`Name`]'s. That rule rests on Unicode tables, which
    /// differ between builds, and a group would fork if its members disagreed on a commit.
    pub fn unverified(realm: &Realm, wire: wire::Certificate) -> Result<Self, Violation> {
        check_name(&wire.name)?;
        check_key_lengths(realm, &wire.account_key, &wire.device_key)?;
        Ok(Self::new(realm, wire))
    }

    /// Checks a login proof, which shows that its sender holds a device's key, and returns that
    /// device's certificate. The relay must check separately that the challenge is its own and is
    /// fresh.
    pub fn verify_proof(realm: &Realm, proof: &wire::Proof) -> Result<Self, Violation> {
        let this = Self::verify(realm, required(&proof.certificate, "certificate")?)?;
        let message = this.proof_message(realm, &proof.challenge);
        ensure(
            this.signed(realm, &message, &proof.signature),
            Violation::ProofSignature,
        )?;
        Ok(this)
    }

    /// Answers the relay's challenge with this device's key.
    pub fn prove(&self, realm: &Realm, device: &dyn Signer, challenge: Vec<u8>) -> wire::Proof {
        let signature = device.sign(&self.proof_message(realm, &challenge));
        wire::Proof {
            certificate: Some(self.as_wire().clone()),
            challenge,
            signature,
        }
    }

    /// Signs the deletion of this device's account with one of the account's keys.
    pub fn sign_deletion(&self, realm: &Realm, account: &dyn Signer) -> Vec<u8> {
        account.sign(&deletion_message(realm, self.account()))
    }

    /// The name that the account gives itself. Roles and membership never depend on it.
    pub fn name(&self) -> &str {
        &self.0.wire.name
    }

    /// The account.
    pub fn account(&self) -> AccountId {
        self.0.account
    }

    /// The device.
    pub fn device(&self) -> DeviceId {
        self.0.device
    }

    /// The certificate's hash. It is part of everything that the device signs, so another account
    /// cannot certify the same device key and pass those signatures off as its own.
    pub fn hash(&self) -> &Hash {
        &self.0.hash
    }

    /// The certificate as a protobuf message.
    pub fn as_wire(&self) -> &wire::Certificate {
        &self.0.wire
    }

    /// Whether this device signed `message`.
    #[must_use]
    pub fn signed(&self, realm: &Realm, message: &[u8], signature: &[u8]) -> bool {
        realm.verifies(&self.0.wire.device_key, message, signature)
    }

    /// The account's signature on this certificate, ready to be verified.
    pub(crate) fn claim(&self, realm: &Realm) -> Claim<'_> {
        let wire = self.as_wire();
        Claim {
            key: &wire.account_key,
            message: certificate_message(realm, wire),
            signature: &wire.signature,
            otherwise: Violation::CertificateSignature,
        }
    }

    fn new(realm: &Realm, wire: wire::Certificate) -> Self {
        let account = AccountId::of_key(realm, &wire.account_key);
        let device = device_id(realm, &wire.account_key, &wire.device_key);
        let hash = realm
            .encode("certificate-hash")
            .bytes(wire.name.as_bytes())
            .array(device.as_bytes())
            .bytes(&wire.signature)
            .hash();
        Self(Arc::new(Inner {
            wire,
            account,
            device,
            hash,
        }))
    }

    fn proof_message(&self, realm: &Realm, challenge: &[u8]) -> Vec<u8> {
        realm
            .encode("login")
            .array(self.hash())
            .bytes(challenge)
            .finish()
    }
}

/// A verified statement, by an account or by the device itself, that a device is no longer the
/// account's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revocation {
    wire: wire::Revocation,
    account: AccountId,
    device: DeviceId,
}

impl Revocation {
    /// Revokes `device_key` with the account's key.
    pub fn issue(realm: &Realm, account: &dyn Signer, device_key: &[u8]) -> Self {
        let mut this = Self::new(
            realm,
            wire::Revocation {
                account_key: account.public_key().to_vec(),
                device_key: device_key.to_vec(),
                ..Default::default()
            },
        );
        this.wire.signature = account.sign(&this.message(realm));
        this
    }

    /// Lets a device revoke itself with its own key. `copied` says that it does so because a copy
    /// of the device is in use.
    pub fn by_device(realm: &Realm, own: &Certificate, device: &dyn Signer, copied: bool) -> Self {
        let mut this = Self::new(
            realm,
            wire::Revocation {
                account_key: own.as_wire().account_key.clone(),
                device_key: own.as_wire().device_key.clone(),
                copied,
                ..Default::default()
            },
        );
        this.wire.device_signature = device.sign(&this.device_message(realm));
        this
    }

    /// Adds the account's signature, which groups with version 1's rules need.
    #[must_use]
    pub fn countersigned(mut self, realm: &Realm, account: &dyn Signer) -> Self {
        self.wire.signature = account.sign(&self.message(realm));
        self
    }

    /// Checks a revocation from the wire.
    pub fn verify(realm: &Realm, wire: &wire::Revocation) -> Result<Self, Violation> {
        check_key_lengths(realm, &wire.account_key, &wire.device_key)?;
        check_endorsement_length(realm, &wire.endorsement)?;
        let this = Self::new(realm, wire.clone());
        let by_account =
            || realm.verifies(&wire.account_key, &this.message(realm), &wire.signature);
        let by_device = || {
            let message = this.device_message(realm);
            realm.verifies(&wire.device_key, &message, &wire.device_signature)
        };
        let signed = match (this.is_by_account(), this.is_by_device()) {
            (true, true) => by_account() && by_device(),
            (true, false) => by_account() && !wire.copied,
            (false, _) => by_device(),
        };
        ensure(signed, Violation::RevocationSignature)?;
        Ok(this)
    }

    /// Whether the account has signed it.
    pub fn is_by_account(&self) -> bool {
        !self.wire.signature.is_empty()
    }

    /// Whether the device has signed it.
    pub fn is_by_device(&self) -> bool {
        !self.wire.device_signature.is_empty()
    }

    /// Whether the device has revoked itself because a copy of it is in use.
    pub fn is_for_copy(&self) -> bool {
        self.wire.copied
    }

    /// Adds the signature of the key that has replaced the account's first.
    #[must_use]
    pub(crate) fn endorsed(mut self, realm: &Realm, current: &dyn Signer) -> Self {
        self.wire.endorsement = current.sign(&self.message(realm));
        self
    }

    /// Whether it counts for an account whose first key has been replaced by `key`.
    pub fn holds_under(&self, realm: &Realm, key: &[u8]) -> bool {
        self.is_by_device() || realm.verifies(key, &self.message(realm), &self.wire.endorsement)
    }

    /// The device that a revocation names, whether or not its signature holds.
    pub fn device_named(realm: &Realm, wire: &wire::Revocation) -> DeviceId {
        device_id(realm, &wire.account_key, &wire.device_key)
    }

    /// The device's account.
    pub fn account(&self) -> AccountId {
        self.account
    }

    /// The device that is revoked.
    pub fn device(&self) -> DeviceId {
        self.device
    }

    /// The revocation as a protobuf message.
    pub fn as_wire(&self) -> &wire::Revocation {
        &self.wire
    }

    fn new(realm: &Realm, wire: wire::Revocation) -> Self {
        let account = AccountId::of_key(realm, &wire.account_key);
        let device = device_id(realm, &wire.account_key, &wire.device_key);
        Self {
            wire,
            account,
            device,
        }
    }

    fn message(&self, realm: &Realm) -> Vec<u8> {
        realm
            .encode("revocation")
            .array(self.device.as_bytes())
            .finish()
    }

    fn device_message(&self, realm: &Realm) -> Vec<u8> {
        let encoder = realm.encode("own-revocation").array(self.device.as_bytes());
        encoder.number(self.wire.copied).finish()
    }
}

/// An account's verified statement that it has deleted itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deletion {
    wire: wire::Deletion,
    account: AccountId,
}

impl Deletion {
    /// Checks a deletion from the wire.
    pub fn verify(realm: &Realm, wire: &wire::Deletion) -> Result<Self, Violation> {
        check_endorsement_length(realm, &wire.endorsement)?;
        let account = AccountId::of_key(realm, &wire.account_key);
        let message = deletion_message(realm, account);
        let signed = realm.verifies(&wire.account_key, &message, &wire.signature);
        ensure(signed, Violation::DeletionSignature)?;
        let wire = wire.clone();
        Ok(Self { wire, account })
    }

    /// As [`Revocation::holds_under`].
    pub fn holds_under(&self, realm: &Realm, key: &[u8]) -> bool {
        let message = deletion_message(realm, self.account);
        realm.verifies(key, &message, &self.wire.endorsement)
    }

    /// The deleted account.
    pub fn account(&self) -> AccountId {
        self.account
    }

    /// The deletion as a protobuf message.
    pub fn as_wire(&self) -> &wire::Deletion {
        &self.wire
    }
}

fn deletion_message(realm: &Realm, account: AccountId) -> Vec<u8> {
    let encoder = realm.encode("delete-account");
    encoder.array(account.as_bytes()).finish()
}

pub(crate) fn check_name(name: &str) -> Result<(), Violation> {
    let fits = (1..=limits::NAME_BYTES).contains(&name.len());
    let printable = !name.chars().any(char::is_control);
    ensure(fits && printable, Violation::Malformed("name"))
}

pub(crate) fn check_key_lengths(
    realm: &Realm,
    account: &[u8],
    device: &[u8],
) -> Result<(), Violation> {
    let len = realm.suite().signatures().public_key_len();
    ensure(
        account.len() == len && device.len() == len,
        Violation::Malformed("signing key"),
    )
}

/// Only those who know the account's present key can check more.
fn check_endorsement_length(realm: &Realm, endorsement: &[u8]) -> Result<(), Violation> {
    let fits = endorsement.len() <= realm.suite().signatures().signature_len();
    ensure(fits, Violation::Malformed("endorsement"))
}

fn certificate_message(realm: &Realm, wire: &wire::Certificate) -> Vec<u8> {
    realm
        .encode("certificate")
        .bytes(wire.name.as_bytes())
        .bytes(&wire.account_key)
        .bytes(&wire.device_key)
        .finish()
}

impl AccountId {
    /// The account that has this public key.
    pub fn of_key(realm: &Realm, account_key: &[u8]) -> Self {
        realm.encode("account-id").bytes(account_key).hash().into()
    }
}

pub(crate) fn device_id(realm: &Realm, account_key: &[u8], device_key: &[u8]) -> DeviceId {
    realm
        .encode("device-id")
        .bytes(account_key)
        .bytes(device_key)
        .hash()
        .into()
}

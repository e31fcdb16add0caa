//! Key packages: how a device can be added while it is offline.

use sheaf_crypto::suite::Signer;

use crate::{
    identity::Certificate,
    ids::{Hash, fixed},
    limits,
    realm::{Claim, FEATURES, KeyKind, Realm},
    violation::{Violation, required},
    wire,
};

/// A device's verified offer to be added to a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPackage {
    pub(crate) certificate: Certificate,
    pub(crate) leaf_key_hash: Hash,
    pub(crate) terms: PackageTerms,
    pub(crate) signature: Vec<u8>,
}

impl KeyPackage {
    /// Signs an offer of two public keys.
    pub fn issue(
        realm: &Realm,
        certificate: &Certificate,
        device: &dyn Signer,
        [leaf_key, welcome_key]: [Vec<u8>; 2],
        expires: u64,
        last_resort: bool,
    ) -> wire::KeyBundle {
        let leaf_key_hash = realm.key_hash(KeyKind::Tree, &leaf_key);
        let welcome_key_hash = realm.key_hash(KeyKind::Welcome, &welcome_key);
        let terms = PackageTerms {
            welcome_key_hash,
            expires,
            last_resort,
            features: FEATURES,
        };
        let package = wire::KeyPackage {
            certificate: Some(certificate.as_wire().clone()),
            leaf_key_hash: leaf_key_hash.to_vec(),
            signature: device.sign(&terms.message(realm, certificate, &leaf_key_hash)),
            terms: Some(terms.to_wire()),
        };
        wire::KeyBundle {
            package: Some(package),
            leaf_key,
            welcome_key,
        }
    }

    /// Checks a package from the wire, but not its expiry.
    pub fn verify(realm: &Realm, wire: &wire::KeyPackage) -> Result<Self, Violation> {
        let this = Self::unverified(realm, wire)?;
        realm.verify_all(&this.claims(realm))?;
        Ok(this)
    }

    /// Checks the form but no signature. The caller must verify [`Self::claims`].
    pub(crate) fn unverified(realm: &Realm, wire: &wire::KeyPackage) -> Result<Self, Violation> {
        let certificate = required(&wire.certificate, "certificate")?.clone();
        Ok(Self {
            certificate: Certificate::unverified(realm, certificate)?,
            leaf_key_hash: fixed(&wire.leaf_key_hash, "leaf key hash")?,
            terms: PackageTerms::parse(required(&wire.terms, "key package's terms")?)?,
            signature: wire.signature.clone(),
        })
    }

    /// The two signatures to verify: the account's on the certificate, and the device's on the
    /// package.
    pub(crate) fn claims(&self, realm: &Realm) -> [Claim<'_>; 2] {
        let own = Claim {
            key: &self.certificate.as_wire().device_key,
            message: (self.terms).message(realm, &self.certificate, &self.leaf_key_hash),
            signature: &self.signature,
            otherwise: Violation::PackageSignature,
        };
        [self.certificate.claim(realm), own]
    }

    /// Checks a package and the keys that come with it.
    pub fn verify_bundle(realm: &Realm, bundle: &wire::KeyBundle) -> Result<Self, Violation> {
        let this = Self::verify(realm, required(&bundle.package, "key package")?)?;
        realm.check_key(KeyKind::Tree, &bundle.leaf_key, &this.leaf_key_hash)?;
        realm.check_key(
            KeyKind::Welcome,
            &bundle.welcome_key,
            &this.terms.welcome_key_hash,
        )?;
        Ok(this)
    }

    /// The device that offers it.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The hash of the leaf key, which also serves as the package's id.
    pub fn leaf_key_hash(&self) -> &Hash {
        &self.leaf_key_hash
    }

    /// The first time at which it can no longer be added.
    pub fn expires(&self) -> u64 {
        self.terms.expires
    }

    /// How long a package of this kind lasts. Its expiry thus says when it was made.
    pub fn life(last_resort: bool) -> u64 {
        match last_resort {
            true => limits::LAST_RESORT_LIFE,
            false => limits::ONE_TIME_LIFE,
        }
    }

    /// When its device made it.
    pub fn made(&self) -> u64 {
        (self.expires()).saturating_sub(Self::life(self.last_resort()))
    }

    /// Whether it may be handed out more than once.
    pub fn last_resort(&self) -> bool {
        self.terms.last_resort
    }

    /// The additions to the protocol that its device knows.
    pub fn features(&self) -> u64 {
        self.terms.features
    }
}

/// What a leaf keeps of its key package, so that joiners can check the signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PackageTerms {
    welcome_key_hash: Hash,
    pub(crate) expires: u64,
    last_resort: bool,
    pub(crate) features: u64,
}

impl PackageTerms {
    pub(crate) fn parse(wire: &wire::PackageTerms) -> Result<Self, Violation> {
        Ok(Self {
            welcome_key_hash: fixed(&wire.welcome_key_hash, "welcome key hash")?,
            expires: wire.expires,
            last_resort: wire.last_resort,
            features: wire.features,
        })
    }

    pub(crate) fn to_wire(&self) -> wire::PackageTerms {
        wire::PackageTerms {
            welcome_key_hash: self.welcome_key_hash.to_vec(),
            expires: self.expires,
            last_resort: self.last_resort,
            features: self.features,
        }
    }

    pub(crate) fn message(&self, realm: &Realm, owner: &Certificate, leaf_key: &Hash) -> Vec<u8> {
        realm
            .encode("key-package")
            .array(owner.hash())
            .array(leaf_key)
            .array(&self.welcome_key_hash)
            .number(self.expires)
            .number(self.last_resort)
            .number(self.features)
            .finish()
    }
}

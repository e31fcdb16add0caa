//! How the holder of an invite link asks a group to admit it.

use std::{collections::BTreeSet, sync::Arc};

use sheaf_crypto::suite::Signer;

use crate::{
    commit::Admissions,
    identity::Certificate,
    ids::{AccountId, GroupId, LinkId},
    package::KeyPackage,
    realm::Realm,
    state::{InviteLink, PublicState},
    violation::{Violation, ensure, required},
    wire,
};

/// A key package, with its keys, that an invite link has signed for one group. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Knock(Arc<Inner>);

#[derive(Debug, PartialEq, Eq)]
struct Inner {
    link: LinkId,
    package: KeyPackage,
    bundle: wire::KeyBundle,
    link_key: Vec<u8>,
    signature: Vec<u8>,
}

impl Knock {
    /// Signs a bundle with a link's key.
    pub fn sign(
        realm: &Realm,
        group: GroupId,
        link: &dyn Signer,
        bundle: wire::KeyBundle,
    ) -> Result<Self, Violation> {
        let package = KeyPackage::verify_bundle(realm, &bundle)?;
        Ok(Self(Arc::new(Inner {
            link: LinkId::of_key(realm, link.public_key()),
            link_key: link.public_key().to_vec(),
            signature: link.sign(&proof_message(realm, group, &package)),
            package,
            bundle,
        })))
    }

    /// Checks a knock from the wire, but not whether its link is open or its package has expired.
    pub fn verify(realm: &Realm, group: GroupId, wire: &wire::Knock) -> Result<Self, Violation> {
        let this = Self::unverified(realm, wire)?;
        let package = KeyPackage::verify_bundle(realm, this.bundle())?;
        check_proof(realm, group, &package, [&wire.link_key, &wire.signature])?;
        Ok(this)
    }

    /// Checks the form but no signature or key. Use it for a knock that was verified before it was
    /// stored.
    pub fn unverified(realm: &Realm, wire: &wire::Knock) -> Result<Self, Violation> {
        let bundle = required(&wire.bundle, "key package")?;
        Ok(Self(Arc::new(Inner {
            link: LinkId::of_key(realm, &wire.link_key),
            package: KeyPackage::unverified(realm, required(&bundle.package, "key package")?)?,
            bundle: bundle.clone(),
            link_key: wire.link_key.clone(),
            signature: wire.signature.clone(),
        })))
    }

    /// The link that has signed it.
    pub fn link(&self) -> LinkId {
        self.0.link
    }

    /// The device that knocks.
    pub fn certificate(&self) -> &Certificate {
        self.0.package.certificate()
    }

    /// Its key package.
    pub fn package(&self) -> &KeyPackage {
        &self.0.package
    }

    /// That package with the keys that a commit's body and welcome need.
    pub fn bundle(&self) -> &wire::KeyBundle {
        &self.0.bundle
    }

    /// The knock as a protobuf message.
    pub fn to_wire(&self) -> wire::Knock {
        wire::Knock {
            bundle: Some(self.0.bundle.clone()),
            link_key: self.0.link_key.clone(),
            signature: self.0.signature.clone(),
        }
    }

    /// The operation that admits it. In a commit's body and welcome it counts as an add.
    pub fn operation(&self) -> wire::Operation {
        let kind = wire::operation::Kind::Admit(wire::Admission {
            package: self.0.bundle.package.clone(),
            link_key: self.0.link_key.clone(),
            signature: self.0.signature.clone(),
        });
        wire::Operation { kind: Some(kind) }
    }

    /// Checks that a commit on `state` at `time` could admit it if the group has room, and gives the
    /// link. The link says whether that commit must be an admin's.
    pub fn check<'a>(
        &self,
        state: &'a PublicState,
        time: u64,
    ) -> Result<&'a InviteLink, Violation> {
        let (package, device) = (self.package(), self.certificate());
        let time = time.max(state.time());
        let link = state.link_for(self.link(), device.account(), time)?;
        ensure(time < package.expires(), Violation::PackageExpired)?;
        ensure(!state.is_revoked(device.device()), Violation::Revoked)?;
        let is_new = !state.has_key(package.leaf_key_hash());
        ensure(is_new, Violation::DuplicateKey)?;
        let lacks = state.features() & !package.features();
        ensure(lacks == 0, Violation::UpgradeNeeded)?;
        Ok(link)
    }

    /// Those of `knocks` that one commit of the account `by` can admit together. Where they compete
    /// for a link's uses, an account, a key or the group's room, the earlier one wins.
    pub fn admissible<'a>(
        state: &PublicState,
        by: AccountId,
        time: u64,
        knocks: impl IntoIterator<Item = &'a Self>,
    ) -> Vec<&'a Self> {
        let (mut admissions, mut keys) = (Admissions::default(), BTreeSet::new());
        let fits = |knock: &&Self| {
            let key = *knock.package().leaf_key_hash();
            let asked = (knock.link(), knock.certificate().account());
            knock.check(state, time).is_ok()
                && !keys.contains(&key)
                && admissions.take(state, asked, by, time).is_ok()
                && keys.insert(key)
        };
        let capacity = state.realm().capacity();
        let room = capacity.group_devices.saturating_sub(state.tree().size());
        let most = capacity.knocks.min(room as usize);
        knocks.into_iter().filter(fits).take(most).collect()
    }
}

impl LinkId {
    /// The id of the link that has this public key.
    pub fn of_key(realm: &Realm, key: &[u8]) -> Self {
        realm.encode("link-id").bytes(key).hash().into()
    }
}

/// Applies rule I9, and gives the link that has signed.
pub(crate) fn check_proof(
    realm: &Realm,
    group: GroupId,
    package: &KeyPackage,
    [key, signature]: [&[u8]; 2],
) -> Result<LinkId, Violation> {
    let signed = realm.verifies(key, &proof_message(realm, group, package), signature);
    ensure(signed, Violation::LinkSignature)?;
    Ok(LinkId::of_key(realm, key))
}

fn proof_message(realm: &Realm, group: GroupId, package: &KeyPackage) -> Vec<u8> {
    let offer = (package.terms).message(realm, &package.certificate, &package.leaf_key_hash);
    let encoder = realm.encode("admission").array(group.as_bytes());
    encoder.bytes(&offer).bytes(&package.signature).finish()
}

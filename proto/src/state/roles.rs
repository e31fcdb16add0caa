//! Who may do what.

use std::{collections::BTreeSet, sync::OnceLock};

use crate::{AccountId, DeviceId, Hash, Realm, Violation, wire};

/// Shared between epochs until a commit changes it, so an update does not hash it again.
#[derive(Debug)]
pub(crate) struct Roles {
    pub(crate) policy: wire::Policy,
    pub(crate) admins: BTreeSet<AccountId>,
    pub(crate) revoked: BTreeSet<DeviceId>,
    hash: OnceLock<Hash>,
}

/// A copy is made in order to be changed, so it forgets the hash.
impl Clone for Roles {
    fn clone(&self) -> Self {
        let (admins, revoked) = (self.admins.clone(), self.revoked.clone());
        Self {
            policy: self.policy,
            admins,
            revoked,
            hash: OnceLock::new(),
        }
    }
}

impl Roles {
    pub(crate) fn parse(wire: &wire::Roles) -> Result<Self, Violation> {
        let admins = wire.admins.iter().map(|id| AccountId::from_slice(id));
        let revoked = wire.revoked.iter().map(|id| DeviceId::from_slice(id));
        Ok(Self {
            policy: wire.policy.unwrap_or_default(),
            admins: admins.collect::<Result<_, _>>()?,
            revoked: revoked.collect::<Result<_, _>>()?,
            hash: OnceLock::new(),
        })
    }

    pub(crate) fn to_wire(&self) -> wire::Roles {
        wire::Roles {
            policy: Some(self.policy),
            admins: self.admins.iter().map(|id| id.to_vec()).collect(),
            revoked: self.revoked.iter().map(|id| id.to_vec()).collect(),
        }
    }

    pub(crate) fn hash(&self, realm: &Realm) -> &Hash {
        self.hash.get_or_init(|| {
            let encoder = realm.encode("roles").number(self.policy.anyone_may_add);
            let encoder = encoder.number(self.admins.len() as u64);
            let admins = self.admins.iter().map(AccountId::as_bytes);
            let ids = admins.chain(self.revoked.iter().map(DeviceId::as_bytes));
            ids.fold(encoder, |encoder, id| encoder.array(id)).hash()
        })
    }
}

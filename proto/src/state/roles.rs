//! Who may do what.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use super::additions::Additions;
use crate::{
    identity::check_name,
    ids::{AccountId, DeviceId, Hash},
    limits,
    realm::Realm,
    violation::Violation,
    wire,
};

/// A group's policy, admins, features, revoked devices and members without a leaf. Epochs share one
/// copy until a commit changes it, so most commits need not hash it again.
#[derive(Debug)]
pub(crate) struct Roles {
    pub(crate) policy: wire::Policy,
    pub(crate) admins: BTreeSet<AccountId>,
    pub(crate) revoked: BTreeSet<DeviceId>,
    pub(crate) features: u64,
    pub(crate) absent: BTreeMap<AccountId, Absent>,
    pub(crate) additions: Additions,
    hash: OnceLock<Hash>,
}

/// A member whose last leaf has been revoked. Any member can add its next device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Absent {
    /// The name in that leaf's certificate.
    pub name: String,
    /// The time of the commit that removed the leaf.
    pub since: u64,
}

impl Absent {
    /// The member as a protobuf message.
    pub fn to_wire(&self, account: AccountId) -> wire::Absent {
        wire::Absent {
            account: account.to_vec(),
            name: self.name.clone(),
            since: self.since,
        }
    }
}

/// Roles are cloned only to be changed, so the clone drops the cached hash.
impl Clone for Roles {
    fn clone(&self) -> Self {
        Self {
            policy: self.policy,
            admins: self.admins.clone(),
            revoked: self.revoked.clone(),
            features: self.features,
            absent: self.absent.clone(),
            additions: self.additions.clone(),
            hash: OnceLock::new(),
        }
    }
}

impl Roles {
    pub(crate) fn parse(wire: &wire::Roles) -> Result<Self, Violation> {
        let admins = wire.admins.iter().map(|id| AccountId::from_slice(id));
        let revoked = wire.revoked.iter().map(|id| DeviceId::from_slice(id));
        let (count, limit) = (wire.absent.len(), limits::ABSENT_MEMBERS);
        Violation::check_limit(count, limit, "members without a leaf")?;
        let absent = wire.absent.iter().map(|it| {
            check_name(&it.name)?;
            let (name, since) = (it.name.clone(), it.since);
            Ok((AccountId::from_slice(&it.account)?, Absent { name, since }))
        });
        Ok(Self {
            policy: wire.policy.unwrap_or_default(),
            admins: admins.collect::<Result<_, _>>()?,
            revoked: revoked.collect::<Result<_, _>>()?,
            features: wire.features,
            absent: absent.collect::<Result<_, Violation>>()?,
            additions: Additions::parse(wire)?,
            hash: OnceLock::new(),
        })
    }

    pub(crate) fn to_wire(&self) -> wire::Roles {
        let absent = self.absent.iter().map(|(account, it)| it.to_wire(*account));
        wire::Roles {
            policy: Some(self.policy),
            admins: self.admins.iter().map(|id| id.to_vec()).collect(),
            revoked: self.revoked.iter().map(|id| id.to_vec()).collect(),
            features: self.features,
            absent: absent.collect(),
            ..self.additions.to_wire()
        }
    }

    /// The hash of the roles. If no feature is on, it is version 1's hash, which does not cover
    /// members without a leaf. A joiner therefore checks that such a group lists none.
    pub(crate) fn hash(&self, realm: &Realm) -> &Hash {
        self.hash.get_or_init(|| {
            let encoder = realm.encode("roles").number(self.policy.anyone_may_add);
            let encoder = encoder.number(self.admins.len() as u64);
            let admins = self.admins.iter().map(AccountId::as_bytes);
            let ids = admins.chain(self.revoked.iter().map(DeviceId::as_bytes));
            let roles = ids.fold(encoder, |encoder, id| encoder.array(id)).hash();
            if self.features == 0 {
                return roles;
            }
            let mut encoder = realm.encode("features").array(&roles).number(self.features);
            for (account, Absent { name, since }) in &self.absent {
                encoder = encoder.array(account.as_bytes()).bytes(name.as_bytes());
                encoder = encoder.number(*since);
            }
            if self.additions == Additions::default() {
                return encoder.hash();
            }
            let encoder = realm.encode("additions").array(&encoder.hash());
            self.additions.encode(encoder).hash()
        })
    }
}

//! What the tree holds: leaves and inner nodes, and their positions.

use crate::{
    identity::Certificate,
    ids::{GroupId, Hash, fixed, hashes},
    limits,
    package::{KeyPackage, PackageTerms},
    realm::{Claim, Realm},
    violation::{Violation, ensure, required},
    wire,
};

/// A place in the tree. It does not change when the tree gains or sheds a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub(crate) level: u8,
    pub(crate) index: u32,
}

impl Position {
    pub(crate) fn leaf(index: u32) -> Self {
        Self { level: 0, index }
    }

    /// The height in the tree, which is 0 for a leaf.
    pub fn level(self) -> u8 {
        self.level
    }

    /// The position at `level` that is this one or above it.
    pub(crate) fn ancestor(self, level: u8, children: u32) -> Self {
        let span = children.saturating_pow(u32::from(level - self.level));
        Self {
            level,
            index: self.index / span,
        }
    }

    pub(crate) fn child(self, slot: usize, children: u32) -> Self {
        Self {
            level: self.level - 1,
            index: self.index * children + slot as u32,
        }
    }
}

/// On the wire a position is one number, with the level in the top 8 bits.
impl From<u32> for Position {
    fn from(packed: u32) -> Self {
        Self {
            level: (packed >> 24) as u8,
            index: packed & 0xff_ffff,
        }
    }
}

impl From<Position> for u32 {
    fn from(position: Position) -> Self {
        Self::from(position.level) << 24 | position.index
    }
}

/// An inner node that is not blank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub(crate) key_hash: Hash,
    pub(crate) epoch: u64,
    pub(crate) setter: u32,
}

impl Node {
    /// The leaf whose path it is from.
    pub fn setter(&self) -> u32 {
        self.setter
    }

    /// Whether `leaf` joined too late to have been sent this node's secret.
    pub fn is_unmerged(&self, leaf: &Leaf) -> bool {
        leaf.joined >= self.epoch
    }

    pub(crate) fn parse(wire: &wire::Node) -> Result<(Position, Self), Violation> {
        let key_hash = fixed(&wire.key_hash, "node's key hash")?;
        Ok((
            wire.position.into(),
            Self {
                key_hash,
                epoch: wire.epoch,
                setter: wire.setter,
            },
        ))
    }

    pub(crate) fn to_wire(&self, position: Position) -> wire::Node {
        wire::Node {
            position: position.into(),
            key_hash: self.key_hash.to_vec(),
            epoch: self.epoch,
            setter: self.setter,
        }
    }
}

/// A device's place in a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub(crate) index: u32,
    pub(crate) certificate: Certificate,
    pub(crate) key_hash: Hash,
    pub(crate) joined: u64,
    pub(crate) terms: Terms,
    pub(crate) signature: Vec<u8>,
}

/// What else a leaf's signature covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Terms {
    Package(PackageTerms),
    Path(PathTerms),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PathTerms {
    /// The epoch of the nodes that the path sets. That of a renewal is the next commit's, so the
    /// leaves which that commit adds are unmerged at them.
    pub(crate) epoch: u64,
    pub(crate) time: u64,
    pub(crate) attestations: Vec<Hash>,
    pub(crate) features: u64,
    pub(crate) renewal: Option<RenewalTerms>,
}

/// As [`wire::RenewalTerms`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RenewalTerms {
    pub(crate) step: u32,
    pub(crate) base: Hash,
    pub(crate) previous_time: u64,
}

impl PathTerms {
    /// Sorts paths as the log has them: a commit comes after the renewals that it covers.
    pub(crate) fn order(&self) -> (u64, u64) {
        let step = self.renewal.as_ref().map(|it| it.step.into());
        (self.epoch, step.unwrap_or(u64::MAX))
    }

    fn parse(wire: &wire::PathTerms) -> Result<Self, Violation> {
        let renewal = wire.renewal.as_ref().map(|it| {
            Ok(RenewalTerms {
                step: it.step,
                base: fixed(&it.base, "renewal's base")?,
                previous_time: it.previous_time,
            })
        });
        Ok(Self {
            epoch: wire.epoch,
            time: wire.time,
            attestations: hashes(&wire.attestations, "list of attestations")?,
            features: wire.features,
            renewal: renewal.transpose()?,
        })
    }

    fn to_wire(&self) -> wire::PathTerms {
        wire::PathTerms {
            epoch: self.epoch,
            time: self.time,
            attestations: self.attestations.concat(),
            features: self.features,
            renewal: self.renewal.as_ref().map(|it| wire::RenewalTerms {
                step: it.step,
                base: it.base.to_vec(),
                previous_time: it.previous_time,
            }),
        }
    }
}

impl Leaf {
    /// Its place among the leaves.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// Its place in the tree.
    pub fn position(&self) -> Position {
        Position::leaf(self.index)
    }

    /// The device.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The hash of its public key.
    pub fn key_hash(&self) -> &Hash {
        &self.key_hash
    }

    /// The epoch in which it joined.
    pub fn joined(&self) -> u64 {
        self.joined
    }

    /// The time of its last path, a commit's or a renewal's; `None` while its key is from a key package.
    pub fn updated(&self) -> Option<u64> {
        self.path_terms().map(|terms| terms.time)
    }

    /// The epoch that its last path began or was made in, or else that of its join. The device has
    /// no more use for the messages of earlier epochs.
    pub fn signed_in(&self) -> u64 {
        self.path_terms().map_or(self.joined, |terms| {
            terms.epoch.saturating_sub(terms.renewal.is_some().into())
        })
    }

    /// The first epoch that its device may not have read to the end when it signed. A commit can
    /// overtake the last messages of the epoch that it ends.
    pub fn first_unread_epoch(&self) -> u64 {
        let signed = self.path_terms().map_or(0, |it| it.epoch.saturating_sub(1));
        signed.max(self.joined)
    }

    /// The additions to the protocol that its device knew when it signed it.
    pub fn features(&self) -> u64 {
        match &self.terms {
            Terms::Path(terms) => terms.features,
            Terms::Package(terms) => terms.features,
        }
    }

    /// Whether it has all of these features.
    pub fn supports(&self, features: u64) -> bool {
        self.features() & features == features
    }

    pub(crate) fn path_terms(&self) -> Option<&PathTerms> {
        match &self.terms {
            Terms::Path(terms) => Some(terms),
            Terms::Package(_) => None,
        }
    }

    pub(crate) fn renewal_terms(&self) -> Option<&RenewalTerms> {
        self.path_terms()?.renewal.as_ref()
    }

    pub(crate) fn from_package(index: u32, joined: u64, package: KeyPackage) -> Self {
        let KeyPackage {
            certificate,
            leaf_key_hash: key_hash,
            terms,
            signature,
        } = package;
        Self {
            index,
            certificate,
            key_hash,
            joined,
            terms: Terms::Package(terms),
            signature,
        }
    }

    pub(crate) fn signed_message(&self, realm: &Realm, group: GroupId) -> Vec<u8> {
        let terms = match &self.terms {
            Terms::Package(terms) => {
                return terms.message(realm, &self.certificate, &self.key_hash);
            }
            Terms::Path(terms) => terms,
        };
        let encoder = match &terms.renewal {
            Some(it) => {
                (realm.encode("renewal").number(it.step).array(&it.base)).number(it.previous_time)
            }
            None => realm.encode("leaf"),
        };
        encoder
            .array(group.as_bytes())
            .number(self.index)
            .array(self.certificate.hash())
            .array(&self.key_hash)
            .number(self.joined)
            .number(terms.epoch)
            .number(terms.time)
            .bytes(terms.attestations.as_flattened())
            .number(terms.features)
            .finish()
    }

    /// The device's signature on this leaf, ready to be verified.
    pub(crate) fn claim(&self, realm: &Realm, group: GroupId) -> Claim<'_> {
        Claim {
            key: &self.certificate.as_wire().device_key,
            message: self.signed_message(realm, group),
            signature: &self.signature,
            otherwise: Violation::LeafSignature,
        }
    }

    /// Checks the form, but no signature.
    pub(crate) fn parse(realm: &Realm, wire: wire::Leaf) -> Result<Self, Violation> {
        ensure(wire.index < limits::GROUP_DEVICES, Violation::TreeShape)?;
        let terms = match required(&wire.terms, "leaf's terms")? {
            wire::leaf::Terms::Package(terms) => Terms::Package(PackageTerms::parse(terms)?),
            wire::leaf::Terms::Path(terms) => Terms::Path(PathTerms::parse(terms)?),
        };
        let certificate = wire
            .certificate
            .ok_or(Violation::Malformed("certificate"))?;
        Ok(Self {
            index: wire.index,
            certificate: Certificate::unverified(realm, certificate)?,
            key_hash: fixed(&wire.key_hash, "leaf key hash")?,
            joined: wire.joined,
            terms,
            signature: wire.signature,
        })
    }

    pub(crate) fn to_wire(&self) -> wire::Leaf {
        let terms = match &self.terms {
            Terms::Package(terms) => wire::leaf::Terms::Package(terms.to_wire()),
            Terms::Path(terms) => wire::leaf::Terms::Path(terms.to_wire()),
        };
        wire::Leaf {
            index: self.index,
            certificate: Some(self.certificate.as_wire().clone()),
            key_hash: self.key_hash.to_vec(),
            joined: self.joined,
            signature: self.signature.clone(),
            terms: Some(terms),
        }
    }
}

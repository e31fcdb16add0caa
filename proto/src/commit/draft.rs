//! The steps that lead from one state to the next. Their order is fixed, because each needs the
//! result of the one before: apply the operations, set the path, and then hash the commit's core.

use std::sync::Arc;

use sheaf_crypto::suite::BlockShape;

use super::operations::{self, Changes};
use crate::{
    identity::Certificate,
    ids::{AccountId, GroupId, Hash},
    limits,
    realm::{FEATURES, RULES_2, Realm},
    state::{Absent, Lineage, PublicState, Roles, Roster, Sender},
    tree::{Leaf, PathTerms, Position, Tree},
    violation::{Violation, ensure, required},
    wire,
};

/// The next state while it is being built. The commit's operations are applied, but its path is not
/// yet set and its core is not yet hashed.
#[derive(Clone, Debug)]
pub struct Draft {
    next: PublicState,
    changes: Changes,
    sender: Sender,
    needs_path: bool,
}

impl Draft {
    /// Applies the operations of `core` to a copy of `state`. The core's path is not read.
    pub fn new(state: &PublicState, core: &wire::Core) -> Result<Self, Violation> {
        let sender = state.sender_of(core)?;
        ensure(core.time >= state.time, Violation::TimeRunsBack)?;
        ensure(core.founding.is_none(), Violation::Founding)?;
        let mut next = PublicState {
            epoch: core.epoch,
            time: core.time,
            renewals: 0,
            ..state.clone()
        };
        if let Some(repair) = &core.repair {
            let len = state
                .realm
                .suite()
                .welcome()
                .batch_len(&[Self::repair_shape(repair.blanks)]);
            ensure(len == Ok(repair.ciphertext.len()), Violation::RepairShape)?;
            if repair.blanks {
                // These are the nodes of the last commit, of the renewals that it covered and of
                // those since. A bad share of any of them may be what closed the epoch.
                let nodes = state.tree().nodes();
                for (_, node) in nodes.filter(|(_, node)| node.epoch >= state.epoch) {
                    next.roster.blank_above(node.setter);
                }
            }
        }
        turn_on(&mut next, core)?;
        let changes = operations::apply(state, &mut next, sender, &core.operations)?;
        if core.features != 0 {
            // Check the old tree, because members that the commit removes must be able to read it
            // too.
            let others = state.tree().leaves().filter(|it| it.index != core.sender);
            check_support(others, core.features)?;
        }
        check_support(&changes.added, next.features())?;
        Ok(Self {
            needs_path: core.operations.is_empty()
                || core.repair.is_some()
                || state.renewals > 0
                || !changes.removed.is_empty()
                || !sender.supports(core.features),
            next,
            changes,
            sender: sender.into(),
        })
    }

    /// Starts epoch 0 on an empty state.
    pub fn founding(realm: &Realm, core: &wire::Core) -> Result<Self, Violation> {
        let founding = core.founding.as_ref().ok_or(Violation::Founding)?;
        let bare = core.operations.is_empty() && core.repair.is_none();
        ensure(
            bare && core.epoch == 0 && core.renewals == 0 && core.sender == 0,
            Violation::Founding,
        )?;
        Violation::check_limit(
            founding.revoked.len(),
            limits::REVOKED_DEVICES,
            "revoked devices",
        )?;
        let founder = Certificate::verify(realm, required(&founding.founder, "founder")?)?;
        let mut roles = Roles::parse(&wire::Roles {
            policy: founding.policy,
            admins: founding.absent_admins.clone(),
            revoked: founding.revoked.clone(),
            absent: founding.absent.clone(),
            ..Default::default()
        })?;
        let possible = |(account, absent): (&AccountId, &Absent)| {
            core.features & RULES_2 != 0
                && *account != founder.account()
                && absent.since <= core.time
        };
        ensure(roles.absent.iter().all(possible), Violation::Absent)?;
        let members = roles.admins.iter().all(|it| roles.absent.contains_key(it));
        ensure(members, Violation::Admins)?;
        roles.admins.insert(founder.account());
        ensure(
            !roles.revoked.contains(&founder.device()),
            Violation::Revoked,
        )?;
        let mut next = PublicState {
            realm: realm.clone(),
            group: GroupId::from_slice(&core.group)?,
            epoch: 0,
            time: core.time,
            transcript_hash: [0; 32],
            lineage: founding.lineage.as_ref().map(Lineage::parse).transpose()?,
            roles: Arc::new(roles),
            roster: Roster::new(realm.children()),
            hash: [0; 32],
            tag: [0; 32],
            renewals: 0,
        };
        turn_on(&mut next, core)?;
        let changes = Changes::default();
        Ok(Self {
            next,
            changes,
            sender: Sender {
                index: 0,
                certificate: founder,
                joined: 0,
            },
            needs_path: true,
        })
    }

    /// The shape of a repair's ciphertext. It is one block that holds an init secret, for two
    /// repair keys if the repair blanks the last path, and otherwise for one.
    pub fn repair_shape(blanks: bool) -> BlockShape {
        BlockShape {
            recipients: 1 + usize::from(blanks),
            message_len: 32,
        }
    }

    /// Whether the commit is invalid without a path.
    pub fn needs_path(&self) -> bool {
        self.needs_path
    }

    /// The tree so far.
    pub fn tree(&self) -> &Tree {
        self.next.tree()
    }

    /// For each secret of a new path, from the bottom, the positions that it goes to.
    pub fn recipients(&self) -> Vec<Vec<Position>> {
        self.tree().recipients(self.sender.index, self.next.epoch)
    }

    /// Sets the sender's leaf and the nodes above it, and returns the leaf. `sign` is given the
    /// bytes that the leaf's signature must cover, attestations included, and returns that
    /// signature.
    pub fn set_path(
        &mut self,
        key_hashes: &[Hash],
        features: u64,
        sign: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Result<Leaf, Violation> {
        let terms = PathTerms {
            epoch: self.next.epoch,
            time: self.next.time,
            attestations: Vec::new(),
            features,
            renewal: None,
        };
        let leaf = self
            .next
            .set_path(self.sender.clone(), key_hashes, terms, sign)?;
        self.needs_path = false;
        Ok(leaf)
    }

    /// Finishes the draft with the encoded `core`. Returns the new state's hash, which goes in the
    /// header, and its context.
    pub fn hashes(self, core: &[u8]) -> Result<(Hash, Vec<u8>), Violation> {
        let (state, _) = self.finish(core)?;
        Ok((state.hash, state.context()))
    }

    /// Finishes the draft. The result still has the old confirmation tag, because the new one comes
    /// from the new epoch's secrets.
    pub(super) fn finish(self, core: &[u8]) -> Result<(PublicState, Changes), Violation> {
        ensure(!self.needs_path, Violation::PathRequired)?;
        let mut next = self.next;
        let encoder = next.realm.encode("transcript").array(&next.transcript_hash);
        next.transcript_hash = encoder.array(&next.tag).bytes(core).hash();
        next.rehash();
        Ok((next, self.changes))
    }

    pub(super) fn sender(&self) -> &Certificate {
        &self.sender.certificate
    }

    pub(super) fn realm(&self) -> &Realm {
        &self.next.realm
    }

    pub(super) fn group(&self) -> GroupId {
        self.next.group
    }
}

/// Turns on the features that the commit names. One that this release does not know is refused,
/// like any other field from a later release.
fn turn_on(next: &mut PublicState, core: &wire::Core) -> Result<(), Violation> {
    ensure(core.features & !FEATURES == 0, Violation::UnknownField)?;
    ensure(core.features & next.features() == 0, Violation::FeatureOff)?;
    if core.features != 0 {
        operations::roles_mut(next).features |= core.features;
    }
    Ok(())
}

fn check_support<'a>(
    leaves: impl IntoIterator<Item = &'a Leaf>,
    features: u64,
) -> Result<(), Violation> {
    let all = leaves.into_iter().all(|leaf| leaf.supports(features));
    ensure(all, Violation::UpgradeNeeded)
}

impl PublicState {
    pub(super) fn sender_of(&self, core: &wire::Core) -> Result<&Leaf, Violation> {
        ensure(core.group == self.group.as_bytes(), Violation::WrongGroup)?;
        ensure(
            Some(core.epoch) == self.epoch.checked_add(1) && core.renewals == self.renewals,
            Violation::WrongEpoch,
        )?;
        self.tree()
            .leaf(core.sender)
            .ok_or(Violation::UnknownSender)
    }
}

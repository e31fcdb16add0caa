//! Following commits.

use sheaf_crypto::Secret;
use sheaf_proto::{Certificate, Draft, KeyKind, MessageId, Verified, Violation, wire};

use super::{
    Group,
    chains::Chains,
    path::{Path, PathKey},
    schedule::{EpochSecrets, joiner_secret},
};

/// A commit that the group has moved on by. [`Group::is_open`] says whether it could be opened.
#[derive(Debug)]
pub struct Applied {
    /// The commit.
    pub commit: Verified,
    /// Who made it.
    pub author: Author,
    /// Whether it removed this device, whose secrets are then erased.
    pub removed: bool,
    /// The sender of a covered renewal whose share did not open. Either it or the relay is to blame.
    pub bad_renewer: Option<Certificate>,
}

/// Who made a commit or a renewal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// Another device.
    Other,
    /// This device, from a proposal with this label.
    Me(Option<MessageId>),
    /// Somebody with this device's key: the device before it was restored, or a clone.
    Duplicate,
}

impl Group {
    /// Moves on by the next commit of the log. An invalid header changes nothing. A valid one
    /// always moves the public state on, whether or not the shares open.
    pub fn receive_commit(
        &mut self,
        header: &wire::Header,
        share: &[u8],
        renewal_shares: &[Vec<u8>],
    ) -> Result<Applied, Violation> {
        let commit = self.public.verify(header)?;
        let (state, changes) = (commit.state(), commit.changes());
        let removed = changes.removed.iter().any(|leaf| leaf.index() == self.leaf);

        let in_own_name = commit.core().sender == self.leaf;
        let (own_commits, _, forgot_commits) = self.secrets.take_attempts();
        let own = own_commits
            .into_iter()
            .find(|own| in_own_name && own.tag == *state.tag());
        self.secrets.path.retain(|key| key.is_in(state.tree()));
        let bad_renewer = self.open_renewals(&commit, renewal_shares);
        let (author, opened) = match own {
            Some(own) => (Author::Me(own.label), Some((own.epoch, own.path))),
            None if in_own_name && forgot_commits => (Author::Me(None), None),
            None if in_own_name => (Author::Duplicate, self.open_commit(&commit, share)),
            None => (Author::Other, self.open_commit(&commit, share)),
        };

        self.public = state.clone();
        for leaf in &changes.removed {
            self.counters.remove(&leaf.index());
        }
        match opened {
            _ if removed => self.erase(),
            Some((epoch, keys)) => self.open_epoch(epoch, keys),
            None => (self.secrets.epoch, self.chains) = (None, Chains::default()),
        }
        Ok(Applied {
            commit,
            author,
            removed,
            bad_renewer,
        })
    }

    fn open_commit(&self, commit: &Verified, share: &[u8]) -> Option<(EpochSecrets, Vec<PathKey>)> {
        let (core, state) = (commit.core(), commit.state());
        let init = match &core.repair {
            Some(repair) => self.open_repair(repair, core.sender)?,
            None => self.secrets.epoch.as_ref()?.init.clone(),
        };
        let context = state.context();
        let (commit_secret, keys) = match core.path {
            Some(_) => {
                let (leaves, holds) = ((core.sender, self.leaf), &self.secrets.path);
                let path = Path::open(state, leaves, holds, share, &context)?;
                (path.commit_secret, path.keys)
            }
            None => (Secret::zero(), Vec::new()),
        };
        let joiner = joiner_secret(&init, &commit_secret, &context);
        Some((EpochSecrets::confirmed(&joiner, state)?, keys))
    }

    fn open_repair(&self, repair: &wire::Repair, sender: u32) -> Option<Secret> {
        let (last_open, seed) = self.secrets.repair.as_ref()?;
        // The first share is for the current epoch's key, and a second for the previous one's.
        let recipient = usize::try_from(self.public.epoch().checked_sub(*last_open)?).ok()?;
        let scheme = self.public.realm().scheme(KeyKind::Repair);
        let shape = [Draft::repair_shape(repair.blanks)];
        let share = scheme.extract(&repair.ciphertext, &shape, recipient).ok()?;
        let init = scheme
            .decrypt(seed, &share, &self.public.repair_context(sender))
            .ok()?;
        Secret::from_slice(init.expose()).ok()
    }
}

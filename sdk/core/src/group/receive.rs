//! Following commits.

use sheaf_crypto::Secret;
use sheaf_proto::{Draft, KeyKind, MessageId, Verified, Violation, wire};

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
}

/// Who made a commit.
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
    /// always moves the public state on, whether or not the share opens.
    pub fn receive_commit(
        &mut self,
        header: &wire::Header,
        share: &[u8],
    ) -> Result<Applied, Violation> {
        let commit = self.public.verify(header)?;
        let (state, changes) = (commit.state(), commit.changes());
        let removed = changes.removed.iter().any(|leaf| leaf.index() == self.leaf);

        let in_own_name = commit.core().sender == self.leaf;
        let own_commits = std::mem::take(&mut self.secrets.own_commits);
        let own = own_commits
            .into_iter()
            .find(|own| in_own_name && own.tag == *state.tag());
        let forgot_commits = std::mem::take(&mut self.secrets.forgot_commits);
        let (author, opened) = match own {
            Some(own) => (Author::Me(own.label), Some((own.epoch, own.path))),
            None if in_own_name && forgot_commits => (Author::Me(None), None),
            None if in_own_name => (Author::Duplicate, self.open_commit(&commit, share)),
            None => (Author::Other, self.open_commit(&commit, share)),
        };

        self.public = state.clone();
        self.secrets.path.retain(|key| key.is_in(state.tree()));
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
                let position = commit.recipient_for(self.leaf)?;
                let key = self
                    .secrets
                    .path
                    .iter()
                    .find(|key| key.position == position)?;
                let scheme = state.realm().scheme(KeyKind::Tree);
                let secret = scheme.decrypt(&key.seed, share, &context).ok()?;
                let level = state.tree().common_level(core.sender, self.leaf);
                let secret = Secret::from_slice(secret.expose()).ok()?;
                let path = Path::recover(state, self.leaf, level, secret)?;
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

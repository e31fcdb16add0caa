//! Encrypting a backlog to some of the members, inside a message that all of them can open.

use prost::Message;
use sheaf_crypto::{
    Secret, aead,
    rand_core::CryptoRng,
    suite::{Block, BlockShape},
};
use sheaf_proto::{KeyKind, Leaf, wire};

use super::{CommitError, Group, NeededKeys, PublicKeys};

impl Group {
    /// The bytes that it takes to give a backlog's key to so many leaves.
    pub fn backlog_key_len(&self, recipients: usize) -> usize {
        let scheme = self.public.realm().scheme(KeyKind::Tree);
        scheme.batch_len(&[shape(recipients)]).unwrap_or(usize::MAX)
    }

    /// Seals `backlog` for these leaves alone. It opens only in this epoch.
    pub fn seal_backlog(
        &self,
        backlog: &wire::Backlog,
        leaves: &[&Leaf],
        keys: &PublicKeys,
        rng: &mut dyn CryptoRng,
    ) -> Result<wire::Resent, CommitError> {
        let lacking = leaves.iter().filter(|it| keys.get(it.key_hash()).is_none());
        let tree = Vec::from_iter(lacking.map(|leaf| (leaf.position(), *leaf.key_hash())));
        if !tree.is_empty() {
            return Err(CommitError::NeedKeys(NeededKeys { tree, repair: None }));
        }
        let (key, context) = (Secret::random(rng), self.backlog_context(self.leaf));
        let block = Block {
            message: key.expose(),
            keys: Vec::from_iter(leaves.iter().filter_map(|it| keys.get(it.key_hash()))),
        };
        let scheme = self.public.realm().scheme(KeyKind::Tree);
        Ok(wire::Resent {
            leaves: leaves.iter().map(|leaf| leaf.index()).collect(),
            key: scheme.encrypt_to(&[block], &context, rng)?,
            backlog: aead::seal(&key, &context, &backlog.encode_to_vec(), rng),
        })
    }

    /// `None` if it is for other devices, or is damaged.
    pub fn open_backlog(&self, sender: u32, resent: &wire::Resent) -> Option<wire::Backlog> {
        let recipient = resent.leaves.iter().position(|it| *it == self.leaf)?;
        let scheme = self.public.realm().scheme(KeyKind::Tree);
        let share = scheme.extract(&resent.key, &[shape(resent.leaves.len())], recipient);
        let (share, context) = (share.ok()?, self.backlog_context(sender));
        // There are two leaf keys after a renewal, and the sender may have used either.
        let mut leaf_keys = self
            .secrets
            .path
            .iter()
            .filter(|key| key.position.level() == 0);
        let key = leaf_keys.find_map(|key| scheme.decrypt(&key.seed, &share, &context).ok())?;
        let key = Secret::from_slice(key.expose()).ok()?;
        let backlog = aead::open(&key, &context, &resent.backlog).ok()?;
        wire::Backlog::decode(backlog.expose()).ok()
    }

    fn backlog_context(&self, sender: u32) -> Vec<u8> {
        let encoder = self.public.realm().encode("backlog");
        encoder
            .bytes(&self.public.context())
            .number(sender)
            .finish()
    }
}

fn shape(recipients: usize) -> BlockShape {
    BlockShape {
        recipients,
        message_len: 32,
    }
}

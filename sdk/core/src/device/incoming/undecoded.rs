//! Content that needs a later release: it is kept with all that amends it, and applied after the upgrade.

use prost::Message as _;
use sheaf_proto::{
    Certificate,
    wire::{self, content::Kind},
};

use super::Came;
use crate::{
    AccountId, Error, GroupId, MessageId,
    device::state::Device,
    history::{History, post_id, undecoded_key},
    membership::Membership,
    records::{history::Undecoded, wire::Wire},
};

impl Device {
    /// `bytes` is the message as it came, and `content` what this release makes of it. Nothing is kept
    /// where messages disappear, since this release cannot tell when it should.
    pub(in crate::device) fn keep_undecoded(
        &mut self,
        membership: &Membership,
        (by, on_the_wire, bytes): (&Certificate, MessageId, &[u8]),
        content: &wire::Content,
    ) -> Result<(), Error> {
        let (group, id) = (membership.conversation(), post_id(by.device(), on_the_wire));
        let ids = match self.undecoded_post(group, content)? {
            Some((post, kept)) if matches!(content.kind, Some(Kind::Deletion(_))) => {
                let author = AccountId::of_key(&self.me.realm, &kept.sender.0.account_key);
                if self.may_delete(membership, by.account(), author) {
                    History::erase_all_undecoded(
                        &mut self.tx.vault,
                        &undecoded_key(group, &[post]),
                    )?;
                }
                return Ok(());
            }
            Some((post, _)) => vec![post, id],
            None if content.kind.is_none() && !content.ignorable => vec![id],
            None => return Ok(()),
        };
        let key = undecoded_key(group, &ids);
        let wanted = !membership.is_blocked_by(by.account()) && !self.is_shut(group)?;
        if wanted && self.conversations.lifetime(group)? == 0 && !self.tx.vault.contains(&key)? {
            let kept = Undecoded {
                sender: Wire(by.as_wire().clone()),
                id: on_the_wire,
                content: bytes.to_vec(),
            };
            self.history.keep_undecoded(&mut self.tx.vault, key, &kept);
        }
        Ok(())
    }

    /// Applies what an earlier release has kept and this one knows. It counts as sent again.
    pub(in crate::device) fn replay_undecoded(&mut self) -> Result<(), Error> {
        let inherited = History::inherit_undecoded(&mut self.tx.vault)?;
        for (group, key) in inherited.iter().cloned() {
            let kept =
                History::undecoded(&self.tx.vault, &key)?.ok_or(Error::damaged("a message"))?;
            let content = wire::Content::decode(kept.content.as_slice()).unwrap_or_default();
            if content.kind.is_none() || self.undecoded_post(group, &content)?.is_some() {
                continue;
            }
            let by = Certificate::verify(&self.me.realm, &kept.sender.0)
                .map_err(|_| Error::damaged("a message"))?;
            History::erase_undecoded(&mut self.tx.vault, key)?;
            History::forget_seen(&mut self.tx.vault, group, post_id(by.device(), kept.id))?;
            let mut membership = self.conversations.current(group)?.clone();
            self.take_content(&mut membership, &by, kept.id, content, Came::Resent)?;
            self.save(membership);
        }
        match inherited.is_empty() {
            true => Ok(()),
            false => self.commit(),
        }
    }

    /// Makes the next opening seem like an upgrade to a release that reads what `translate` gives.
    #[cfg(feature = "testing")]
    pub fn prepare_upgrade(&mut self, translate: impl Fn(&mut Vec<u8>)) -> Result<(), Error> {
        History::backdate_undecoded(&mut self.tx.vault, translate)
    }

    /// The kept message that this content amends.
    fn undecoded_post(
        &self,
        group: GroupId,
        content: &wire::Content,
    ) -> Result<Option<(MessageId, Undecoded)>, Error> {
        let Some(post) = content.amended() else {
            return Ok(None);
        };
        Ok(
            History::undecoded(&self.tx.vault, &undecoded_key(group, &[post]))?
                .map(|it| (post, it)),
        )
    }
}

//! Keeping content of a kind that this release does not know.
//!
//! It takes a position that is in no timeline, so that it is sealed and erased as messages are.

use super::messages::{History, edit_index, message_key};
use crate::{
    Error, GroupId, MessageId,
    records::{handover::take, history::Undecoded},
    store::{Key, Table, Vault},
};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Finds a kept post, or with a second id one of its amendments.
pub(crate) fn undecoded_key(group: GroupId, ids: &[MessageId]) -> Key {
    ids.iter()
        .fold(Table::Undecoded.key(&[group.as_bytes()]), |key, id| {
            key.join(id.as_bytes())
        })
}

impl History {
    pub(crate) fn keep_undecoded(&mut self, vault: &mut Vault, key: Key, it: &Undecoded) {
        let position = self.end.position + 1;
        self.reserve_position(vault, position);
        vault.save(message_key(position), it);
        vault.save(key, &position);
        vault.save(Table::UndecodedBy.key(&[]), &RELEASE);
    }

    pub(crate) fn undecoded(vault: &Vault, key: &Key) -> Result<Option<Undecoded>, Error> {
        vault
            .load(key)?
            .map_or(Ok(None), |it| vault.load(&message_key(it)))
    }

    pub(crate) fn erase_undecoded(vault: &mut Vault, key: Key) -> Result<(), Error> {
        if let Some(position) = vault.load(&key)? {
            vault.delete(key);
            vault.delete(message_key(position));
            vault.erase_message(position);
        }
        Ok(())
    }

    /// Erases a kept post together with its amendments.
    pub(crate) fn erase_all_undecoded(vault: &mut Vault, post: &Key) -> Result<(), Error> {
        let rows = vault.scan(post)?.into_iter();
        rows.map(|(rest, _)| post.clone().join(&rest))
            .try_for_each(|key| Self::erase_undecoded(vault, key))
    }

    /// Erases what is kept of a conversation up to a position.
    pub(super) fn erase_undecoded_through(
        vault: &mut Vault,
        group: GroupId,
        last: u64,
    ) -> Result<(), Error> {
        let prefix = undecoded_key(group, &[]);
        for (rest, record) in vault.scan(&prefix)? {
            if record.parse::<u64>()? <= last {
                Self::erase_undecoded(vault, prefix.clone().join(&rest))?;
            }
        }
        Ok(())
    }

    /// Lets a message be applied although the log has had it.
    pub(crate) fn forget_seen(
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |it| it.seen = None)
    }

    /// What another release has kept, oldest first. Each release gets it once.
    pub(crate) fn inherit_undecoded(vault: &mut Vault) -> Result<Vec<(GroupId, Key)>, Error> {
        let by: Option<String> = vault.load(&Table::UndecodedBy.key(&[]))?;
        if by.is_none_or(|it| it == RELEASE) {
            return Ok(Vec::new());
        }
        vault.save(Table::UndecodedBy.key(&[]), &RELEASE);
        let mut all = Vec::new();
        for (key, record) in vault.scan(&Table::Undecoded.key(&[]))? {
            let group = take(&mut key.as_slice()).ok_or_else(|| Error::damaged("an id"))?;
            all.push((
                record.parse::<u64>()?,
                (group, Table::Undecoded.key(&[&key])),
            ));
        }
        all.sort_unstable();
        Ok(all.into_iter().map(|it| it.1).collect())
    }

    /// Makes it seem that an earlier release has kept what `translate` makes of the content.
    #[cfg(feature = "testing")]
    pub(crate) fn backdate_undecoded(
        vault: &mut Vault,
        translate: impl Fn(&mut Vec<u8>),
    ) -> Result<(), Error> {
        for (_, record) in vault.scan(&Table::Undecoded.key(&[]))? {
            let key = message_key(record.parse()?);
            let mut kept: Undecoded = vault.load(&key)?.ok_or(Error::damaged("a message"))?;
            translate(&mut kept.content);
            vault.save(key, &kept);
        }
        vault.save(Table::UndecodedBy.key(&[]), &"0.0.0");
        Ok(())
    }
}

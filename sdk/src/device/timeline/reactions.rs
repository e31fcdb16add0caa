//! Reactions. Each account's are a row of their own, so that one more costs the same in any group.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use sheaf_proto::Certificate;

use super::showing::LISTED;
use crate::{
    AccountId, Error, GroupId, MessageId, Reaction,
    device::Device,
    error::check_limit,
    store::{Key, Record, Table},
};

const EMOJI_BYTES: usize = 64;
/// Reactions of one account to one message.
const PER_ACCOUNT: usize = 8;

#[derive(Default, Serialize, Deserialize)]
struct Chosen {
    name: String,
    emojis: Vec<String>,
}

pub(in crate::device) fn check_emoji(emoji: &str) -> Result<(), Error> {
    if emoji.is_empty() {
        return Err(Error::Invalid("a reaction cannot be empty".into()));
    }
    check_limit(emoji.len(), EMOJI_BYTES, "bytes of reaction")
}

impl Device {
    /// Refuses a reaction of this account that every member would ignore.
    pub(in crate::device) fn check_room_for(
        &self,
        group: GroupId,
        id: MessageId,
        emoji: &str,
    ) -> Result<(), Error> {
        let chosen = self.chosen(&key(group, id, self.me.certificate.account()))?;
        let others = chosen.emojis.iter().filter(|it| *it != emoji).count();
        check_limit(others + 1, PER_ACCOUNT, "reactions to one message")
    }

    /// Returns whether that changed anything.
    pub(in crate::device) fn set_reaction(
        &mut self,
        (group, id): (GroupId, MessageId),
        by: &Certificate,
        emoji: &str,
        remove: bool,
    ) -> Result<bool, Error> {
        let key = key(group, id, by.account());
        let mut emojis = self.chosen(&key)?.emojis;
        match (emojis.iter().position(|it| it == emoji), remove) {
            (Some(at), true) => drop(emojis.remove(at)),
            (None, false) if emojis.len() < PER_ACCOUNT => emojis.push(emoji.to_owned()),
            _ => return Ok(false),
        }
        let name = by.name().to_owned();
        self.vault.put(key, Record::of(&Chosen { name, emojis }));
        Ok(true)
    }

    pub(super) fn reactions(&self, group: GroupId, id: MessageId) -> Result<Vec<Reaction>, Error> {
        let mut all = BTreeMap::<String, Reaction>::new();
        for (account, record) in self.vault.scan(&prefix(group, id))? {
            let Chosen { name, emojis } = record.parse()?;
            for emoji in emojis {
                let reaction = all.entry(emoji).or_default();
                reaction.count += 1;
                reaction.own |= account == self.me.certificate.account().as_bytes();
                if reaction.by.len() < LISTED {
                    reaction.by.push(name.clone());
                }
            }
        }
        let mut all = Vec::from_iter(all.into_iter().map(|(emoji, it)| Reaction { emoji, ..it }));
        all.sort_by_key(|reaction| Reverse(reaction.count));
        all.truncate(LISTED);
        all.iter_mut().for_each(|reaction| reaction.by.sort());
        Ok(all)
    }

    pub(super) fn drop_reactions(&mut self, group: GroupId, id: MessageId) -> Result<(), Error> {
        for (account, _) in self.vault.scan(&prefix(group, id))? {
            self.vault.delete(prefix(group, id).join(&account));
        }
        Ok(())
    }

    fn chosen(&self, key: &Key) -> Result<Chosen, Error> {
        self.vault.get_or_default(key)
    }
}

fn prefix(group: GroupId, id: MessageId) -> Key {
    Table::Reactions.key(&[group.as_bytes(), id.as_bytes()])
}

fn key(group: GroupId, id: MessageId, account: AccountId) -> Key {
    prefix(group, id).join(account.as_bytes())
}

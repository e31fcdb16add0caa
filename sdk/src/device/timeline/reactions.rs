//! Reactions. Each account's are a row of their own, so that one more costs the same in any group.
//!
//! Keyboards spell one emoji in several ways. Rows keep the spelling that was sent, and reactions
//! are compared in their [plain] form.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use sheaf_proto::{Certificate, text::plain};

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

impl Chosen {
    /// By their plain forms. A row of format 1 may hold two spellings of one.
    fn distinct(self) -> BTreeMap<String, String> {
        BTreeMap::from_iter(self.emojis.into_iter().map(|it| (plain(&it), it)))
    }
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
        let mut others = self.chosen(&key(group, id, self.me.certificate.account()))?;
        others.remove(&plain(emoji));
        check_limit(others.len() + 1, PER_ACCOUNT, "reactions to one message")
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
        let (mut chosen, form) = (self.chosen(&key)?, plain(emoji));
        match (chosen.contains_key(&form), remove) {
            (true, true) => chosen.remove(&form),
            (false, false) if chosen.len() < PER_ACCOUNT => chosen.insert(form, emoji.to_owned()),
            _ => return Ok(false),
        };
        let (name, emojis) = (by.name().to_owned(), chosen.into_values().collect());
        self.vault.put(key, Record::of(&Chosen { name, emojis }));
        Ok(true)
    }

    pub(super) fn reactions(&self, group: GroupId, id: MessageId) -> Result<Vec<Reaction>, Error> {
        let mut all = BTreeMap::<String, Reaction>::new();
        for (account, record) in self.vault.scan(&prefix(group, id))? {
            let chosen: Chosen = record.parse()?;
            let name = chosen.name.clone();
            let own = account == self.me.certificate.account().as_bytes();
            for (form, emoji) in chosen.distinct() {
                let reaction = all.entry(form).or_default();
                // This account's spelling is the one that version 1 lets it take back. Otherwise
                // the longest has the selector that asks for colour.
                if own || !reaction.own && emoji.len() > reaction.emoji.len() {
                    reaction.emoji = emoji;
                }
                reaction.count += 1;
                reaction.own |= own;
                if reaction.by.len() < LISTED {
                    reaction.by.push(name.clone());
                }
            }
        }
        let mut all = Vec::from_iter(all.into_values());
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

    fn chosen(&self, key: &Key) -> Result<BTreeMap<String, String>, Error> {
        self.vault.get_or_default(key).map(Chosen::distinct)
    }
}

fn prefix(group: GroupId, id: MessageId) -> Key {
    Table::Reactions.key(&[group.as_bytes(), id.as_bytes()])
}

fn key(group: GroupId, id: MessageId, account: AccountId) -> Key {
    prefix(group, id).join(account.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_spellings_in_a_stored_row_are_one_reaction() {
        let row = r#"{"name": "bob", "emojis": ["\u2764", "👍", "\u2764\ufe0f"]}"#;
        let chosen: Chosen = serde_json::from_str(row).unwrap();
        assert_eq!(Vec::from_iter(chosen.distinct().into_keys()), ["❤", "👍"]);
    }
}

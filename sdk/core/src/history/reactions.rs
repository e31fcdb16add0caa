//! Reactions. Each account's are a row of their own, so that one more costs the same in any group.
//!
//! Keyboards spell one emoji in several ways. Rows keep the spelling that was sent, and reactions
//! are compared in their [plain] form.

use std::{cmp::Reverse, collections::BTreeMap};

use sheaf_proto::{Certificate, text::plain};

use crate::{
    AccountId, Error, GroupId, MessageId, Reaction, check_limit,
    records::history::Reactions,
    store::{Key, Table, Vault},
};

/// The longest list in a [`crate::Message`].
pub(super) const LISTED: usize = 100;
const EMOJI_BYTES: usize = 64;
/// Reactions of one account to one message.
const PER_ACCOUNT: usize = 8;

pub(crate) fn check_emoji(emoji: &str) -> Result<(), Error> {
    if emoji.is_empty() {
        return Err(Error::Invalid("a reaction cannot be empty".into()));
    }
    check_limit(emoji.len(), EMOJI_BYTES, "bytes of reaction")
}

/// Refuses a reaction that every member would ignore, since its account has too many.
pub(crate) fn check_room(
    vault: &Vault,
    (group, id): (GroupId, MessageId),
    account: AccountId,
    emoji: &str,
) -> Result<(), Error> {
    let mut others = distinct(vault.load_or_default(&key(group, id, account))?);
    others.remove(&plain(emoji));
    check_limit(others.len() + 1, PER_ACCOUNT, "reactions to one message")
}

/// Adds a reaction or takes it back, and returns whether that changed anything.
pub(crate) fn set(
    vault: &mut Vault,
    (group, id): (GroupId, MessageId),
    by: &Certificate,
    emoji: &str,
    remove: bool,
) -> Result<bool, Error> {
    let key = key(group, id, by.account());
    let (mut chosen, form) = (distinct(vault.load_or_default(&key)?), plain(emoji));
    match (chosen.contains_key(&form), remove) {
        (true, true) => chosen.remove(&form),
        (false, false) if chosen.len() < PER_ACCOUNT => chosen.insert(form, emoji.to_owned()),
        _ => return Ok(false),
    };
    vault.save(
        key,
        &Reactions {
            name: by.name().to_owned(),
            emojis: chosen.into_values().collect(),
        },
    );
    Ok(true)
}

/// The most common reactions to a message, as the account `own` sees them.
pub(super) fn list(
    vault: &Vault,
    group: GroupId,
    id: MessageId,
    own: AccountId,
) -> Result<Vec<Reaction>, Error> {
    let mut all = BTreeMap::<String, Reaction>::new();
    for (account, record) in vault.scan(&prefix(group, id))? {
        let chosen: Reactions = record.parse()?;
        let (name, own) = (chosen.name.clone(), account == own.as_bytes());
        for (form, emoji) in distinct(chosen) {
            let reaction = all.entry(form).or_default();
            // This account's spelling is the one that version 1 lets it take back. Otherwise the
            // longest is shown, which has the selector that asks for colour.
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

pub(super) fn forget(vault: &mut Vault, group: GroupId, id: MessageId) -> Result<(), Error> {
    for (account, _) in vault.scan(&prefix(group, id))? {
        vault.delete(prefix(group, id).join(&account));
    }
    Ok(())
}

/// The emojis by their plain forms. A row from version 1 may hold two spellings of one.
fn distinct(chosen: Reactions) -> BTreeMap<String, String> {
    BTreeMap::from_iter(chosen.emojis.into_iter().map(|it| (plain(&it), it)))
}

fn prefix(group: GroupId, id: MessageId) -> Key {
    Table::Reactions.key(&[group.as_bytes(), id.as_bytes()])
}

pub(crate) fn key(group: GroupId, id: MessageId, account: AccountId) -> Key {
    prefix(group, id).join(account.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_spellings_in_a_stored_row_are_one_reaction() {
        let emojis = ["\u{2764}", "👍", "\u{2764}\u{fe0f}"]
            .map(String::from)
            .into();
        let chosen = distinct(Reactions {
            name: "bob".into(),
            emojis,
        });
        assert_eq!(Vec::from_iter(chosen.into_keys()), ["❤", "👍"]);
    }
}

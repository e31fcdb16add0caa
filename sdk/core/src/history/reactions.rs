//! Reactions. Each account's are a row of their own, so that one more costs the same in any group.
//!
//! Keyboards spell one emoji in several ways. Rows keep the spelling that was sent, and reactions
//! are compared in their [plain] form.
//!
//! Every row that holds an emoji lies beside its message, and so is sealed and erased with that.

use std::{cmp::Reverse, collections::BTreeMap};

use sheaf_proto::{text::plain, wire};

use super::messages::{History, message_key};
use crate::{
    AccountId, Error, GroupId, MessageId, Reaction, check_limit,
    records::history::{Reactions, StoredMessage},
    store::{Key, Record, Table, Vault},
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
    message: &StoredMessage,
    account: AccountId,
    emoji: &str,
) -> Result<(), Error> {
    let mut others = distinct(chosen(vault, message.position, account)?);
    others.remove(&plain(emoji));
    check_limit(others.len() + 1, PER_ACCOUNT, "reactions to one message")
}

/// Applies the reaction that has this `id`, and returns whether that changed anything.
pub(crate) fn set(
    vault: &mut Vault,
    (group, message): (GroupId, &StoredMessage),
    (account, name): (AccountId, &str),
    (id, wire::Reaction { emoji, remove, .. }): (MessageId, &wire::Reaction),
) -> Result<bool, Error> {
    let (mut all, form) = (
        distinct(chosen(vault, message.position, account)?),
        plain(emoji),
    );
    match (all.contains_key(&form), remove) {
        (true, true) => all.remove(&form),
        (false, false) if all.len() < PER_ACCOUNT => all.insert(form, emoji.clone()),
        _ => return Ok(false),
    };
    vault.save(emoji_key(message.position, id), emoji);
    let (name, emojis) = (name.to_owned(), all.into_values().collect());
    save(
        vault,
        (group, message.id),
        account,
        &Reactions { name, emojis },
    )
    .map(|()| true)
}

/// Stores an account's reactions, unless their message is gone.
pub(crate) fn save(
    vault: &mut Vault,
    (group, id): (GroupId, MessageId),
    account: AccountId,
    reactions: &Reactions,
) -> Result<(), Error> {
    if let Some(position) = History::index(vault, group, id)?.position {
        vault.set(index(group, id).join(account.as_bytes()), true);
        vault.save(by_account(position).join(account.as_bytes()), reactions);
    }
    Ok(())
}

/// An account's reactions to the message at a position.
pub(crate) fn chosen(vault: &Vault, position: u64, account: AccountId) -> Result<Reactions, Error> {
    vault.load_or_default(&by_account(position).join(account.as_bytes()))
}

/// Each account's reactions to the message at a position.
pub(crate) fn all(vault: &Vault, position: u64) -> Result<Vec<(AccountId, Reactions)>, Error> {
    let row = |(account, record): (Vec<u8>, Record)| {
        let account = AccountId::from_slice(&account).map_err(|_| Error::damaged("an id"))?;
        Ok((account, record.parse()?))
    };
    vault
        .scan(&by_account(position))?
        .into_iter()
        .map(row)
        .collect()
}

/// Whether an account could have chosen these.
pub(crate) fn are_valid(reactions: &Reactions) -> bool {
    reactions.emojis.len() <= PER_ACCOUNT
        && reactions.emojis.iter().all(|it| check_emoji(it).is_ok())
}

/// The emoji that the reaction with this `id` has added or taken back.
pub(super) fn emoji(vault: &Vault, position: u64, id: MessageId) -> Result<Option<String>, Error> {
    vault.load(&emoji_key(position, id))
}

/// What says again how things now stand with the emoji of an account's earlier reaction.
pub(crate) fn restate(
    vault: &Vault,
    message: &StoredMessage,
    (account, id): (AccountId, MessageId),
) -> Result<Option<wire::Reaction>, Error> {
    let all = distinct(chosen(vault, message.position, account)?);
    Ok(
        emoji(vault, message.position, id)?.map(|emoji| wire::Reaction {
            post: message.id.to_vec(),
            remove: !all.contains_key(&plain(&emoji)),
            emoji,
        }),
    )
}

/// The most common reactions to a message, as the account `own` sees them.
pub(super) fn list(vault: &Vault, position: u64, own: AccountId) -> Result<Vec<Reaction>, Error> {
    let mut all = BTreeMap::<String, Reaction>::new();
    for (account, chosen) in self::all(vault, position)? {
        let (name, own) = (chosen.name.clone(), account == own);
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

/// Takes all reactions off a message. The events about them keep their emojis.
pub(super) fn forget(
    vault: &mut Vault,
    group: GroupId,
    message: &StoredMessage,
) -> Result<(), Error> {
    vault.delete_all(&index(group, message.id))?;
    vault.delete_all(&by_account(message.position))
}

/// The emojis by their plain forms. A row from version 1 may hold two spellings of one.
fn distinct(chosen: Reactions) -> BTreeMap<String, String> {
    BTreeMap::from_iter(chosen.emojis.into_iter().map(|it| (plain(&it), it)))
}

fn index(group: GroupId, id: MessageId) -> Key {
    Table::Reactions.key(&[group.as_bytes(), id.as_bytes()])
}

fn by_account(position: u64) -> Key {
    message_key(position).join(&[0])
}

fn emoji_key(position: u64, reaction: MessageId) -> Key {
    message_key(position).join(&[1]).join(reaction.as_bytes())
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

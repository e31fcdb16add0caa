//! What the user has decided about names and conversations, in a form that an account's devices can merge.
//!
//! A name has one slot for whether it is blocked, one for its trusted key, and one for each key whose
//! trust was withdrawn. A conversation has one for each preference, and there is one for the account's
//! card, each device's name, each key of an app's state and each invite link. A slot keeps the choice
//! with the greatest stamp, so the order of arrival makes no difference. [`crate::contacts`] has what follows from the choices.

use prost::Message as _;
use sheaf_proto::{
    Name, limits,
    wire::{Card, Choice, choice::Kind},
};

use crate::{
    AccountId, DeviceId, Error, contacts,
    conversations::check_state_key,
    people,
    records::wire::Wire,
    store::{Key, Record, Table, Vault},
    transaction::Transaction,
};

/// How far a stamp may be ahead of the clock. The bound moves, so no stamp can have the last word.
const AHEAD: u64 = 1 << 40;
/// Bytes of a value of an app's state.
pub(crate) const VALUE_BYTES: usize = 64 << 10;

/// Stores a choice of this device's user, as later than all that are known for the name.
pub(crate) fn make(tx: &mut Transaction, name: &str, kind: Kind) -> Result<Choice, Error> {
    let known = match shelf(&tx.vault, &kind) {
        Some(_) => Vec::from_iter(get(&tx.vault, name, &kind)?),
        None => about(&tx.vault, name)?,
    };
    let choice = Choice {
        stamp: known.iter().map(|it| it.stamp + 1).fold(tx.now(), u64::max),
        name: name.to_owned(),
        kind: Some(kind.clone()),
    };
    tx.vault
        .save(slot(&tx.vault, name, &kind), &Wire(choice.clone()));
    Ok(choice)
}

/// Stores another device's choice, and returns whether it is well formed and news.
pub(crate) fn merge(tx: &mut Transaction, choice: &Choice) -> Result<bool, Error> {
    let is_named = (1..=limits::NAME_BYTES).contains(&choice.name.len());
    let is_valid = |kind: &&Kind| match kind {
        Kind::Blocked(_) => choice.name.parse::<Name>().is_ok(),
        Kind::Trusted(id) | Kind::Distrusted(id) => AccountId::from_slice(id).is_ok() && is_named,
        Kind::MutedUntil(_) | Kind::Archived(_) | Kind::Pinned(_) | Kind::MarkedUnread(_) => {
            is_named
        }
        Kind::Card(card) => {
            choice.name.is_empty() && card.stamp == 0 && people::is_well_formed(card)
        }
        Kind::DeviceName(name) => {
            choice.name.parse::<DeviceId>().is_ok()
                && people::line(name, "").is_ok_and(|it| it == *name)
        }
        Kind::State(value) => check_state_key(&choice.name).is_ok() && value.len() <= VALUE_BYTES,
        Kind::Link(url) => is_named && url.len() <= VALUE_BYTES,
    };
    let in_bounds = is_in_bounds(tx, choice.stamp);
    let Some(kind) = choice.kind.as_ref().filter(is_valid).filter(|_| in_bounds) else {
        return Ok(false);
    };
    // At the same stamp the encodings decide, by which a block beats its lifting.
    let rank = |it: &Choice| (it.stamp, it.encode_to_vec());
    let is_news = get(&tx.vault, &choice.name, kind)?.is_none_or(|it| rank(&it) < rank(choice));
    if is_news {
        tx.vault
            .save(slot(&tx.vault, &choice.name, kind), &Wire(choice.clone()));
    }
    Ok(is_news)
}

pub(crate) fn is_in_bounds(tx: &Transaction, stamp: u64) -> bool {
    stamp <= tx.now().saturating_add(AHEAD)
}

/// Whether a card holds in place of another, as it does among its own account's choices.
pub(crate) fn beats(card: &Card, other: &Card) -> bool {
    let rank = |it: &Card| (it.stamp, it.encoded_len(), it.encode_to_vec());
    rank(other) < rank(card)
}

/// Every choice of the same kind, which is about no name and no conversation.
pub(crate) fn like(vault: &Vault, kind: &Kind) -> Result<Vec<Choice>, Error> {
    shelf(vault, kind).map_or(Ok(Vec::new()), |it| stored(vault, &it))
}

/// Whether the trust in a key was withdrawn, and has not been given again since.
pub(crate) fn is_withdrawn(vault: &Vault, name: &str, account: AccountId) -> Result<bool, Error> {
    let trusted = Kind::Trusted(account.to_vec());
    let given = get(vault, name, &trusted)?.filter(|it| it.kind.as_ref() == Some(&trusted));
    let withdrawn = get(vault, name, &Kind::Distrusted(account.to_vec()))?;
    Ok(withdrawn.is_some_and(|it| given.is_none_or(|given| given.stamp <= it.stamp)))
}

/// The choices that hold for a name or a conversation.
pub(crate) fn about(vault: &Vault, name: &str) -> Result<Vec<Choice>, Error> {
    stored(vault, &contacts::key(vault, Table::Choices, name))
}

/// Every choice. A block from a home of version 1 has no stamp, and so counts as the oldest.
pub(crate) fn all(vault: &Vault) -> Result<Vec<Choice>, Error> {
    let mut all = stored(vault, &Table::Choices.key(&[]))?;
    for name in contacts::blocked(vault)? {
        if get(vault, &name, &Kind::Blocked(true))?.is_none() {
            all.push(Choice {
                stamp: 0,
                name,
                kind: Some(Kind::Blocked(true)),
            });
        }
    }
    Ok(all)
}

pub(crate) fn parse(record: &Record) -> Result<Choice, Error> {
    record.parse().map(|Wire(choice)| choice)
}

fn stored(vault: &Vault, prefix: &Key) -> Result<Vec<Choice>, Error> {
    vault.scan(prefix)?.iter().map(|it| parse(&it.1)).collect()
}

pub(crate) fn get(vault: &Vault, name: &str, kind: &Kind) -> Result<Option<Choice>, Error> {
    vault
        .get(&slot(vault, name, kind))?
        .as_ref()
        .map(parse)
        .transpose()
}

/// Where the choices of a kind lie whose names count exactly as they are spelled.
fn shelf(vault: &Vault, kind: &Kind) -> Option<Key> {
    let label: &[u8] = match kind {
        Kind::Card(_) => b"\0card",
        Kind::DeviceName(_) => b"\0device",
        Kind::State(_) => b"\0state",
        Kind::Link(_) => b"\0link",
        _ => return None,
    };
    Some(Table::Choices.key(&[&vault.blind(label)]))
}

fn slot(vault: &Vault, name: &str, kind: &Kind) -> Key {
    if let Some(shelf) = shelf(vault, kind) {
        return shelf.join(&vault.blind(&[b"\0slot", name.as_bytes()].concat()));
    }
    let name = contacts::key(vault, Table::Choices, name);
    match kind {
        Kind::Blocked(_) => name.join(&[0]),
        Kind::Trusted(_) => name.join(&[1]),
        Kind::Distrusted(account) => name.join(&[2]).join(account),
        Kind::MutedUntil(_) => name.join(&[3]),
        Kind::Archived(_) => name.join(&[4]),
        Kind::Pinned(_) => name.join(&[5]),
        Kind::MarkedUnread(_) => name.join(&[6]),
        Kind::Card(_) | Kind::DeviceName(_) | Kind::State(_) | Kind::Link(_) => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stamp_has_the_last_word() {
        let [tx, other] = &mut [(); 2].map(|()| Transaction::in_memory(Default::default()));
        let lift = |stamp| Choice {
            stamp,
            name: "bob".into(),
            kind: Some(Kind::Blocked(false)),
        };
        assert!(!merge(tx, &lift(u64::MAX)).unwrap());
        let far = lift(tx.now() + AHEAD - 1);
        assert!(merge(tx, &far).unwrap() && merge(other, &far).unwrap());
        let block = make(tx, "bob", Kind::Blocked(true)).unwrap();
        assert!(merge(other, &block).unwrap());
        assert!(!merge(other, &lift(block.stamp)).unwrap());
    }
}

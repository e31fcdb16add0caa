//! What this device has sent lately, in case the relay loses it or a member cannot open it.
//!
//! The journal has no text. A message is made again from the history, so what has been deleted or
//! has disappeared there cannot be sent again.

use sheaf_proto::wire::{self, content::Kind};

use crate::{
    Error, GroupId, MessageId,
    clock::WEEK,
    membership::Membership,
    records::recovery::{Logged, LoggedKind},
    store::{Key, Table, Vault, number, split_number},
    transaction::Transaction,
};

/// Messages in a conversation's journal, past which the oldest is dropped.
const MESSAGES: u64 = 10_000;

/// Notes a message of this device and gives its number, if it is of a kind that is sent again.
pub(crate) fn append(
    tx: &mut Transaction,
    membership: &Membership,
    id: MessageId,
    content: &wire::Content,
) -> Result<Option<u64>, Error> {
    let post = |id: &[u8]| MessageId::from_slice(id).ok();
    let kind = match &content.kind {
        Some(Kind::Post(_)) => Some(LoggedKind::Post),
        Some(Kind::Edit(edit)) => post(&edit.post).map(LoggedKind::Edit),
        Some(Kind::Deletion(id)) => post(id).map(LoggedKind::Deletion),
        Some(Kind::Reaction(it)) => post(&it.post).map(LoggedKind::Reaction),
        _ => None,
    };
    let Some(kind) = kind else { return Ok(None) };
    let conversation = membership.conversation();
    let logged = Logged {
        id,
        epoch: membership.public().epoch(),
        at: tx.own_time(),
        time: content.time,
        kind,
        successor: Some(membership.id()).filter(|it| *it != conversation),
    };
    let next = end(&tx.vault, conversation)? + 1;
    tx.vault
        .save(prefix(conversation).join(&number(next)), &logged);
    if next > MESSAGES {
        tx.vault
            .delete(prefix(conversation).join(&number(next - MESSAGES)));
    }
    Ok(Some(next))
}

/// The number of the last message, or 0.
pub(super) fn end(vault: &Vault, id: GroupId) -> Result<u64, Error> {
    let last = vault.scan_before(&prefix(id), &[u8::MAX], 1)?.pop();
    last.map_or(Ok(0), |(key, _)| Ok(split_number(&key)?.0))
}

/// The messages from the number `first` on, with their numbers.
pub(super) fn from(vault: &Vault, id: GroupId, first: u64) -> Result<Vec<(u64, Logged)>, Error> {
    let rows = vault.scan_from(&prefix(id), &number(first), usize::MAX)?;
    rows.iter()
        .map(|(key, record)| Ok((split_number(key)?.0, record.parse()?)))
        .collect()
}

pub(crate) fn get(vault: &Vault, id: GroupId, at: u64) -> Result<Option<Logged>, Error> {
    vault.load(&prefix(id).join(&number(at)))
}

impl Logged {
    /// The group whose log has it.
    pub(super) fn group(&self, conversation: GroupId) -> GroupId {
        self.successor.unwrap_or(conversation)
    }

    /// After a week, readers are only told that they lack the message.
    pub(crate) fn is_recent(&self, own_time: u64) -> bool {
        own_time < self.at.saturating_add(WEEK)
    }
}

fn prefix(id: GroupId) -> Key {
    Table::Journal.key(&[id.as_bytes()])
}

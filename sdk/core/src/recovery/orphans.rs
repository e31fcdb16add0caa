//! Edits, deletions and reactions that arrive before the post that they are about.
//!
//! After a rollback or a repair, each sender's backlog comes when that sender is online. A reaction of Carol's
//! can therefore overtake Bob's post, and waits here for it.

use prost::Message as _;
use sheaf_proto::{Certificate, limits, wire};

use crate::{
    Error, GroupId, MessageId,
    clock::WEEK,
    conversations::Conversations,
    history::History,
    membership::Membership,
    records::{recovery::Orphan, wire::Wire},
    store::{Key, Table, Vault},
    transaction::Transaction,
};

/// The bytes that may wait in one conversation, past which the oldest are dropped.
const BYTES: usize = 2 * limits::TEXT_BYTES;
/// What an orphan counts for beside its content.
const OVERHEAD: usize = 256;

/// Keeps an amendment of an unknown post, while backlogs are to be expected. Returns whether it has.
pub(crate) fn keep(
    tx: &mut Transaction,
    membership: &Membership,
    by: &Certificate,
    id: MessageId,
    content: &wire::Content,
) -> Result<bool, Error> {
    let group = membership.conversation();
    let post = content
        .amended()
        .filter(|_| expects_backlogs(membership, tx.now()));
    let Some(post) = post else {
        return Ok(false);
    };
    if History::has_had(&tx.vault, group, post)? {
        return Ok(false);
    }
    let mut orphans: Vec<Orphan> = tx.vault.load_or_default(&key(group))?;
    orphans.push(Orphan {
        post,
        sender: (by.account(), by.device()),
        id,
        content: Wire(content.clone()),
    });
    let mut bytes = 0;
    let excess = orphans.iter().rposition(|it| {
        bytes += it.content.0.encoded_len() + OVERHEAD;
        bytes > BYTES
    });
    orphans.drain(..excess.map_or(0, |last| last + 1));
    tx.vault.save(key(group), &orphans);
    Ok(true)
}

/// Takes out those that were waiting for a post.
pub(crate) fn adopt(
    vault: &mut Vault,
    group: GroupId,
    post: MessageId,
) -> Result<Vec<Orphan>, Error> {
    let mut orphans: Vec<Orphan> = vault.load_or_default(&key(group))?;
    let adopted = Vec::from_iter(orphans.extract_if(.., |it| it.post == post));
    if !adopted.is_empty() {
        vault.save(key(group), &orphans);
    }
    Ok(adopted)
}

/// Forgets the orphans of the conversations in which no post is sent again any more.
pub(crate) fn drop_overdue(
    tx: &mut Transaction,
    conversations: &Conversations,
) -> Result<(), Error> {
    for (id, _) in tx.vault.scan(&Table::Orphans.key(&[]))? {
        let id = GroupId::from_slice(&id).map_err(|_| Error::damaged("an id"))?;
        if !expects_backlogs(conversations.current(id)?, tx.now()) {
            tx.vault.delete(key(id));
        }
    }
    Ok(())
}

fn expects_backlogs(membership: &Membership, now: u64) -> bool {
    let moved_at = membership
        .public()
        .lineage()
        .map(|_| membership.progress.joined_at);
    let since = moved_at.max(membership.progress.asked_at);
    since.is_some_and(|it| now < it.saturating_add(WEEK))
}

fn key(id: GroupId) -> Key {
    Table::Orphans.key(&[id.as_bytes()])
}

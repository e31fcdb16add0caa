//! Which of this device's messages a member is owed that could not open them.
//!
//! A thief can claim a gap too. So a claim counts only for epochs that a repair has ended, and not for
//! those before the last one in which the device joined, sent or updated. A repair is no such update.

use sheaf_proto::{Leaf, wire};

use super::{backlog, journal};
use crate::{
    DeviceId, Error, GroupId,
    history::{History, post_id},
    membership::Membership,
    records::recovery::{Recipient, Repaired},
    store::{Key, Vault},
    transaction::Transaction,
};

/// Notes that the last commit was a repair, by a device that had this leaf before.
pub(crate) fn note_repair(
    vault: &mut Vault,
    membership: &mut Membership,
    leaf: &Leaf,
) -> Result<(), Error> {
    let (group, epoch) = (membership.id(), membership.public().epoch());
    membership.progress.last_repair = Some(epoch);
    backlog::edit(vault, key(membership, leaf), |it| {
        let signed_before = signed_in(it, group, leaf);
        it.repaired = Some(Repaired {
            group,
            epoch,
            signed_before,
        });
    })
}

/// Notes a message in this device's own gap. It acknowledges like any other, if the leaf has sent it.
pub(crate) fn note_unread(
    vault: &mut Vault,
    membership: &Membership,
    sender: u32,
) -> Result<(), Error> {
    let Some(leaf) = membership.public().tree().leaf(sender) else {
        return Ok(());
    };
    let place = Some((membership.id(), membership.public().epoch()));
    backlog::edit(vault, key(membership, leaf), |it| it.unread = place)
}

/// The numbers in `own`'s journal that a leaf is owed, which had last sent in the epoch `sent_in`.
pub(crate) fn owed(
    tx: &Transaction,
    (membership, own): (&Membership, DeviceId),
    (leaf, sent_in): (&Leaf, u64),
    missed: &wire::Missed,
) -> Result<Vec<u64>, Error> {
    let (id, vault, mut owed) = (membership.conversation(), &tx.vault, Vec::new());
    let known: Recipient = vault.load_or_default(&key(membership, leaf))?;
    let unread = known.unread.filter(|it| it.0 == membership.id());
    let acknowledged = signed_in(&known, membership.id(), leaf)
        .max(sent_in)
        .max(unread.map_or(0, |it| it.1))
        .max(leaf.joined());
    let epochs = acknowledged..membership.progress.last_repair.unwrap_or(0);
    if epochs.is_empty() || missed.group != membership.id().as_bytes() {
        return Ok(owed);
    }
    for (number, it) in journal::from(vault, id, 0)? {
        if it.group(id) == membership.id()
            && epochs.contains(&it.epoch)
            && it.is_recent(tx.own_time())
            && let Some(seen) = History::index(vault, id, post_id(own, it.id))?.seen
            && (missed.first..=missed.last).contains(&seen.seq)
        {
            owed.push(number);
        }
    }
    Ok(owed)
}

/// The epoch of a leaf's last signature that was no repair.
fn signed_in(known: &Recipient, group: GroupId, leaf: &Leaf) -> u64 {
    let last = known
        .repaired
        .filter(|it| (it.group, it.epoch) == (group, leaf.signed_in()));
    last.map_or(leaf.signed_in(), |it| it.signed_before)
}

fn key(membership: &Membership, leaf: &Leaf) -> Key {
    backlog::key(membership.conversation(), leaf.certificate().device())
}

//! Which of this device's messages the members of a successor may have missed.
//!
//! A sender cannot know which entries the relay lost, nor who read them first. So each device gets
//! a *backlog*: the sender's messages since that device last signed anything in the old group. The
//! backlog is encrypted to the devices that are owed it, since others may have joined since.
//! Readers drop what they have seen.

use std::collections::BTreeMap;

use sheaf_proto::{Certificate, limits};

use super::journal;
use crate::{
    DeviceId, Error, GroupId,
    membership::Membership,
    records::{
        outbox::Backlog,
        recovery::{Recipient, Served},
    },
    store::{Key, Table, Vault},
};

/// What these devices are owed of the messages in the conversation's `earlier` groups, from the
/// journal's number `first` on. Devices that are owed the same share a backlog.
pub(crate) fn owed<'a>(
    vault: &Vault,
    (id, earlier): (GroupId, &[&Membership]),
    devices: impl Iterator<Item = &'a Certificate>,
    first: u64,
) -> Result<Vec<Backlog>, Error> {
    let (mut messages, mut by_debt) = (None, BTreeMap::<_, Vec<_>>::new());
    for device in devices {
        let stays = stays_of(device, earlier);
        if stays.is_empty() {
            continue;
        }
        if messages.is_none() {
            messages = Some(journal::from(vault, id, first)?);
        }
        let Recipient {
            forfeited, served, ..
        } = vault.load_or_default(&key(id, device.device()))?;
        let signed_since = |it: &Served| stays.get(&it.group).is_some_and(|stay| stay.0 > it.epoch);
        let repaid = served.filter(signed_since).map_or(0, |it| it.through);
        let owed = messages.iter().flatten().filter_map(|(number, it)| {
            let (acknowledged, watched) = *stays.get(&it.group(id))?;
            let disclosed = watched && Some(*number) > forfeited;
            (acknowledged <= it.epoch && *number > repaid).then_some((*number, disclosed))
        });
        by_debt
            .entry(Vec::from_iter(owed))
            .or_default()
            .push((device.account(), device.device()));
    }
    let backlogs = by_debt
        .iter()
        .filter(|it| !it.0.is_empty())
        .flat_map(|(messages, devices)| {
            devices.chunks(limits::FETCH_KEYS).map(|it| Backlog {
                devices: it.to_vec(),
                messages: messages.clone(),
                asked: false,
            })
        });
    Ok(backlogs.collect())
}

/// Whether a device may still have a backlog that is queued. One that was removed and added again
/// since then has another.
pub(crate) fn is_still_owed(
    vault: &Vault,
    id: GroupId,
    backlog: &Backlog,
    device: DeviceId,
) -> Result<bool, Error> {
    let first = backlog.messages.iter().find(|it| it.1).map(|it| it.0);
    let recipient: Recipient = vault.load_or_default(&key(id, device))?;
    Ok(first.is_none() || recipient.forfeited < first)
}

/// Notes that a device has not been a member ever since the messages so far. Should it come
/// back, it is at most told that it lacks them.
pub(crate) fn forfeit(
    vault: &mut Vault,
    membership: &Membership,
    device: DeviceId,
) -> Result<(), Error> {
    let end = journal::end(vault, membership.conversation())?;
    edit(vault, key(membership.conversation(), device), |it| {
        it.forfeited = Some(end)
    })
}

/// Notes that a backlog is in the log. Its devices acknowledge it like any other message.
pub(crate) fn note_served(
    vault: &mut Vault,
    membership: &Membership,
    backlog: &Backlog,
) -> Result<(), Error> {
    let (group, epoch) = (membership.id(), membership.public().epoch());
    let served = backlog.messages.last().map(|&(through, _)| Served {
        group,
        epoch,
        through,
    });
    for &(_, device) in &backlog.devices {
        edit(vault, key(membership.conversation(), device), |it| {
            it.served = served
        })?;
    }
    Ok(())
}

/// For each of these groups that has the device: the epoch up to which it has acknowledged it, and
/// whether this device stayed there to see that it was not removed.
fn stays_of(device: &Certificate, groups: &[&Membership]) -> BTreeMap<GroupId, (u64, bool)> {
    let stay = |it: &&Membership| {
        let leaf = it.public().find_device(device.account(), device.device())?;
        Some((it.id(), (it.group.acknowledged_by(leaf), !it.has_ended())))
    };
    groups.iter().filter_map(stay).collect()
}

pub(super) fn edit(
    vault: &mut Vault,
    key: Key,
    edit: impl FnOnce(&mut Recipient),
) -> Result<(), Error> {
    let mut recipient = vault.load_or_default(&key)?;
    edit(&mut recipient);
    vault.save(key, &recipient);
    Ok(())
}

pub(super) fn key(id: GroupId, device: DeviceId) -> Key {
    Table::Recipients.key(&[id.as_bytes(), device.as_bytes()])
}

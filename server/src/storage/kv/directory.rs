//! The rows of accounts, devices and key packages.

use std::collections::BTreeSet;

use prost::Message;
use sheaf_disk::{Batch, Store};
use sheaf_proto::{DeviceId, Name};

use super::layout::{Table, decode, field, get, next_rows, swap};
use crate::storage::{
    Account, Invite, InviteId, Naming, Package, Standing, Stock, Stored, Swap, Update,
};

pub(super) fn account_named(store: &dyn Store, name: Option<Name>) -> Stored<Option<Account>> {
    let Some(name) = name else { return Ok(None) };
    match store.get(&Table::Name.key(&[name.as_str().as_bytes()]))? {
        Some(id) => get(store, &Table::Account.key(&[&id])),
        None => Ok(None),
    }
}

pub(super) fn accounts_after(store: &dyn Store, name: &str, limit: usize) -> Stored<Vec<Account>> {
    page(store, Table::Name, name.as_bytes(), limit, |_, id| {
        let account = get::<Account>(store, &Table::Account.key(&[id]))?;
        // It may have been deleted since its name was read.
        Ok(account.filter(|it| !it.name.is_empty()))
    })
}

pub(super) fn invites_after(
    store: &dyn Store,
    id: Option<InviteId>,
    limit: usize,
) -> Stored<Vec<(InviteId, Invite)>> {
    let after = id.as_ref().map_or(&[][..], |id| id);
    page(store, Table::Invite, after, limit, |key, row| {
        Ok(Some((field(key, 1)?, decode(row)?)))
    })
}

/// The first `limit` things that `parse` finds in the rows whose keys come after `after`.
fn page<T>(
    store: &dyn Store,
    table: Table,
    after: &[u8],
    limit: usize,
    parse: impl Fn(&[u8], &[u8]) -> Stored<Option<T>>,
) -> Stored<Vec<T>> {
    let (mut range, mut found) = (table.range(&[]), Vec::new());
    range.start = table.key(&[after, &[0]]);
    while found.len() < limit {
        let rows = next_rows(store, &mut range)?;
        if rows.is_empty() {
            break;
        }
        for (key, row) in &rows {
            found.extend(parse(key, row)?);
        }
    }
    found.truncate(limit);
    Ok(found)
}

pub(super) fn package(store: &dyn Store, (device, hash): (DeviceId, Vec<u8>)) -> Stored<Package> {
    let id = [device.as_bytes(), &hash[..]];
    if let Some(bundle) = get(store, &Table::Bundle.key(&id))? {
        return Ok(Package::Held(bundle));
    }
    Ok(store
        .get(&Table::HandedOut.key(&id))?
        .map_or(Package::Unknown, |_| Package::HandedOut))
}

pub(super) fn update(batch: &mut Batch, update: Update) {
    if let Some(Swap { id, old, new }) = &update.account {
        swap(
            batch,
            Table::Account.key(&[id.as_bytes()]),
            old.as_ref(),
            new,
        );
        let deleting = Table::Deleting.key(&[id.as_bytes()]);
        match new.standing() {
            Standing::Deleting => batch.put(deleting, Vec::new()),
            Standing::Deleted => batch.delete(deleting),
            Standing::Active | Standing::Suspended => {}
        }
        match (update.naming, old) {
            (Some(Naming::Take(skeleton)), _) => {
                // The name has a row of its own because skeletons change with Unicode's tables.
                let name = Table::Name.key(&[new.name.as_bytes()]);
                batch.expect(name.clone(), None);
                batch.put(name, id.to_vec());
                swap(batch, Table::Skeleton.key(&[&skeleton]), None, &());
            }
            (Some(Naming::Drop(skeleton)), Some(old)) => {
                batch.delete(Table::Name.key(&[old.name.as_bytes()]));
                if let Some(skeleton) = skeleton {
                    batch.delete(Table::Skeleton.key(&[&skeleton]));
                }
            }
            _ => {}
        }
    }
    if let Some(Swap { id, old, new }) = &update.invite {
        swap(batch, Table::Invite.key(&[id]), old.as_ref(), new);
    }
    for Swap { id, old, new } in &update.devices {
        swap(batch, Table::Device.of_device(*id), old.as_ref(), new);
    }
    for Swap { id, old, new } in &update.stocks {
        swap(batch, Table::Stock.of_device(*id), old.as_ref(), new);
        let kept: BTreeSet<_> = new.offers().map(|offer| &offer.hash).collect();
        for dropped in old
            .iter()
            .flat_map(Stock::offers)
            .filter(|it| !kept.contains(&it.hash))
        {
            batch.delete(Table::Bundle.key(&[id.as_bytes(), &dropped.hash]));
        }
    }
    for (device, hash, bundle) in update.published {
        batch.put(
            Table::Bundle.key(&[device.as_bytes(), &hash]),
            bundle.encode_to_vec(),
        );
    }
    for (device, hash, time) in update.handed_out {
        batch.put(
            Table::HandedOut.key(&[device.as_bytes(), &hash]),
            time.encode_to_vec(),
        );
    }
    if let Some((device, revocation)) = update.revocation {
        batch.put(
            Table::Unannounced.of_device(device),
            revocation.encode_to_vec(),
        );
    }
}

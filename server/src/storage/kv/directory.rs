//! The rows of accounts, devices and key packages.

use std::collections::BTreeSet;

use prost::Message;
use sheaf_disk::{Batch, Store};
use sheaf_proto::{DeviceId, Name};

use super::layout::{Table, get, swap};
use crate::storage::{Account, Admission, Package, Stock, Stored, Swap, Update};

pub(super) fn account_named(store: &dyn Store, name: Option<Name>) -> Stored<Option<Account>> {
    let Some(name) = name else { return Ok(None) };
    match store.get(&Table::Name.key(&[name.as_str().as_bytes()]))? {
        Some(id) => get(store, &Table::Account.key(&[&id])),
        None => Ok(None),
    }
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
        if let Some(Admission {
            skeleton,
            invite,
            uses,
        }) = update.admission
        {
            // The name has a row of its own because skeletons change with Unicode's tables.
            let name = Table::Name.key(&[new.name.as_bytes()]);
            batch.expect(name.clone(), None);
            batch.put(name, id.to_vec());
            swap(batch, Table::Skeleton.key(&[&skeleton]), None, &());
            swap(
                batch,
                Table::Invite.key(&[&invite]),
                (uses > 0).then_some(&uses),
                &(uses + 1),
            );
        }
    }
    if let Some(Swap { id, old, new }) = &update.device {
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

//! Keeping key packages at the relay, and their secrets here for as long as they can be needed.

use sheaf_proto::{FEATURES, Hash, KeyKind, wire};

use crate::{
    Error,
    clock::WEEK,
    group::{Identity, PackageSecrets},
    records::account::KeyPackage,
    store::{Record, Table},
    transaction::Transaction,
};

/// How long a package's secrets outlast its place at the relay, since an invitation may be under way.
const GRACE: u64 = WEEK;
/// How many packages' secrets are kept at once. It bounds what somebody who drains them can cost.
const KEPT: usize = 1_000;

/// Gives the secrets of the package that a welcome used. Those of a one-time package are erased.
pub(crate) fn take(tx: &mut Transaction, hash: &Hash) -> Result<Option<PackageSecrets>, Error> {
    let key = Table::KeyPackages.key(&[hash]);
    let Some(record) = tx.vault.get(&key)? else {
        return Ok(None);
    };
    if !record.parse::<KeyPackage>()?.last_resort {
        tx.vault.delete(key);
    }
    let [leaf, welcome] = record
        .secrets
        .try_into()
        .map_err(|_| Error::damaged("a key package"))?;
    Ok(Some(PackageSecrets { leaf, welcome }))
}

/// Compares the packages that the relay holds with ours, erases those that are overdue, and says
/// what to change. Call it only when caught up, so that no waiting welcome needs an erased package.
pub(crate) fn replenish(
    tx: &mut Transaction,
    me: &Identity,
    held: &wire::StockKeyPackagesResponse,
) -> Result<wire::StockKeyPackagesRequest, Error> {
    let now = tx.now();
    let (mut good, mut has_last_resort, mut kept) = (Vec::new(), false, 0);
    for (hash, record) in tx.vault.scan(&Table::KeyPackages.key(&[]))? {
        let mut package: KeyPackage = record.parse()?;
        let key = Table::KeyPackages.key(&[&hash]);
        let offered = hash == held.last_resort || held.one_time.contains(&hash);
        let fresh = now < package.replace_at && package.features == FEATURES;
        match package.erase_at {
            Some(at) if at <= now => {
                tx.vault.delete(key);
                continue;
            }
            None if !offered => {
                package.erase_at = Some(now.saturating_add(GRACE));
                tx.vault
                    .put(key, Record::with_secrets(record.secrets, &package));
            }
            None if fresh && package.last_resort => has_last_resort = !held.last_resort_used,
            None if fresh => good.push(hash),
            _ => {}
        }
        kept += 1;
    }

    let withdraw = held
        .one_time
        .iter()
        .filter(|hash| !good.contains(hash))
        .cloned()
        .collect();
    let one_time = std::iter::repeat_n(false, tx.env.key_packages.saturating_sub(good.len()));
    let wanted = (!has_last_resort)
        .then_some(true)
        .into_iter()
        .chain(one_time);
    let publish = wanted
        .take(KEPT.saturating_sub(kept))
        .map(|it| make(tx, me, it))
        .collect();
    Ok(wire::StockKeyPackagesRequest {
        publish,
        withdraw,
        ..Default::default()
    })
}

/// Has the packages that the relay offers replaced once they are `age` seconds old, since whoever stole
/// the keys that an update has replaced has these too. Gives the time by which that is true of all.
pub(crate) fn outdate(tx: &mut Transaction, age: u64) -> Result<Option<u64>, Error> {
    let (rows, mut last) = (tx.vault.scan(&Table::KeyPackages.key(&[]))?, None);
    // There must always be room for new ones, or the device could not be added.
    if rows.len() > KEPT / 2 {
        return Ok(None);
    }
    for (hash, record) in rows {
        let mut package: KeyPackage = record.parse()?;
        let due = package.made.unwrap_or(0).min(tx.now()).saturating_add(age);
        if package.erase_at.is_none() && due < package.replace_at {
            (package.replace_at, last) = (due, last.max(Some(due)));
            let record = Record::with_secrets(record.secrets, &package);
            tx.vault.put(Table::KeyPackages.key(&[&hash]), record);
        }
    }
    Ok(last)
}

/// When the next of the packages that are still good must be replaced.
pub(crate) fn next_due(tx: &Transaction) -> Result<u64, Error> {
    let mut next = u64::MAX;
    for (_, record) in tx.vault.scan(&Table::KeyPackages.key(&[]))? {
        let package: KeyPackage = record.parse()?;
        if package.erase_at.is_none() && package.replace_at > tx.now() {
            next = next.min(package.replace_at);
        }
    }
    Ok(next)
}

/// A one-time package that is never stocked, and whose secrets stay until it has expired.
pub(crate) fn make_unlisted(tx: &mut Transaction, me: &Identity, life: u64) -> wire::KeyBundle {
    issue(tx, me, (false, life), Some(tx.now() + life + GRACE))
}

fn make(tx: &mut Transaction, me: &Identity, last_resort: bool) -> wire::KeyBundle {
    let life = sheaf_proto::KeyPackage::life(last_resort);
    issue(tx, me, (last_resort, life), None)
}

fn issue(
    tx: &mut Transaction,
    me: &Identity,
    (last_resort, life): (bool, u64),
    erase_at: Option<u64>,
) -> wire::KeyBundle {
    let now = tx.now();
    let (PackageSecrets { leaf, welcome }, bundle) =
        PackageSecrets::generate(me, now + life, last_resort, &mut tx.env.rng);
    let package = KeyPackage {
        last_resort,
        replace_at: now + life / 3,
        erase_at,
        features: FEATURES,
        made: Some(now),
    };
    let key = Table::KeyPackages.key(&[&me.realm.key_hash(KeyKind::Tree, &bundle.leaf_key)]);
    tx.vault
        .put(key, Record::with_secrets(vec![leaf, welcome], &package));
    bundle
}

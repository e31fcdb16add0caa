//! Keeping key packages at the relay, and their secrets here for as long as they can be needed.

use serde::{Deserialize, Serialize};
use sheaf_proto::{FEATURES, Hash, KeyKind, wire};

use crate::{
    Error,
    device::{DAY, Device, WEEK},
    group::PackageSecrets,
    store::{Record, Table, json},
};

const ONE_TIME_LIFE: u64 = 90 * DAY;
const LAST_RESORT_LIFE: u64 = 365 * DAY;
/// How long a package's secrets outlast its place at the relay, for an invitation under way.
const GRACE: u64 = WEEK;
/// Packages whose secrets are kept at once. It bounds what somebody who drains them can cost.
const KEPT: usize = 1_000;

#[derive(Serialize, Deserialize)]
struct Package {
    last_resort: bool,
    /// When a third of its life is gone, so that a long absence still finds it valid.
    replace_at: u64,
    /// Set once the relay no longer offers it.
    erase_at: Option<u64>,
    /// Those that it offers. One from an older release keeps the device out of newer groups.
    #[serde(default)]
    features: u64,
}

impl Device {
    /// The secrets of the package that a welcome used. Those of a one-time package are erased.
    pub(in crate::device) fn use_package(
        &mut self,
        hash: &Hash,
    ) -> Result<Option<PackageSecrets>, Error> {
        let key = Table::Packages.key(&[hash]);
        let Some(record) = self.vault.get(&key)? else {
            return Ok(None);
        };
        if !record.parse::<Package>()?.last_resort {
            self.vault.delete(key);
        }
        let [leaf, welcome] = record
            .secrets
            .try_into()
            .map_err(|_| Error::damaged("a key package"))?;
        Ok(Some(PackageSecrets { leaf, welcome }))
    }

    /// Compares the relay's stock with ours, erases what is overdue, and says what to change.
    /// Call it only when caught up, so that no welcome that needs an erased package is waiting.
    pub(in crate::device) fn restock(
        &mut self,
        held: &wire::StockKeyPackagesResponse,
    ) -> Result<wire::StockKeyPackagesRequest, Error> {
        let now = self.now();
        let (mut good, mut has_last_resort, mut kept) = (Vec::new(), false, 0);
        for (hash, mut record) in self.vault.scan(&Table::Packages.key(&[]))? {
            let mut package: Package = record.parse()?;
            let key = Table::Packages.key(&[&hash]);
            let offered = hash == held.last_resort || held.one_time.contains(&hash);
            let fresh = now < package.replace_at && package.features == FEATURES;
            match package.erase_at {
                Some(at) if at <= now => {
                    self.vault.delete(key);
                    continue;
                }
                None if !offered => {
                    package.erase_at = Some(now.saturating_add(GRACE));
                    record.data = json(&package);
                    self.vault.put(key, record);
                }
                None if fresh && package.last_resort => {
                    has_last_resort = !held.last_resort_used;
                }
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
        let missing = self.env.key_packages.saturating_sub(good.len());
        let wanted = [true]
            .repeat(usize::from(!has_last_resort))
            .into_iter()
            .chain([false].repeat(missing));
        let publish = wanted
            .take(KEPT.saturating_sub(kept))
            .map(|it| self.make_package(it))
            .collect();
        Ok(wire::StockKeyPackagesRequest { publish, withdraw })
    }

    fn make_package(&mut self, last_resort: bool) -> wire::KeyBundle {
        let (now, life) = (
            self.now(),
            if last_resort {
                LAST_RESORT_LIFE
            } else {
                ONE_TIME_LIFE
            },
        );
        let (PackageSecrets { leaf, welcome }, bundle) =
            PackageSecrets::generate(&self.me, now + life, last_resort, &mut self.env.rng);
        let package = Package {
            last_resort,
            replace_at: now + life / 3,
            erase_at: None,
            features: FEATURES,
        };
        let hash = self.me.realm.key_hash(KeyKind::Tree, &bundle.leaf_key);
        let record = Record {
            secrets: vec![leaf, welcome],
            data: json(&package),
        };
        self.vault.put(Table::Packages.key(&[&hash]), record);
        bundle
    }
}

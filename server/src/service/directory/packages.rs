//! Stocking and claiming key packages.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use prost::Message;
use sheaf_proto::{
    AccountId, Certificate, DeviceId, Hash, KeyPackage, Violation, fixed, limits, wire,
};

use crate::{
    core::{
        Core,
        failure::{Outcome, invalid, over_limit, retrying, revoked},
    },
    storage::{Account, Offer, Package, Stock, StorageError, Swap, Update},
};

/// A package is handed out only if it lasts this long. A commit's time can be a day ahead of the
/// relay's, and the claimer needs time to make it.
const FRESH_SECONDS: u64 = 2 * limits::CLOCK_SKEW;
const RESPONSE_BYTES: usize = 3 << 20;
/// An upper bound for the tags and lengths around a bundle or a claim.
const FRAMING_BYTES: usize = 16;
const LISTED_IDS: usize = 4_096;

impl Core {
    pub(crate) async fn stock(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::StockKeyPackagesRequest,
    ) -> Outcome<wire::StockKeyPackagesResponse> {
        Violation::check_limit(request.withdraw.len(), LISTED_IDS, "packages to withdraw")?;
        let not_member = self.groups_lacking(caller, request.evicted_from).await?;
        let withdraw = request
            .withdraw
            .iter()
            .map(|hash| fixed(hash, "leaf key hash"));
        let withdraw = withdraw.collect::<Result<_, _>>()?;
        // One of them may be the last resort.
        self.check_stock_size(request.publish.len().saturating_sub(1))?;
        let realm = self.realm.clone();
        let verify = move |bundle| Ok((KeyPackage::verify_bundle(&realm, &bundle)?, bundle));
        let verify_all = || {
            request
                .publish
                .into_iter()
                .map(verify)
                .collect::<Outcome<Vec<_>>>()
        };
        let publish = self.compute.run(verify_all).await??;
        if publish
            .iter()
            .any(|(package, _)| package.certificate() != caller)
        {
            return Err(invalid("a device publishes only its own key packages"));
        }
        let stock = retrying(|| self.try_stock(caller.device(), &publish, &withdraw)).await?;
        self.arrive(caller, &stock).await?;
        Ok(wire::StockKeyPackagesResponse {
            not_member,
            one_time: stock.one_time.into_iter().map(|offer| offer.hash).collect(),
            last_resort: stock
                .last_resort
                .map(|offer| offer.hash)
                .unwrap_or_default(),
            last_resort_used: stock.last_resort_used,
        })
    }

    pub(crate) async fn claim(
        &self,
        caller: &Certificate,
        request: wire::ClaimKeyPackagesRequest,
    ) -> Outcome<Vec<wire::Claim>> {
        Violation::check_limit(request.names.len(), limits::CLAIM_NAMES, "names in a claim")?;
        Violation::check_limit(request.skip.len(), LISTED_IDS, "devices to skip")?;
        let skip = request.skip.iter().map(|id| DeviceId::from_slice(id));
        let skip = skip.collect::<Result<BTreeSet<_>, _>>()?;
        let names = request.names.iter().map(|name| name.parse().ok()).collect();
        let accounts = self.storage.accounts_named(names).await?;
        let wanted = accounts
            .into_iter()
            .map(|account| self.wanted(account, &skip));
        let wanted = wanted.collect::<Outcome<Vec<_>>>()?;
        let paid = Mutex::default();
        retrying(|| self.try_claim(caller.account(), &wanted, &paid)).await
    }

    fn check_stock_size(&self, size: usize) -> Outcome<()> {
        let limit = self.limits.key_packages_per_device;
        if size > limit {
            return Err(over_limit(
                limit,
                "key packages per device",
                "key_packages_per_device",
            ));
        }
        Ok(())
    }

    async fn try_stock(
        &self,
        device: DeviceId,
        publish: &[(KeyPackage, wire::KeyBundle)],
        withdraw: &BTreeSet<Hash>,
    ) -> Outcome<Stock> {
        let _locks = self.locks.lock([&device.as_bytes()[..]]).await;
        let old = self.storage.stock(device).await?;
        let before = old.clone().unwrap_or_default();
        if before.closed {
            return Err(revoked());
        }
        let ids = publish
            .iter()
            .map(|(package, _)| (device, package.leaf_key_hash().to_vec()));
        let known = self.storage.packages(ids.collect()).await?;

        let (mut new, mut published) = (before.clone(), BTreeMap::new());
        for ((package, bundle), known) in publish.iter().zip(known) {
            let hash = package.leaf_key_hash().to_vec();
            if !matches!(known, Package::Unknown) || published.contains_key(&hash) {
                continue;
            }
            published.insert(hash.clone(), bundle);
            new.published += 1;
            let bytes = bundle.encoded_len() as u32;
            let offer = Offer {
                hash,
                expires: package.expires(),
                bytes,
            };
            if package.last_resort() {
                (new.last_resort, new.last_resort_used) = (Some(offer), false);
            } else {
                new.one_time.push(offer);
            }
        }
        new.one_time
            .retain(|offer| !withdraw.contains(&offer.hash[..]));
        if new
            .last_resort
            .take_if(|offer| withdraw.contains(&offer.hash[..]))
            .is_some()
        {
            new.last_resort_used = false;
        }
        // A stock that is over a lowered limit may still shrink.
        if new.one_time.len() > before.one_time.len() {
            self.check_stock_size(new.one_time.len())?;
        }
        if new != before {
            let bundle_of = |offer: &Offer| {
                Some((
                    device,
                    offer.hash.clone(),
                    published.remove(&offer.hash)?.clone(),
                ))
            };
            let published = new.offers().filter_map(bundle_of).collect();
            let stocks = vec![Swap::new(device, old, new.clone())];
            self.storage
                .update(Update {
                    stocks,
                    published,
                    ..Update::default()
                })
                .await?;
        }
        Ok(new)
    }

    /// A name's claim without its bundles, and the devices that it should have bundles of.
    fn wanted(
        &self,
        account: Option<Account>,
        skip: &BTreeSet<DeviceId>,
    ) -> Outcome<(wire::Claim, Vec<DeviceId>)> {
        let known = account.is_some();
        let histories = account.as_ref().map_or(Vec::new(), Account::histories);
        let Account {
            devices: certificates,
            revocations,
            ..
        } = account.unwrap_or_default();
        let mut devices = self.device_ids(&certificates)?;
        devices.retain(|device| !skip.contains(device));
        Ok((
            wire::Claim {
                known,
                revocations,
                histories,
                ..wire::Claim::default()
            },
            devices,
        ))
    }

    /// `paid` has the devices whose packages earlier attempts have counted against the claimer's rate.
    async fn try_claim(
        &self,
        claimer: AccountId,
        wanted: &[(wire::Claim, Vec<DeviceId>)],
        paid: &Mutex<BTreeSet<DeviceId>>,
    ) -> Outcome<Vec<wire::Claim>> {
        let ids: Vec<DeviceId> = wanted
            .iter()
            .flat_map(|(_, devices)| devices)
            .copied()
            .collect();
        let lock_ids: Vec<&[u8]> = ids.iter().map(|id| &id.as_bytes()[..]).collect();
        let _locks = self.locks.lock(lock_ids).await;
        let mut stocks = self.addable_stocks(&ids).await?;

        let (now, mut update) = (self.now(), Update::default());
        let mut credit = paid.lock().clone();
        let (mut claims, mut bytes) = (Vec::new(), 0);
        let (mut taken, mut claim_of_taken) = (Vec::new(), Vec::new());
        for (claim, devices) in wanted {
            let largest = |id| {
                stocks
                    .get(id)?
                    .new
                    .offers()
                    .map(|it| it.bytes as usize)
                    .max()
            };
            let bundles = devices
                .iter()
                .filter_map(largest)
                .map(|bytes| bytes + FRAMING_BYTES);
            bytes += claim.encoded_len() + FRAMING_BYTES + bundles.sum::<usize>();
            if bytes >= RESPONSE_BYTES && !claims.is_empty() {
                break;
            }
            let mut claim = claim.clone();
            for &device in devices {
                let may_take = || {
                    let allowed = credit.remove(&device)
                        || self.directory.claims.take((claimer, device)).is_ok();
                    paid.lock().extend(allowed.then_some(device));
                    allowed
                };
                match stocks
                    .get_mut(&device)
                    .and_then(|it| pick(&mut it.new, now, may_take))
                {
                    Some(Picked { hash, one_time }) => {
                        update
                            .handed_out
                            .extend(one_time.then(|| (device, hash.clone(), now)));
                        taken.push((device, hash));
                        claim_of_taken.push(claims.len());
                    }
                    None => claim.unavailable += 1,
                }
            }
            claims.push(claim);
        }
        for (package, index) in self
            .storage
            .packages(taken)
            .await?
            .into_iter()
            .zip(claim_of_taken)
        {
            let Package::Held(bundle) = package else {
                return Err(StorageError::Conflict.into());
            };
            claims[index].bundles.push(*bundle);
        }
        update.stocks = stocks
            .into_values()
            .filter(|it| it.old.as_ref() != Some(&it.new))
            .collect();
        self.storage.update(update).await?;
        Ok(claims)
    }

    /// The stocks of those devices that have room for another group, as swaps that change nothing.
    async fn addable_stocks(
        &self,
        ids: &[DeviceId],
    ) -> Outcome<BTreeMap<DeviceId, Swap<DeviceId, Stock>>> {
        let devices = self.storage.devices(ids.to_vec()).await?;
        let stocks = self.storage.stocks(ids.to_vec()).await?;
        let mut addable = BTreeMap::new();
        for ((&id, device), stock) in ids.iter().zip(devices).zip(stocks) {
            if let (Some(device), Some(stock)) = (device, stock)
                && device.groups < self.limits.groups_per_device
            {
                addable.insert(id, Swap::new(id, Some(stock.clone()), stock));
            }
        }
        Ok(addable)
    }
}

struct Picked {
    hash: Vec<u8>,
    one_time: bool,
}

/// Takes the oldest fresh one-time package if the claimer `may_take` one, or else the last resort.
fn pick(stock: &mut Stock, now: u64, may_take: impl FnOnce() -> bool) -> Option<Picked> {
    let fresh = |offer: &Offer| offer.expires > now.saturating_add(FRESH_SECONDS);
    if let Some(index) = stock.one_time.iter().position(fresh)
        && may_take()
    {
        return Some(Picked {
            hash: stock.one_time.remove(index).hash,
            one_time: true,
        });
    }
    let offer = stock.last_resort.as_ref().filter(|offer| fresh(offer))?;
    stock.last_resort_used = true;
    Some(Picked {
        hash: offer.hash.clone(),
        one_time: false,
    })
}

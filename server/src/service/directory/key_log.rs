//! Signing heads of the log of keys, and answering lookups in it.
//!
//! A head is made by comparing all accounts with the last tree. So no other write has to know of the
//! log, and a realm that has never had one needs no migration.

use sheaf_proto::{
    AccountId, Certificate, Violation,
    directory::{Head, Listings, place_of},
    key_id, limits, wire,
};

use crate::{
    core::{
        Core,
        failure::{Outcome, retrying},
    },
    storage::{Account, Chain, SignedHead},
};

/// Seconds between two heads. Every device downloads each.
const INTERVAL: u64 = 6 * 60 * 60;
/// Accounts that are read at a time.
const ACCOUNTS: usize = 512;

impl Core {
    pub(crate) async fn look_up(
        &self,
        caller: &Certificate,
        request: wire::LookUpRequest,
    ) -> Outcome<wire::LookUpResponse> {
        Violation::check_limit(request.names.len(), limits::LOOKUPS, "names in a lookup")?;
        Violation::check_limit(
            request.heard.len(),
            limits::HEARD_HEADS,
            "heads in a lookup",
        )?;
        let mut owners = vec![(caller.name().to_owned(), caller.account())];
        if !request.names.is_empty() {
            let names = request.names.iter().map(|it| it.parse().ok()).collect();
            for account in self
                .storage
                .accounts_named(names)
                .await?
                .into_iter()
                .flatten()
            {
                // It may have been deleted since its name was read.
                owners.extend(self.id_of(&account).ok().map(|id| (account.name, id)));
            }
        }
        retrying(|| async {
            self.load_heads().await?;
            let mut chain = self.key_log.chain.lock().await;
            self.bring_up_to_date(&mut chain, &request, &owners).await?;
            Ok(self.answer_lookup(&chain, caller.name(), &request))
        })
        .await
    }

    async fn load_heads(&self) -> Outcome<()> {
        loop {
            let known = match &*self.key_log.chain.lock().await {
                chain if chain.is_loaded && self.peers.is_none() => return Ok(()),
                chain => chain.heads.len() as u64,
            };
            let stored = self.storage.heads_after(known).await?;
            let mut chain = self.key_log.chain.lock().await;
            if stored.is_empty() {
                chain.is_loaded = true;
                return Ok(());
            }
            (stored.into_iter()).try_for_each(|it| chain.push(&self.realm, it))?;
        }
    }

    /// Signs a head if one is due. `owners` are the accounts that the caller asks about.
    async fn bring_up_to_date(
        &self,
        chain: &mut Chain,
        request: &wire::LookUpRequest,
        owners: &[(String, AccountId)],
    ) -> Outcome<()> {
        let (realm, old, now) = (&self.realm, chain.listings(), self.now());
        // Its own signature on a head that it lacks shows that the relay has been restored.
        let is_lost = |it: &&wire::DirectoryHead| {
            it.era >= chain.era()
                && !chain.has(&Head::unverified(realm, (*it).clone()))
                && Head::verify(realm, self.key_log.signer.public_key(), it).is_ok()
        };
        let lost = request.known.iter().chain(&request.heard).filter(is_lost);
        let era = lost.map(|it| it.era.saturating_add(1)).max();
        // A device would take the listing of a name's former account for a lie.
        let has_passed_on = |(name, account): &(String, AccountId)| {
            let listed = old
                .get(&place_of(realm, name))
                .and_then(|it| it.keys.first());
            listed.is_some_and(|it| it != account.as_bytes())
        };
        let is_needed = chain.heads.is_empty() || era.is_some();
        if !is_needed
            && now.abs_diff(chain.compared_at) < INTERVAL
            && !owners.iter().any(has_passed_on)
        {
            return Ok(());
        }
        let changes = self.changes_since(&old).await?;
        if changes.is_empty() && !is_needed {
            chain.compared_at = now;
            return Ok(());
        }
        let (owned, changed) = (realm.clone(), changes.clone());
        let listings = self.compute.run(move || old.with(&owned, changed)).await?;
        let (previous, era) = (
            chain.heads.last().map(|it| &it.0),
            era.unwrap_or(chain.era()),
        );
        let head = Head::sign(realm, &*self.key_log.signer, previous, (era, &listings));
        let stored = SignedHead {
            head: head.as_wire().clone(),
            time: now,
            changes,
        };
        // Even a write that fails, or whose caller hangs up, may happen.
        chain.is_loaded = false;
        self.storage.append_head(stored).await?;
        chain.heads.push((head, listings));
        (chain.compared_at, chain.is_loaded) = (now, true);
        Ok(())
    }

    /// The listings that differ from a tree's. That of a deleted account stays until its name is taken.
    async fn changes_since(&self, old: &Listings) -> Outcome<Vec<wire::Listing>> {
        let (mut changes, mut after) = (Vec::new(), String::new());
        loop {
            let accounts = self.storage.accounts_after(after, ACCOUNTS).await?;
            for account in &accounts {
                let place = place_of(&self.realm, &account.name);
                let listing = wire::Listing {
                    place: place.to_vec(),
                    keys: self.key_ids(account)?,
                };
                changes.extend((old.get(&place) != Some(&listing)).then_some(listing));
            }
            match accounts.into_iter().next_back() {
                Some(last) => after = last.name,
                None => return Ok(changes),
            }
        }
    }

    fn key_ids(&self, account: &Account) -> Outcome<Vec<Vec<u8>>> {
        let id = self.id_of(account)?;
        let mut ids = vec![id.to_vec()];
        for step in account.keys.iter().flat_map(|it| &it.history.replacements) {
            let key = key_id(&self.realm, id, &step.key).to_vec();
            ids.extend((!ids.contains(&key)).then_some(key));
        }
        Ok(ids)
    }

    fn answer_lookup(
        &self,
        chain: &Chain,
        own: &str,
        request: &wire::LookUpRequest,
    ) -> wire::LookUpResponse {
        let prove = |listings: &Listings, name: &str| listings.prove(&place_of(&self.realm, name));
        let known = request
            .known
            .clone()
            .map(|it| Head::unverified(&self.realm, it));
        let known = known
            .filter(|it| chain.has(it))
            .map(|it| it.number() as usize);
        let missing = &chain.heads[known.unwrap_or(chain.heads.len().saturating_sub(1))..];
        let heads = missing
            .iter()
            .take(limits::LOOKUPS)
            .map(|(head, listings)| wire::AuditedHead {
                head: Some(head.as_wire().clone()),
                own: Some(prove(listings, own)),
            });
        let (more, last) = (missing.len() > limits::LOOKUPS, chain.listings());
        wire::LookUpResponse {
            key: match request.known {
                Some(_) => Vec::new(),
                None => self.key_log.signer.public_key().to_vec(),
            },
            heads: heads.collect(),
            more,
            names: (request.names.iter().filter(|_| !more))
                .map(|it| prove(&last, it))
                .collect(),
        }
    }
}

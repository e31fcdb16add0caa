//! Replacing an account's key.
//!
//! The relay cannot tell an owner from a thief who has the phrase. So it takes an objection from a
//! device that it knew before, admits the devices of both sides, and leaves the choice to contacts.

use std::sync::Arc;

use sheaf_proto::{
    Certificate, Deletion, DeviceId, KeyHistory, Revocation, Violation, limits, wire,
};

use super::status::LockedAccount;
use crate::{
    core::{
        Core,
        failure::{Outcome, invalid, retrying},
        queues::Submission,
    },
    storage::{
        Account, Branch, Device, Stock, StorageError, Swap, Update,
        journal::{Decision, Replacement},
    },
};

/// An account's key histories, and its revocations if it has any of those.
#[derive(Default)]
struct Keys {
    histories: Vec<KeyHistory>,
    revocations: Vec<Revocation>,
}

impl Core {
    pub(crate) async fn replace_key(
        self: &Arc<Self>,
        history: Option<wire::KeyHistory>,
    ) -> Outcome<Vec<wire::Certificate>> {
        let history = history.ok_or(Violation::Malformed("history"))?;
        self.take_history(self.verify_history(history).await?).await
    }

    pub(super) async fn verify_history(&self, wire: wire::KeyHistory) -> Outcome<KeyHistory> {
        let realm = self.realm.clone();
        Ok(self
            .compute
            .run(move || KeyHistory::verify(&realm, &wire))
            .await??)
    }

    /// Records a history and tells the account's groups. It gives the devices that are shut out.
    pub(super) async fn take_history(
        self: &Arc<Self>,
        history: KeyHistory,
    ) -> Outcome<Vec<wire::Certificate>> {
        let core = self.clone();
        let replace = async move {
            let (account, history) = retrying(|| core.record_key(&history, core.now())).await?;
            core.note_replacement(&account, &history).await?;
            let groups = Vec::from_iter(core.past_groups(&account).await?);
            core.tell(&groups, || Submission::replacement(history.clone()))
                .await?;
            Ok(account.shut_out)
        };
        self.run_to_end(replace).await
    }

    /// Writes to the journal. The record is the same however often a history comes.
    async fn note_replacement(&self, account: &Account, taken: &KeyHistory) -> Outcome<()> {
        let branch = (account.keys.iter()).find(|it| it.history == *taken.as_wire());
        let time = branch.and_then(|it| it.times.last().copied());
        let replacement = Replacement {
            history: taken.as_first_made(),
            time: time.unwrap_or(self.now()),
        };
        let (id, decision) = (taken.account(), Decision::Replacement(replacement));
        Ok(self.note_decision(id.as_bytes(), decision).await?)
    }

    pub(crate) async fn find_key(
        &self,
        request: wire::FindKeyRequest,
    ) -> Outcome<Option<wire::KeyHistory>> {
        let found = self
            .storage
            .accounts_named(vec![request.name.parse().ok()])
            .await?;
        let mut all = Vec::from_iter(
            found
                .into_iter()
                .flatten()
                .flat_map(|it| it.keys)
                .map(|it| it.history),
        );
        all.retain(|it| {
            it.account_key == request.key || it.replacements.iter().any(|it| it.key == request.key)
        });
        Ok(all.pop())
    }

    /// Checks that a new device has more than the phrase of a key that has been replaced.
    pub(super) async fn check_endorsed(&self, account: &Account, device: DeviceId) -> Outcome<()> {
        let keys = self.keys_of(account).await?;
        if keys.histories.is_empty() || self.admits(&keys, device) {
            return Ok(());
        }
        Err(invalid(
            "this account's key has been replaced; use its new recovery phrase",
        ))
    }

    /// Checks that no key of the account still stands for the device once it has this revocation.
    pub(super) async fn check_revoker(
        &self,
        account: &Account,
        revocation: &Revocation,
    ) -> Outcome<()> {
        let mut keys = self.keys_of(account).await?;
        keys.revocations.push(revocation.clone());
        match self.admits(&keys, revocation.device()) {
            true => Err(invalid(
                "another key of this account has endorsed that device, and must revoke it",
            )),
            false => Ok(()),
        }
    }

    pub(super) async fn check_deleter(
        &self,
        account: &Account,
        deletion: &Deletion,
    ) -> Outcome<()> {
        let keys = self.keys_of(account).await?;
        if keys
            .histories
            .iter()
            .all(|it| deletion.holds_under(&self.realm, it.key()))
        {
            return Ok(());
        }
        Err(invalid(
            "this account's key has been replaced or is disputed, so this key cannot delete it",
        ))
    }

    /// Lets a device back in that only a rival of its key has shut out, and says whether it is one.
    /// The caller holds the locks.
    pub(super) async fn readmit(
        &self,
        certificate: &Certificate,
        record: &Device,
    ) -> Outcome<bool> {
        let (id, device, wire) = (
            certificate.account(),
            certificate.device(),
            certificate.as_wire(),
        );
        let Some(old) = self.storage.account(id).await? else {
            return Ok(false);
        };
        if !self.admits(&self.keys_of(&old).await?, device) {
            return Ok(false);
        }
        self.check_further_device(&old, certificate)?;
        let mut new = old.clone();
        new.shut_out.retain(|it| it.device_key != wire.device_key);
        new.revocations
            .retain(|it| it.device_key != wire.device_key);
        new.devices.push(wire.clone());
        let admitted = Device {
            certificate: Some(wire.clone()),
            status: new.status,
            ..record.clone()
        };
        let update = Update {
            account: Some(Swap::new(id, Some(old), new)),
            devices: vec![Swap::new(device, Some(record.clone()), admitted)],
            stocks: vec![Swap::new(
                device,
                self.storage.stock(device).await?,
                Stock::default(),
            )],
            ..Update::default()
        };
        self.storage.update(update).await?;
        Ok(true)
    }

    async fn keys_of(&self, account: &Account) -> Outcome<Keys> {
        if account.keys.is_empty() {
            return Ok(Keys::default());
        }
        let (realm, keys, revocations) = (
            self.realm.clone(),
            account.keys.clone(),
            account.revocations.clone(),
        );
        let verify = move || {
            Ok::<_, Violation>(Keys {
                histories: Result::from_iter(
                    keys.iter()
                        .map(|it| KeyHistory::verify(&realm, &it.history)),
                )?,
                revocations: Result::from_iter(
                    revocations.iter().map(|it| Revocation::verify(&realm, it)),
                )?,
            })
        };
        Ok(self
            .compute
            .run(verify)
            .await?
            .map_err(StorageError::damaged)?)
    }

    /// Whether a later key has endorsed a device, and has not revoked it.
    fn admits(&self, keys: &Keys, device: DeviceId) -> bool {
        let stands = |it: &KeyHistory| {
            it.endorsement(device).is_some() && !self.has_revoked(keys, it, device)
        };
        keys.histories.iter().any(stands)
    }

    fn has_revoked(&self, keys: &Keys, history: &KeyHistory, device: DeviceId) -> bool {
        let mut all = keys.revocations.iter();
        all.any(|it| it.device() == device && it.holds_under(&self.realm, history.key()))
    }

    /// Gives the account as it then is, and the history that its groups are to have.
    pub(super) async fn record_key(
        &self,
        history: &KeyHistory,
        now: u64,
    ) -> Outcome<(Account, KeyHistory)> {
        let id = history.account();
        let LockedAccount {
            account,
            mut devices,
            _locks,
        } = self.lock_account(id).await?;
        account.status().check()?;
        let (mut keys, mut new) = (self.keys_of(&account).await?, account.clone());
        let related = |it: &KeyHistory| it.includes(history) || history.includes(it);
        let at = match keys.histories.iter().position(related) {
            Some(at) => at,
            None => {
                self.open_branch(&mut new.keys, &mut keys.histories, (history, now))
                    .await?
            }
        };
        let mut taken = keys.histories[at].clone();
        match taken.includes(history) {
            true => taken.merge(history, |it| self.has_revoked(&keys, history, it)),
            false => taken = history.clone(),
        }
        new.keys[at].history = taken.as_wire().clone();
        new.keys[at].times.resize(taken.ids().len() - 1, now);
        keys.histories[at] = taken.clone();

        devices.retain(|it| !self.admits(&keys, it.id));
        for device in &mut devices {
            new.devices
                .retain(|it| Some(it) != device.new.certificate.as_ref());
            new.shut_out.extend(device.new.certificate.take());
            device.new = Device {
                push_token: None,
                presence: None,
                ..device.new.clone()
            };
        }
        let room = self.realm.capacity().account_devices;
        new.shut_out
            .drain(..new.shut_out.len().saturating_sub(room));
        if new != account {
            let ids = Vec::from_iter(devices.iter().map(|it| it.id));
            let stocks = ids.iter().zip(self.storage.stocks(ids.clone()).await?);
            let update = Update {
                account: Some(Swap::new(id, Some(account), new.clone())),
                stocks: stocks
                    .map(|(id, old)| Swap::new(*id, old, Stock::closed()))
                    .collect(),
                devices,
                ..Update::default()
            };
            self.update_and_recheck(update).await?;
        }
        Ok((new, taken))
    }

    /// Makes a place for the account's first history, or for an objection.
    async fn open_branch(
        &self,
        branches: &mut Vec<Branch>,
        histories: &mut Vec<KeyHistory>,
        (history, now): (&KeyHistory, u64),
    ) -> Outcome<usize> {
        let shared = |it: &KeyHistory| {
            it.ids()
                .iter()
                .zip(history.ids())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let rival = histories
            .iter()
            .map(shared)
            .zip(&*branches)
            .max_by_key(|it| it.0);
        let step = rival.map_or(0, |it| it.0 - 1);
        let witness = history
            .witnesses_since(history.ids()[step])
            .and_then(<[_]>::first);
        let record = self
            .storage
            .device(*witness.ok_or(Violation::Malformed("replacement"))?)
            .await?;
        let registered = record
            .map(|it| it.registered)
            .filter(|it| *it > 0)
            .unwrap_or(u64::MAX);
        let mut times = rival.map_or(Vec::new(), |it| it.1.times.clone());
        if let Some(&replaced) = times.get(step) {
            if registered > replaced {
                return Err(invalid(
                    "that key has been replaced, and only a device from before then can object",
                ));
            } else if now >= replaced.saturating_add(limits::OBJECTION) {
                return Err(invalid(
                    "that key was replaced over 30 days ago, so it is too late to object",
                ));
            }
        }
        times.truncate(step);
        if branches.len() == limits::RIVAL_KEYS {
            // A thief could otherwise take every place. Its devices are younger than the owner's.
            let youngest = (0..branches.len()).max_by_key(|it| branches[*it].witness_registered);
            let youngest = youngest.filter(|it| branches[*it].witness_registered > registered);
            let at = youngest.ok_or_else(|| invalid("older devices have objected already"))?;
            drop((branches.remove(at), histories.remove(at)));
        }
        branches.push(Branch {
            history: history.as_wire().clone(),
            times,
            witness_registered: registered,
        });
        histories.push(history.clone());
        Ok(histories.len() - 1)
    }
}

//! Writing to the journal, and bringing the store up to it after a restore.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_proto::{AccountId, Revocation};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, retrying},
    },
    storage::{
        Account, AccountStatus, Invite, Naming, StorageError, Stored, Swap, Update,
        journal::{AccountDeletion, Decision, Record, Suspension},
    },
};

const READS_AT_ONCE: usize = 8;

impl Core {
    /// Records a decision that the store already has.
    pub(super) async fn note_decision(&self, id: &[u8], decision: Decision) -> Stored<()> {
        let (id, decision) = (id.to_vec(), Some(decision));
        match &self.journal {
            Some(journal) => journal.append(Record { id, decision }).await,
            None => Ok(()),
        }
    }

    /// Applies the decisions that the store lacks. It must end before any call is served. It can be
    /// repeated, and several relays can do it at once.
    pub(crate) async fn replay_journal(&self) -> Outcome<()> {
        let Some(journal) = &self.journal else {
            return Ok(());
        };
        let keep_if_lost = async |(id, decision): (Vec<u8>, Decision)| {
            Stored::Ok(self.lacks(&id, &decision).await?.then_some((id, decision)))
        };
        let reads = Vec::from_iter(in_force(journal.records().await?)?.map(keep_if_lost));
        let lost: Vec<_> = stream::iter(reads)
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await?;
        let lost = Vec::from_iter(lost.into_iter().flatten());
        // In order, since a name that one deletion frees may be one that a later deletion keeps.
        for (id, decision) in &lost {
            match retrying(|| self.try_replay(id, decision)).await {
                // A rival key has prevailed since, or the account is suspended.
                Err(Failure::Refused(_)) if is_the_owners(decision) => {}
                outcome => outcome?,
            }
        }
        if !lost.is_empty() {
            tracing::info!(decisions = lost.len(), "replayed the journal");
            self.directory.resume_unfinished();
        }
        Ok(())
    }

    async fn lacks(&self, id: &[u8], decision: &Decision) -> Stored<bool> {
        if let Decision::InviteRevocation(_) = decision {
            let invite = self.storage.invite(sized(id)?).await?;
            return Ok(invite.is_none_or(|it| !it.revoked));
        }
        let account = self.storage.account(sized(id)?.into()).await?;
        Ok(is_behind(account.as_ref(), decision))
    }

    async fn try_replay(&self, id: &[u8], decision: &Decision) -> Outcome<()> {
        if let Decision::InviteRevocation(terms) = decision {
            let revoke = |it: &mut Invite| {
                it.revoked = true;
                (it.uses, it.expires) = (it.uses.or(terms.uses), it.expires.or(terms.expires));
            };
            return self.edit_invite(sized(id)?, revoke).await.map(drop);
        }
        let id = AccountId::from(sized(id)?);
        let old = self.storage.account(id).await?;
        if !is_behind(old.as_ref(), decision) {
            return Ok(());
        }
        match (decision, old) {
            (Decision::Suspension(it), Some(old)) => {
                let locked = self.lock_devices(id, old).await?;
                self.write_status(id, locked, *it).await.map(drop)
            }
            (Decision::Suspension(it), None) => self.hold_place(id, *it).await,
            (Decision::Deletion(it), Some(old)) if !old.is_placeholder() => {
                let locked = self.lock_devices(id, old).await?;
                self.write_deletion(id, locked, it.clone()).await
            }
            (Decision::Deletion(it), old) => self.write_tombstone(id, old, it).await,
            (Decision::Revocation(it), _) => {
                let revocation =
                    Revocation::verify(&self.realm, it).map_err(StorageError::damaged)?;
                self.record_revocation(&revocation).await
            }
            (Decision::Replacement(it), _) => {
                let history = self.verify_history(it.history.clone()).await?;
                self.record_key(&history, it.time).await.map(drop)
            }
            (Decision::InviteRevocation(_), _) => Ok(()),
        }
    }

    /// The devices of an account that the store has lost register again by themselves.
    async fn hold_place(&self, id: AccountId, suspension: Suspension) -> Outcome<()> {
        let mut new = Account::default();
        new.apply(suspension);
        let update = Update {
            account: Some(Swap::new(id, None, new)),
            ..Update::default()
        };
        Ok(self.storage.update(update).await?)
    }

    /// Deletes an account that the store has lost, and which so has no groups or blobs.
    async fn write_tombstone(
        &self,
        id: AccountId,
        old: Option<Account>,
        deletion: &AccountDeletion,
    ) -> Outcome<()> {
        let kept = deletion.name.as_ref().and_then(|it| it.kept.as_deref());
        let new = Account {
            status: AccountStatus::Deleted.into(),
            ..Account::default()
        };
        let update = Update {
            account: Some(Swap::new(id, old, new)),
            naming: kept.map(sized).transpose()?.map(Naming::Reserve),
            ..Update::default()
        };
        Ok(self.storage.update(update).await?)
    }
}

/// The decisions with their ids, in order, without the suspensions that later ones replace.
fn in_force(records: Vec<Record>) -> Stored<impl Iterator<Item = (Vec<u8>, Decision)>> {
    let (mut suspensions, mut lasting) = (BTreeMap::<_, Suspension>::new(), Vec::new());
    for Record { id, decision } in records {
        match decision {
            Some(Decision::Suspension(new)) => {
                let latest = suspensions.entry(id).or_insert(new);
                if new.serial >= latest.serial {
                    *latest = new;
                }
            }
            Some(decision) => lasting.push((id, decision)),
            None => {
                let problem = "the journal has a record of a later release; upgrade Sheaf";
                return Err(StorageError::Failed(problem.into()));
            }
        }
    }
    let suspensions = suspensions
        .into_iter()
        .map(|(id, it)| (id, Decision::Suspension(it)));
    Ok(lasting.into_iter().chain(suspensions))
}

fn is_behind(account: Option<&Account>, decision: &Decision) -> bool {
    // The devices of an account that the store has lost bring those along when they register again.
    let Some(account) = account.filter(|it| !it.is_placeholder() || !is_the_owners(decision))
    else {
        return !is_the_owners(decision);
    };
    match decision {
        _ if account.is_deleted() => false,
        Decision::Suspension(it) => account.status_serial < it.serial,
        Decision::Revocation(it) => !account.revocations.contains(it),
        Decision::Replacement(it) => {
            let mut known = account.keys.iter().map(|it| &it.history.replacements);
            !known.any(|known| known.starts_with(&it.history.replacements))
        }
        _ => true,
    }
}

fn is_the_owners(decision: &Decision) -> bool {
    matches!(decision, Decision::Revocation(_) | Decision::Replacement(_))
}

fn sized<const N: usize>(bytes: &[u8]) -> Stored<[u8; N]> {
    let damaged = |_| StorageError::Failed("the journal has an id of the wrong length".into());
    bytes.try_into().map_err(damaged)
}

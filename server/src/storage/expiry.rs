//! Deleting what has expired, in the same way on every store. Each step is a small conditional
//! write, so it delays nobody, and any number of relays can run a pass at once.

use sheaf_proto::{AccountId, GroupId};

use super::{
    blob::Expiry,
    error::{StorageError, Stored},
    records::{Cutoffs, Trim},
    store::Storage,
};

/// The most entries, and the most ciphertexts, that one write deletes.
const STEP: usize = 128;

impl dyn Storage {
    /// Deletes a log's messages and ciphertexts from before their cutoffs, oldest first.
    pub(crate) async fn expire_log(&self, group: GroupId, cutoffs: Cutoffs) -> Stored<()> {
        // Listing a ciphertext can read megabytes, and as a rule none is due. So this starts small.
        let mut limit = 1;
        loop {
            let before = self.retention(group).await?;
            let (mut after, mut ciphertexts) = (before, Vec::new());
            for entry in self.entries_after(group, before.through, STEP).await? {
                if entry.time >= cutoffs.messages {
                    break;
                }
                after.through = entry.seq;
                // A commit's bytes are freed with its ciphertexts.
                after.freed += if entry.is_commit { 0 } else { entry.expiring };
            }
            for commit in self.commits_with_ciphertexts(group, limit).await? {
                if commit.time >= cutoffs.ciphertexts || commit.seq > after.through {
                    break;
                }
                ciphertexts.push(commit.seq);
                after.freed += commit.expiring;
            }
            if after == before && ciphertexts.is_empty() {
                return Ok(());
            }
            ignore_conflict(
                self.trim(Trim {
                    group,
                    before,
                    after,
                    ciphertexts,
                })
                .await,
            )?;
            limit = STEP.min(2 * limit);
        }
    }

    /// Deletes the blobs that have expired. It goes on past a failure, so that one bad file does not
    /// keep the rest.
    pub(crate) async fn expire_blobs(&self, expiry: Expiry) -> Stored<()> {
        let (mut outcome, mut after) = (self.sweep_orphans().await, None);
        while let blobs @ [.., (last, _)] = &self.blobs_after(after).await?[..] {
            after = Some(*last);
            for (id, blob) in blobs.iter().filter(|(_, blob)| expiry.covers(blob)) {
                let deleted = self.delete_blob(*id, blob.clone()).await;
                outcome = outcome.and(ignore_conflict(deleted));
            }
        }
        outcome
    }

    /// Deletes all of an account's blobs, whole or not.
    pub(crate) async fn delete_blobs_of(&self, owner: AccountId) -> Stored<()> {
        while let blobs @ [_, ..] = &self.blobs_of(owner).await?[..] {
            for (id, blob) in blobs {
                ignore_conflict(self.delete_blob(*id, blob.clone()).await)?;
            }
        }
        Ok(())
    }
}

/// A conflict means that somebody has changed the row since it was read. The next read finds out.
fn ignore_conflict(outcome: Stored<()>) -> Stored<()> {
    match outcome {
        Err(StorageError::Conflict) => Ok(()),
        other => other,
    }
}

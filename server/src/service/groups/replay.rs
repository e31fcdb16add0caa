//! Computes a public state that retention has deleted, from the headers in the group's log.
//!
//! A device needs so old a state only if it lacks a welcome from long ago: it was removed before it
//! ever connected, or is restored from a backup.

use sheaf_proto::{GroupId, PublicState, Verified};

use crate::{
    core::{Core, failure::Outcome},
    storage::{Content, StorageError},
};

impl Core {
    pub(super) async fn replay_state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
        let _turn = self.groups.replaying.lock().await;
        let (mut state, mut after) = (None::<PublicState>, 0);
        loop {
            let scan = self.storage.scan_log(group, after).await?;
            for entry in scan.entries {
                let next = match (entry.content, state.clone()) {
                    (Content::Commit, before) => {
                        let commit = self.storage.commit(group, entry.place.seq).await?;
                        let (realm, header) = (self.realm.clone(), commit.public.header);
                        let verify = move || {
                            let verified = match &before {
                                Some(before) => before.verify(&header),
                                None => Verified::founding(&realm, &header),
                            };
                            verified.map(|it| it.state().clone())
                        };
                        self.compute.run(verify).await?
                    }
                    (Content::Renewal(renewal), Some(before)) => {
                        let verify =
                            move || before.verify_renewal(&renewal).map(|it| it.state().clone());
                        self.compute.run(verify).await?
                    }
                    _ => continue,
                };
                match next.map_err(StorageError::damaged)? {
                    next if next.epoch() == epoch => return Ok(next),
                    next => state = Some(next),
                }
            }
            if scan.through >= scan.end {
                return Err(StorageError::damaged("a commit is missing").into());
            }
            after = scan.through;
        }
    }
}

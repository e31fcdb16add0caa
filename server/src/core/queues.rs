//! The submissions that wait to be written, in one queue for each group.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use prost::Message;
use sheaf_proto::{
    AccountId, Certificate, Cursor, Deletion, DeviceId, GroupId, KeyHistory, Knock, Revocation,
    wire,
};
use tokio::sync::oneshot;

use super::failure::Outcome;
use crate::{
    storage::{Action, Receipt},
    support::throttle::Share,
};

/// Something well-formed that is to enter a log.
pub(crate) struct Submission {
    /// If the log has any of these, it has the submission.
    pub(crate) receipts: Vec<Receipt>,
    pub(crate) payload: Payload,
    pub(crate) bytes: usize,
    pub(crate) _room: Option<Share<DeviceId>>,
}

pub(crate) enum Payload {
    Message {
        caller: Certificate,
        seen: Cursor,
        message: wire::SealedMessage,
        /// These are appended right after it, up to the first that is refused or known.
        more: Vec<(Receipt, wire::SealedMessage)>,
    },
    Notice {
        caller: Certificate,
        leaf: u32,
        request: wire::Request,
    },
    Revocation(Revocation),
    Arrival(Certificate),
    Knock(Knock),
    Replacement(KeyHistory),
    /// With the account's signature, unless the operator has deleted it.
    Deletion(AccountId, Option<Deletion>),
    Commit(Arc<UnverifiedCommit>),
    Renewal(Arc<UnverifiedRenewal>),
}

/// A renewal that has been decoded and not yet verified.
pub(crate) struct UnverifiedRenewal {
    pub(crate) caller: Certificate,
    pub(crate) seen: Cursor,
    /// The epoch that it is built on, and how many renewals that had had.
    pub(crate) epoch: u64,
    pub(crate) renewals: u32,
    pub(crate) header: wire::Renewal,
    pub(crate) body: wire::RenewalBody,
}

/// A commit that has been decoded and not yet verified.
pub(crate) struct UnverifiedCommit {
    pub(crate) caller: Certificate,
    /// Absent for epoch 0 alone.
    pub(crate) seen: Option<Cursor>,
    pub(crate) group: GroupId,
    pub(crate) epoch: u64,
    pub(crate) renewals: u32,
    pub(crate) sender: u32,
    pub(crate) time: u64,
    /// The accounts that it says it removes. If it is accepted, it has removed them.
    pub(crate) removes: BTreeSet<AccountId>,
    pub(crate) header: wire::Header,
    pub(crate) body: wire::Body,
}

/// A submission's seq, or `None` for a commit that is held and must be staged again later.
pub(crate) type Verdict = Outcome<Option<wire::SubmitResponse>>;

/// A group has a queue here exactly while its writer runs.
#[derive(Default)]
pub(crate) struct Queues(Mutex<BTreeMap<GroupId, VecDeque<Job>>>);

/// The submission comes back with its verdict.
pub(crate) type Job = (Submission, oneshot::Sender<(Submission, Verdict)>);

const BATCH_ENTRIES: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

impl Queues {
    /// Says whether the group needs a writer.
    pub(crate) fn push(&self, group: GroupId, job: Job) -> bool {
        let mut queues = self.0.lock();
        let idle = !queues.contains_key(&group);
        queues.entry(group).or_default().push_back(job);
        idle
    }

    pub(crate) fn has_jobs(&self, group: GroupId) -> bool {
        self.0.lock().get(&group).is_some_and(|it| !it.is_empty())
    }

    /// Drops the group's queue, so that all who wait in it are interrupted.
    pub(crate) fn abandon(&self, group: GroupId) {
        self.0.lock().remove(&group);
    }

    /// The next batch, which ends with its first commit, renewal or knock, since what follows one is
    /// checked against what it stores. `None` retires the writer.
    pub(crate) fn next_batch(&self, group: GroupId) -> Option<Vec<Job>> {
        let mut queues = self.0.lock();
        let queue = queues.get_mut(&group)?;
        let (mut batch, mut bytes, mut entries) = (Vec::new(), 0, 0);
        while let Some(job) = queue.pop_front() {
            let is_last = matches!(
                job.0.payload,
                Payload::Commit(_) | Payload::Renewal(_) | Payload::Knock(_)
            );
            bytes += job.0.bytes;
            entries += 1 + job.0.more().len();
            batch.push(job);
            if is_last || entries >= BATCH_ENTRIES || bytes >= BATCH_BYTES {
                break;
            }
        }
        if batch.is_empty() {
            queues.remove(&group);
            return None;
        }
        Some(batch)
    }
}

impl Submission {
    /// The messages that are to follow it.
    pub(crate) fn more(&self) -> &[(Receipt, wire::SealedMessage)] {
        match &self.payload {
            Payload::Message { more, .. } => more,
            _ => &[],
        }
    }

    pub(crate) fn revocation(revocation: Revocation) -> Self {
        Self {
            receipts: vec![(revocation.device(), Action::Revoked)],
            bytes: revocation.as_wire().encoded_len(),
            payload: Payload::Revocation(revocation),
            _room: None,
        }
    }

    pub(crate) fn deletion(account: AccountId, signed: Option<Deletion>) -> Self {
        Self {
            receipts: vec![((*account.as_bytes()).into(), Action::Deleted)],
            bytes: account.as_bytes().len(),
            payload: Payload::Deletion(account, signed),
            _room: None,
        }
    }

    pub(crate) fn replacement(history: KeyHistory) -> Self {
        Self {
            receipts: vec![((*history.id().as_bytes()).into(), Action::Replaced)],
            bytes: history.as_wire().encoded_len(),
            payload: Payload::Replacement(history),
            _room: None,
        }
    }

    /// It counts for `day` and the next, so that two are never less than a day apart. `since` is
    /// when the account's senior device joined, so that an account which comes back starts afresh.
    pub(crate) fn arrival(device: Certificate, day: u64, since: u64) -> Self {
        let receipt = |day| (device.device(), Action::Arrived { day, since });
        Self {
            receipts: vec![receipt(day), receipt(day + 1)],
            bytes: device.as_wire().encoded_len(),
            payload: Payload::Arrival(device),
            _room: None,
        }
    }
}

pub(crate) const WAITING_BYTES_EACH: usize = 64 << 20;
pub(crate) const WAITING_BYTES: usize = 1 << 30;

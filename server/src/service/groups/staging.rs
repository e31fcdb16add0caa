//! Checking submissions against their group, one after another, and writing those that pass.

use std::{collections::BTreeMap, sync::Arc};

use sheaf_proto::{
    ACCOUNT_KEYS, Certificate, Cursor, GroupId, Hash, KeyHistory, Leaf, Position, PublicState,
    Reason, Request, Violation, wire,
};
use tokio::{sync::MutexGuard, time::Instant};

use super::{
    renewal::StagedRenewal,
    state::{lacks, leaf_of, not_member, other_epoch},
};
use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, over_limit, refuse},
        pages::{Goal, Moment, SharedPage},
        push::NewMessages,
        queues::{Payload, Submission, Verdict},
    },
    storage::{
        Append, Content, Entry, GroupStatus, Head, NewCommit, NewEntry, Receipt, StateChange,
        StorageError, message_bytes,
    },
};

/// A group with the entries that are about to be written. A refusal leaves it as it was.
pub(super) struct Staging<'a> {
    pub(super) core: &'a Arc<Core>,
    pub(super) group: GroupId,
    /// What is durable.
    stored: GroupStatus,
    /// The durable state as of the last commit; absent if there is no such group.
    pub(super) state: Option<PublicState>,
    /// The head after the staged entries.
    pub(super) head: Head,
    pub(super) entries: Vec<NewEntry>,
    commit: Option<StagedCommit<'a>>,
    renewal: Option<StagedRenewal>,
    receipts: BTreeMap<Receipt, u64>,
    /// The places that have been looked up, which the senders of a batch mostly share.
    chains: BTreeMap<u64, Option<Hash>>,
}

/// A commit that is ready to be written.
pub(super) struct StagedCommit<'a> {
    pub(super) rows: NewCommit,
    /// The state after it.
    pub(super) state: PublicState,
    /// On the devices that join or go.
    pub(super) locks: Vec<MutexGuard<'a, ()>>,
}

/// An entry that has passed its checks.
pub(super) struct Accepted {
    pub(super) entry: Entry,
    /// Bytes that stay for the group's life.
    pub(super) lasting: usize,
    /// Bytes that retention frees.
    pub(super) expiring: usize,
}

/// What the rows around any entry take, and how much of that outlives retention.
const ENTRY_BYTES: u64 = 256;
const LASTING_ENTRY_BYTES: u64 = 64;

impl<'a> Staging<'a> {
    pub(super) async fn begin(
        core: &'a Arc<Core>,
        group: GroupId,
        submissions: &[Submission],
    ) -> Outcome<Self> {
        let asked: Vec<Receipt> = submissions
            .iter()
            .flat_map(|it| it.receipts.iter().chain(it.more().iter().map(|it| &it.0)))
            .copied()
            .collect();
        let stored = core.storage.status(group, asked.clone()).await?;
        let answers = asked.into_iter().zip(&stored.receipts);
        let receipts = answers
            .filter_map(|(receipt, seq)| Some((receipt, (*seq)?)))
            .collect();
        let state = match stored.head {
            Some(head) => Some(core.state(group, head.epoch).await?),
            None => None,
        };
        let head = stored.head.unwrap_or_default();
        let chains = BTreeMap::from([(head.end.seq, Some(head.end.chain))]);
        let (entries, commit) = (Vec::new(), None);
        Ok(Self {
            core,
            group,
            stored,
            state,
            head,
            entries,
            commit,
            renewal: None,
            receipts,
            chains,
        })
    }

    /// The seq that a submission has, or will have once this is written.
    pub(super) async fn stage(&mut self, submission: &Submission) -> Verdict {
        // First, so that a retry learns its outcome whatever has happened since.
        if let Some(&seq) = submission
            .receipts
            .iter()
            .find_map(|it| self.receipts.get(it))
        {
            return Ok(Some(wire::SubmitResponse { seq, more: 0 }));
        }
        let accepted = match &submission.payload {
            Payload::Message {
                caller,
                seen,
                message,
                ..
            } => self.check_message(caller, *seen, message).await?,
            Payload::Notice {
                caller,
                leaf,
                request,
            } => self.check_notice(caller, *leaf, request).await?,
            Payload::Revocation(revocation) => {
                self.check_open(&Request::Revocation(revocation.clone()))?
            }
            Payload::Deletion(account, signed) => {
                // A group with version 1's rules cannot read the signed one.
                let signed = signed.clone().map(Request::Deletion);
                let accepted = signed.and_then(|it| self.check_open(&it).ok());
                accepted.map_or_else(|| self.check_open(&Request::Deleted(*account)), Ok)?
            }
            Payload::Replacement(history) => self.check_replacement(history)?,
            Payload::Arrival(device) => self.check_arrival(device, submission.bytes)?,
            Payload::Knock(knock) => {
                let (core, state) = (self.core, self.state.as_ref());
                if let Some(seq) = core.check_knock(state, knock).await?.earlier {
                    return Ok(Some(wire::SubmitResponse { seq, more: 0 }));
                }
                self.check_room(submission.bytes)?;
                self.accept_request(&Request::Knock(knock.clone()))
            }
            Payload::Commit(proposal) => {
                let checked = self.check_commit(proposal, submission.bytes).await?;
                let Some((accepted, commit)) = checked else {
                    return Ok(None);
                };
                self.head.epoch = commit.state.epoch();
                self.commit = Some(commit);
                accepted
            }
            Payload::Renewal(renewal) => {
                let (accepted, renewal) = self.check_renewal(renewal, submission.bytes).await?;
                self.head.renewals += 1;
                self.head.renewal_bytes += renewal.added_bytes;
                self.head.written += renewal.added_bytes;
                self.renewal = Some(renewal);
                accepted
            }
        };
        let seq = self.push(accepted, &submission.receipts);
        let more = self.stage_more(&submission.payload).await?;
        Ok(Some(wire::SubmitResponse { seq, more }))
    }

    /// Stages the messages that follow a submission's first, and gives how many. Each is sealed under
    /// the key after that of the one before it, so none may be appended without that one. A known
    /// one shows that the sender has tried again since, perhaps with other keys.
    async fn stage_more(&mut self, payload: &Payload) -> Outcome<u32> {
        let Payload::Message {
            caller, seen, more, ..
        } = payload
        else {
            return Ok(0);
        };
        let mut staged = 0;
        for (receipt, message) in more {
            if self.receipts.contains_key(receipt) {
                break;
            }
            match self.check_message(caller, *seen, message).await {
                Ok(accepted) => self.push(accepted, &[*receipt]),
                Err(Failure::Refused(_)) => break,
                Err(failure) => return Err(failure),
            };
            staged += 1;
        }
        Ok(staged)
    }

    /// It is a conflict if another relay has changed the state. The checks may then have read parts
    /// of both states, and failed for that alone.
    pub(super) async fn check_current(&self) -> Outcome<()> {
        let epoch = |head: Option<Head>| head.map(|it| (it.epoch, it.renewals));
        if self.core.peers.is_some()
            && epoch(self.core.storage.head(self.group).await?) != epoch(self.stored.head)
        {
            return Err(StorageError::Conflict.into());
        }
        Ok(())
    }

    pub(super) async fn write(self) -> Outcome<()> {
        if self.entries.is_empty() {
            return self.check_current().await;
        }
        let Self {
            core,
            group,
            stored,
            head: after,
            entries,
            commit,
            renewal,
            ..
        } = self;
        let (rows, next, _locks) = match commit {
            Some(StagedCommit { rows, state, locks }) => {
                let next = (state, rows.commit.clone());
                (Some(rows), Some(next), locks)
            }
            None => (None, None, Vec::new()),
        };
        let (renewal, renewed) = renewal.map(|it| (it.rows, (it.state, it.sender))).unzip();
        let joiners: Vec<_> = rows
            .iter()
            .flat_map(|it| &it.joined)
            .map(|(id, _)| *id)
            .collect();
        // The write succeeds only at the log's end, so nothing that is durable now can follow it.
        let page = SharedPage {
            entries: entries.iter().map(|new| new.entry.clone()).collect(),
            may_remove: rows.as_ref().is_some_and(|it| !it.removed.is_empty()),
            last: after.end.seq,
            last_at: Some(Moment::now()),
        };
        let (before, time) = (stored.head, core.now());
        let mail = NewMessages::of(&entries, time);
        let append = Append {
            group,
            before,
            after,
            time,
            entries,
            commit: rows,
            renewal,
        };
        let can_wait = append.can_wait();
        let start = Instant::now();
        let outcome = core.storage.append(append).await;
        // A founder needs no push to learn of its group.
        if before.is_some() && !matches!(outcome, Err(StorageError::Conflict)) {
            core.push.note(group, mail, &joiners, time);
        }
        if let Err(error) = outcome {
            // Even a failed write may have happened.
            core.hub.wake(group, &joiners);
            return Err(error.into());
        }
        let contents = page.entries.iter().map(|entry| &entry.content);
        core.metrics.wrote(contents, start.elapsed());
        if let Some((state, commit)) = next {
            before.inspect(|before| core.groups.states.remove((group, before.epoch)));
            core.groups.renewed.remove(group);
            core.groups.states.insert((group, after.epoch), state);
            core.groups.commits.insert((group, after.end.seq), commit);
        }
        let follows = before.map_or(0, |head| head.end.seq);
        core.groups.pages.insert((group, follows), Arc::new(page));
        if let Some((state, sender)) = renewed {
            core.groups.renewed.insert(group, state);
            if can_wait {
                // If a copy of the device has made it, the device itself is to learn that at once.
                core.hub
                    .wake_device(group, sender, Goal::entry(after.end.seq));
                if let Some(peers) = &core.peers {
                    peers.renewed(group, after.end.seq, sender);
                }
                return Ok(());
            }
        }
        core.announce_entries(group, &joiners, (follows, after.end.seq));
        if let Some(peers) = &core.peers {
            peers.grown(group, (follows, after.end.seq), &joiners);
        }
        Ok(())
    }

    /// The durable state and the caller's leaf in it. Nothing is said of a group before this.
    pub(super) fn member(&self, caller: &Certificate) -> Outcome<(&PublicState, &Leaf)> {
        let state = self.state.as_ref().ok_or_else(not_member)?;
        Ok((state, leaf_of(state, caller)?))
    }

    /// Checks that the caller built on the present epoch, from its own leaf, knowing all it must.
    pub(super) async fn check_sender(
        &mut self,
        caller: &Certificate,
        (epoch, leaf): (u64, u32),
        seen: Cursor,
    ) -> Outcome<()> {
        let (state, own) = self.member(caller)?;
        if epoch != state.epoch() {
            return Err(other_epoch());
        }
        check_own_leaf(own, leaf)?;
        if seen.seq < self.head.fence {
            let message = "the log has a commit or request that the sender has not seen; catch up";
            return Err(refuse(Reason::Stale, message));
        }
        let chain = match self.chains.get(&seen.seq) {
            Some(&chain) => chain,
            None => self.core.storage.chain(self.group, seen.seq).await?,
        };
        self.chains.insert(seen.seq, chain);
        if chain != Some(seen.chain) {
            return Err(refuse(
                Reason::Stale,
                "the sender's cursor is no place in the relay's log",
            ));
        }
        Ok(())
    }

    /// Checks that a commit or a renewal is built on all of the epoch's renewals.
    pub(super) fn check_renewals(&self, renewals: u32) -> Outcome<()> {
        (renewals == self.head.renewals)
            .then_some(())
            .ok_or_else(other_epoch)
    }

    /// Checks that `bytes` more fit under both limits on storage.
    pub(super) fn check_room(&self, bytes: usize) -> Outcome<()> {
        let staged = self.head.written - self.stored.head.map_or(0, |head| head.written);
        let (more, limits) = (staged + ENTRY_BYTES + bytes as u64, &self.core.limits);
        if self.stored.group_bytes + more > limits.stored_bytes_per_group {
            let limit = limits.stored_bytes_per_group;
            return Err(over_limit(
                limit,
                "stored bytes per group",
                "stored_bytes_per_group",
            ));
        }
        if self.stored.total_bytes + more > limits.stored_bytes {
            return Err(over_limit(
                limits.stored_bytes,
                "stored bytes in all",
                "stored_bytes",
            ));
        }
        Ok(())
    }

    async fn check_message(
        &mut self,
        caller: &Certificate,
        seen: Cursor,
        message: &wire::SealedMessage,
    ) -> Outcome<Accepted> {
        self.check_sender(caller, (message.epoch, message.sender), seen)
            .await?;
        let tree = self.state.as_ref().ok_or_else(not_member)?.tree();
        if (message.annex_leaves.iter()).any(|it| tree.leaf(*it).is_none()) {
            return Err(Violation::AnnexLeaves.into());
        }
        let expiring = message_bytes(message);
        self.check_room(expiring)?;
        let (end, realm, message) = (self.head.end, self.core.realm.clone(), message.clone());
        let place = move || Entry {
            place: end.after_message(&realm, &message),
            content: Content::Message(message),
        };
        // Hashing a short message costs less than handing it to a thread.
        let entry = if expiring < 8 << 10 {
            place()
        } else {
            self.core.compute.run(place).await?
        };
        Ok(Accepted {
            entry,
            lasting: 0,
            expiring,
        })
    }

    async fn check_notice(
        &self,
        caller: &Certificate,
        leaf: u32,
        request: &wire::Request,
    ) -> Outcome<Accepted> {
        let (state, own) = self.member(caller)?;
        check_own_leaf(own, leaf)?;
        let (state, request) = (state.clone(), request.clone());
        let request = self
            .core
            .compute
            .run(move || Request::verify(&state, &request))
            .await??;
        Ok(self.accept_request(&request))
    }

    fn check_open(&self, request: &Request) -> Outcome<Accepted> {
        if !self
            .state
            .as_ref()
            .is_some_and(|state| request.is_open(state))
        {
            return Err(not_member());
        }
        Ok(self.accept_request(request))
    }

    /// A key that cannot follow the group's is an objection, which members must hear of too.
    fn check_replacement(&self, history: &KeyHistory) -> Outcome<Accepted> {
        let account = history.account();
        let is_news = |it: &PublicState| {
            it.has(ACCOUNT_KEYS) && it.is_member(account) && it.key_id(account) != history.id()
        };
        if !self.state.as_ref().is_some_and(is_news) {
            return Err(not_member());
        }
        Ok(self.accept_request(&Request::Replacement(history.clone())))
    }

    /// An arrival can recur, so it needs room. So does the add that it asks for.
    fn check_arrival(&self, device: &Certificate, bytes: usize) -> Outcome<Accepted> {
        if !self
            .state
            .as_ref()
            .is_some_and(|state| lacks(state, device))
        {
            return Err(not_member());
        }
        self.check_room(bytes)?;
        Ok(self.accept_request(&Request::Arrival(device.clone())))
    }

    /// Other requests need no room: each stay has at most one of each kind.
    fn accept_request(&self, request: &Request) -> Accepted {
        let request = request.to_wire();
        let lasting = prost::Message::encoded_len(&request);
        let place = self.head.end.after_request(&self.core.realm, &request);
        Accepted {
            entry: Entry {
                place,
                content: Content::Request(request),
            },
            lasting,
            expiring: 0,
        }
    }

    fn push(
        &mut self,
        Accepted {
            entry,
            lasting,
            expiring,
        }: Accepted,
        receipts: &[Receipt],
    ) -> u64 {
        use wire::request::Kind::{
            Arrival, Deleted, Deletion, Knock, Leave, Replacement, Revocation,
        };
        let seq = entry.place.seq;
        // An arrival counts too, since the members that a later commit adds never read it.
        let must_be_read = matches!(
            &entry.content,
            Content::Request(wire::Request {
                kind: Some(
                    Leave(_)
                        | Revocation(_)
                        | Deleted(_)
                        | Deletion(_)
                        | Arrival(_)
                        | Replacement(_)
                )
            })
        );
        // A knock need not be read, since those members are handed it with their welcome.
        let opens = must_be_read
            || matches!(&entry.content, Content::Request(it) if matches!(it.kind, Some(Knock(_))));
        if must_be_read || matches!(entry.content, Content::Commit) {
            self.head.fence = seq;
        }
        self.head.end = entry.place;
        self.head.written += ENTRY_BYTES + (lasting + expiring) as u64;
        self.receipts
            .extend(receipts.iter().map(|&receipt| (receipt, seq)));
        let mut expiring = expiring as u64 + ENTRY_BYTES - LASTING_ENTRY_BYTES;
        if entry.content == Content::Commit {
            // The ciphertexts of the renewals that it covers go when its own do.
            self.head.renewals = 0;
            expiring += std::mem::take(&mut self.head.renewal_bytes);
        }
        self.entries.push(NewEntry {
            entry,
            receipts: receipts.to_vec(),
            opens,
            expiring,
        });
        seq
    }
}

/// The rows that lead from the state `before` to the one `after`, which brings these keys.
pub(super) fn state_change<'k>(
    before: Option<&PublicState>,
    after: &PublicState,
    keys: impl Iterator<Item = (Position, &'k [u8])>,
) -> StateChange {
    let slots = after.changed_slots(before).into_iter();
    StateChange {
        parts: slots.map(|slot| (slot, after.part(slot))).collect(),
        keys: keys
            .map(|(position, key)| (position, key.to_vec()))
            .collect(),
    }
}

pub(super) fn check_own_leaf(own: &Leaf, named: u32) -> Outcome<()> {
    if own.index() != named {
        return Err(refuse(
            Reason::Invalid,
            "the submission names a leaf that is not the caller's",
        ));
    }
    Ok(())
}

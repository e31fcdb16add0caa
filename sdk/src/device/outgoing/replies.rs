//! What the device remembers of the present connection, and what it makes of the relay's replies.

use std::collections::{BTreeMap, BTreeSet};

use sheaf_proto::{Reason, Refusal, Revocation, wire};

use super::adding::Claims;
use crate::{
    Error, GroupId, MessageId,
    device::{Device, HOUR, seat::Standing},
    group::{NeededKeys, PublicKeys},
};

/// Seconds before trying again what the relay refused for a reason that may pass.
const PAUSE: u64 = 60;

/// The relay's answer to a [`crate::device::Call`].
#[derive(Clone)]
pub(crate) enum Reply {
    Stocked(wire::StockKeyPackagesResponse),
    Account(wire::GetAccountResponse),
    /// There is nothing to make of the answer.
    Noted,
    Claimed(wire::ClaimKeyPackagesResponse),
    Keys(wire::FetchKeysResponse),
    /// The submission is in the log at this place. See [`Device::awaits`].
    Accepted(u64),
    /// Catch up before handing this in, since the log may explain it.
    Refused(Refusal),
}

/// What a relay says of itself at the login.
#[derive(Clone, Copy, Default)]
pub(crate) struct RelayInfo {
    /// Its clock. A relay of version 1 does not tell.
    pub(crate) time: Option<u64>,
    /// The additions to the protocol that it knows.
    pub(crate) features: u64,
}

/// Nothing here is stored: a new connection starts from the store and the relay's log alone.
#[derive(Default)]
pub(in crate::device) struct Connected {
    /// False in a device that has been loaded again since the connection began.
    begun: bool,
    /// False once the connection is known to be lost.
    pub(in crate::device) online: bool,
    /// The additions to the protocol that the relay knows.
    pub(in crate::device) relay_features: u64,
    /// The successors whose welcomes are ready once the device has caught up.
    pub(in crate::device) draining: Vec<GroupId>,
    /// When each conversation last tried to add those who have yet to reach its successor.
    pub(in crate::device) stragglers_tried: BTreeMap<GroupId, u64>,
    /// Groups whose deliveries are dropped until the next connection.
    pub(in crate::device) ignored: BTreeSet<GroupId>,
    pub(super) reconnect_at: u64,
    /// When the planner last read the clock.
    pub(super) planned_at: u64,
    /// Groups that nothing is submitted to before this time, and why.
    pub(in crate::device) holds: BTreeMap<GroupId, (u64, Error)>,
    /// Public states that wait for their welcomes, with their sizes.
    pub(in crate::device) parts: BTreeMap<GroupId, (usize, Vec<wire::StatePart>)>,
    /// The last place in the outboxes that a flush covers.
    pub(in crate::device) flush: Option<u64>,
    pub(in crate::device) stock: Stock,
    pub(in crate::device) check_revocations: bool,
    /// Those of this account that the relay has lost, or never got.
    pub(super) unlisted_revocations: Vec<Revocation>,
    /// Kept when a commit loses a race, since most are needed again.
    pub(in crate::device) keys: PublicKeys,
    pub(super) claims: Claims,
    /// Conversations in which an upload has had to pause.
    pub(super) stalled: BTreeSet<GroupId>,
    /// When each conversation was last told that this device is typing.
    pub(in crate::device) typing_since: BTreeMap<GroupId, u64>,
    /// What each is still to be told.
    pub(in crate::device) typing_news: BTreeMap<GroupId, bool>,
    /// What the call under way is for, if it is for a group.
    pub(super) task: Option<Task>,
}

/// Where the check of the relay's stock of key packages stands.
#[derive(Default)]
pub(in crate::device) enum Stock {
    #[default]
    Ask,
    Asked,
    Change(wire::StockKeyPackagesRequest),
    At(u64),
}

pub(in crate::device) struct Task {
    pub(in crate::device) conversation: GroupId,
    pub(in crate::device) seat: GroupId,
    /// The seat's cursor when the call was made.
    pub(in crate::device) seq: u64,
    /// The place and submission id of the intent that it serves.
    pub(in crate::device) intent: Option<(u64, MessageId)>,
    pub(in crate::device) needed: Option<NeededKeys>,
}

impl Connected {
    pub(in crate::device) fn begin(check_revocations: bool, relay_features: u64) -> Self {
        Self {
            begun: true,
            online: true,
            relay_features,
            reconnect_at: u64::MAX,
            check_revocations,
            ..Self::default()
        }
    }

    pub(in crate::device) fn check(&self) -> Result<(), Error> {
        self.begun
            .then_some(())
            .ok_or_else(|| Error::Storage("the store had to be reopened".into()))
    }

    pub(in crate::device) fn ignore(&mut self, id: GroupId, ask_again_at: u64) {
        self.ignored.insert(id);
        self.parts.remove(&id);
        self.reconnect_at = self.reconnect_at.min(ask_again_at);
    }

    pub(in crate::device) fn restock_soon(&mut self) {
        if matches!(self.stock, Stock::At(_)) {
            self.stock = Stock::At(0);
        }
    }
}

impl Device {
    /// Whether more must be read before [`Reply::Accepted`] at `seq` is handed in. A device takes
    /// its own submissions from the log like anybody else's, so that all see one order.
    pub(crate) fn awaits(&self, seq: u64) -> bool {
        let task = self
            .session
            .task
            .as_ref()
            .filter(|it| !self.session.ignored.contains(&it.seat));
        let seat = task.and_then(|task| self.seats.get(&task.seat));
        seat.is_some_and(|seat| seat.is_reading() && seat.notes.seq < seq)
    }

    pub(crate) fn take_reply(&mut self, reply: Reply) -> Result<(), Error> {
        self.session.check()?;
        match (reply, self.session.task.take()) {
            (Reply::Stocked(held), _) if matches!(self.session.stock, Stock::Asked) => {
                let change = self.restock(&held)?;
                let unchanged = change == wire::StockKeyPackagesRequest::default();
                self.session.stock = if unchanged {
                    Stock::At(self.now() + HOUR)
                } else {
                    Stock::Change(change)
                };
            }
            (Reply::Account(account), _) => {
                // With and without the account's signature it is another to the relay.
                let listed = account.revocations.iter();
                let listed = BTreeMap::from_iter(
                    listed.map(|it| (&it.device_key, !it.signature.is_empty())),
                );
                let listed = |it: &&Revocation| {
                    listed.get(&it.as_wire().device_key) >= Some(&it.is_by_account())
                };
                self.session.unlisted_revocations = self
                    .revocations
                    .iter()
                    .filter(|it| !listed(it))
                    .cloned()
                    .collect();
            }
            (Reply::Claimed(wire::ClaimKeyPackagesResponse { claims }), Some(task)) => {
                if claims.is_empty() {
                    self.report_fault(task.seat, "it answered a claim with nothing".into());
                }
                self.session.claims.answers.extend(claims);
            }
            (
                Reply::Keys(fetched),
                Some(Task {
                    seat,
                    needed: Some(needed),
                    ..
                }),
            ) => {
                if let Err(violation) = self.session.keys.supply(&self.me.realm, &needed, fetched) {
                    self.report_fault(seat, violation.to_string());
                }
            }
            (Reply::Accepted(seq), Some(task)) => self.take_acceptance(&task, seq)?,
            (Reply::Refused(refusal), Some(task)) => self.take_refusal(&task, refusal)?,
            (Reply::Refused(refusal), None) => {
                tracing::warn!(
                    "the relay refused to take key packages or a revocation: {:?}",
                    refusal.message
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Abandons the task's intent; without one, lets the group rest before it tries again.
    pub(super) fn give_up(&mut self, task: &Task, error: Error) -> Result<(), Error> {
        if let Some((place, _)) = task.intent {
            return self.abandon(task.conversation, place, &error);
        }
        let until = self.now() + PAUSE;
        self.session.holds.insert(task.seat, (until, error));
        Ok(())
    }

    fn take_acceptance(&mut self, task: &Task, seq: u64) -> Result<(), Error> {
        self.session.keys.trim();
        if !self.session.claims.outlast_commit {
            self.session.claims = Default::default();
        }
        let Some(mut seat) = self.seats.get(&task.seat).cloned() else {
            return Ok(());
        };
        if seat.notes.rolled_back {
            self.edit_seat(task.seat, |seat| {
                seat.notes.reported_rollback = task.intent.is_none()
            });
            return Ok(());
        }
        if seat.notes.seq < seq || (task.intent.is_none() && seat.notes.seq > task.seq) {
            return Ok(());
        }
        let Some((place, submission)) = task.intent else {
            self.report_fault(
                task.seat,
                "it accepted a commit that is not in the log".into(),
            );
            return Ok(());
        };
        // The intent is still here if the device was restored from a backup made before it was
        // carried out, or if its entry expired before the device could read it back.
        let id = task.conversation;
        let Some((_, intent)) = self.find_intent(id, |it| it.submission == submission) else {
            return Ok(());
        };
        if intent.action.is_message() {
            // Each stay in a group counts from zero, and readers count on from its last message.
            if seq > seat.notes.joined_seq.max(seat.notes.sent_seq) {
                seat.group.count_unseen_message();
            }
        } else if self.conversation(id)?.current != task.seat {
            // It is tried again in the successor.
            return Ok(());
        } else if seat.notes.doubles.extract_if(.., |it| *it == seq).count() == 0 {
            // Headers and requests never expire, so the device has read whatever is there.
            self.report_fault(
                task.seat,
                "it accepted a request that is not in the log".into(),
            );
            return Ok(());
        }
        let me = self.me.certificate.clone();
        if let Some(content) = intent.action.content() {
            self.take_content(&mut seat, &me, intent.id, content.clone(), false)?;
        }
        self.save_seat(seat);
        self.finish(id, place, seq);
        Ok(())
    }

    fn take_refusal(&mut self, task: &Task, refusal: Refusal) -> Result<(), Error> {
        let Some(seat) = self.seats.get(&task.seat).cloned() else {
            return Ok(());
        };
        let (now, error) = (self.now(), Error::from(refusal.clone()));
        match refusal.reason {
            Reason::Busy => {
                let until = now.saturating_add(refusal.retry_after.as_secs().min(HOUR) + 1);
                self.session.holds.insert(task.seat, (until, error));
            }
            // The relay may have lost the whole group, and then there is nobody to tell.
            _ if seat.notes.rolled_back => {
                self.edit_seat(task.seat, |seat| {
                    seat.notes.reported_rollback = task.intent.is_none()
                });
            }
            // The next attempt starts from what has been read since.
            _ if seat.notes.seq > task.seq
                && matches!(refusal.reason, Reason::Stale | Reason::NotMember) => {}
            Reason::Stale | Reason::NotMember => {
                self.report_fault(
                    task.seat,
                    format!("nothing in the log explains its refusal: {error}"),
                );
            }
            Reason::CannotAdd if self.session.claims.refusals < 3 => {
                self.session.claims.refusals += 1;
                self.session.claims.answers.clear();
            }
            Reason::Clock => {
                // A founding commit may have grown old in the outbox.
                if seat.notes.founding.is_some() && now.abs_diff(seat.state().time()) > HOUR {
                    return self.found_again(&seat);
                }
                self.session.holds.insert(task.seat, (now + PAUSE, error));
            }
            _ if seat.notes.founding.is_some() && seat.state().lineage().is_none() => {
                self.abandon_all(task.conversation, &error)?;
                self.edit_seat(task.seat, |seat| seat.end(Standing::Left));
            }
            _ => self.give_up(task, error)?,
        }
        Ok(())
    }
}

//! Deciding what the device does next.

use sheaf_proto::{FEATURES, NoticeKind, Request, wire};

use super::{outbox::ORDINARY, replies::Stock};
use crate::{
    Error, GroupId, Status,
    device::{
        Action, DAY, Device, HOUR, Settled,
        seat::{Seat, Standing},
    },
};

/// What the client should do now.
pub(crate) enum Next {
    /// Make this call, and hand in its [`crate::device::Reply`].
    Call(Box<Call>),
    /// Read all that the relay has, then ask again.
    CatchUp,
    /// Connect afresh, then ask again.
    Reconnect,
    /// All that could be done of what [`Device::flush`] covered is done. Ask again.
    Flushed,
    /// Ask again after a delivery, a request, or this many seconds.
    Idle(u64),
}

pub(crate) enum Call {
    Stock(wire::StockKeyPackagesRequest),
    GetAccount(wire::GetAccountRequest),
    Revoke(wire::RevokeRequest),
    Claim(wire::ClaimKeyPackagesRequest),
    FetchKeys(wire::FetchKeysRequest),
    Commit(wire::CommitSubmission),
    Submit(wire::SubmitRequest),
    Signal(wire::SendSignalRequest),
}

impl From<Call> for Next {
    fn from(call: Call) -> Self {
        Self::Call(Box::new(call))
    }
}

/// What one conversation needs.
enum Need {
    Now(Job),
    /// Nothing before this time.
    At(u64),
    /// Its requests must wait for this reason, until this time at the longest.
    Held(u64, Error),
    /// Nothing before this time, or before the attachment of the intent at this place is uploaded.
    Upload(u64, u64),
}

/// Work for one conversation.
pub(in crate::device) enum Job {
    /// Give up all its requests.
    Abandon(Error),
    /// Found a successor of this group.
    Succeed(GroupId),
    /// Post a stranded notice in this group.
    ReportRollback(GroupId),
    /// Post a notice in this superseded group.
    WarnRival(GroupId, NoticeKind),
    SubmitFounding,
    /// A commit that no request asks for: a repair, an update, or one for open requests.
    Maintain,
    /// Queue the add of the devices that have arrived.
    Admit,
    /// Queue the add of the accounts that have yet to reach this successor.
    RetryStragglers,
    /// The intent at this place in the outbox.
    Intent(u64),
}

impl Device {
    /// Asks for [`Next::Flushed`], and for open requests to be committed without the usual wait.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.session.flush = Some(ORDINARY + self.counters.intent);
        self.session.check()
    }

    /// Asks for [`Next::Reconnect`].
    pub(crate) fn reconnect(&mut self) -> Result<(), Error> {
        self.session.reconnect_at = 0;
        Ok(())
    }

    /// Call this only after catching up on the present connection.
    pub(crate) fn next_call(&mut self) -> Result<Next, Error> {
        self.session.check()?;
        if let Some(next) = self.read_predecessors() {
            return Ok(next);
        }
        let now = self.now();
        // A session's waits are times of the clock, so setting it back would stretch them all.
        let set_back = std::mem::replace(&mut self.session.planned_at, now) > now;
        if set_back || now >= self.session.reconnect_at {
            return Ok(Next::Reconnect);
        }
        if let Some(next) = self.account_call(now)? {
            return Ok(next);
        }
        loop {
            // The oldest request of any conversation goes first, after all that nobody asked for.
            let (mut first, mut wake) = (None, self.session.reconnect_at);
            let mut uploading = false;
            for id in self.conversations.keys().copied() {
                match self.need(id, now)? {
                    Need::Now(job)
                        if first.as_ref().is_none_or(|(_, it)| order(&job) < order(it)) =>
                    {
                        first = Some((id, job));
                    }
                    Need::Now(_) => {}
                    Need::At(time) => wake = wake.min(time),
                    Need::Held(time, error) => {
                        wake = wake.min(time);
                        self.settled.push(Settled::Held(id, error));
                    }
                    Need::Upload(time, place) => {
                        wake = wake.min(time);
                        // Nobody else waits for an upload that an earlier run left, so a flush does.
                        uploading |= place <= ORDINARY + self.inherited
                            && !self.session.stalled.contains(&id);
                    }
                }
            }
            let next_order = first.as_ref().map_or(u64::MAX, |(_, job)| order(job));
            if self
                .session
                .flush
                .take_if(|until| next_order > *until && !uploading)
                .is_some()
            {
                return Ok(Next::Flushed);
            }
            let Some((id, job)) = first else {
                // The clock may jump, as when the machine sleeps, so it is read every minute.
                let idle = Next::Idle(wake.saturating_sub(now).clamp(1, 60));
                return Ok(self.next_signal(now).map_or(idle, Next::from));
            };
            if let Some(call) = self.start(id, job)? {
                return Ok(call.into());
            }
        }
    }

    /// The requests that the next commit must carry out: those in the log, and the revocations of
    /// this device's own account, which the relay may have kept out of it.
    pub(in crate::device) fn open_requests(&self, seat: &Seat) -> Vec<Request> {
        let own = self.revocations.iter().cloned().map(Request::Revocation);
        let own = own.filter(|it| it.is_open(seat.state()) && !seat.requests.contains(it));
        self.logged_requests(seat).cloned().chain(own).collect()
    }

    /// The open requests in the log that this device can carry out.
    pub(in crate::device) fn logged_requests<'a>(
        &self,
        seat: &'a Seat,
    ) -> impl Iterator<Item = &'a Request> {
        let own = self.me.certificate.account();
        seat.requests.iter().filter(move |request| match request {
            Request::Deleted(account) => *account != own && seat.state().is_admin(own),
            _ => true,
        })
    }

    /// Whether a message that is queued now would be the next thing that is submitted in its group.
    pub(super) fn can_send_at_once(&self, id: GroupId) -> bool {
        self.current_seat(id).is_ok_and(|seat| {
            let ready = matches!(self.status(seat), Status::Active | Status::Request);
            let held = self.session.holds.contains_key(&seat.id()) || seat.blocker().is_some();
            self.session.online && ready && !held
        })
    }

    fn account_call(&mut self, now: u64) -> Result<Option<Next>, Error> {
        if std::mem::take(&mut self.session.check_revocations) {
            let name = self.me.certificate.name().to_owned();
            return Ok(Some(
                Call::GetAccount(wire::GetAccountRequest { name }).into(),
            ));
        }
        if let Some(revocation) = self.session.unlisted_revocations.pop() {
            let revocation = Some(revocation.as_wire().clone());
            return Ok(Some(
                Call::Revoke(wire::RevokeRequest { revocation }).into(),
            ));
        }
        let (next, stock) = match std::mem::replace(&mut self.session.stock, Stock::Ask) {
            Stock::At(time) if now >= time => (Some(Next::CatchUp), Stock::Ask),
            Stock::Ask => {
                self.retire_superseded(now)?;
                (Some(Call::Stock(Default::default()).into()), Stock::Asked)
            }
            Stock::Change(request) => (Some(Call::Stock(request).into()), Stock::At(now + HOUR)),
            Stock::Asked => (None, Stock::At(now + HOUR)),
            waiting @ Stock::At(_) => (None, waiting),
        };
        self.session.stock = stock;
        Ok(next)
    }

    fn need(&self, id: GroupId, now: u64) -> Result<Need, Error> {
        let (outbox, seat) = (&self.conversation(id)?.outbox, self.current_seat(id)?);
        let (notes, idle) = (&seat.notes, Need::At(u64::MAX));
        let abandon = |error| {
            if outbox.is_empty() {
                Need::At(u64::MAX)
            } else {
                Need::Now(Job::Abandon(error))
            }
        };
        if self.is_revoked() {
            return Ok(abandon(Error::Revoked));
        }
        if !matches!(notes.standing, Standing::Member | Standing::Leaving) {
            return Ok(abandon(Error::Inactive(self.status(seat))));
        }
        if let Some((until, error)) = self.session.holds.get(&seat.id()).filter(|it| now < it.0) {
            return Ok(if outbox.is_empty() {
                Need::At(*until)
            } else {
                Need::Held(*until, error.clone())
            });
        }
        if let Some(old) = self.needs_successor(seat) {
            return Ok(Need::Now(Job::Succeed(old)));
        }
        if notes.rolled_back && !notes.reported_rollback {
            return Ok(Need::Now(Job::ReportRollback(seat.id())));
        }
        if let Some((rival, kind)) = self.unwarned_rival(seat, now) {
            return Ok(Need::Now(Job::WarnRival(rival, kind)));
        }
        if notes.standing == Standing::Leaving {
            return Ok(abandon(Error::Inactive(Status::Left)));
        }
        if notes.rolled_back {
            return Ok(if outbox.is_empty() {
                idle
            } else {
                Need::Held(u64::MAX, Error::Inactive(Status::RolledBack))
            });
        }
        if notes.founding.is_some() {
            return Ok(Need::Now(Job::SubmitFounding));
        }
        if let Some(old) = self.unwarned_predecessor(seat, now) {
            return Ok(Need::Now(Job::ReportRollback(old)));
        }
        let due = self.maintenance_due(seat, !outbox.is_empty());
        if now >= due {
            let removal = self.removal_for_repair(seat).map(Job::Intent);
            let job = removal.or_else(|| self.replacement(seat));
            return Ok(Need::Now(job.unwrap_or(Job::Maintain)));
        }
        let due = due.min(self.stragglers_due(seat));
        if now >= due {
            return Ok(Need::Now(Job::RetryStragglers));
        }
        let due = due.min(self.admission_due(seat, !outbox.is_empty()));
        if now >= due {
            return Ok(Need::Now(Job::Admit));
        }
        // A removal may be what unblocks the messages before it, so it does not wait for them.
        let blocker = seat.blocker();
        let mut intents = outbox.iter();
        Ok(
            match intents.find(|(_, it)| blocker.is_none() || !it.action.is_message()) {
                Some((place, it)) if it.action.upload().is_some() => Need::Upload(due, *place),
                Some((_, it))
                    if it.action.is_message() && must_update_to_send(seat, &it.action, now) =>
                {
                    Need::Now(Job::Maintain)
                }
                Some((place, _)) => Need::Now(Job::Intent(*place)),
                None => blocker
                    .filter(|_| !outbox.is_empty())
                    .map_or(Need::At(due), |error| Need::Held(due, error)),
            },
        )
    }

    /// The place of a queued removal that the repair should carry. Were it to wait for an open
    /// epoch, a member that spoils the epoch after each repair could never be removed.
    fn removal_for_repair(&self, seat: &Seat) -> Option<u64> {
        if seat.group.is_open() && !seat.notes.saw_double {
            return None;
        }
        let outbox = &self.conversation(seat.notes.conversation).ok()?.outbox;
        let (place, accounts) = outbox
            .iter()
            .find_map(|(place, it)| Some((*place, it.action.removes()?)))?;
        // An add that it overtook would bring the account back.
        let names = Vec::from_iter(accounts.iter().filter_map(|it| seat.state().name_of(*it)));
        let undone = outbox.range(..place).any(|(_, it)| match &it.action {
            Action::Add(addition) => (addition.names.iter().chain(&addition.later))
                .any(|it| names.contains(&it.as_str())),
            _ => false,
        });
        (!undone).then_some(place)
    }

    fn maintenance_due(&self, seat: &Seat, has_intents: bool) -> u64 {
        let Some(leaf) = seat
            .group
            .leaf()
            .filter(|_| seat.group.is_open() && !seat.notes.saw_double && !seat.notes.saw_copy)
        else {
            return 0;
        };
        let jitter = seat.jitter();
        let requests = self.open_requests(seat).len();
        if requests == 0 {
            let updated = leaf.updated().unwrap_or(seat.notes.joined_at);
            return updated.saturating_add(6 * DAY + jitter % DAY);
        }
        let is_admin = seat.state().is_admin(self.me.certificate.account());
        let set_back = seat.notes.requests_since > self.now();
        let urgent = has_intents
            || self.session.flush.is_some()
            || requests > self.logged_requests(seat).count();
        if urgent || is_admin || set_back {
            return 0;
        }
        seat.notes
            .requests_since
            .saturating_add(2 + jitter % u64::from(seat.state().tree().size()).min(HOUR))
    }
}

fn order(job: &Job) -> u64 {
    match job {
        Job::Intent(place) => *place,
        _ => 0,
    }
}

fn must_update_to_send(seat: &Seat, action: &Action, now: u64) -> bool {
    // A leaf from an older release keeps the group at that release's rules.
    let leaf = seat.group.leaf().filter(|leaf| leaf.supports(FEATURES));
    let updated = leaf.and_then(|leaf| leaf.updated());
    let old = updated.is_none_or(|updated| now >= updated.saturating_add(DAY));
    // An acceptance has no secret that would be worth an update.
    old && !action.is_acceptance() || seat.notes.must_update || !seat.group.can_seal()
}

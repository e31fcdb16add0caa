//! The calls that are under way, and what the connection has taught the device so far.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use prost::Message as _;
use sheaf_proto::{Refusal, Violation, wire};

use super::{
    account_lane::AccountLane, agenda::Agenda, barriers::Barriers, calls::RelayInfo,
    renewals::Renewals, typing::Typing,
};
use crate::{
    Error, GroupId, MessageId,
    group::{NeededKeys, PublicKeys},
};

/// Bytes of public state that may wait for their welcome.
const STATE_BYTES: usize = 64 << 20;
/// Conversations that have a call under way at once.
const TASKS: usize = 64;
/// How many of those may be working on a commit whose calls can move megabytes.
const HEAVY: usize = 4;

pub(crate) struct Session {
    /// False before the first connection, and once one has ended.
    pub(crate) connected: bool,
    pub(crate) relay: RelayInfo,
    pub(crate) barriers: Barriers,
    /// Nothing is planned before this barrier has passed.
    pub(crate) paused_until: u64,
    /// When the last plan was made, if any has been on this connection.
    pub(crate) planned_at: Option<u64>,
    pub(crate) reconnect_at: u64,
    pub(crate) account: AccountLane,
    pub(crate) key_log: KeyLogLane,
    pub(crate) typing: Typing,
    pub(crate) agenda: Agenda,
    /// By conversation.
    pub(crate) tasks: BTreeMap<GroupId, Task>,
    /// Each one's barrier and, once that has passed, the last place in the outbox that it covers.
    flushes: VecDeque<(u64, Option<u64>)>,
    /// Groups whose deliveries are dropped until the next connection.
    pub(crate) ignored: BTreeSet<GroupId>,
    /// Groups that nothing is submitted to before this time, and why.
    pub(crate) holds: BTreeMap<GroupId, (u64, Error)>,
    /// Public states that wait for their welcomes, with their sizes.
    states: BTreeMap<GroupId, (usize, Vec<wire::StatePart>)>,
    /// Other members' keys. They are kept when a commit loses a race, since most are needed again.
    pub(crate) keys: PublicKeys,
    /// Conversations that have fetched keys for a commit that is not in the log yet.
    pub(crate) gathering: BTreeSet<GroupId>,
    /// By conversation.
    pub(crate) claims: BTreeMap<GroupId, Claims>,
    /// Conversations whose last call lost a race.
    pub(crate) overtaken: BTreeSet<GroupId>,
    pub(crate) renewals: Renewals,
    /// Conversations in which an upload has had to pause.
    pub(crate) stalled: BTreeSet<GroupId>,
    /// When each conversation last tried to add those who have yet to reach its successor.
    pub(crate) stragglers_tried: BTreeMap<GroupId, u64>,
}

#[derive(Default)]
pub(crate) struct KeyLogLane {
    /// Present if the log is to be consulted before the next regular check, and about these names.
    pub(crate) urgent: Option<Vec<String>>,
    /// The names whose key histories are wanted.
    pub(crate) unexplained: BTreeSet<String>,
    pub(crate) asked: Option<Asked>,
}

/// The call that is under way in [`KeyLogLane`].
pub(crate) enum Asked {
    /// With these names, and so many heads of other members.
    Log(Vec<String>, usize),
    History(String),
}

/// What a conversation's call is for.
pub(crate) struct Task {
    pub(crate) conversation: GroupId,
    pub(crate) group: GroupId,
    /// How far the device had read when it made the call.
    pub(crate) seq: u64,
    /// The places and submission ids of the intents that it serves.
    pub(crate) intents: Vec<(u64, MessageId)>,
    pub(crate) needed: Option<NeededKeys>,
    /// It is for a commit or a renewal.
    pub(crate) committing: bool,
    pub(crate) heavy: bool,
    pub(crate) renewing: bool,
    pub(crate) answer: Option<Answer>,
}

/// A reply that waits until more has been read. A device takes its own submissions from the log like
/// anybody else's, so that all see one order, and the log may explain a refusal.
pub(crate) enum Answer {
    /// It waits for these places.
    Accepted(Vec<u64>),
    /// It waits for this barrier.
    Refused(Refusal, u64),
}

/// The key packages that have been claimed for one intent. They are kept when its commit loses a race.
pub(crate) struct Claims {
    pub(crate) intent: MessageId,
    /// One for each of the intent's names, so far.
    pub(crate) answers: Vec<wire::Claim>,
    /// How often the relay has refused to add what it handed out.
    pub(crate) refusals: u32,
    /// Some of the answers are for a later commit.
    pub(crate) outlast_commit: bool,
}

impl Session {
    pub(crate) fn disconnected() -> Self {
        Self {
            connected: false,
            ..Self::begin(false)
        }
    }

    pub(crate) fn begin(check_revocations: bool) -> Self {
        Self {
            connected: true,
            relay: RelayInfo::default(),
            barriers: Barriers::new(),
            paused_until: 1,
            planned_at: None,
            reconnect_at: u64::MAX,
            account: AccountLane::new(check_revocations),
            key_log: KeyLogLane::default(),
            typing: Typing::default(),
            agenda: Agenda::default(),
            tasks: BTreeMap::new(),
            flushes: VecDeque::new(),
            ignored: BTreeSet::new(),
            holds: BTreeMap::new(),
            states: BTreeMap::new(),
            keys: PublicKeys::default(),
            gathering: BTreeSet::new(),
            claims: BTreeMap::new(),
            overtaken: BTreeSet::new(),
            renewals: Renewals::default(),
            stalled: BTreeSet::new(),
            stragglers_tried: BTreeMap::new(),
        }
    }

    /// Drops a group's deliveries, and has a new connection ask for them again at this time.
    pub(crate) fn ignore(&mut self, id: GroupId, ask_again_at: u64) {
        self.ignored.insert(id);
        self.states.remove(&id);
        self.reconnect_at = self.reconnect_at.min(ask_again_at);
    }

    /// Until when nothing is submitted to a group, and why.
    pub(crate) fn hold(&self, group: GroupId, now: u64) -> Option<&(u64, Error)> {
        self.holds.get(&group).filter(|(until, _)| now < *until)
    }

    /// How many more calls can start that are heavy, or that are not.
    pub(crate) fn room(&self, heavy: bool) -> usize {
        let any = TASKS.saturating_sub(self.tasks.len());
        match heavy {
            true => any.min(HEAVY - self.tasks.values().filter(|it| it.heavy).count()),
            false => any,
        }
    }

    pub(crate) fn is_calling(&self) -> bool {
        !self.tasks.is_empty()
            || self.account.is_calling()
            || self.typing.sending
            || self.key_log.asked.is_some()
    }

    /// A conversation needs no more of the keys that it has fetched.
    pub(crate) fn stop_gathering(&mut self, id: GroupId) {
        if self.gathering.remove(&id) && self.gathering.is_empty() {
            self.keys.trim();
        }
    }

    pub(crate) fn keep_state(
        &mut self,
        id: GroupId,
        more: wire::StateParts,
    ) -> Result<(), Violation> {
        let bytes = more.encoded_len() + more.parts.len() * size_of::<wire::StatePart>();
        let waiting: usize = self.states.values().map(|(bytes, _)| bytes).sum();
        Violation::check_limit(waiting + bytes, STATE_BYTES, "bytes of public state")?;
        let (size, parts) = self.states.entry(id).or_default();
        *size += bytes;
        parts.extend(more.parts);
        Ok(())
    }

    pub(crate) fn take_state(&mut self, id: GroupId) -> Vec<wire::StatePart> {
        self.states.remove(&id).unwrap_or_default().1
    }

    /// Gives the ticket of a new flush.
    pub(crate) fn flush(&mut self) -> u64 {
        let barrier = self.barriers.ask();
        self.flushes.push_back((barrier, None));
        barrier
    }

    /// Has the flushes whose barrier has just passed cover the outbox up to `end`.
    pub(crate) fn begin_flushes(&mut self, end: u64) {
        for (_, until) in self
            .flushes
            .iter_mut()
            .filter(|it| self.barriers.has_passed(it.0))
        {
            until.get_or_insert(end);
        }
    }

    /// While a flush is under way, open requests are committed without the usual wait.
    pub(crate) fn is_flushing(&self) -> bool {
        self.flushes
            .front()
            .is_some_and(|(_, until)| until.is_some())
    }

    /// Ends the flushes that cover only places before `first_undone`, and gives the last one's ticket.
    pub(crate) fn end_flushes(&mut self, first_undone: u64) -> Option<u64> {
        let done = self
            .flushes
            .iter()
            .take_while(|(_, until)| until.is_some_and(|it| it < first_undone))
            .count();
        self.flushes
            .drain(..done)
            .next_back()
            .map(|(ticket, _)| ticket)
    }
}

//! The chain of heads that this device has been shown, and its own listing under each.

use std::sync::Arc;

use sheaf_proto::{
    Hash,
    directory::{Head, LISTED_KEYS},
    limits, wire,
};

use super::patience::INTERVAL;
use crate::{
    AccountId, Error, GroupId,
    group::Identity,
    records::{
        key_log::{Heard, LogState, Patience},
        wire::Wire,
    },
    store::{Key, Record, Table, Vault, number},
    transaction::Transaction,
};

pub(crate) struct KeyLog {
    me: Arc<Identity>,
    state: LogState,
    head: Option<Head>,
}

/// What comes of a check.
pub(crate) enum Finding {
    /// The log is new to this device, or has begun a new era. What was confirmed no longer is.
    NewEra,
    /// The relay says that it has lost heads that this device has. That is also how it would hide a fork.
    Restored,
    /// The log lists a key for the device's own account that it has not heard of.
    OwnKey,
    /// The relay has cheated: as a member of this conversation shows, or else in a way that concerns all.
    Fault(Option<GroupId>, String),
}

impl KeyLog {
    pub(crate) fn load(vault: &Vault, me: Arc<Identity>) -> Result<Self, Error> {
        let state: LogState = vault.load_or_default(&Table::KeyLog.key(&[]))?;
        let head = (state.head.clone()).map(|it| Head::unverified(&me.realm, it.0));
        Ok(Self { me, state, head })
    }

    pub(crate) fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    pub(crate) fn is_due(&self, now: u64) -> bool {
        now.abs_diff(self.state.checked_at) >= INTERVAL
    }

    /// Whether a relay that offers no log is to be doubted.
    pub(crate) fn exists(&self) -> bool {
        self.head.is_some() || !self.state.heard.is_empty()
    }

    pub(crate) fn request(&self, names: Vec<String>) -> wire::LookUpRequest {
        wire::LookUpRequest {
            known: self.head().map(|it| it.as_wire().clone()),
            names,
            heard: self
                .state
                .heard
                .iter()
                .map(|it| it.head.0.clone())
                .collect(),
        }
    }

    /// Whether a member's head is under the log's key, as far as this device can tell yet.
    pub(crate) fn may_be_signed(&self, head: &wire::DirectoryHead) -> bool {
        let (realm, key) = (&self.me.realm, &self.state.key);
        let fits =
            prost::Message::encoded_len(head) < realm.suite().signatures().signature_len() + 128;
        fits && self
            .head()
            .is_none_or(|own| own.as_wire() == head || Head::verify(realm, key, head).is_ok())
    }

    /// Takes a member's head, and returns whether the relay is to be asked about it.
    pub(crate) fn hear(
        &mut self,
        tx: &mut Transaction,
        head: wire::DirectoryHead,
        (conversation, by): (GroupId, &str),
    ) -> Result<bool, Error> {
        let is_past = self.head().is_some_and(|own| head.era < own.era());
        let waiting = &self.state.heard;
        let is_waiting = waiting.iter().any(|it| it.head.0 == head || it.by == by);
        if is_past
            || is_waiting
            || waiting.len() == limits::HEARD_HEADS
            || self.agrees_with(&tx.vault, &head)?
        {
            return Ok(false);
        }
        self.state.heard.push(Heard {
            head: Wire(head),
            conversation,
            by: by.to_owned(),
            patience: Patience::default(),
        });
        // So that it is asked after a restart too.
        self.state.checked_at = 0;
        self.save(&mut tx.vault);
        Ok(true)
    }

    /// Takes the heads of an answer. Returns whether they go on from this device's.
    pub(crate) fn follow(
        &mut self,
        tx: &mut Transaction,
        answer: &wire::LookUpResponse,
        findings: &mut Vec<Finding>,
    ) -> Result<bool, Error> {
        let mut fault = None;
        for audited in answer.heads.iter().take(limits::LOOKUPS) {
            let key = self.head().map_or(&answer.key, |_| &self.state.key).clone();
            let (head, own) = match self.check(&key, audited) {
                Ok(checked) => checked,
                Err(problem) => {
                    self.report(Some(problem.into()), findings);
                    return Ok(false);
                }
            };
            if self.head().is_none_or(|old| head.era() > old.era()) {
                findings.push(Finding::NewEra);
                findings.extend(self.head().map(|_| Finding::Restored));
                (self.state.listed, self.state.patience) = Default::default();
                tx.vault.delete_all(&Table::Heads.key(&[]))?;
            }
            fault = self.audit(&own).or(fault);
            tx.vault
                .put(head_key(head.number()), Record::plain(head.hash().to_vec()));
            (self.state.key, self.state.head) = (key, Some(Wire(head.as_wire().clone())));
            self.head = Some(head);
        }
        if !answer.heads.is_empty() {
            self.report(fault, findings);
        }
        Ok(self.head.is_some())
    }

    /// Ends a check. The relay has `answered` for the first so many heads of other members.
    pub(crate) fn end_check(
        &mut self,
        tx: &mut Transaction,
        answered: usize,
        has_heard_of: impl Fn(AccountId) -> bool,
        findings: &mut Vec<Finding>,
    ) -> Result<(), Error> {
        let heard = std::mem::take(&mut self.state.heard);
        for (at, mut it) in heard.into_iter().enumerate() {
            let head = &it.head.0;
            let is_past = self.head().is_some_and(|own| head.era < own.era());
            let fault = if at >= answered && !it.patience.runs_out(tx.own_time(), 0) {
                self.state.heard.push(it);
                continue;
            } else if at >= answered {
                "has a head of the log of keys that the relay does not show"
            } else if !self.may_be_signed(head) {
                UNSIGNED
            } else if !is_past && !self.agrees_with(&tx.vault, head)? {
                "has been shown another log of keys than this device"
            } else {
                continue;
            };
            let detail = format!("{} {fault}", it.by);
            findings.push(Finding::Fault(Some(it.conversation), detail));
        }
        let state = &mut self.state;
        state.unexplained.retain(|it| !has_heard_of(*it));
        let owed = if !state.unexplained.is_empty() {
            findings.push(Finding::OwnKey);
            Some("the log of keys lists a key for this account that the relay does not explain")
        } else {
            (self.head.is_some() && !state.listed).then_some(UNLISTED)
        };
        match owed {
            None => state.patience = Patience::default(),
            Some(fault) if state.patience.runs_out(tx.own_time(), 0) => {
                self.report(Some(fault.into()), findings);
            }
            Some(_) => {}
        }
        self.state.checked_at = tx.now();
        self.save(&mut tx.vault);
        Ok(())
    }

    /// A head, and the keys that it lists for this device's name.
    fn check(
        &self,
        key: &[u8],
        audited: &wire::AuditedHead,
    ) -> Result<(Head, Vec<AccountId>), &'static str> {
        let (realm, name) = (&self.me.realm, self.me.certificate.name());
        let head = (audited.head.as_ref()).and_then(|it| Head::verify(realm, key, it).ok());
        let head = head.ok_or("a head of the log of keys is not signed")?;
        if (self.head()).is_some_and(|old| !head.follows(old) && head.era() <= old.era()) {
            return Err("the log of keys does not go on from what this device has been shown");
        }
        let own = (audited.own.as_ref()).and_then(|it| head.keys_of(realm, name, it).ok());
        Ok((
            head,
            own.ok_or("the log of keys does not show what it lists for this account")?,
        ))
    }

    /// What is wrong with a head's listing of this device's name.
    fn audit(&mut self, listed: &[AccountId]) -> Option<String> {
        let state = &mut self.state;
        let Some((account, later)) = listed.split_first() else {
            return state.listed.then(|| UNLISTED.into());
        };
        state.listed = true;
        if *account != self.me.certificate.account() {
            return Some("the log of keys lists another key under this account's name".into());
        }
        state.unexplained.retain(|it| !later.contains(it));
        state.unexplained.extend(later);
        state.unexplained.truncate(LISTED_KEYS);
        None
    }

    /// A head from before this device's first agrees. Its holder checks this device's in turn.
    fn agrees_with(&self, vault: &Vault, head: &wire::DirectoryHead) -> Result<bool, Error> {
        let Some(own) = self.head().filter(|own| own.era() == head.era) else {
            return Ok(false);
        };
        let hash: Hash = *Head::unverified(&self.me.realm, head.clone()).hash();
        let known = vault.get(&head_key(head.number))?;
        Ok(known.map_or(head.number < own.number(), |it| it.data == hash))
    }

    /// Tells of a fault unless it is the one that the user was last told of.
    fn report(&mut self, fault: Option<String>, findings: &mut Vec<Finding>) {
        if std::mem::replace(&mut self.state.fault, fault.clone()) != fault {
            findings.extend(fault.map(|it| Finding::Fault(None, it)));
        }
    }

    pub(crate) fn save(&self, vault: &mut Vault) {
        vault.save(Table::KeyLog.key(&[]), &self.state);
    }
}

/// What is said of a member whose head fails [`KeyLog::may_be_signed`].
pub(crate) const UNSIGNED: &str =
    "has a log of keys under another key than this device, or has made it up";
const UNLISTED: &str = "the log of keys leaves this account out";

fn head_key(at: u64) -> Key {
    Table::Heads.key(&[&number(at)])
}

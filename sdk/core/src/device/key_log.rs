//! When the device consults the log of keys, and what it does about the answers.

use sheaf_proto::{ACCOUNT_KEYS, Certificate, directory::Head, wire};

use super::state::Device;
use crate::{
    Call, Error, EventKind, Reply,
    key_log::{
        Finding, UNSIGNED,
        lookups::{self, Settled},
    },
    membership::Membership,
    session::Asked,
};

/// In a larger group only the inviter is looked up, since a proof costs more than a member's leaf.
const SMALL_GROUP: u32 = 32;
/// Names that are looked up at once. Any others wait for the regular checks.
const URGENT_NAMES: usize = 4;

impl Device {
    /// Has the trusted key of a name checked against the log, `soon` or else with the regular checks.
    pub(super) fn look_up_key(&mut self, name: &str, soon: bool) -> Result<(), Error> {
        let era = self.key_log.head().map(Head::era);
        if name != self.me.certificate.name()
            && lookups::queue(&mut self.tx.vault, name, era)?
            && soon
        {
            let urgent = self.session.key_log.urgent.get_or_insert_default();
            urgent.extend((urgent.len() < URGENT_NAMES).then(|| name.to_owned()));
        }
        Ok(())
    }

    pub(super) fn look_up_members(&mut self, membership: &Membership) -> Result<(), Error> {
        let public = membership.public();
        let mut names = public
            .names()
            .take_while(|_| public.tree().size() <= SMALL_GROUP);
        names.try_for_each(|(_, name)| self.look_up_key(name, false))
    }

    /// Has the relay asked how the key of this name has been replaced.
    pub(super) fn ask_for_history(&mut self, name: &str) {
        self.session.key_log.unexplained.insert(name.to_owned());
    }

    /// The head that a message to this group is to carry.
    pub(super) fn head_for(&self, membership: &Membership) -> Option<wire::DirectoryHead> {
        let is_news = |it: &&Head| Some((it.era(), it.number())) > membership.progress.head_shown;
        Some(self.key_log.head().filter(is_news)?.as_wire().clone())
    }

    pub(super) fn take_head(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        head: wire::DirectoryHead,
    ) -> Result<(), Error> {
        let progress = &mut membership.progress;
        if !self.key_log.may_be_signed(&head) {
            if !std::mem::replace(&mut progress.head_refused, true) {
                let detail = format!("{} {UNSIGNED}", by.name());
                self.record(membership, EventKind::RelayFault { detail });
            }
            return Ok(());
        } else if self.key_log.head().is_some() {
            progress.head_shown = progress.head_shown.max(Some((head.era, head.number)));
        }
        if (self.key_log).hear(&mut self.tx, head, (progress.conversation, by.name()))? {
            self.session.key_log.urgent.get_or_insert_default();
        }
        Ok(())
    }

    /// The lookup that is due, unless one is under way.
    pub(super) fn next_lookup(&mut self, now: u64) -> Result<Option<Call>, Error> {
        let lane = &mut self.session.key_log;
        if lane.asked.is_some() {
            return Ok(None);
        } else if let Some(name) = lane.unexplained.pop_first() {
            lane.asked = Some(Asked::History(name.clone()));
            return Ok(Some(Call::GetAccount(wire::GetAccountRequest { name })));
        }
        let names = match self.key_log.is_due(now) {
            true => (lane.urgent.take(), lookups::waiting(&self.tx.vault)?).1,
            false => match lane.urgent.take() {
                Some(names) => names,
                None => return Ok(None),
            },
        };
        let request = self.key_log.request(names);
        lane.asked = Some(Asked::Log(request.names.clone(), request.heard.len()));
        if self.session.relay.features & ACCOUNT_KEYS == 0 {
            return self.take_lookup(Reply::Done).map(|()| None);
        }
        Ok(Some(Call::LookUp(request)))
    }

    /// Anything but an answer confirms nothing, so a relay gains nothing by refusing.
    pub(super) fn take_lookup(&mut self, reply: Reply) -> Result<(), Error> {
        let (names, heard) = match (self.session.key_log.asked.take(), &reply) {
            (Some(Asked::Log(names, heard)), _) => (names, heard),
            (Some(Asked::History(name)), Reply::Account(listed)) => {
                return self
                    .take_listed_histories(&name, &listed.histories)
                    .map(drop);
            }
            _ => return Ok(()),
        };
        let (mut findings, mut proofs) = (Vec::new(), None);
        if let Reply::LookedUp(answer) = reply
            && self.key_log.follow(&mut self.tx, &answer, &mut findings)?
        {
            if answer.more && !answer.heads.is_empty() {
                self.key_log.save(&mut self.tx.vault);
                self.session.key_log.urgent = Some(names);
                return self.take_findings(findings);
            }
            proofs = Some(answer.names);
        }
        let answered = proofs.as_ref().map_or(0, |_| heard);
        let has_heard_of = |key| self.account.has_heard_of(key);
        (self.key_log).end_check(&mut self.tx, answered, has_heard_of, &mut findings)?;
        let mut proofs = proofs.into_iter().flatten();
        for name in names
            .iter()
            .filter(|_| self.key_log.exists())
            .collect::<Vec<_>>()
        {
            let (head, proof) = (self.key_log.head(), proofs.next());
            let listed = head
                .zip(proof)
                .and_then(|(head, it)| head.keys_of(&self.me.realm, name, &it).ok());
            let listed = (head.map_or(0, Head::era), &listed.unwrap_or_default()[..]);
            match lookups::settle(&mut self.tx, name, listed)? {
                Settled::Nothing => {}
                Settled::Unexplained => self.ask_for_history(name),
                Settled::Lost(account) => self.screen_everywhere(account)?,
            }
        }
        self.take_findings(findings)
    }

    fn take_findings(&mut self, findings: Vec<Finding>) -> Result<(), Error> {
        for finding in findings {
            let (only, event) = match finding {
                Finding::NewEra => {
                    for name in lookups::confirmed(&self.tx.vault)? {
                        self.look_up_key(&name, false)?;
                    }
                    for membership in self.conversations.memberships_where(Membership::is_member) {
                        self.look_up_members(&membership)?;
                    }
                    continue;
                }
                Finding::OwnKey => {
                    self.post_revocations();
                    continue;
                }
                Finding::Fault(only, detail) => {
                    tracing::warn!("the relay has cheated: {detail}");
                    (only, EventKind::RelayFault { detail })
                }
                Finding::Restored => (None, EventKind::KeyLogRestored),
            };
            // An own group shows no events.
            let only = only.filter(|it| !crate::is_own_group(*it));
            let is_told =
                |it: &Membership| it.is_member() && only.is_none_or(|id| id == it.conversation());
            for membership in self.conversations.memberships_where(is_told) {
                self.record(&membership, event.clone());
            }
        }
        Ok(())
    }
}

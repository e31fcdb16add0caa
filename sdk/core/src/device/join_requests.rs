//! The members' part in invite links: keeping the knocks that the log has, and letting their senders in.

use sheaf_proto::{
    Certificate, InviteLink, Knock, Name, PublicState,
    wire::{self, content::Kind},
};

use super::state::Device;
use crate::{
    AccountId, Error, EventKind, GroupId, JoinRequest,
    membership::Membership,
    outbox::Priority,
    records::{
        outbox::{Action, Addition},
        people::Knocker,
        wire::Wire,
    },
    store::{Key, Table},
};

/// The knocks that a device keeps for one group, which is more than a relay lets stand.
const KNOCKERS: usize = 1_024;

/// What an admin is asked.
impl Device {
    /// Who waits for approval, if this account is an admin. Oldest first.
    pub fn join_requests(&self, id: GroupId) -> Result<Vec<JoinRequest>, Error> {
        let membership = self.conversations.current(self.lead(id)?)?;
        let mut waiting = Vec::from_iter(self.awaiting_approval(membership));
        waiting.sort_by_key(|it| it.1.since);
        let describe = |(account, it): (AccountId, &Knocker)| JoinRequest {
            name: it.name.clone(),
            account,
            link: hex::encode(it.link),
        };
        Ok(waiting.into_iter().map(describe).collect())
    }

    /// Lets in an account that waits, or turns it down. It is given by its name or its id.
    pub fn answer_join_request(
        &mut self,
        id: GroupId,
        typed: &str,
        approve: bool,
    ) -> Result<(), Error> {
        let id = self.lead(id)?;
        // It takes the same rights as revoking the link.
        self.check_request(id, &Action::CloseLink([0; 32]))?;
        let mut membership = self.conversations.current(id)?.clone();
        let (account, name) = (typed.trim().parse().ok(), typed.parse::<Name>().ok());
        let is_meant = |it: &(AccountId, &Knocker)| {
            Some(it.0) == account || name.as_ref().is_some_and(|name| name.as_str() == it.1.name)
        };
        let Some((account, _)) = self.awaiting_approval(&membership).find(is_meant) else {
            let typed = String::from_iter(typed.chars().take(80));
            return Err(Error::Invalid(format!(
                "{typed:?} has not asked to join, or has had an answer"
            )));
        };
        if approve {
            return self.let_in(membership, account, true);
        }
        self.request(
            id,
            Action::send(self.tx.now(), Kind::Refusal(account.to_vec())),
        )?;
        self.drop_knock(&mut membership, account, true);
        self.save(membership);
        Ok(())
    }

    pub(super) fn awaiting_approval<'a>(
        &self,
        membership: &'a Membership,
    ) -> impl Iterator<Item = (AccountId, &'a Knocker)> + use<'a> {
        let (is_asked, now) = (self.approves_in(membership), self.tx.now());
        let waits = move |it: &InviteLink| is_asked && it.needs_approval && !it.has_expired(now);
        knockers(membership, waits)
    }

    fn approves_in(&self, membership: &Membership) -> bool {
        membership.is_member() && membership.public().is_admin(self.me.certificate.account())
    }
}

/// What the log says.
impl Device {
    pub(super) fn take_knock(&mut self, membership: &mut Membership, knock: &Knock) {
        let (by, now) = (knock.certificate(), self.tx.now());
        let Ok(&InviteLink { needs_approval, .. }) = knock.check(membership.public(), now) else {
            return;
        };
        if membership.is_superseded() || membership.progress.knockers.len() >= KNOCKERS {
            return;
        }
        let (name, link) = (by.name().to_owned(), *knock.link().as_bytes());
        self.tx
            .vault
            .save(key(membership, by.account()), &Wire(knock.to_wire()));
        let knocker = Knocker {
            name: name.clone(),
            link,
            since: now,
        };
        membership.progress.knockers.insert(by.account(), knocker);
        if needs_approval && self.approves_in(membership) {
            self.record(
                membership,
                EventKind::JoinRequested {
                    name,
                    waiting: true,
                },
            );
        }
    }

    pub(super) fn take_refusal_of(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        account: &[u8],
    ) {
        if let Ok(account) = AccountId::from_slice(account)
            && membership.public().is_admin(by.account())
        {
            let was_listed = self.awaiting_approval(membership).any(|it| it.0 == account);
            self.drop_knock(membership, account, was_listed);
        }
    }

    /// For a commit, which may have let some in, or closed their link.
    pub(super) fn drop_outdated_knocks(
        &mut self,
        membership: &mut Membership,
        before: &PublicState,
    ) {
        let public = membership.public().clone();
        for (account, it) in membership.progress.knockers.clone() {
            if public.is_member(account)
                || public.is_barred(account)
                || public.link(it.link.into()).is_none()
            {
                let waited = before
                    .link(it.link.into())
                    .is_some_and(|it| it.needs_approval);
                self.drop_knock(membership, account, waited && self.approves_in(membership));
            }
        }
    }

    fn drop_knock(&mut self, membership: &mut Membership, account: AccountId, tell: bool) {
        self.tx.vault.delete(key(membership, account));
        if let Some(Knocker { name, .. }) = membership
            .progress
            .knockers
            .remove(&account)
            .filter(|_| tell)
        {
            self.record(
                membership,
                EventKind::JoinRequested {
                    name,
                    waiting: false,
                },
            );
        }
    }
}

/// Letting somebody in.
impl Device {
    /// Who has waited longest of those that need no approval, and since when. The welcome must have
    /// the link's voucher, so a device that lacks the profile leaves this to others.
    pub(super) fn next_knocker(&self, membership: &Membership) -> Option<(AccountId, u64)> {
        let waiting = knockers(membership, |it| !it.needs_approval).map(|it| (it.0, it.1.since));
        waiting
            .min_by_key(|it| it.1)
            .filter(|_| self.pinned(membership).is_some())
    }

    /// Queues the add of an account that has knocked. Somebody waits for that if it is `approved`.
    pub(super) fn let_in(
        &mut self,
        mut membership: Membership,
        account: AccountId,
        approved: bool,
    ) -> Result<(), Error> {
        let knock: Option<Wire<wire::Knock>> = self.tx.vault.load(&key(&membership, account))?;
        let name = membership
            .progress
            .knockers
            .get(&account)
            .map(|it| it.name.clone());
        if let Some((knock, name)) = knock.zip(name) {
            let addition = Addition {
                knock: Some(Box::new(knock)),
                again: !approved,
                ..Addition::of_accounts(vec![name])
            };
            let priority = if approved {
                Priority::Ordinary
            } else {
                Priority::Urgent
            };
            self.enqueue(membership.conversation(), priority, Action::Add(addition));
        }
        self.drop_knock(&mut membership, account, approved);
        self.save(membership);
        Ok(())
    }

    /// The knock, if this device's next commit can admit it.
    pub(super) fn admissible(&self, public: &PublicState, knock: &wire::Knock) -> Option<Knock> {
        let knock = Knock::verify(public.realm(), public.group(), knock).ok()?;
        let (own, time) = (
            self.me.certificate.account(),
            self.tx.now().max(public.time()),
        );
        Knock::admissible(public, own, time, [&knock])
            .pop()
            .cloned()
    }
}

fn knockers(
    membership: &Membership,
    wanted: impl Fn(&InviteLink) -> bool,
) -> impl Iterator<Item = (AccountId, &Knocker)> {
    let all = membership
        .progress
        .knockers
        .iter()
        .map(|(account, it)| (*account, it));
    all.filter(move |it| {
        membership
            .public()
            .link(it.1.link.into())
            .is_some_and(&wanted)
    })
}

fn key(membership: &Membership, account: AccountId) -> Key {
    Table::JoinRequests.key(&[membership.conversation().as_bytes(), account.as_bytes()])
}

//! The members' part in invite links: keeping the knocks that the log has, and letting their senders in.

use sheaf_proto::{
    Certificate, InviteLink, Knock, LinkId, Name, PublicState,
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
/// Seconds before the second try at letting an account in. Each later wait is four times as long.
const RETRY: u64 = 60;

/// When a device is to let an account in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    /// The account has waited since then.
    First(u64),
    /// An earlier try has brought no commit, and the next is due then.
    Again(u64),
}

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
        if approve && self.pinned(&membership).is_none() {
            return Err(Error::Invalid("this device has yet to be sent the group's settings; try again once another member has been online".into()));
        } else if approve {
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
        knockers(membership, now, waits)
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
        let lapsed = membership
            .progress
            .knockers
            .iter()
            .filter(|it| it.1.expires <= now);
        for account in Vec::from_iter(lapsed.map(|it| *it.0)) {
            self.drop_knock(membership, account, false);
        }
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
            expires: knock.package().expires(),
            tries: 0,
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
    /// Whose turn it is of those that need no approval, and from when. The welcome must have the link's
    /// voucher, so a device that lacks the profile leaves this to others.
    pub(super) fn next_knocker(
        &self,
        membership: &Membership,
        now: u64,
    ) -> Option<(AccountId, Turn)> {
        let waiting = knockers(membership, now, |it| !it.needs_approval);
        let waiting = waiting.filter(|it| !self.is_closing(membership, it.1.link.into()));
        let turn = |it: &Knocker| match it.tries {
            0 => Turn::First(it.since),
            tries => Turn::Again(it.since.saturating_add(RETRY << (2 * (tries - 1).min(16)))),
        };
        let next = waiting
            .map(|(account, it)| (account, turn(it)))
            .min_by_key(|it| it.1);
        next.filter(|_| self.pinned(membership).is_some())
    }

    /// Whether the user has revoked a link, although the log has yet to say so.
    fn is_closing(&self, membership: &Membership, link: LinkId) -> bool {
        let closes = |it: &Action| matches!(it, Action::CloseLink(it) if it == link.as_bytes());
        self.outbox
            .find(membership.conversation(), closes)
            .is_some()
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
        // It stays until a commit has admitted it, since the add can fail.
        if let Some(knocker) = membership
            .progress
            .knockers
            .get_mut(&account)
            .filter(|_| !approved)
        {
            (knocker.since, knocker.tries) = (self.tx.now(), knocker.tries.saturating_add(1));
        }
        self.save(membership);
        Ok(())
    }

    /// The knock, if this device's next commit can admit it.
    pub(super) fn admissible(&self, membership: &Membership, addition: &Addition) -> Option<Knock> {
        let (public, own) = (membership.public(), self.me.certificate.account());
        let knock =
            Knock::verify(public.realm(), public.group(), &addition.knock.as_ref()?.0).ok()?;
        if addition.again && self.is_closing(membership, knock.link()) {
            return None;
        }
        Knock::admissible(public, own, self.tx.now().max(public.time()), [&knock])
            .pop()
            .cloned()
    }
}

fn knockers(
    membership: &Membership,
    now: u64,
    wanted: impl Fn(&InviteLink) -> bool,
) -> impl Iterator<Item = (AccountId, &Knocker)> {
    let all = membership
        .progress
        .knockers
        .iter()
        .map(|(account, it)| (*account, it));
    all.filter(move |it| {
        now < it.1.expires
            && membership
                .public()
                .link(it.1.link.into())
                .is_some_and(&wanted)
    })
}

fn key(membership: &Membership, account: AccountId) -> Key {
    Table::JoinRequests.key(&[membership.conversation().as_bytes(), account.as_bytes()])
}

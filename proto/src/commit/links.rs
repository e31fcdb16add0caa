//! What a commit does to a group's invite links.

use std::collections::{BTreeMap, BTreeSet};

use super::operations::{Changes, roles_mut};
use crate::{
    identity::Certificate,
    ids::{AccountId, LinkId},
    limits,
    state::{InviteLink, Links, PublicState},
    violation::{Violation, ensure},
    wire,
};

/// The authorised operations on links.
#[derive(Default)]
pub(super) struct Plan {
    opened: BTreeMap<LinkId, InviteLink>,
    closed: BTreeSet<LinkId>,
    to_bar: BTreeSet<AccountId>,
    pub(super) admissions: Admissions,
}

/// The accounts that one commit admits.
#[derive(Default)]
pub(crate) struct Admissions {
    pub(super) accounts: BTreeMap<AccountId, LinkId>,
    uses: BTreeMap<LinkId, u32>,
}

impl Admissions {
    /// Takes a use of a link for `account`, in a commit of the account `by`. A refusal changes
    /// nothing.
    pub(crate) fn take(
        &mut self,
        state: &PublicState,
        (id, account): (LinkId, AccountId),
        by: AccountId,
        time: u64,
    ) -> Result<(), Violation> {
        let link = state.link_for(id, account, time)?;
        let may = !link.needs_approval || state.is_admin(by);
        ensure(may, Violation::NotAdmin)?;
        let is_first = !self.accounts.contains_key(&account);
        ensure(is_first, Violation::AlreadyMember)?;
        let used = self.uses.entry(id).or_default();
        ensure(link.uses.is_none_or(|it| *used < it), Violation::LinkUsedUp)?;
        *used += 1;
        self.accounts.insert(account, id);
        Ok(())
    }
}

impl Plan {
    pub(super) fn open(
        &mut self,
        state: &PublicState,
        opener: AccountId,
        opening: &wire::LinkOpening,
    ) -> Result<(), Violation> {
        let id = LinkId::from_slice(&opening.id)?;
        let has_uses = opening.uses != Some(0);
        ensure(has_uses, Violation::Malformed("number of a link's uses"))?;
        let link = InviteLink {
            opener,
            expires: opening.expires,
            uses: opening.uses,
            needs_approval: opening.needs_approval,
        };
        let is_new = state.link(id).is_none() && self.opened.insert(id, link).is_none();
        ensure(is_new, Violation::LinkOpen)?;
        self.to_bar.extend(Links::parse_barred(&opening.bar)?);
        Ok(())
    }

    pub(super) fn close(&mut self, state: &PublicState, id: &[u8]) -> Result<(), Violation> {
        let id = LinkId::from_slice(id)?;
        ensure(state.link(id).is_some(), Violation::UnknownLink)?;
        self.closed.insert(id);
        Ok(())
    }

    /// Updates both lists, once the commit has settled who is a member and who an admin.
    pub(super) fn settle(
        &self,
        before: &PublicState,
        next: &mut PublicState,
        sender: &Certificate,
        changes: &Changes,
    ) -> Result<(), Violation> {
        let old = &before.roles.additions.links;
        let mut links = old.clone();
        links.open.extend(&self.opened);
        links.open.retain(|id, link| {
            let used = self.admissions.uses.get(id).unwrap_or(&0);
            link.uses = link.uses.map(|it| it.saturating_sub(*used));
            !self.closed.contains(id) && next.keeps(link)
        });
        Violation::check_limit(links.open.len(), limits::LINKS, "invite links")?;
        let outsiders = self.to_bar.iter().filter(|it| !next.is_member(**it));
        links.barred.extend(outsiders.chain(&changes.expelled));
        if before.is_admin(sender.account()) {
            // Adding a member's further device is no decision about the account.
            let added = changes.added.iter().map(|it| it.certificate.account());
            for account in added.filter(|it| !before.is_member(*it)) {
                links.barred.remove(&account);
            }
        }
        // A removal must never fail for want of room, nor let the account back in.
        if links.open.is_empty() || links.barred.len() > limits::BARRED_ACCOUNTS {
            links = Links::default();
        }
        if links != *old {
            roles_mut(next).additions.links = links;
        }
        Ok(())
    }
}

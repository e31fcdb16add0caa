//! A group's invite links, and the accounts that they do not admit.

use std::collections::{BTreeMap, BTreeSet};

use super::public::PublicState;
use crate::{
    ids::{AccountId, LinkId},
    limits,
    realm::{Encoder, INVITE_LINKS},
    violation::{Violation, ensure},
    wire,
};

/// The terms of an open invite link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InviteLink {
    /// The admin that opened it.
    pub opener: AccountId,
    /// From when it admits nobody, or 0 for never.
    pub expires: u64,
    /// How many more accounts it admits, if that has a limit.
    pub uses: Option<u32>,
    /// Whether only an admin may commit its admissions.
    pub needs_approval: bool,
}

impl InviteLink {
    /// Whether it has expired at `time`. It stays listed until the next commit.
    pub fn has_expired(&self, time: u64) -> bool {
        (1..=time).contains(&self.expires)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Links {
    pub(crate) open: BTreeMap<LinkId, InviteLink>,
    /// Empty unless a link is open.
    pub(crate) barred: BTreeSet<AccountId>,
}

impl Links {
    pub(super) fn parse(wire: &wire::Roles) -> Result<Self, Violation> {
        Violation::check_limit(wire.links.len(), limits::LINKS, "invite links")?;
        let open = wire.links.iter().map(|it| {
            let link = InviteLink {
                opener: AccountId::from_slice(&it.opener)?,
                expires: it.expires,
                uses: it.uses,
                needs_approval: it.needs_approval,
            };
            Ok((LinkId::from_slice(&it.id)?, link))
        });
        Ok(Self {
            open: open.collect::<Result<_, Violation>>()?,
            barred: Self::parse_barred(&wire.barred)?,
        })
    }

    pub(crate) fn parse_barred(ids: &[Vec<u8>]) -> Result<BTreeSet<AccountId>, Violation> {
        Violation::check_limit(ids.len(), limits::BARRED_ACCOUNTS, "barred accounts")?;
        ids.iter().map(|it| AccountId::from_slice(it)).collect()
    }

    /// Roles that have only these fields.
    pub(super) fn to_wire(&self) -> wire::Roles {
        let links = self.open.iter().map(|(id, it)| wire::InviteLink {
            id: id.to_vec(),
            expires: it.expires,
            uses: it.uses,
            needs_approval: it.needs_approval,
            opener: it.opener.to_vec(),
        });
        wire::Roles {
            links: links.collect(),
            barred: self.barred.iter().map(|it| it.to_vec()).collect(),
            ..Default::default()
        }
    }

    /// It adds nothing if both lists are empty, and so must come last.
    pub(super) fn encode(&self, mut encoder: Encoder) -> Encoder {
        if *self == Self::default() {
            return encoder;
        }
        encoder = encoder.number(self.open.len() as u64);
        for (id, it) in &self.open {
            encoder = encoder.array(id.as_bytes()).array(it.opener.as_bytes());
            encoder = encoder.number(it.expires).number(it.uses.is_some());
            encoder = (encoder.number(it.uses.unwrap_or(0))).number(it.needs_approval);
        }
        (self.barred.iter()).fold(encoder, |encoder, it| encoder.array(it.as_bytes()))
    }
}

impl PublicState {
    /// The invite links that were open at the last commit.
    pub fn links(&self) -> impl Iterator<Item = (LinkId, &InviteLink)> {
        (self.roles.additions.links.open.iter()).map(|(id, link)| (*id, link))
    }

    /// One of [`Self::links`].
    pub fn link(&self, id: LinkId) -> Option<&InviteLink> {
        self.roles.additions.links.open.get(&id)
    }

    /// Whether no link admits `account`, since an admin has removed it.
    pub fn is_barred(&self, account: AccountId) -> bool {
        self.roles.additions.links.barred.contains(&account)
    }

    /// Applies the rules L2, L3, L5 and L6 to an admission at `time`, and gives its link.
    pub(crate) fn link_for(
        &self,
        id: LinkId,
        account: AccountId,
        time: u64,
    ) -> Result<&InviteLink, Violation> {
        let link = self.link(id).ok_or(Violation::UnknownLink)?;
        ensure(!link.has_expired(time), Violation::LinkExpired)?;
        ensure(!self.is_member(account), Violation::AlreadyMember)?;
        ensure(!self.is_barred(account), Violation::Barred)?;
        Ok(link)
    }

    /// Whether a commit that leads to this state keeps `link`.
    pub(crate) fn keeps(&self, link: &InviteLink) -> bool {
        link.uses != Some(0) && !link.has_expired(self.time) && self.is_admin(link.opener)
    }

    /// Applies rule S11.
    pub(crate) fn check_links(&self) -> Result<(), Violation> {
        let Links { open, barred } = &self.roles.additions.links;
        let possible = match open.is_empty() {
            true => barred.is_empty(),
            false => self.has(INVITE_LINKS) && open.values().all(|it| self.keeps(it)),
        };
        ensure(possible, Violation::Links)
    }
}

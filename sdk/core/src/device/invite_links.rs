//! An admin's part in invite links: making, listing and revoking them.

use sheaf_crypto::Secret;
use sheaf_proto::{
    INVITE_LINKS, LinkId, PROFILES, limits, text,
    wire::{self, choice, operation::Kind},
};

use super::state::Device;
use crate::{
    Error, GroupId, InviteLink, LinkTerms, check_limit, choices,
    clock::DAY,
    invite_link::{LinkUrl, voucher_hash},
    membership::Membership,
    records::{outbox::Action, wire::Wire},
    recovery::departures,
};

/// Seconds after which a link can expire at most.
const LONGEST: u64 = 3_660 * DAY;

impl Device {
    /// Queues the commit that opens a new link.
    pub fn create_link(&mut self, id: GroupId, terms: LinkTerms) -> Result<InviteLink, Error> {
        if terms.expires_after > LONGEST {
            return Err(Error::Limit(
                "a link can expire after at most 10 years, or else never".into(),
            ));
        }
        let id = self.lead(id)?;
        let (membership, own) = (self.conversations.current(id)?, self.me.certificate.clone());
        let queued = self
            .outbox
            .others(id)
            .filter(|it| matches!(it.1.action, Action::OpenLink { .. }));
        check_limit(
            self.links(id)?.len() + queued.count() + 1,
            limits::LINKS,
            "invite links",
        )?;
        let (group, rng) = (membership.id(), &mut self.tx.env.rng);
        let (seed, secret) = (Secret::random(rng), Secret::random(rng).expose().to_vec());
        let url = LinkUrl {
            group,
            admin: own.account(),
            seed,
            voucher: voucher_hash(&secret),
        };
        let (link, now) = (url.id(&self.me.realm), self.tx.now());
        let opened = sheaf_proto::InviteLink {
            opener: own.account(),
            expires: if terms.expires_after > 0 {
                now.saturating_add(terms.expires_after)
            } else {
                0
            },
            uses: Some(terms.uses).filter(|it| *it > 0),
            needs_approval: terms.needs_approval,
        };
        let opening = Wire(wire::LinkOpening {
            id: link.to_vec(),
            expires: opened.expires,
            uses: opened.uses,
            needs_approval: opened.needs_approval,
            bar: Vec::new(),
        });
        let voucher = Wire(wire::Voucher {
            link: link.to_vec(),
            secret,
        });
        self.request(
            id,
            Action::OpenLink {
                group,
                opening,
                voucher,
            },
        )?;
        self.choose(
            &link.to_string(),
            choice::Kind::Link(url.text(&self.me.realm)),
        )?;
        self.describe_link(link, &opened, own.name())
    }

    /// The links that still let somebody in.
    pub fn links(&self, id: GroupId) -> Result<Vec<InviteLink>, Error> {
        let membership = self.conversations.current(self.lead(id)?)?;
        let (public, now) = (membership.public(), self.tx.now());
        let open = public
            .links()
            .filter(|it| membership.is_member() && !it.1.has_expired(now));
        open.map(|(id, it)| {
            self.describe_link(id, it, public.name_of(it.opener).unwrap_or_default())
        })
        .collect()
    }

    /// Queues the commit that closes a link, which is given by its id or its URL.
    pub fn revoke_link(&mut self, id: GroupId, typed: &str) -> Result<(), Error> {
        let (id, realm) = (self.lead(id)?, &self.me.realm);
        let link: LinkId = match text::bare(typed).parse() {
            Ok(link) => link,
            Err(_) => LinkUrl::parse(realm, typed)?.id(realm),
        };
        let action = Action::CloseLink(*link.as_bytes());
        self.check_request(id, &action)?;
        let opens = |it: &Action| matches!(it, Action::OpenLink { opening, .. } if opening.0.id == link.to_vec());
        if self
            .conversations
            .current(id)?
            .public()
            .link(link)
            .is_none()
            && self.outbox.find(id, opens).is_none()
        {
            return Err(Error::Invalid(
                "the group has no such link; it may have ended already".into(),
            ));
        }
        self.request(id, action)
    }

    /// The operations that open a link, and put its voucher in the profile. `features` are those that
    /// the commit leaves on.
    pub(super) fn open_link(
        &mut self,
        membership: &Membership,
        features: u64,
        (group, opening, voucher): (GroupId, &wire::LinkOpening, &wire::Voucher),
    ) -> Result<Vec<Kind>, Error> {
        let (public, needed) = (membership.public(), INVITE_LINKS | PROFILES);
        if features & needed != needed {
            let problem = "a group can have an invite link only once its relay and all its devices are upgraded";
            return Err(Error::Incompatible(problem.into()));
        } else if group != membership.id() {
            let problem = "the group has moved to a successor meanwhile; make another link";
            return Err(Error::Invalid(problem.into()));
        } else if public.links().any(|it| it.0.to_vec() == opening.id) {
            return Ok(Vec::new());
        }
        let removed = departures::expelled(&self.tx.vault, membership.conversation())?;
        let bar = removed
            .into_iter()
            .filter(|it| !public.is_barred(*it))
            .map(|it| it.to_vec());
        let opening = wire::LinkOpening {
            bar: bar.collect(),
            ..opening.clone()
        };
        let profile =
            self.pin_update(membership, &wire::Update::default(), Some(voucher.clone()))?;
        Ok(vec![profile, Kind::OpenLink(opening)])
    }

    fn describe_link(
        &self,
        id: LinkId,
        link: &sheaf_proto::InviteLink,
        by: &str,
    ) -> Result<InviteLink, Error> {
        let kept = choices::get(
            &self.tx.vault,
            &id.to_string(),
            &choice::Kind::Link(String::new()),
        )?;
        Ok(InviteLink {
            id: id.to_string(),
            url: match kept.and_then(|it| it.kind) {
                Some(choice::Kind::Link(url)) => Some(url),
                _ => None,
            },
            by: by.to_owned(),
            expires: Some(link.expires).filter(|it| *it > 0),
            uses_left: link.uses,
            needs_approval: link.needs_approval,
        })
    }
}

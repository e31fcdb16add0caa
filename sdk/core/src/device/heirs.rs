//! Carrying on when a group's admins cannot: by the heir that one of them has named, or in a new group.

use std::collections::BTreeSet;

use sheaf_proto::{Name, Request};

use super::state::Device;
use crate::{
    Error, GroupId, Status, clock::WEEK, membership::Membership, outbox::Priority,
    records::conversation::Settings,
};

impl Device {
    /// Whether this account is the heir, and every admin is deleted or has no leaf. The relay can make
    /// it seem so, but the heir has an admin's signature whenever it acts.
    pub(super) fn must_inherit(&self, membership: &Membership) -> bool {
        let public = membership.public();
        let can_act =
            |it| public.is_admin(it) && !membership.requests.contains(&Request::Deleted(it));
        public.heir() == Some(self.me.certificate.account())
            && !public
                .tree()
                .leaves()
                .any(|it| can_act(it.certificate().account()))
    }

    /// When this device founds the successor that no admin has, if its account is the heir.
    pub(super) fn heir_succeeds_at(&self, membership: &Membership) -> u64 {
        let is_heir = membership.public().heir() == Some(self.me.certificate.account());
        let since = membership.progress.rolled_back_at.filter(|_| is_heir);
        since.map_or(u64::MAX, |it| it.saturating_add(WEEK))
    }

    /// Founds a new group with the settings and the members of another. It claims nothing of the old
    /// one, so it is a request for each of them. Texts that cannot be sent there move with it.
    pub fn refound(&mut self, id: GroupId) -> Result<GroupId, Error> {
        let id = self.lead(id)?;
        let old = self.conversations.current(id)?.clone();
        let (settings, status) = (
            self.conversations.get(id)?.settings.clone(),
            self.conversations.status(&old),
        );
        if !old.is_member() || status == Status::Declined {
            return Err(Error::Inactive(status));
        }
        let Some(settings) = settings.filter(|it| it.peer.is_none()) else {
            let problem = "only a group with a title can be founded anew";
            return Err(Error::Invalid(problem.into()));
        };
        let mut gone = BTreeSet::from_iter(old.requests.iter().filter_map(Request::leaver));
        gone.extend(
            self.outbox
                .others(id)
                .filter_map(|it| it.1.action.removes())
                .flatten(),
        );
        gone.insert(self.me.certificate.account());
        let members = old
            .public()
            .names()
            .filter(|it| !gone.contains(&it.0) && !old.is_blocked_by(it.0));
        let names = BTreeSet::<Name>::from_iter(members.flat_map(|it| it.1.parse()));
        let mut settings = Settings {
            revision: 0,
            ..settings
        };
        settings.extras.0.vouchers.clear();
        let new = self.begin_conversation(settings, &Vec::from_iter(names), None)?;

        let stuck = self.outbox.iter(id).filter(|_| old.is_stranded());
        let texts = stuck.filter(|it| it.1.action.post().is_some_and(|it| it.attachment.is_none()));
        for place in Vec::from_iter(texts.map(|it| it.0)) {
            if let Some(intent) = self.outbox.take(&mut self.tx, id, place) {
                (self.outbox).push(&mut self.tx, new, Priority::Ordinary, intent.action);
            }
        }
        Ok(new)
    }
}

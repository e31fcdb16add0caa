//! Agreeing on a conversation's settings.
//!
//! An *update* changes some settings, and all members apply updates in the log's order. A *profile*
//! restates them all for a device that may have missed some. It counts the updates behind it, so
//! that it never undoes one that it raced with. An empty profile asks for one.

use sheaf_proto::{Certificate, wire};

use super::state::Device;
use crate::{
    Error, EventKind, GroupId,
    clock::HOUR,
    conversations::check_update,
    membership::Membership,
    outbox::Priority,
    records::{conversation::Settings, outbox::Action},
};

impl Device {
    pub(super) fn profile_of(&self, id: GroupId) -> Result<Option<wire::Profile>, Error> {
        let settings = self.conversations.get(id)?.settings.clone();
        Ok(settings.map(|it| it.into_profile(self.me.certificate.name())))
    }

    pub(super) fn check_updater(
        &self,
        membership: &Membership,
        by: &Certificate,
        update: &wire::Update,
    ) -> Result<(), Error> {
        match self.conversations.peer(membership.conversation()) {
            Some(_) if update.title.is_some() || update.description.is_some() => Err(
                Error::Invalid("a direct conversation has no title or description".into()),
            ),
            _ if membership.public().is_admin(by.account()) => Ok(()),
            _ => Err(Error::NotAdmin),
        }
    }

    pub(super) fn take_update(
        &mut self,
        membership: &Membership,
        by: &Certificate,
        update: wire::Update,
    ) -> Result<Option<EventKind>, Error> {
        let id = membership.conversation();
        let valid = check_update(&update).and(self.check_updater(membership, by, &update));
        let known = self.conversations.get(id)?.settings.clone();
        let Some(mut settings) = known.filter(|_| valid.is_ok() && !membership.is_superseded())
        else {
            return Ok(None);
        };
        settings.revision = settings.revision.saturating_add(1);
        Ok(self.replace_settings(id, by, settings.with(update)))
    }

    pub(super) fn take_profile(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        profile: wire::Profile,
    ) -> Result<Option<EventKind>, Error> {
        let id = membership.conversation();
        if profile == wire::Profile::default() {
            membership.progress.profile_owed = true;
            if self.conversations.get(id)?.settings.is_some() {
                self.offer_profile(membership, by);
            }
            return Ok(None);
        }
        let parsed = Settings::from_profile(profile, self.me.certificate.name(), by.name());
        let Some(settings) = parsed.filter(|_| !membership.is_superseded()) else {
            return Ok(None);
        };
        let (conversation, own) = (self.conversations.get(id)?, self.me.certificate.clone());
        let by_admin = membership.public().is_admin(by.account());
        let by_inviter = conversation.invited_by.as_deref() == Some(by.name());
        let Some(known) = conversation.settings.clone() else {
            // The only admin has to take it from an ordinary member.
            let stand_in = membership.public().is_admin(own.account()) && settings.peer.is_none();
            if !(by_admin || by_inviter || stand_in) {
                return Ok(None);
            }
            let news = self.replace_settings(id, by, settings);
            // Others who wait for it take it only from an admin.
            if std::mem::take(&mut membership.progress.profile_owed) && stand_in && !by_admin {
                self.queue_once(membership, Action::SendProfile);
            }
            let public = membership.public().clone();
            let outsiders =
                Vec::from_iter(public.tree().leaves().filter(|it| self.is_outsider(id, it)));
            self.screen(membership, outsiders, false)?;
            return Ok(news);
        };
        // An inviter chose the first profile anyway, but is not to keep that power.
        let entitled =
            by_admin || by_inviter && self.tx.now().abs_diff(membership.progress.joined_at) < HOUR;
        if by.device() == own.device() && settings.revision < known.revision {
            // An update overtook it, so those who needed it have ignored it.
            self.queue_once(membership, Action::SendProfile);
        } else if by_admin && settings == known {
            // Somebody else has answered the repair.
            membership.progress.profile_owed = false;
            self.outbox
                .drop_unsent(&mut self.tx, id, |it| matches!(it, Action::SendProfile));
        }
        let newer = entitled && settings.revision > known.revision && settings.peer == known.peer;
        Ok(newer
            .then(|| self.replace_settings(id, by, settings))
            .flatten())
    }

    /// For a device that has repaired or asked. Admins send it the profile. If it is an admin's, who
    /// may be the only one, the first other leaf does too. One that lacks the profile asks in turn.
    pub(super) fn offer_profile(&mut self, membership: &Membership, to: &Certificate) {
        let (public, own) = (membership.public(), &self.me.certificate);
        let mut members = public.tree().leaves().map(|leaf| leaf.certificate());
        let own_turn = public.is_admin(own.account())
            || public.is_admin(to.account()) && members.find(|it| *it != to) == Some(own);
        if own_turn
            || self
                .conversations
                .get(membership.conversation())
                .is_ok_and(|it| it.settings.is_none())
        {
            self.queue_once(membership, Action::SendProfile);
        }
    }

    /// Queues [`Action::SendProfile`] or [`Action::AskProfile`], unless one is waiting to be sent.
    pub(super) fn queue_once(&mut self, membership: &Membership, action: Action) {
        let (id, kind) = (membership.conversation(), std::mem::discriminant(&action));
        let waiting = self
            .outbox
            .others(id)
            .any(|(_, it)| it.is_unsent() && std::mem::discriminant(&it.action) == kind);
        if membership.is_member() && !waiting {
            self.enqueue(id, Priority::Ordinary, action);
        }
    }

    /// Returns what has changed, if anything.
    pub(super) fn replace_settings(
        &mut self,
        id: GroupId,
        by: &Certificate,
        new: Settings,
    ) -> Option<EventKind> {
        let mut old = Settings::default();
        self.edit_conversation(id, |it| {
            old = it.settings.replace(new.clone()).unwrap_or_default()
        });
        old.update_to(new).map(|update| EventKind::Updated {
            by: by.name().to_owned(),
            title: update.title,
            description: update.description,
            disappear_after: update.lifetime,
        })
    }
}

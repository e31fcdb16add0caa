//! Agreeing on a conversation's settings.
//!
//! An *update* changes some settings, and all members apply updates in the log's order. A *profile*
//! restates them all for a device that may have missed some. It counts the updates behind it, so
//! that it never undoes one that it raced with. An empty profile asks for one. Where a group can, it
//! does better than that by [pinning](super::pinning).

use sheaf_proto::{Certificate, wire};

use super::state::Device;
use crate::{
    Error, EventKind, GroupId,
    clock::HOUR,
    conversations::check_update,
    membership::Membership,
    outbox::Priority,
    records::{
        conversation::{Pinned, Settings},
        outbox::Action,
    },
};

impl Device {
    pub(super) fn profile_of(
        &self,
        membership: &Membership,
    ) -> Result<Option<wire::Profile>, Error> {
        let settings = self
            .conversations
            .get(membership.conversation())?
            .settings
            .clone();
        Ok(match self.pinned(membership) {
            Some(it) if Some(&it.settings) == settings.as_ref() => Some(it.clone().into_profile()),
            _ => settings.map(|it| it.into_profile(self.me.certificate.name())),
        })
    }

    pub(super) fn check_updater(
        &self,
        membership: &Membership,
        by: &Certificate,
        update: &wire::Update,
    ) -> Result<(), Error> {
        let known = self.conversations.get(membership.conversation())?;
        match known.peer() {
            Some(_) if update.title.is_some() || update.description.is_some() => Err(
                Error::Invalid("a direct conversation has no title or description".into()),
            ),
            Some(_) if update.image.is_some() || update.shares_history.is_some() => Err(
                Error::Invalid("a direct conversation has no image and no joiners".into()),
            ),
            _ if membership.public().is_admin(by.account()) => {
                let settings = known.settings.clone().unwrap_or_default();
                settings.updated(update.clone()).map(drop)
            }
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
        let counts = !membership.is_superseded() && !self.commits_updates(membership);
        let Some(mut settings) = known.filter(|_| valid.is_ok() && counts) else {
            return Ok(None);
        };
        settings.revision = settings.revision.saturating_add(1);
        Ok(self.replace_settings(id, by, settings.updated(update)?))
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
                self.second_profile(membership, by);
            }
            return Ok(None);
        }
        let proven = Pinned::proven_by(&profile, membership.public());
        let parsed = Settings::from_profile(profile, self.me.certificate.name(), by.name());
        let Some(settings) = parsed.filter(|_| !membership.is_superseded()) else {
            return Ok(None);
        };
        if membership.public().profile().is_some() && self.commits_updates(membership) {
            if proven.is_none() {
                return Ok(None);
            }
            self.edit_conversation(id, |it| it.pinned = proven);
            self.note_answered(membership);
            return Ok(self.replace_settings(id, by, settings));
        }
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
            self.note_answered(membership);
        }
        // Version 1 passes a profile on without its extras.
        let completes = by_admin
            && known.extras == Default::default()
            && Settings {
                extras: known.extras.clone(),
                ..settings.clone()
            } == known;
        let is_newer = settings.revision > known.revision || completes;
        Ok((entitled && is_newer && settings.peer == known.peer)
            .then(|| self.replace_settings(id, by, settings))
            .flatten())
    }

    /// Somebody has sent the profile that this device was about to.
    fn note_answered(&mut self, membership: &mut Membership) {
        membership.progress.profile_owed = false;
        let is_answer = |it: &Action| matches!(it, Action::SendProfile);
        (self.outbox).drop_unsent(&mut self.tx, membership.conversation(), is_answer);
    }

    /// For a device that has repaired or asked. Admins send it the profile. If it is an admin's, who
    /// may be the only one, the first other leaf does too. One that lacks the profile asks in turn.
    pub(super) fn offer_profile(&mut self, membership: &Membership, to: &Certificate) {
        let (public, own) = (membership.public(), &self.me.certificate);
        let mut members = public.tree().leaves().map(|leaf| leaf.certificate());
        // An admin that has pinned a false profile for a joiner need not show it to the others.
        let is_joiner = (membership.group.leaf()).is_some_and(|it| it.joined() == public.epoch())
            && self.pinned(membership).is_some()
            && to != own;
        let own_turn = public.is_admin(own.account())
            || is_joiner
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

    /// The first member that is no admin answers a request too, since its answer proves itself.
    fn second_profile(&mut self, membership: &Membership, to: &Certificate) {
        let public = membership.public();
        let mut members = public.tree().leaves().map(|leaf| leaf.certificate());
        let first = members.find(|it| *it != to && !public.is_admin(it.account()));
        if first == Some(&self.me.certificate) && self.pinned(membership).is_some() {
            self.queue_once(membership, Action::SendProfile);
        }
    }

    /// Queues an action that is about the profile, unless one of its kind is waiting to be sent.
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
        if let Some(image) =
            (old.extras.0.image.as_ref()).filter(|it| new.extras.0.image.as_ref() != Some(it))
        {
            self.drop_image(Some(id), image);
        }
        old.update_to(new).map(|update| EventKind::Updated {
            by: by.name().to_owned(),
            title: update.title,
            description: update.description,
            disappear_after: update.lifetime,
            image: update.image.is_some(),
            state: update.state.into_keys().collect(),
            shares_history: update.shares_history,
        })
    }
}

//! A conversation's title, description and disappearing time, and whether it is a direct one.
//!
//! An *update* changes some fields, and all members apply updates in the log's order. A *profile*
//! restates them all for a device that may have missed some. It counts the updates behind it, so
//! that it never undoes one that it raced with. An empty profile asks for one.

use serde::{Deserialize, Serialize};
use sheaf_proto::{
    Certificate, Name, limits,
    wire::{self, content::Kind},
};

use super::{
    Action, Conversation, DAY, Device, HOUR,
    outgoing::outbox::{Intent, ORDINARY},
    seat::{Seat, Standing},
};
use crate::{Error, EventKind, GroupId, Update, error::check_limit};

/// The longest time after which messages can disappear.
pub(super) const LONGEST_LIFE: u64 = 366 * DAY;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(super) title: String,
    pub(super) description: String,
    pub(super) lifetime: u64,
    /// The other account's name, in a direct conversation.
    pub(super) peer: Option<String>,
    pub(super) revision: u64,
}

impl Settings {
    pub(crate) fn titled(title: &str) -> Result<Self, Error> {
        let update = Update::default().title(title).0;
        check_update(&update)?;
        Ok(Self::default().with(update))
    }

    pub(super) fn direct(peer: &Name) -> Self {
        Self {
            peer: Some(peer.to_string()),
            ..Self::default()
        }
    }

    /// `None` unless the profile is well formed and, if it is direct, between `own` and its sender.
    pub(super) fn parse(profile: wire::Profile, own: &str, sender: &str) -> Option<Self> {
        let peer = match &profile.direct[..] {
            [] => None,
            [a, b] | [b, a] if a == own && b != own && (sender == a || sender == b) => {
                Some(b.parse::<Name>().ok()?.to_string())
            }
            _ => return None,
        };
        let update = wire::Update {
            title: peer.is_none().then_some(profile.title),
            description: peer.is_none().then_some(profile.description),
            lifetime: Some(profile.lifetime),
        };
        check_update(&update).ok()?;
        Some(Self {
            peer,
            revision: profile.revision,
            ..Self::default().with(update)
        })
    }

    /// The update that makes `other` of these, if they differ.
    pub(super) fn update_to(&self, other: Self) -> Option<wire::Update> {
        let update = wire::Update {
            title: Some(other.title).filter(|it| *it != self.title),
            description: Some(other.description).filter(|it| *it != self.description),
            lifetime: Some(other.lifetime).filter(|it| *it != self.lifetime),
        };
        (update != wire::Update::default()).then_some(update)
    }

    fn with(self, update: wire::Update) -> Self {
        Self {
            title: update.title.unwrap_or(self.title),
            description: update.description.unwrap_or(self.description),
            lifetime: update.lifetime.unwrap_or(self.lifetime),
            ..self
        }
    }
}

impl Conversation {
    pub(super) fn peer(&self) -> Option<&str> {
        self.settings.as_ref()?.peer.as_deref()
    }

    pub(super) fn lifetime(&self) -> u64 {
        self.settings.as_ref().map_or(0, |it| it.lifetime)
    }

    pub(super) fn revision(&self) -> Option<u64> {
        self.settings.as_ref().map(|it| it.revision)
    }
}

impl Device {
    pub(crate) fn update_group(
        &mut self,
        id: GroupId,
        Update(update): Update,
    ) -> Result<(), Error> {
        check_update(&update)?;
        if update == wire::Update::default() {
            return Err(Error::Invalid("nothing to change is given".into()));
        }
        self.request(id, self.sending(Kind::Update(update)))
    }

    /// The other account's name, if this is a direct conversation.
    pub(super) fn peer(&self, id: GroupId) -> Option<&str> {
        self.conversations.get(&id)?.peer()
    }

    pub(super) fn profile_of(&self, id: GroupId) -> Result<Option<wire::Profile>, Error> {
        let own = self.me.certificate.name();
        let settings = self.conversation(id)?.settings.clone();
        Ok(settings.map(|it| wire::Profile {
            title: it.title,
            description: it.description,
            lifetime: it.lifetime,
            direct: it.peer.map_or_else(Vec::new, |peer| vec![own.into(), peer]),
            revision: it.revision,
            ..Default::default()
        }))
    }

    pub(super) fn check_updater(
        &self,
        seat: &Seat,
        by: &Certificate,
        update: &wire::Update,
    ) -> Result<(), Error> {
        match self.peer(seat.notes.conversation) {
            Some(_) if update.title.is_some() || update.description.is_some() => Err(
                Error::Invalid("a direct conversation has no title or description".into()),
            ),
            _ if seat.state().is_admin(by.account()) => Ok(()),
            _ => Err(Error::NotAdmin),
        }
    }

    pub(super) fn take_update(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        update: wire::Update,
    ) -> Result<Option<EventKind>, Error> {
        let id = seat.notes.conversation;
        let valid = check_update(&update).and(self.check_updater(seat, by, &update));
        let known = self.conversation(id)?.settings.clone();
        let Some(mut settings) = known.filter(|_| valid.is_ok() && !seat.is_superseded()) else {
            return Ok(None);
        };
        settings.revision = settings.revision.saturating_add(1);
        Ok(self.replace_settings(id, by, settings.with(update)))
    }

    pub(super) fn take_profile(
        &mut self,
        seat: &mut Seat,
        by: &Certificate,
        profile: wire::Profile,
    ) -> Result<Option<EventKind>, Error> {
        let id = seat.notes.conversation;
        if profile == wire::Profile::default() {
            seat.notes.profile_owed = true;
            if self.conversation(id)?.settings.is_some() {
                self.offer_profile(seat, by);
            }
            return Ok(None);
        }
        let parsed = Settings::parse(profile, self.me.certificate.name(), by.name());
        let Some(settings) = parsed.filter(|_| !seat.is_superseded()) else {
            return Ok(None);
        };
        let (conversation, own) = (self.conversation(id)?, self.me.certificate.clone());
        let by_admin = seat.state().is_admin(by.account());
        let by_inviter = conversation.invited_by.as_deref() == Some(by.name());
        let Some(known) = conversation.settings.clone() else {
            // The only admin has to take it from an ordinary member.
            let stand_in = seat.state().is_admin(own.account()) && settings.peer.is_none();
            if !(by_admin || by_inviter || stand_in) {
                return Ok(None);
            }
            let news = self.replace_settings(id, by, settings);
            // Others who wait for it take it only from an admin.
            if std::mem::take(&mut seat.notes.profile_owed) && stand_in && !by_admin {
                self.queue_profile(seat);
            }
            let state = seat.state().clone();
            let leaves = state.tree().leaves();
            let outsiders = Vec::from_iter(leaves.filter(|it| self.is_outsider(id, it)));
            self.screen(seat, outsiders, false)?;
            return Ok(news);
        };
        // An inviter chose the first profile anyway, but is not to keep that power.
        let entitled = by_admin || by_inviter && self.now().abs_diff(seat.notes.joined_at) < HOUR;
        if by.device() == own.device() && settings.revision < known.revision {
            // An update overtook it, so those who needed it have ignored it.
            self.queue_profile(seat);
        } else if by_admin && settings == known {
            // Somebody else has answered the repair.
            seat.notes.profile_owed = false;
            self.drop_unsent(id, |action| matches!(action, Action::SendProfile));
        }
        let newer = entitled && settings.revision > known.revision && settings.peer == known.peer;
        Ok(newer
            .then(|| self.replace_settings(id, by, settings))
            .flatten())
    }

    /// For a device that has repaired or asked. Admins send it the profile; for an admin, who may be
    /// the only one, so does the first other leaf. One that lacks it too asks in turn.
    pub(super) fn offer_profile(&mut self, seat: &Seat, to: &Certificate) {
        let (state, own) = (seat.state(), &self.me.certificate);
        let mut members = state.tree().leaves().map(|leaf| leaf.certificate());
        let own_turn = state.is_admin(own.account())
            || state.is_admin(to.account()) && members.find(|it| *it != to) == Some(own);
        let conversation = self.conversation(seat.notes.conversation);
        if own_turn || conversation.is_ok_and(|it| it.settings.is_none()) {
            self.queue_profile(seat);
        }
    }

    pub(super) fn queue_profile(&mut self, seat: &Seat) {
        let id = seat.notes.conversation;
        let waiting = |it: &Intent| matches!(it.action, Action::SendProfile) && it.unsent;
        if seat.notes.standing == Standing::Member && self.find_intent(id, waiting).is_none() {
            self.enqueue(id, ORDINARY, Action::SendProfile);
        }
    }

    /// For a device that has missed messages, any of which may have been an update.
    pub(super) fn ask_for_profile(&mut self, seat: &Seat) {
        let id = seat.notes.conversation;
        let waiting = |it: &Intent| matches!(it.action, Action::AskProfile) && it.unsent;
        if seat.notes.standing == Standing::Member && self.find_intent(id, waiting).is_none() {
            self.enqueue(id, ORDINARY, Action::AskProfile);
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
            old = it.settings.replace(new.clone()).unwrap_or_default();
        });
        old.update_to(new).map(|update| EventKind::Updated {
            by: by.name().to_owned(),
            title: update.title,
            description: update.description,
            disappear_after: update.lifetime,
        })
    }
}

fn check_update(update: &wire::Update) -> Result<(), Error> {
    let length = |text: &Option<String>| text.as_ref().map(String::len);
    if length(&update.title) == Some(0) {
        return Err(Error::Invalid("a group's title cannot be empty".into()));
    }
    let (title, description) = (length(&update.title), length(&update.description));
    check_limit(title.unwrap_or(0), limits::TITLE_BYTES, "bytes of title")?;
    let description = description.unwrap_or(0);
    check_limit(
        description,
        limits::DESCRIPTION_BYTES,
        "bytes of description",
    )?;
    if update.lifetime.is_some_and(|it| it > LONGEST_LIFE) {
        let problem = "messages can disappear after at most 366 days";
        return Err(Error::Limit(problem.into()));
    }
    Ok(())
}

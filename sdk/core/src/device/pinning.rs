//! Holding everybody to one profile, by its salted hash in the group's state.
//!
//! An admin *pins* the settings. From then on an update is a commit, with the new hash and the sealed
//! profile, and nobody takes a profile that lacks the hash. The salt keeps the relay from guessing titles.

use prost::Message as _;
use sheaf_proto::{
    Hash, PROFILES, PublicState, Realm, Verified, limits,
    wire::{self, content, operation::Kind},
};

use super::state::Device;
use crate::{
    Error,
    conversations::is_own_group,
    group::ProfileKeys,
    membership::Membership,
    records::{
        conversation::{Pinned, Settings},
        outbox::Action,
    },
};

const UNKNOWN: &str = "this device has yet to be sent the group's present settings; try again once \
    another member has been online, or revoke its invite links and give both a title and a disappearing time, \
    which may undo changes of the other settings";

impl Pinned {
    fn new(settings: Settings, keys: &ProfileKeys) -> Self {
        let salt = keys.salt.expose().to_vec();
        Self { settings, salt }
    }

    /// The operation that pins these settings for members who have them already.
    pub(super) fn operation(&self, realm: &Realm) -> Kind {
        let hash = self.hash(realm).to_vec();
        Kind::Profile(wire::ProfilePin {
            hash,
            sealed: Vec::new(),
        })
    }

    /// The profile's settings, if they have the hash that the state holds.
    pub(super) fn proven_by(profile: &wire::Profile, public: &PublicState) -> Option<Self> {
        let pinned = Self {
            settings: Settings::from_profile(profile.clone(), "", "")?,
            salt: profile.salt.clone(),
        };
        pinned.holds_in(public).then_some(pinned)
    }

    fn hash(&self, realm: &Realm) -> Hash {
        let (it, encoder) = (
            &self.settings,
            realm.encode("profile-hash").bytes(&self.salt),
        );
        let encoder = encoder
            .bytes(it.title.as_bytes())
            .bytes(it.description.as_bytes());
        let encoder = encoder.number(it.lifetime).number(it.revision);
        encoder.bytes(&it.extras.0.encode_to_vec()).hash()
    }

    pub(super) fn into_profile(self) -> wire::Profile {
        wire::Profile {
            salt: self.salt,
            ..self.settings.into_profile("")
        }
    }

    fn holds_in(&self, public: &PublicState) -> bool {
        public.profile() == Some(&self.hash(public.realm()))
    }
}

impl Device {
    /// The settings whose hash the group has now, if this device knows them.
    pub(super) fn pinned(&self, membership: &Membership) -> Option<&Pinned> {
        let known = self.conversations.get(membership.conversation()).ok()?;
        known
            .pinned
            .as_ref()
            .filter(|it| it.holds_in(membership.public()))
    }

    /// Whether the group's settings change only by commits. The two sides of a direct conversation are
    /// both admins and invite nobody, so they have no need of that.
    pub(super) fn commits_updates(&self, membership: &Membership) -> bool {
        let id = membership.conversation();
        let has_profile = self.conversations.peer(id).is_none() && !is_own_group(id);
        has_profile && membership.public().has(PROFILES)
    }

    /// The update that an intent asks for, if it is to be a commit.
    pub(super) fn update_to_commit<'a>(
        &self,
        membership: &Membership,
        action: &'a Action,
    ) -> Option<&'a wire::Update> {
        match action.kind()? {
            content::Kind::Update(update) if self.commits_updates(membership) => Some(update),
            _ => None,
        }
    }

    /// The group's first pin, if this device's next commit should have it. Until the feature is on, an
    /// update could race with that commit, unless the device is alone.
    pub(super) fn first_pin(&self, membership: &Membership) -> Option<Pinned> {
        let (id, public) = (membership.conversation(), membership.public());
        let settings = self.conversations.get(id).ok()?.settings.as_ref()?;
        let is_due = public.profile().is_none()
            && (public.has(PROFILES) || public.tree().size() == 1)
            && settings.peer.is_none()
            && !is_own_group(id);
        let may =
            public.is_admin(self.me.certificate.account()) && !membership.progress.repair.is_due();
        let keys = membership.group.profile_keys().filter(|_| is_due && may)?;
        Some(Pinned::new(settings.clone(), &keys))
    }

    /// The operation that carries out an update, and keeps the voucher of a new invite link.
    pub(super) fn pin_update(
        &mut self,
        membership: &Membership,
        update: &wire::Update,
        voucher: Option<wire::Voucher>,
    ) -> Result<Kind, Error> {
        self.check_updater(membership, &self.me.certificate, update)?;
        let known = self.conversations.get(membership.conversation())?;
        let is_current =
            membership.public().profile().is_none() || self.pinned(membership).is_some();
        // The commit has all the settings, so a guess at the others could turn a disappearing time off.
        let is_whole = update.title.is_some() && update.lifetime.is_some()
            // Their vouchers would be lost.
            && membership.public().links().next().is_none();
        let mut old = (known.settings.clone()).filter(|_| is_current || is_whole);
        old.iter_mut()
            .for_each(|it| it.extras.0.shares_history &= is_current);
        let old = old.or(is_whole.then(Settings::default));
        let mut settings = old
            .ok_or(Error::Invalid(UNKNOWN.into()))?
            .updated(update.clone())?;
        let vouchers = &mut settings.extras.0.vouchers;
        vouchers.extend(voucher);
        if vouchers.len() > limits::LINKS {
            let is_open = |it: &wire::Voucher| {
                membership
                    .public()
                    .links()
                    .any(|(id, _)| id.to_vec() == it.link)
            };
            vouchers.remove(vouchers.iter().position(|it| !is_open(it)).unwrap_or(0));
        }
        settings.revision = settings.revision.saturating_add(1);
        let keys = membership.group.profile_keys();
        let keys = keys.ok_or(Error::damaged("a group's keys"))?;
        let sealed = keys.seal(&settings.clone().into_profile(""), &mut self.tx.env.rng);
        let hash = Pinned::new(settings, &keys).hash(&self.me.realm).to_vec();
        Ok(Kind::Profile(wire::ProfilePin { hash, sealed }))
    }

    /// Takes the profile that a commit has pinned, and asks for it if it is neither in there nor this
    /// device's. `keys` are those of the epoch before.
    pub(super) fn take_pin(
        &mut self,
        membership: &Membership,
        commit: &Verified,
        keys: Option<ProfileKeys>,
    ) -> Result<(), Error> {
        let id = membership.conversation();
        if membership.is_superseded() || !self.commits_updates(membership) {
            return Ok(());
        }
        let known = self.conversations.get(id)?.settings.clone();
        let sealed = keys.as_ref().and_then(|it| it.open(commit.core()));
        // As with a message, its user has accepted the invitation on another device.
        if sealed.is_some() && commit.sender().account() == self.me.certificate.account() {
            self.accept(id)?;
        }
        let pinned = keys.as_ref().and_then(|keys| {
            let sealed = sealed.and_then(|it| Settings::from_profile(it, "", ""));
            Some(Pinned::new(sealed.or(known)?, keys)).filter(|it| it.holds_in(commit.state()))
        });
        match &pinned {
            Some(it) => {
                if let Some(news) = self.replace_settings(id, commit.sender(), it.settings.clone())
                {
                    self.record(membership, news);
                }
            }
            None => self.queue_once(membership, Action::AskProfile),
        }
        self.edit_conversation(id, |it| it.pinned = pinned);
        Ok(())
    }
}

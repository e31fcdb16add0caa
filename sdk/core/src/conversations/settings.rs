//! A conversation's title, description, disappearing time, image and state, and whether it is a direct one.

use std::collections::BTreeMap;

use sheaf_proto::{Name, limits, wire};

use crate::{Error, Update, check_limit, clock::DAY, images, records::conversation::Settings};

/// The longest time after which messages can disappear.
pub(crate) const LONGEST_LIFE: u64 = 366 * DAY;
/// Bytes of a group's state, with 8 for each key. It travels in every welcome.
const STATE_BYTES: usize = 8 << 10;
const KEY_BYTES: usize = 255;

impl Settings {
    pub(crate) fn titled(title: &str) -> Result<Self, Error> {
        let update = Update::default().title(title).0;
        check_update(&update)?;
        Self::default().updated(update)
    }

    pub(crate) fn direct(peer: &Name) -> Self {
        Self {
            peer: Some(peer.to_string()),
            ..Self::default()
        }
    }

    /// `None` unless the profile is well formed and, if it is direct, between `own` and its sender.
    pub(crate) fn from_profile(profile: wire::Profile, own: &str, sender: &str) -> Option<Self> {
        let peer = match &profile.direct[..] {
            [] => None,
            [a, b] | [b, a] if a == own && b != own && (sender == a || sender == b) => {
                Some(b.parse::<Name>().ok()?.to_string())
            }
            _ => return None,
        };
        let extras = profile.extras.unwrap_or_default();
        let update = wire::Update {
            title: peer.is_none().then_some(profile.title),
            description: peer.is_none().then_some(profile.description),
            lifetime: Some(profile.lifetime),
            image: extras.image.filter(|_| peer.is_none()),
            state: extras.state,
            shares_history: peer.is_none().then_some(extras.shares_history),
        };
        let is_sound = |it: &wire::Voucher| it.link.len() == 32 && it.secret.len() == 32;
        check_update(&update).ok()?;
        let mut this = Self::default().updated(update).ok()?;
        let vouchers = extras.vouchers.into_iter().filter(is_sound);
        this.extras.0.vouchers = vouchers.take(limits::LINKS).collect();
        Some(Self {
            peer,
            revision: profile.revision,
            ..this
        })
    }

    pub(crate) fn into_profile(self, own: &str) -> wire::Profile {
        wire::Profile {
            title: self.title,
            description: self.description,
            lifetime: self.lifetime,
            direct: self
                .peer
                .map_or_else(Vec::new, |peer| vec![own.into(), peer]),
            revision: self.revision,
            extras: Some(self.extras.0).filter(|it| *it != wire::Extras::default()),
            ..Default::default()
        }
    }

    /// The update that turns these settings into `other`, if they differ.
    pub(crate) fn update_to(&self, other: Self) -> Option<wire::Update> {
        let (old, new) = (&self.extras.0, other.extras.0);
        let removed = old.state.keys().filter(|it| !new.state.contains_key(*it));
        let mut state = BTreeMap::from_iter(removed.map(|it| (it.clone(), Vec::new())));
        state.extend(
            new.state
                .into_iter()
                .filter(|(key, it)| old.state.get(key) != Some(it)),
        );
        let update = wire::Update {
            image: (new.image != old.image).then(|| new.image.unwrap_or_default()),
            state,
            shares_history: Some(new.shares_history).filter(|it| *it != old.shares_history),
            title: Some(other.title).filter(|it| *it != self.title),
            description: Some(other.description).filter(|it| *it != self.description),
            lifetime: Some(other.lifetime).filter(|it| *it != self.lifetime),
        };
        (update != wire::Update::default()).then_some(update)
    }

    /// Fails if the state would grow past its limit.
    pub(crate) fn updated(mut self, update: wire::Update) -> Result<Self, Error> {
        let extras = &mut self.extras.0;
        if let Some(image) = update.image {
            extras.image = Some(image).filter(|it| !it.blob.is_empty());
        }
        extras.shares_history = update.shares_history.unwrap_or(extras.shares_history);
        extras.state.extend(update.state);
        extras.state.retain(|_, value| !value.is_empty());
        let sizes = extras
            .state
            .iter()
            .map(|(key, it)| key.len() + it.len() + 8);
        check_limit(sizes.sum(), STATE_BYTES, "bytes of a group's state")?;
        Ok(Self {
            title: update.title.unwrap_or(self.title),
            description: update.description.unwrap_or(self.description),
            lifetime: update.lifetime.unwrap_or(self.lifetime),
            ..self
        })
    }
}

pub(crate) fn check_state_key(key: &str) -> Result<(), Error> {
    if key.is_empty() {
        return Err(Error::Invalid("a key of the state cannot be empty".into()));
    }
    check_limit(key.len(), KEY_BYTES, "bytes of a key")
}

pub(crate) fn check_update(update: &wire::Update) -> Result<(), Error> {
    let [title, description] =
        [&update.title, &update.description].map(|it| it.as_ref().map(String::len));
    if title == Some(0) {
        return Err(Error::Invalid("a group's title cannot be empty".into()));
    }
    check_limit(title.unwrap_or(0), limits::TITLE_BYTES, "bytes of title")?;
    check_limit(
        description.unwrap_or(0),
        limits::DESCRIPTION_BYTES,
        "bytes of description",
    )?;
    update.state.keys().try_for_each(|it| check_state_key(it))?;
    let sizes = update.state.iter().map(|(key, it)| key.len() + it.len());
    check_limit(
        sizes.sum(),
        2 * STATE_BYTES,
        "bytes of changes to a group's state",
    )?;
    if (update.image.as_ref()).is_some_and(|it| !it.blob.is_empty() && !images::is_well_formed(it))
    {
        return Err(Error::Invalid("the image is malformed".into()));
    }
    if update.lifetime.is_some_and(|it| it > LONGEST_LIFE) {
        return Err(Error::Limit(
            "messages can disappear after at most 366 days".into(),
        ));
    }
    Ok(())
}

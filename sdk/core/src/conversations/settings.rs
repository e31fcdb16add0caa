//! A conversation's title, description and disappearing time, and whether it is a direct one.

use sheaf_proto::{Name, limits, wire};

use crate::{Error, Update, check_limit, clock::DAY, records::conversation::Settings};

/// The longest time after which messages can disappear.
pub(crate) const LONGEST_LIFE: u64 = 366 * DAY;

impl Settings {
    pub(crate) fn titled(title: &str) -> Result<Self, Error> {
        let update = Update::default().title(title).0;
        check_update(&update)?;
        Ok(Self::default().with(update))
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

    pub(crate) fn into_profile(self, own: &str) -> wire::Profile {
        wire::Profile {
            title: self.title,
            description: self.description,
            lifetime: self.lifetime,
            direct: self
                .peer
                .map_or_else(Vec::new, |peer| vec![own.into(), peer]),
            revision: self.revision,
            ..Default::default()
        }
    }

    /// The update that turns these settings into `other`, if they differ.
    pub(crate) fn update_to(&self, other: Self) -> Option<wire::Update> {
        let update = wire::Update {
            title: Some(other.title).filter(|it| *it != self.title),
            description: Some(other.description).filter(|it| *it != self.description),
            lifetime: Some(other.lifetime).filter(|it| *it != self.lifetime),
        };
        (update != wire::Update::default()).then_some(update)
    }

    pub(crate) fn with(self, update: wire::Update) -> Self {
        Self {
            title: update.title.unwrap_or(self.title),
            description: update.description.unwrap_or(self.description),
            lifetime: update.lifetime.unwrap_or(self.lifetime),
            ..self
        }
    }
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
    if update.lifetime.is_some_and(|it| it > LONGEST_LIFE) {
        return Err(Error::Limit(
            "messages can disappear after at most 366 days".into(),
        ));
    }
    Ok(())
}

//! Hiding a profile from the relay in the commit that ends an epoch.

use prost::Message;
use sheaf_crypto::{Secret, aead, kdf, rand_core::CryptoRng};
use sheaf_proto::wire::{self, operation::Kind};

use super::{Group, message::pad};

/// What the members of one epoch hash and seal a profile with.
pub struct ProfileKeys {
    pub(crate) salt: Secret,
    key: Secret,
}

impl Group {
    /// `None` unless [`Self::is_open`].
    pub fn profile_keys(&self) -> Option<ProfileKeys> {
        let exporter = self.secrets.epoch.as_ref()?.exporter.expose();
        Some(ProfileKeys {
            salt: kdf(exporter, "profile-salt", &[]),
            key: kdf(exporter, "profile-key", &[]),
        })
    }
}

impl ProfileKeys {
    pub(crate) fn seal(&self, profile: &wire::Profile, rng: &mut dyn CryptoRng) -> Vec<u8> {
        aead::seal(&self.key, &[], pad(profile).expose(), rng)
    }

    /// The profile that a commit carries, if it has one that opens.
    pub fn open(&self, core: &wire::Core) -> Option<wire::Profile> {
        let pin = core.operations.iter().rev().find_map(|it| match &it.kind {
            Some(Kind::Profile(pin)) => Some(pin),
            _ => None,
        });
        let padded = aead::open(&self.key, &[], &pin?.sealed).ok()?;
        wire::Profile::decode_length_delimited(padded.expose()).ok()
    }
}

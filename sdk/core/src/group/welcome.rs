//! Key packages and welcomes: how a device gets into a group.

use prost::Message;
use sheaf_crypto::{Secret, SecretBytes, rand_core::CryptoRng, suite::Block};
use sheaf_proto::{
    Certificate, Hash, KeyKind, KeyPackage, Leaf, PublicState, Realm, Violation, wire,
};

use super::{
    CommitError, Group, Identity, Proposal, message::pad, path::PathKey, schedule::EpochSecrets,
};

/// The secret half of a key package.
#[derive(Clone)]
pub struct PackageSecrets {
    /// The seed of the leaf key.
    pub leaf: Secret,
    /// The seed of the welcome key.
    pub welcome: Secret,
}

impl PackageSecrets {
    /// Makes a key package.
    pub fn generate(
        me: &Identity,
        expires: u64,
        last_resort: bool,
        rng: &mut dyn CryptoRng,
    ) -> (Self, wire::KeyBundle) {
        let this = Self {
            leaf: Secret::random(rng),
            welcome: Secret::random(rng),
        };
        let (realm, signer) = (&me.realm, me.signer.as_ref());
        let keys = [
            realm.scheme(KeyKind::Tree).public_key(&this.leaf),
            realm.scheme(KeyKind::Welcome).public_key(&this.welcome),
        ];
        (
            this,
            KeyPackage::issue(realm, &me.certificate, signer, keys, expires, last_resort),
        )
    }
}

/// A public state that has passed a joiner's checks, and that this device has just entered.
pub struct VerifiedWelcome {
    state: PublicState,
    inviter: Leaf,
    own: Leaf,
}

/// The result of a welcome.
pub struct Joined {
    /// Closed if the welcome did not open; the device then repairs.
    pub group: Group,
    /// What the inviter calls the group, if the welcome opened and the inviter knew.
    pub profile: Option<wire::Profile>,
}

impl VerifiedWelcome {
    /// Checks the state that a header leads to, and that this device joins with that header.
    pub fn new(
        me: &Identity,
        parts: Vec<wire::StatePart>,
        header: &wire::Header,
    ) -> Result<Self, Violation> {
        let (state, inviter) = PublicState::verify_for_joiner(&me.realm, parts, header)?;
        let own = state.find_device(me.certificate.account(), me.certificate.device());
        let own = own.filter(|leaf| leaf.joined() == state.epoch()).cloned();
        Ok(Self {
            own: own.ok_or(Violation::NotInvited)?,
            state,
            inviter,
        })
    }

    /// The group's state.
    pub fn state(&self) -> &PublicState {
        &self.state
    }

    /// Who signed the header.
    pub fn inviter(&self) -> &Certificate {
        self.inviter.certificate()
    }

    /// Names the key package that this device was added with.
    pub fn package(&self) -> &Hash {
        self.own.key_hash()
    }

    /// Enters the group, with the secrets of that key package if the device still has them.
    pub fn join(self, package: Option<&PackageSecrets>, share: &[u8]) -> Joined {
        let opened = package.and_then(|package| self.open(&package.welcome, share));
        let mut group = Group::closed(self.state, self.own.index());
        group.secrets.path.extend(package.map(|package| PathKey {
            position: self.own.position(),
            hash: *self.own.key_hash(),
            seed: package.leaf.clone(),
        }));
        let Some((epoch, profile)) = opened else {
            return Joined {
                group,
                profile: None,
            };
        };
        group.open_epoch(epoch, Vec::new());
        Joined {
            group,
            profile: Some(profile).filter(|profile| *profile != wire::Profile::default()),
        }
    }

    fn open(&self, seed: &Secret, share: &[u8]) -> Option<(EpochSecrets, wire::Profile)> {
        let (realm, context) = (self.state.realm(), self.state.context());
        let plaintext = realm
            .scheme(KeyKind::Welcome)
            .decrypt(seed, share, &context)
            .ok()?;
        let (joiner, rest) = plaintext.expose().split_at_checked(32)?;
        let content = wire::WelcomeContent::decode_length_delimited(rest).ok()?;
        // Every joiner of this commit learns the block's key, and so could have written its body.
        let message = profile_message(realm, self.inviter(), &context, &content.profile);
        self.inviter()
            .signed(realm, &message, &content.signature)
            .then_some(())?;
        let profile = wire::Profile::decode(content.profile.as_slice()).ok()?;
        Some((
            EpochSecrets::confirmed(&Secret::from_slice(joiner).ok()?, &self.state)?,
            profile,
        ))
    }
}

/// Puts into `body` what the proposal's adds need. It holds the joiner secret and never the epoch
/// secret, so that a joiner's keys depend on the state that it was shown.
pub(super) fn seal(
    me: &Identity,
    proposal: &Proposal,
    joiner: &Secret,
    context: &[u8],
    body: &mut wire::Body,
    rng: &mut dyn CryptoRng,
) -> Result<(), CommitError> {
    if proposal.adds.is_empty() {
        return Ok(());
    }
    let profile = proposal
        .profile
        .as_ref()
        .map(Message::encode_to_vec)
        .unwrap_or_default();
    let signature = me.signer.sign(&profile_message(
        &me.realm,
        &me.certificate,
        context,
        &profile,
    ));
    let content = pad(&wire::WelcomeContent { profile, signature });
    let plaintext = SecretBytes::concat(&[joiner.expose(), content.expose()]);
    let keys = proposal
        .adds
        .iter()
        .map(|bundle| bundle.welcome_key.as_slice())
        .collect();
    let block = Block {
        message: plaintext.expose(),
        keys,
    };
    body.welcome = me
        .realm
        .scheme(KeyKind::Welcome)
        .encrypt(&[block], context, rng)?;
    body.welcome_length = plaintext.expose().len() as u32;
    body.added_keys = proposal
        .adds
        .iter()
        .map(|bundle| bundle.leaf_key.clone())
        .collect();
    Ok(())
}

fn profile_message(
    realm: &Realm,
    inviter: &Certificate,
    context: &[u8],
    profile: &[u8],
) -> Vec<u8> {
    realm
        .encode("profile")
        .array(inviter.hash())
        .bytes(context)
        .bytes(profile)
        .finish()
}

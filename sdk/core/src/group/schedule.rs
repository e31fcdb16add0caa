//! The key schedule: from one epoch's init secret to the next epoch's secrets.

use sheaf_crypto::{Secret, SecretBytes, kdf};
use sheaf_proto::{KeyKind, PublicState, Realm};

/// Everything that an epoch secret gives. That secret itself is never kept.
#[derive(Clone, PartialEq)]
pub(super) struct EpochSecrets {
    pub(super) open: OpenEpoch,
    pub(super) message_root: Secret,
    pub(super) repair: Secret,
}

/// The secrets that last as long as their epoch.
#[derive(Clone, PartialEq)]
pub(super) struct OpenEpoch {
    pub(super) init: Secret,
    pub(super) exporter: Secret,
    pub(super) authenticator: Secret,
}

/// What a welcome carries. Without the context, the welcome of an add that lost a race would
/// open the epoch that won.
pub(super) fn joiner_secret(init: &Secret, commit: &Secret, context: &[u8]) -> Secret {
    kdf(
        SecretBytes::concat(&[init.expose(), commit.expose()]).expose(),
        "joiner",
        context,
    )
}

impl EpochSecrets {
    /// Without the context, an inviter could show a joiner a false roster.
    pub(super) fn derive(joiner: &Secret, context: &[u8]) -> Self {
        let epoch = kdf(joiner.expose(), "epoch", context);
        let derive = |label| kdf(epoch.expose(), label, &[]);
        Self {
            open: OpenEpoch {
                init: derive("init"),
                exporter: derive("exporter"),
                authenticator: derive("authenticator"),
            },
            message_root: derive("messages"),
            repair: derive("repair"),
        }
    }

    /// The secrets of the epoch of `state`, if `joiner` leads to its confirmation tag.
    pub(super) fn confirmed(joiner: &Secret, state: &PublicState) -> Option<Self> {
        let (realm, secrets) = (state.realm(), Self::derive(joiner, &state.context()));
        let tag = realm.key_hash(KeyKind::Repair, &secrets.repair_key(realm));
        (tag == *state.tag()).then_some(secrets)
    }

    pub(super) fn repair_key(&self, realm: &Realm) -> Vec<u8> {
        realm.scheme(KeyKind::Repair).public_key(&self.repair)
    }
}

//! A realm, and the encoding that binds every hash and signature to it.

use std::sync::Arc;

use sheaf_crypto::suite::{MultiPke, Signed, Suite};

use crate::{
    ids::Hash,
    violation::{Violation, ensure},
};

/// The version of the protocol.
pub const VERSION: u32 = 1;

/// The feature bit for version 2's rules, which add members without a leaf, revocations signed by
/// the device itself, and signed deletions.
pub const RULES_2: u64 = 1;

/// The feature bit for renewals.
pub const RENEWALS: u64 = 2;

/// The feature bit for replacing an account's key.
pub const ACCOUNT_KEYS: u64 = 4;

/// The feature bit for the hash of a group's profile.
pub const PROFILES: u64 = 8;

/// The feature bit for evicting stale leaves.
pub const EVICTION: u64 = 16;

/// The feature bit for naming who follows a group's admins.
pub const HEIRS: u64 = 32;

/// The feature bit for invite links. A relay that knows it also knows lasting blobs, copies of
/// blobs, annexes and reports.
pub const INVITE_LINKS: u64 = 64;

/// The additions to [`VERSION`] that this release knows, as bits.
pub const FEATURES: u64 =
    RULES_2 | RENEWALS | ACCOUNT_KEYS | PROFILES | EVICTION | HEIRS | INVITE_LINKS;

/// The same prefix as in `sheaf_crypto::hash`. It must not change with [`VERSION`], because
/// accounts' keys are derived under it.
const LABEL_PREFIX: &str = "sheaf/1/";

/// One relay deployment: a name and a suite. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Realm {
    name: Arc<str>,
    suite: Suite,
    children: u32,
}

impl Realm {
    /// Fails if there is no suite of that name.
    pub fn new(name: &str, suite: &str) -> Result<Self, sheaf_crypto::Error> {
        let suite = Suite::new(suite, name)?;
        Ok(Self {
            name: name.into(),
            children: suite.children(),
            suite,
        })
    }

    /// The same realm with a tree of another width, at least 2.
    #[cfg(any(test, feature = "testing"))]
    pub fn with_children(self, children: u32) -> Self {
        Self {
            children: children.max(2),
            ..self
        }
    }

    /// The realm's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The realm's schemes.
    pub fn suite(&self) -> &Suite {
        &self.suite
    }

    pub(crate) fn children(&self) -> u32 {
        self.children
    }

    /// Starts an encoding to sign or hash. It begins with the label, the version, the suite and the
    /// realm, so the result is valid nowhere else.
    pub fn encode(&self, label: &'static str) -> Encoder {
        let encoder = Encoder {
            label,
            fields: Vec::with_capacity(256),
        };
        encoder
            .bytes(self.suite.name().as_bytes())
            .bytes(self.name.as_bytes())
    }

    /// The hash by which members name a public key.
    pub fn key_hash(&self, kind: KeyKind, key: &[u8]) -> Hash {
        self.encode(kind.label()).bytes(key).hash()
    }

    /// Computes [`Self::key_hash`] of many keys, several times as fast as one by one.
    pub fn key_hashes(&self, kind: KeyKind, keys: &[&[u8]]) -> Vec<Hash> {
        let hash_run = |run: &[&[u8]]| {
            let prefix = self.encode(kind.label()).number(run[0].len() as u64);
            sheaf_crypto::hash_each(prefix.label, &prefix.fields, run)
        };
        (keys.chunk_by(|a, b| a.len() == b.len()).flat_map(hash_run)).collect()
    }

    /// The scheme that keys of this kind serve.
    pub fn scheme(&self, kind: KeyKind) -> &dyn MultiPke {
        match kind {
            KeyKind::Tree => self.suite.path(),
            KeyKind::Welcome | KeyKind::Repair => self.suite.welcome(),
        }
    }

    /// Checks that `key` is the one that `hash` names, and that it can be encrypted to.
    pub fn check_key(&self, kind: KeyKind, key: &[u8], hash: &Hash) -> Result<(), Violation> {
        ensure(self.key_hash(kind, key) == *hash, Violation::KeyMismatch)?;
        self.scheme(kind)
            .check_key(key)
            .map_err(|_| Violation::BadKey)
    }

    pub(crate) fn verifies(&self, key: &[u8], message: &[u8], signature: &[u8]) -> bool {
        self.suite
            .signatures()
            .verify(key, message, signature)
            .is_ok()
    }

    /// Verifies many signatures, and gives the violation of the first that fails.
    pub(crate) fn verify_all(&self, claims: &[Claim<'_>]) -> Result<(), Violation> {
        let signed = Vec::from_iter(claims.iter().map(|claim| Signed {
            key: claim.key,
            message: &claim.message,
            signature: claim.signature,
        }));
        match self.suite.signatures().first_invalid(&signed) {
            Some(at) => Err(claims[at].otherwise.clone()),
            None => Ok(()),
        }
    }
}

/// A signature that has yet to be verified, with the violation to report if it fails.
pub(crate) struct Claim<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) message: Vec<u8>,
    pub(crate) signature: &'a [u8],
    pub(crate) otherwise: Violation,
}

/// What a public encryption key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// A leaf or an inner node.
    Tree,
    /// A key package's welcome.
    Welcome,
    /// An epoch's repair.
    Repair,
}

impl KeyKind {
    fn label(self) -> &'static str {
        match self {
            Self::Tree => "tree-key",
            Self::Welcome => "welcome-key",
            Self::Repair => "repair-key",
        }
    }
}

/// Builds an unambiguous encoding to sign or hash. Protobuf does not serve for that, because one
/// message can have several encodings.
#[must_use]
pub struct Encoder {
    label: &'static str,
    fields: Vec<u8>,
}

impl Encoder {
    /// Appends a number as 8 bytes, most significant first.
    pub fn number(mut self, number: impl Into<u64>) -> Self {
        self.fields.extend_from_slice(&number.into().to_be_bytes());
        self
    }

    /// Appends a field of fixed size.
    pub fn array<const N: usize>(mut self, array: &[u8; N]) -> Self {
        self.fields.extend_from_slice(array);
        self
    }

    /// Appends a field of any size, after its length.
    pub fn bytes(self, bytes: &[u8]) -> Self {
        let mut this = self.number(bytes.len() as u64);
        this.fields.extend_from_slice(bytes);
        this
    }

    /// The SHA3-256 of [`Self::finish`].
    pub fn hash(self) -> Hash {
        sheaf_crypto::hash(self.label, &[&self.fields])
    }

    /// The bytes to sign, or to use as associated data.
    pub fn finish(self) -> Vec<u8> {
        let tag = [LABEL_PREFIX, self.label].concat();
        [&[tag.len() as u8], tag.as_bytes(), &self.fields].concat()
    }
}

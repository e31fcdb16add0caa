//! Verifying a commit.

use super::{
    draft::Draft,
    header::{check_header_signature, decode_core},
    operations::Changes,
};
use crate::{
    identity::Certificate,
    ids::{Hash, fixed, hashes},
    realm::Realm,
    renewal::Renewers,
    state::PublicState,
    violation::{Violation, ensure},
    wire,
};

/// A commit that is valid on some state, with the state that it leads to.
#[derive(Clone, Debug)]
pub struct Verified {
    pub(super) state: PublicState,
    pub(super) core: wire::Core,
    sender: Certificate,
    pub(super) changes: Changes,
    pub(super) path: Vec<Hash>,
}

impl PublicState {
    /// Verifies a commit's header. The verdict depends only on this state and the header's bytes.
    pub fn verify(&self, header: &wire::Header) -> Result<Verified, Violation> {
        let core = decode_core(header)?;
        // The signature comes first, so that nobody but a member can cause the rest of the work.
        check_header_signature(&self.realm, self.sender_of(&core)?.certificate(), header)?;
        Verified::new(Draft::new(self, &core)?, core, header)
    }
}

impl Verified {
    /// Checks the header of epoch 0.
    pub fn founding(realm: &Realm, header: &wire::Header) -> Result<Self, Violation> {
        let core = decode_core(header)?;
        let draft = Draft::founding(realm, &core)?;
        check_header_signature(realm, draft.sender(), header)?;
        Self::new(draft, core, header)
    }

    /// The state after the commit.
    pub fn state(&self) -> &PublicState {
        &self.state
    }

    /// The commit's core.
    pub fn core(&self) -> &wire::Core {
        &self.core
    }

    /// The committer.
    pub fn sender(&self) -> &Certificate {
        &self.sender
    }

    /// What the operations changed.
    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// The renewals that it covers, as far as their nodes outlast it.
    pub fn renewers(&self) -> Renewers {
        match self.core.renewals {
            0 => Renewers::default(),
            _ => Renewers::new(&self.state, self.core.sender),
        }
    }

    fn new(mut draft: Draft, core: wire::Core, header: &wire::Header) -> Result<Self, Violation> {
        let mut key_hashes = Vec::new();
        if let Some(path) = &core.path {
            key_hashes = hashes(&path.key_hashes, "list of key hashes")?;
            let leaf =
                draft.set_path(&key_hashes, path.features, |_| path.leaf_signature.clone())?;
            let realm = draft.realm();
            realm.verify_all(&[leaf.claim(realm, draft.group())])?;
        }
        let sender = draft.sender().clone();
        let (mut state, changes) = draft.finish(&header.core)?;
        ensure(header.state_hash == state.hash, Violation::StateHash)?;
        state.tag = fixed(&header.tag, "confirmation tag")?;
        Ok(Self {
            state,
            core,
            sender,
            changes,
            path: key_hashes,
        })
    }
}

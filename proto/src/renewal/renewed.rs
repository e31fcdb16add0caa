//! How a renewal leads from one state to the next. Its sender, the relay and each member take the
//! same steps.

use crate::{
    ids::{Hash, hashes},
    realm::{FEATURES, KeyKind, RENEWALS},
    routing::Routing,
    state::PublicState,
    tree::{Leaf, PathTerms, Position, RenewalTerms},
    violation::{Violation, ensure},
    wire,
};

/// A renewal that is valid on some state, with the state that it leads to.
#[derive(Clone, Debug)]
pub struct Renewed {
    state: PublicState,
    leaf: Leaf,
}

impl PublicState {
    /// The leaf `sender`, if the rules let it make a renewal now.
    pub fn renewer(&self, sender: u32) -> Result<&Leaf, Violation> {
        let is_on = self.features() & RENEWALS != 0 && self.tree().depth() > 1;
        ensure(is_on, Violation::NoRenewals)?;
        let leaf = self.tree().leaf(sender).ok_or(Violation::UnknownSender)?;
        ensure(!self.is_pending(leaf), Violation::RenewedTwice).map(|()| leaf)
    }

    /// For each node that a renewal by `sender` sets, from the bottom, the positions that its secret
    /// goes to.
    pub fn renewal_recipients(&self, sender: u32) -> Vec<Vec<Position>> {
        let mut levels = self.tree().recipients(sender, u64::MAX);
        levels.pop();
        levels
    }

    /// Makes the header of a renewal with these keys. `sign` signs with the sender's device key.
    pub fn sign_renewal(
        &self,
        (sender, time): (u32, u64),
        key_hashes: &[Hash],
        sign: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Result<(wire::Renewal, Renewed), Violation> {
        let renewed = self.renew((sender, time), key_hashes, FEATURES, sign)?;
        let header = wire::Renewal {
            sender,
            delay: time - self.time,
            key_hashes: key_hashes.concat(),
            leaf_signature: renewed.leaf.signature.clone(),
            features: FEATURES,
        };
        Ok((header, renewed))
    }

    /// The time that a renewal of this epoch has.
    pub fn renewal_time(&self, header: &wire::Renewal) -> u64 {
        self.time.saturating_add(header.delay)
    }

    /// Verifies a renewal's header. The verdict depends only on this state and the header.
    pub fn verify_renewal(&self, header: &wire::Renewal) -> Result<Renewed, Violation> {
        let key_hashes = hashes(&header.key_hashes, "list of key hashes")?;
        let renewed = self.renew(
            (header.sender, self.renewal_time(header)),
            &key_hashes,
            header.features,
            |_| header.leaf_signature.clone(),
        )?;
        let claim = renewed.leaf.claim(&self.realm, self.group);
        let signed = self
            .realm
            .verifies(claim.key, &claim.message, claim.signature);
        ensure(signed, Violation::RenewalSignature).map(|()| renewed)
    }

    /// The associated data of the renewal that made `leaf`. It is all in the leaf, so a member need
    /// keep nothing else until it opens its share.
    pub fn renewal_context(&self, leaf: &Leaf) -> Vec<u8> {
        let signed = leaf.signed_message(&self.realm, self.group);
        self.realm.encode("renewal-context").bytes(&signed).finish()
    }

    /// The time of the last path of `leaf` that a commit has made or covered. Only such a path
    /// shuts out a thief of the earlier keys.
    pub fn last_update(&self, leaf: &Leaf) -> Option<u64> {
        match leaf.renewal_terms().filter(|_| self.is_pending(leaf)) {
            Some(terms) => Some(terms.previous_time).filter(|time| *time > 0),
            None => leaf.updated(),
        }
    }

    /// Whether `leaf` is from a renewal that no commit has covered.
    pub fn is_pending(&self, leaf: &Leaf) -> bool {
        leaf.path_terms().is_some_and(|it| it.epoch > self.epoch)
    }

    fn renew(
        &self,
        (sender, time): (u32, u64),
        key_hashes: &[Hash],
        features: u64,
        sign: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Result<Renewed, Violation> {
        let (realm, old) = (&self.realm, self.renewer(sender)?);
        ensure(time >= self.time, Violation::TimeRunsBack)?;
        // The transcript hash covers each earlier renewal. So the relay can neither replay one, nor
        // put one that was encrypted to a stolen key after the one that replaces that key.
        let base = realm.encode("renewal-base").array(&self.hash);
        let terms = PathTerms {
            epoch: self.epoch.checked_add(1).ok_or(Violation::WrongEpoch)?,
            time,
            attestations: Vec::new(),
            features,
            renewal: Some(RenewalTerms {
                step: self.renewals,
                base: base.array(&self.transcript_hash).hash(),
                previous_time: old.updated().unwrap_or(0),
            }),
        };
        let mut state = self.clone();
        let leaf = state.set_path(old.into(), key_hashes, terms, sign)?;
        let transcript = realm
            .encode("renewal-transcript")
            .array(&self.transcript_hash);
        state.transcript_hash = transcript
            .bytes(&leaf.signed_message(realm, self.group))
            .hash();
        // A leaf renews once in an epoch, so this stays far from its bound.
        state.renewals += 1;
        Ok(Renewed { state, leaf })
    }
}

impl Renewed {
    /// The state after the renewal.
    pub fn state(&self) -> &PublicState {
        &self.state
    }

    /// The sender's new leaf.
    pub fn leaf(&self) -> &Leaf {
        &self.leaf
    }

    /// Checks that every new key parses and matches its hash, and that the ciphertext has the shape
    /// that the tree demands.
    pub fn check_body(&self, body: &wire::RenewalBody) -> Result<Routing, Violation> {
        let (realm, tree) = (self.state.realm(), self.state.tree());
        let complete = body.path_keys.len() == usize::from(tree.depth());
        ensure(complete, Violation::KeyMismatch)?;
        for (position, key) in self.new_keys(body) {
            let hash = tree.key_hash(position).ok_or(Violation::KeyMismatch)?;
            realm.check_key(KeyKind::Tree, key, hash)?;
        }
        let levels = self.state.renewal_recipients(self.leaf.index);
        Routing::for_path(realm, levels, &body.ciphertext)
    }

    /// The public keys that a checked body brings into the tree, with their positions.
    pub fn new_keys<'a>(
        &self,
        body: &'a wire::RenewalBody,
    ) -> impl Iterator<Item = (Position, &'a [u8])> + use<'a> {
        let keys = body.path_keys.iter().map(Vec::as_slice);
        self.state.tree().path(self.leaf.index).zip(keys)
    }
}

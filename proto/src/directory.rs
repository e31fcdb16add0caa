//! The log of keys: a chain of signed heads, each with the root of a tree that lists every name.
//!
//! A name's place in the tree is its hash, so a root has at most one listing for it. An account's
//! devices check their own listing under every head. So if two people have the same heads, neither has
//! been given a key that its owner could not see, and nobody has to check the whole log.

use std::sync::Arc;

use sheaf_crypto::suite::Signer;

use crate::{
    ids::{AccountId, Hash, fixed},
    realm::Realm,
    violation::{Violation, ensure},
    wire,
};

/// The hash of a part of the tree that has no names.
const EMPTY: Hash = [0; 32];

/// The most keys that a listing has.
pub const LISTED_KEYS: usize = 128;

/// A head that the relay has signed.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    wire: wire::DirectoryHead,
    hash: Hash,
}

/// The listings at one head. A clone shares all that it does not change.
#[derive(Clone, Default)]
pub struct Listings(Option<Arc<Node>>);

struct Node {
    hash: Hash,
    below: Below,
}

/// A listing stands as high up as no other shares its place.
enum Below {
    Listing(Box<wire::Listing>),
    Children([Listings; 2]),
}

impl Head {
    /// Signs the head that follows `previous`.
    pub fn sign(
        realm: &Realm,
        key: &dyn Signer,
        previous: Option<&Self>,
        (era, listings): (u64, &Listings),
    ) -> Self {
        let mut wire = wire::DirectoryHead {
            number: previous.map_or(0, Self::number) + 1,
            era,
            previous: previous.map_or(EMPTY, |it| it.hash).to_vec(),
            root: listings.root().to_vec(),
            signature: Vec::new(),
        };
        wire.signature = key.sign(&encode(realm, &wire).finish());
        Self::unverified(realm, wire)
    }

    /// Checks a head against the log's public key.
    pub fn verify(
        realm: &Realm,
        key: &[u8],
        wire: &wire::DirectoryHead,
    ) -> Result<Self, Violation> {
        let signed = realm.verifies(key, &encode(realm, wire).finish(), &wire.signature);
        ensure(signed && wire.number > 0, Violation::DirectoryProof)?;
        Ok(Self::unverified(realm, wire.clone()))
    }

    /// For a head that was verified before it was stored.
    pub fn unverified(realm: &Realm, wire: wire::DirectoryHead) -> Self {
        let hash = encode(realm, &wire).hash();
        Self { wire, hash }
    }

    /// Its place in the log, from 1.
    pub fn number(&self) -> u64 {
        self.wire.number
    }

    /// It rises when the relay admits that it has lost heads.
    pub fn era(&self) -> u64 {
        self.wire.era
    }

    /// Stands for this head and all before it.
    pub fn hash(&self) -> &Hash {
        &self.hash
    }

    /// Whether it is the next after `other`.
    pub fn follows(&self, other: &Self) -> bool {
        self.wire.previous == other.hash
            && self.number().checked_sub(1) == Some(other.number())
            && self.era() >= other.era()
    }

    /// The head as a protobuf message.
    pub fn as_wire(&self) -> &wire::DirectoryHead {
        &self.wire
    }

    /// The ids of the keys that this head lists for a name, with the account's own id first.
    pub fn keys_of(
        &self,
        realm: &Realm,
        name: &str,
        proof: &wire::ListingProof,
    ) -> Result<Vec<AccountId>, Violation> {
        let (place, listing) = (place_of(realm, name), proof.listing.as_ref());
        let keys = listing.map_or(&[][..], |it| &it.keys);
        let fits = proof.siblings.len() <= 8 * place.len() && keys.len() <= LISTED_KEYS;
        ensure(fits, Violation::DirectoryProof)?;
        let keys = Result::<Vec<_>, _>::from_iter(keys.iter().map(|it| AccountId::from_slice(it)))?;
        let mut hash = listing.map_or(EMPTY, |it| listing_hash(realm, it));
        for (depth, sibling) in proof.siblings.iter().enumerate().rev() {
            let mut pair = [EMPTY; 2];
            if !sibling.is_empty() {
                pair = [fixed(sibling, "proof of a listing")?; 2];
            }
            pair[side(&place, depth)] = hash;
            hash = node_hash(realm, &pair);
        }
        ensure(self.wire.root == hash, Violation::DirectoryProof)?;
        Ok(match listing {
            Some(listing) if listing.place == place => keys,
            _ => Vec::new(),
        })
    }
}

impl Listings {
    /// Stands for all the listings.
    pub fn root(&self) -> Hash {
        self.0.as_ref().map_or(EMPTY, |it| it.hash)
    }

    /// The same with these listings, in place of any that have their places. Each place has 32 bytes,
    /// and comes once.
    #[must_use]
    pub fn with(&self, realm: &Realm, listings: Vec<wire::Listing>) -> Self {
        self.with_at(realm, listings, 0)
    }

    /// The listing at a place.
    pub fn get(&self, place: &Hash) -> Option<&wire::Listing> {
        self.walk(place, |_| {}).filter(|it| it.place == place)
    }

    /// Shows what is at a place, or that nothing is.
    pub fn prove(&self, place: &Hash) -> wire::ListingProof {
        let mut siblings = Vec::new();
        let note = |it: &Self| siblings.push(it.0.as_ref().map_or(vec![], |it| it.hash.to_vec()));
        let listing = self.walk(place, note).cloned();
        wire::ListingProof { siblings, listing }
    }

    fn walk(&self, place: &Hash, mut sibling: impl FnMut(&Self)) -> Option<&wire::Listing> {
        let (mut node, mut depth) = (self.0.as_ref()?, 0);
        loop {
            match &node.below {
                Below::Listing(listing) => return Some(listing),
                Below::Children(children) => {
                    sibling(&children[1 - side(place, depth)]);
                    (node, depth) = (children[side(place, depth)].0.as_ref()?, depth + 1);
                }
            }
        }
    }

    fn with_at(&self, realm: &Realm, mut listings: Vec<wire::Listing>, depth: usize) -> Self {
        let mut children: [Self; 2] = Default::default();
        match self.0.as_ref().map(|it| &it.below) {
            _ if listings.is_empty() => return self.clone(),
            Some(Below::Children(old)) => children = old.clone(),
            Some(Below::Listing(old)) if listings.iter().all(|it| it.place != old.place) => {
                listings.push((**old).clone());
            }
            _ => {}
        }
        let is_alone = listings.len() == 1 && children.iter().all(|it| it.0.is_none());
        let (hash, below) = match listings.pop_if(|_| is_alone) {
            Some(it) => (listing_hash(realm, &it), Below::Listing(Box::new(it))),
            None => {
                let (left, right) =
                    (listings.into_iter()).partition(|it| side(&it.place, depth) == 0);
                let children = [(&children[0], left), (&children[1], right)]
                    .map(|(child, listings)| child.with_at(realm, listings, depth + 1));
                let hash = node_hash(realm, &children.each_ref().map(Self::root));
                (hash, Below::Children(children))
            }
        };
        Self(Some(Arc::new(Node { hash, below })))
    }
}

/// Where the tree lists a name.
pub fn place_of(realm: &Realm, name: &str) -> Hash {
    realm.encode("directory-name").bytes(name.as_bytes()).hash()
}

fn side(place: &[u8], depth: usize) -> usize {
    usize::from(place[depth / 8] >> (7 - depth % 8) & 1)
}

fn listing_hash(realm: &Realm, listing: &wire::Listing) -> Hash {
    let encoder = realm.encode("directory-listing").bytes(&listing.place);
    encoder.bytes(&listing.keys.concat()).hash()
}

fn node_hash(realm: &Realm, [left, right]: &[Hash; 2]) -> Hash {
    realm
        .encode("directory-node")
        .array(left)
        .array(right)
        .hash()
}

fn encode(realm: &Realm, head: &wire::DirectoryHead) -> crate::Encoder {
    let encoder = realm.encode("directory-head").number(head.number);
    encoder
        .number(head.era)
        .bytes(&head.previous)
        .bytes(&head.root)
}

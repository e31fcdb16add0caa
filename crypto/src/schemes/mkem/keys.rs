//! Making, parsing and preparing the mKEM's keys.

use std::fmt;

use subtle::Choice;

use super::parameters::Mkem;
use crate::backend::poly::{ENCODED_LEN, Multiplier, Poly};
use crate::backend::{Kernels, declassify, dispatch, dispatch_secret};
use crate::base::error::check_len;
use crate::base::{Error, Level, Secret, SecretBytes};
use crate::lattice::pke::{Pke, encode_vector};
use crate::lattice::sample;
use crate::symmetric::hash::shake256;
use crate::symmetric::sponge::{Midstate, SHA3_256, Sponges, fill_lanes};

/// A valid public key: the left half, then the seed of the offset that gives the right half.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    pub(super) level: Level,
    bytes: Box<[u8]>,
}

impl PublicKey {
    /// Refuses a wrong length and any coefficient of 3329 or more.
    pub fn parse(mkem: &Mkem, bytes: &[u8]) -> Result<Self, Error> {
        let level = mkem.level();
        check_len("a lattice public key", bytes, level.public_key_len())?;
        let vector = &bytes[..level.vector_len()];
        if !dispatch!(mkem.engine, |kernels| kernels.is_reduced(vector)) {
            return Err(Error::UnreducedKey);
        }
        Ok(Self {
            level,
            bytes: bytes.into(),
        })
    }

    /// The encoding that [`PublicKey::parse`] reads.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn offset_seed(&self) -> &[u8; 32] {
        self.bytes.last_chunk().expect("a key ends in a seed")
    }
}

/// A key pair, expanded from its seed. It has no encoding: store the seed.
pub struct SecretKey {
    vector: Vec<Multiplier>,
    /// One byte, whose lowest bit tells which half of the public key `vector` opens.
    side: SecretBytes,
    public: PublicKey,
}

impl SecretKey {
    /// The key pair that `seed` stands for, at this level and with this matrix.
    pub fn from_seed(mkem: &Mkem, seed: &Secret) -> Self {
        let parts: [&[u8]; 3] = [
            &[mkem.level().rank() as u8],
            &mkem.matrix_seed,
            seed.expose(),
        ];
        let coins = shake256(Some("mkem-keygen"), 65, &parts);
        dispatch_secret!(mkem.engine, |kernels| Self::from_coins(
            kernels, &mkem.pke, &coins
        ))
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn from_coins<const LANES: usize>(
        kernels: impl Kernels<LANES>,
        pke: &Pke,
        coins: &SecretBytes,
    ) -> Self {
        let level = pke.level;
        let (vector, opened) = pke.key_pair(kernels, &coins.seeds()[0]);
        let side = SecretBytes::concat(&[&coins.expose()[64..]]);

        let mut offset_seed = coins.seeds()[1];
        // The seed is published as the last 32 bytes of the public key.
        declassify(&mut offset_seed);
        let mut offsets = Poly::zeros(level.rank());
        sample::uniform_vartime(kernels, |i| (&offset_seed, [0, i as u8]), &mut offsets);

        let mut left = Poly::zeros(level.rank());
        for ((left, opened), offset) in left.iter_mut().zip(&opened).zip(&offsets) {
            let mut shifted = opened.clone();
            kernels.subtract(&mut shifted, offset);
            kernels.select([opened, &shifted], lowest_bit(&side), left);
        }

        let mut bytes = vec![0; level.public_key_len()];
        encode_vector(kernels, &left, &mut bytes);
        bytes[level.vector_len()..].copy_from_slice(&offset_seed);
        // The public key.
        declassify(&mut bytes);
        Self {
            vector,
            side,
            public: PublicKey {
                level,
                bytes: bytes.into(),
            },
        }
    }

    pub(super) fn vector(&self) -> &[Multiplier] {
        &self.vector
    }

    pub(super) fn side(&self) -> Choice {
        lowest_bit(&self.side)
    }
}

fn lowest_bit(byte: &SecretBytes) -> Choice {
    Choice::from(byte.expose()[0] & 1)
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretKey(..)")
    }
}

/// A public key with all work done that does not depend on the message.
///
/// It takes about four times the memory of the key, and pays off from the second use.
#[derive(Clone)]
pub struct PreparedKey {
    public: PublicKey,
    expansion: Expansion,
}

impl PreparedKey {
    /// Prepares many keys together, which is faster than one by one.
    pub fn prepare(mkem: &Mkem, keys: &[&PublicKey]) -> Result<Vec<Self>, Error> {
        keys.iter()
            .try_for_each(|key| mkem.check_level(key.level))?;
        Ok(dispatch!(mkem.engine, |kernels| Self::prepare_on(
            kernels,
            mkem.level(),
            keys
        )))
    }

    /// The key that was prepared.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn prepare_on<const LANES: usize>(
        kernels: impl Kernels<LANES>,
        level: Level,
        keys: &[&PublicKey],
    ) -> Vec<Self> {
        let mut expander = Expander::new(level);
        let mut prepared = Vec::with_capacity(keys.len());
        for group in keys.chunks(LANES) {
            expander.expand(kernels, group);
            let expansions = expander.expansions.drain(..);
            prepared.extend(
                (group.iter().zip(expansions)).map(|(&key, expansion)| Self {
                    public: key.clone(),
                    expansion,
                }),
            );
        }
        prepared
    }
}

impl fmt::Debug for PreparedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PreparedKey").field(&self.public).finish()
    }
}

/// A reference to a [`PublicKey`] or a [`PreparedKey`]. One call may mix both kinds.
#[derive(Clone, Copy)]
pub struct Recipient<'a> {
    pub(super) public: &'a PublicKey,
    pub(super) expansion: Option<&'a Expansion>,
}

impl<'a> From<&'a PublicKey> for Recipient<'a> {
    fn from(public: &'a PublicKey) -> Self {
        Self {
            public,
            expansion: None,
        }
    }
}

impl<'a> From<&'a PreparedKey> for Recipient<'a> {
    fn from(key: &'a PreparedKey) -> Self {
        Self {
            public: &key.public,
            expansion: Some(&key.expansion),
        }
    }
}

impl fmt::Debug for Recipient<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Recipient").field(self.public).finish()
    }
}

/// What encryption needs of a key: both halves, and SHA3-256's state after the key's bytes.
#[derive(Clone)]
pub(super) struct Expansion {
    /// The left half, then the right.
    pub(super) halves: Vec<Poly>,
    pub(super) hash: Midstate,
}

/// Reusable buffers for expanding one group of keys after another. It allocates again only when a
/// caller takes expansions out of it.
pub(super) struct Expander {
    rank: usize,
    offsets: Vec<Poly>,
    expansions: Vec<Expansion>,
}

impl Expander {
    pub(super) fn new(level: Level) -> Self {
        Self {
            rank: level.rank(),
            offsets: Vec::new(),
            expansions: Vec::new(),
        }
    }

    /// Expands at most `LANES` keys.
    pub(super) fn expand<const LANES: usize>(
        &mut self,
        kernels: impl Kernels<LANES>,
        keys: &[&PublicKey],
    ) -> &[Expansion] {
        if keys.is_empty() {
            return &[];
        }
        let rank = self.rank;
        self.offsets.resize_with(keys.len() * rank, Poly::zero);
        self.expansions.resize_with(keys.len(), || Expansion {
            halves: Poly::zeros(2 * rank),
            hash: [[0; 8]; 25],
        });
        let mut sponges = Sponges::new(SHA3_256);
        sponges.using(keys.len());
        sponges.absorb(
            kernels,
            fill_lanes(keys.len(), |lane| keys[lane].as_bytes()),
        );

        let input = |at: usize| (keys[at / rank].offset_seed(), [0, (at % rank) as u8]);
        sample::uniform_vartime(kernels, input, &mut self.offsets);

        for (lane, expansion) in self.expansions.iter_mut().enumerate() {
            expansion.hash = sponges.save(lane);
            let (left, right) = expansion.halves.split_at_mut(rank);
            for (i, bytes) in keys[lane].bytes.chunks_exact(ENCODED_LEN).enumerate() {
                kernels.decode(bytes, 12, &mut left[i]);
                right[i].0 = self.offsets[lane * rank + i].0;
                kernels.add(&mut right[i], &left[i]);
            }
        }
        &self.expansions
    }
}

use rand_core::CryptoRng;

use super::interface::{Block, Mmpke, empty_batch, split};
use super::layout::{Layout, index_bytes};
use crate::base::sealed::Sealed;
use crate::base::{Error, Secret, SecretBytes};
use crate::curve::x25519::{self, Point};
use crate::schemes::hybrid::{self, ForOptimized, SecretKey};
use crate::schemes::mkem::Mkem;
use crate::symmetric::aead::OneShotKey;
use crate::symmetric::hash::{sha3_256_each, shake256};

/// The mmPKE for short messages: one Kyber mKEM for each block, one ephemeral X25519 key for
/// the whole batch, and AES-256-GCM for each recipient.
#[derive(Clone, Debug)]
pub struct Optimized(Mkem);

impl Optimized {
    /// The scheme at the level and with the matrix of `mkem`.
    pub fn new(mkem: Mkem) -> Self {
        Self(mkem)
    }
}

impl Sealed for Optimized {}

impl Mmpke for Optimized {
    type Usage = ForOptimized;

    fn mkem(&self) -> &Mkem {
        &self.0
    }

    fn layout(&self) -> Layout {
        Layout::Optimized(self.0.level())
    }

    fn encrypt(
        &self,
        blocks: &[Block<'_, ForOptimized>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let mut batch = empty_batch(self.layout(), blocks)?;
        let seed = Secret::random(rng);
        let coins = shake256(
            Some("optimized-coins"),
            32 * (1 + blocks.len()),
            &[seed.expose()],
        );
        let (scalar, lattice_coins) = (&coins.seeds()[0], &coins.seeds()[1..]);

        let ephemeral = x25519::multiply_base(scalar);
        let points: Vec<_> = blocks
            .iter()
            .flat_map(|b| hybrid::points(&b.recipients))
            .collect();
        let products = x25519::multiply_many(scalar, &points);
        batch.extend_from_slice(&ephemeral);

        let mut first = 0;
        for (block, coins) in blocks.iter().zip(lattice_coins) {
            let sent = self
                .0
                .encapsulate_with(&hybrid::lattice_halves(&block.recipients), coins)?;
            let range = first..first + block.recipients.len();
            let indices = Vec::from_iter(range.clone().map(index_bytes));
            let (products, points) = (&products.seeds()[range.clone()], &points[range.clone()]);
            let keys = message_keys(products, &ephemeral, points, &indices, sent.key());
            batch.extend_from_slice(sent.shared());
            OneShotKey::seal_each(keys, sent.shares(), aad, block.message, &mut batch);
            first = range.end;
        }
        Ok(batch)
    }

    fn decrypt(
        &self,
        key: &SecretKey<ForOptimized>,
        individual: &[u8],
        aad: &[u8],
    ) -> Result<SecretBytes, Error> {
        let (index, rest) = individual.split_first_chunk().ok_or(Error::Decryption)?;
        let (ephemeral, rest) = rest.split_first_chunk().ok_or(Error::Decryption)?;
        let (shared, rest) = split(rest, self.0.level().shared_len())?;
        let (share, sealed) = split(rest, self.0.level().share_len())?;

        let block_key = self.0.decapsulate_unverified(&key.lattice, shared, share)?;
        let product = key.curve.agree(ephemeral);
        let point = key.curve.public_key().as_bytes();
        let products = product.value.seeds();
        let keys = message_keys(products, ephemeral, &[*point], &[*index], &block_key.value);
        let mut message = OneShotKey::new(Secret::copy_of(&keys.seeds()[0])).open(aad, sealed)?;
        message.valid &= block_key.valid & product.valid;
        message.verify()
    }
}

/// Derives an AES key for each recipient of a block. The recipient's index is hashed in, so the
/// keys differ even if one public key is in the batch twice.
fn message_keys(
    products: &[[u8; 32]],
    ephemeral: &Point,
    recipients: &[Point],
    indices: &[[u8; 4]],
    block_key: &Secret,
) -> SecretBytes {
    let curve_keys = sha3_256_each("optimized-dh", products.len(), |at| {
        [&products[at], ephemeral, &recipients[at], &indices[at]]
    });
    sha3_256_each("optimized-key", products.len(), |at| {
        [&curve_keys.seeds()[at], block_key.expose()]
    })
}

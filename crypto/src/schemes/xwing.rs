//! X-Wing (draft-connolly-cfrg-xwing-kem): ML-KEM-768 and X25519 for a single recipient.

use libcrux_ml_kem::mlkem768::{self, MlKem768PublicKey};
use rand_core::CryptoRng;

use crate::base::error::check_len;
use crate::base::wipe::{DEEP, scrubbed};
use crate::base::{Error, Secret, SecretBytes};
use crate::curve::x25519::{self, POINT_LEN, Point};
use crate::symmetric::hash::{sha3_256, shake256};

/// Bytes in a public key.
pub const PUBLIC_KEY_LEN: usize = LATTICE_KEY_LEN + POINT_LEN;
/// Bytes in a ciphertext.
pub const CIPHERTEXT_LEN: usize = LATTICE_CIPHERTEXT_LEN + POINT_LEN;

const LATTICE_KEY_LEN: usize = 1184;
const LATTICE_CIPHERTEXT_LEN: usize = 1088;
const LABEL: &[u8] = br"\.//^\";

/// A valid public key, encoded as `ML-KEM key | X25519 point`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    lattice: [u8; LATTICE_KEY_LEN],
    point: Point,
}

impl PublicKey {
    /// Refuses a wrong length, a coefficient of 3329 or more, and a point of small order.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        check_len("an X-Wing public key", bytes, PUBLIC_KEY_LEN)?;
        let (lattice, point) = bytes.split_first_chunk().expect("the length was checked");
        // libcrux would encapsulate to an invalid key.
        if !mlkem768::validate_public_key(&MlKem768PublicKey::from(lattice)) {
            return Err(Error::UnreducedKey);
        }
        Ok(Self {
            lattice: *lattice,
            point: x25519::parse(point)?,
        })
    }

    /// The encoding that [`PublicKey::parse`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        [self.lattice.as_slice(), &self.point].concat()
    }
}

/// A key pair, expanded from its seed. It has no encoding: store the seed.
#[derive(Debug)]
pub struct SecretKey {
    /// The ML-KEM key is kept as bytes, because libcrux's own type is not wiped.
    lattice: SecretBytes,
    scalar: Secret,
    public: PublicKey,
}

impl SecretKey {
    /// The key pair that `seed` stands for.
    pub fn from_seed(seed: &Secret) -> Self {
        let coins = shake256(None, 96, &[seed.expose()]);
        let (lattice_coins, scalar) = (coins.expose().first_chunk(), &coins.seeds()[2]);
        let (lattice, public) = scrubbed::<DEEP, _>(|| {
            let pair = mlkem768::generate_key_pair(*lattice_coins.expect("96 bytes hold 64"));
            (SecretBytes::concat(&[pair.sk()]), *pair.pk())
        });
        let public = PublicKey {
            lattice: public,
            point: x25519::multiply_base_with_dalek(scalar),
        };
        Self {
            lattice,
            scalar: Secret::copy_of(scalar),
            public,
        }
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }
}

/// Draws a key, and returns it with the ciphertext that gives it to `recipient`.
pub fn encapsulate(recipient: &PublicKey, rng: &mut dyn CryptoRng) -> (Secret, Vec<u8>) {
    let mut coins = SecretBytes::zeroed(64);
    rng.fill_bytes(coins.expose_mut());
    let (message, scalar) = (&coins.seeds()[0], &coins.seeds()[1]);

    let (ciphertext, lattice_key) = scrubbed::<DEEP, _>(|| {
        let (ciphertext, key) = mlkem768::encapsulate(&(&recipient.lattice).into(), *message);
        (ciphertext, Secret::copy_of(&key))
    });
    let ephemeral = x25519::multiply_base_with_dalek(scalar);
    let key = combine(
        &lattice_key,
        scalar,
        &recipient.point,
        &ephemeral,
        recipient,
    );
    (key, [ciphertext.as_slice().as_slice(), &ephemeral].concat())
}

/// Recovers the key. Only a wrong length fails: an altered ciphertext gives an unrelated key.
pub fn decapsulate(key: &SecretKey, ciphertext: &[u8]) -> Result<Secret, Error> {
    let (lattice, ephemeral) = ciphertext
        .split_first_chunk::<LATTICE_CIPHERTEXT_LEN>()
        .ok_or(Error::Decryption)?;
    let ephemeral = ephemeral.try_into().map_err(|_| Error::Decryption)?;
    let lattice_key = scrubbed::<DEEP, _>(|| {
        let secret = key
            .lattice
            .expose()
            .try_into()
            .expect("libcrux made these bytes");
        Secret::copy_of(&mlkem768::decapsulate(&secret, &lattice.into()))
    });
    Ok(combine(
        &lattice_key,
        key.scalar.expose(),
        ephemeral,
        ephemeral,
        &key.public,
    ))
}

/// The draft's combiner, on the product of one side's `scalar` and the other side's `point`.
fn combine(
    lattice_key: &Secret,
    scalar: &[u8; 32],
    point: &Point,
    ephemeral: &Point,
    recipient: &PublicKey,
) -> Secret {
    let product = x25519::multiply_with_dalek(scalar, point);
    sha3_256(
        None,
        &[
            lattice_key.expose(),
            product.expose(),
            ephemeral,
            &recipient.point,
            LABEL,
        ],
    )
}

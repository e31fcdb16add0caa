//! What several test files need.

// Each test file is a crate of its own, and none uses all of this.
#![allow(dead_code)]

use std::convert::Infallible;

use rand::SeedableRng;
use rand::rngs::StdRng;
use sheaf_crypto::mkem::Mkem;
use sheaf_crypto::rand_core::{TryCryptoRng, TryRng};
use sheaf_crypto::{Backend, Level, Secret};

/// Supplies given bytes as randomness, and insists that they are drawn in one read.
pub(crate) struct OneRead(Option<Vec<u8>>);

impl OneRead {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(Some(bytes.to_vec()))
    }
}

impl TryRng for OneRead {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        panic!("a seed is drawn as bytes")
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        panic!("a seed is drawn as bytes")
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        out.copy_from_slice(&self.0.take().expect("a seed is drawn in one read"));
        Ok(())
    }
}

impl TryCryptoRng for OneRead {}

/// The same randomness in every run.
pub(crate) fn rng() -> StdRng {
    StdRng::seed_from_u64(1)
}

/// A seed that differs for each number.
pub(crate) fn seed(number: usize) -> Secret {
    sheaf_crypto::kdf(&number.to_le_bytes(), "test-seed", &[])
}

/// `mkem` on each back end that this CPU has.
pub(crate) fn on_every_backend(mkem: &Mkem) -> Vec<Mkem> {
    let on = |backend| mkem.clone().with_backend(backend).unwrap();
    Backend::available().into_iter().map(on).collect()
}

pub(crate) fn mkem(level: Level) -> Mkem {
    Mkem::for_realm(level, "test.example")
}

/// The mKEM at every level on every back end.
pub(crate) fn every_mkem() -> impl Iterator<Item = Mkem> {
    Level::ALL
        .into_iter()
        .flat_map(|level| on_every_backend(&mkem(level)))
}

/// For each byte, a copy with one bit of that byte flipped. The bit varies with the position.
pub(crate) fn altered(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).map(|at| {
        let mut copy = bytes.to_vec();
        copy[at] ^= 1 << (at % 8);
        copy
    })
}

/// Every proper prefix, and a copy with one more byte.
pub(crate) fn resized(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len())
        .map(|len| bytes[..len].to_vec())
        .chain([[bytes, &[0]].concat()])
}

/// A copy of a public key with one of its 12-bit coefficients replaced.
pub(crate) fn with_coefficient(key: &[u8], index: usize, value: u16) -> Vec<u8> {
    let (mut key, at, shift) = (key.to_vec(), index * 3 / 2, 4 * (index % 2));
    let others = u16::from_le_bytes([key[at], key[at + 1]]) & !(0xfff << shift);
    key[at..at + 2].copy_from_slice(&(others | value << shift).to_le_bytes());
    key
}

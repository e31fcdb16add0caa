use std::fmt;

use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::encoding::{Error, MASTER_SECRET};
use crate::trapdoor::Trapdoor;
use crate::xof::Xof;
use crate::{IdentityKey, MasterPublicKey};

const SEED_LEN: usize = 32;

/// A key generator's secret. **No method of it runs in constant time.**
pub struct MasterSecretKey {
    seed: Zeroizing<Vec<u8>>,
    trapdoor: Trapdoor,
    public: MasterPublicKey,
}

impl MasterSecretKey {
    /// Draws a master key, in one read of 32 bytes.
    pub fn generate(rng: &mut dyn CryptoRng) -> Self {
        let mut seed = Zeroizing::new(vec![0; SEED_LEN]);
        rng.fill_bytes(&mut seed);
        Self::from_seed(seed)
    }

    pub(crate) fn from_seed(seed: Zeroizing<Vec<u8>>) -> Self {
        let (trapdoor, h) = Trapdoor::generate_vartime(&mut Xof::new("trapdoor", &[&seed]));
        Self {
            seed,
            trapdoor,
            public: MasterPublicKey::new(&h),
        }
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave. It takes as long as generating the key.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let body = MASTER_SECRET.body(bytes)?;
        if body.len() != SEED_LEN + 32 {
            return Err(MASTER_SECRET.damaged());
        }
        let (seed, check) = body.split_at(SEED_LEN);
        let key = Self::from_seed(Zeroizing::new(seed.to_vec()));
        (key.check() == check)
            .then_some(key)
            .ok_or(Error::NotReproduced)
    }

    /// The versioned encoding: a seed, and a check on what it expands to.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(MASTER_SECRET.encode(&[&self.seed, &self.check()]))
    }

    /// The key to publish.
    pub fn public_key(&self) -> &MasterPublicKey {
        &self.public
    }

    /// Extracts the key of `identity`. The result is the same every time, because the difference of
    /// two keys for one identity would be a short vector of the secret lattice.
    pub fn extract(&self, identity: &[u8]) -> IdentityKey {
        let recipient = self.public.recipient(identity);
        let coins = &mut Xof::new("extract", &[&self.seed, &recipient.0]);
        let s2 = self.trapdoor.preimage_vartime(&recipient.target(), coins);
        IdentityKey::new(self.public.clone(), recipient, &s2)
    }

    /// A hash of one extracted key, so that a build whose sampler differs refuses the master key.
    fn check(&self) -> [u8; 32] {
        Xof::new("check", &[&self.seed, &self.extract(b"").to_bytes()]).array()
    }
}

impl fmt::Debug for MasterSecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MasterSecretKey(..)")
    }
}

use std::fmt;

/// A parameter set of FIPS 203.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// The parameters of ML-KEM-512.
    L512,
    /// The parameters of ML-KEM-768.
    L768,
    /// The parameters of ML-KEM-1024.
    L1024,
}

impl Level {
    /// Every level, from the weakest to the strongest.
    pub const ALL: [Self; 3] = [Self::L512, Self::L768, Self::L1024];

    /// Bytes in a lattice public key: one vector, and the seed of the offset to the other.
    pub const fn public_key_len(self) -> usize {
        self.vector_len() + 32
    }

    /// Bytes in the part of a lattice ciphertext that all recipients need.
    pub const fn shared_len(self) -> usize {
        2 * self.u_len()
    }

    /// Bytes that each recipient adds to a lattice ciphertext.
    pub const fn share_len(self) -> usize {
        2 * self.v_len() + 1
    }

    /// Polynomials in a vector: `k` in FIPS 203.
    pub(crate) const fn rank(self) -> usize {
        match self {
            Self::L512 => 2,
            Self::L768 => 3,
            Self::L1024 => 4,
        }
    }

    pub(crate) const fn eta1(self) -> usize {
        match self {
            Self::L512 => 3,
            Self::L768 | Self::L1024 => 2,
        }
    }

    pub(crate) const fn u_bits(self) -> usize {
        match self {
            Self::L512 | Self::L768 => 10,
            Self::L1024 => 11,
        }
    }

    pub(crate) const fn v_bits(self) -> usize {
        match self {
            Self::L512 | Self::L768 => 4,
            Self::L1024 => 5,
        }
    }

    pub(crate) const fn vector_len(self) -> usize {
        32 * 12 * self.rank()
    }

    pub(crate) const fn u_len(self) -> usize {
        32 * self.u_bits() * self.rank()
    }

    pub(crate) const fn v_len(self) -> usize {
        32 * self.v_bits()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (256 * self.rank()).fmt(f)
    }
}

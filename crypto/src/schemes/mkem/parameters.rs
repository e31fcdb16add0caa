//! What all keys and ciphertexts of one mKEM share: the level and the matrix.

use std::fmt;
use std::sync::Arc;

use crate::backend::{Backend, Engine, dispatch};
use crate::base::{Error, Level};
use crate::lattice::pke::Pke;
use crate::symmetric::hash::hash;

/// The mKEM for one level and one matrix, which is expanded once. Cheap to clone.
#[derive(Clone)]
pub struct Mkem {
    pub(super) pke: Arc<Pke>,
    pub(super) matrix_seed: [u8; 32],
    pub(super) engine: Engine,
}

impl Mkem {
    /// The mKEM of a realm. Its matrix comes from the hash of the name, so nobody can choose it.
    pub fn for_realm(level: Level, realm: &str) -> Self {
        Self::from_matrix_seed(level, &hash("realm", &[realm.as_bytes()]))
    }

    /// The mKEM with the matrix that FIPS 203 expands from `matrix_seed`.
    pub fn from_matrix_seed(level: Level, matrix_seed: &[u8; 32]) -> Self {
        let engine = Engine::current();
        let pke = dispatch!(engine, |kernels| Pke::new(kernels, level, matrix_seed));
        Self {
            pke: Arc::new(pke),
            matrix_seed: *matrix_seed,
            engine,
        }
    }

    /// For tests: the same mKEM with its lattice code on another of [`Backend::available`].
    #[doc(hidden)]
    pub fn with_backend(self, backend: Backend) -> Result<Self, Error> {
        Ok(Self {
            engine: Engine::new(backend)?,
            ..self
        })
    }

    /// The parameter set, which gives the sizes.
    pub fn level(&self) -> Level {
        self.pke.level
    }

    pub(super) fn check_level(&self, actual: Level) -> Result<(), Error> {
        if actual != self.level() {
            return Err(Error::WrongLevel {
                expected: self.level(),
                actual,
            });
        }
        Ok(())
    }
}

impl fmt::Debug for Mkem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mkem({}, {})", self.level(), self.engine.backend())
    }
}

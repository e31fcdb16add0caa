//! Choosing a back end at run time, and calling it.

use std::ffi::OsStr;
use std::sync::OnceLock;
use std::{env, fmt};

use super::portable::Portable;
#[cfg(vector128)]
use super::vector128::Vector128;
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};
use crate::base::{Error, threads};

const VARIABLE: &str = "SHEAF_BACKEND";

/// An implementation of the lattice arithmetic and of Curve25519. All give the same bytes.
///
/// Back ends are ordered by speed: of two that a CPU can run, the greater one is faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Plain Rust, for every CPU.
    Portable,
    /// 128-bit vectors in WebAssembly, if it is built with the target feature `simd128`.
    Simd128,
    /// 128-bit vectors on AArch64.
    Neon,
    /// 256-bit vectors on x86-64.
    Avx2,
    /// 512-bit vectors on x86-64, with the extensions of Ice Lake and Zen 4.
    Avx512,
}

impl Backend {
    /// The fastest back end that the CPU supports and `SHEAF_BACKEND` allows, decided once.
    ///
    /// The variable can only lower the choice. An unknown value has no effect here; programs
    /// refuse it with [`Backend::check_env`].
    pub fn current() -> Self {
        Engine::current().backend()
    }

    /// The back ends that this process may use, from the portable one to the current one.
    #[doc(hidden)]
    pub fn available() -> Vec<Self> {
        Engine::available()
            .iter()
            .map(|engine| engine.backend())
            .collect()
    }

    /// Fails if `SHEAF_BACKEND` is set to anything but the name of a back end or nothing, or
    /// `SHEAF_THREADS` to anything but a positive number or nothing.
    pub fn check_env() -> Result<(), Error> {
        threads::requested()?;
        ceiling(env::var_os(VARIABLE).as_deref()).map(drop)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Simd128 => "simd128",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        })
    }
}

/// The fastest back end that a value of the variable allows, if it sets a limit.
pub(super) fn ceiling(value: Option<&OsStr>) -> Result<Option<Backend>, Error> {
    match &*value.unwrap_or_default().to_string_lossy() {
        "portable" => Ok(Some(Backend::Portable)),
        "simd128" => Ok(Some(Backend::Simd128)),
        "neon" => Ok(Some(Backend::Neon)),
        "avx2" => Ok(Some(Backend::Avx2)),
        "avx512" => Ok(Some(Backend::Avx512)),
        "" => Ok(None),
        other => Err(Error::UnknownBackend(other.to_owned())),
    }
}

/// A back end together with the proof that this CPU can run it. A [`Backend`] is only a name.
#[derive(Clone, Copy)]
pub(crate) enum Engine {
    Portable(Portable),
    #[cfg(vector128)]
    Vector128(Vector128),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Engine {
    pub(crate) const PORTABLE: Self = Self::Portable(Portable);

    pub(crate) fn current() -> Self {
        *Self::available()
            .last()
            .expect("the portable back end is always available")
    }

    pub(crate) fn new(backend: Backend) -> Result<Self, Error> {
        let found = Self::available()
            .iter()
            .find(|engine| engine.backend() == backend);
        found
            .copied()
            .ok_or_else(|| Error::BackendUnavailable(backend.to_string()))
    }

    pub(crate) fn available() -> &'static [Self] {
        static AVAILABLE: OnceLock<Vec<Engine>> = OnceLock::new();
        AVAILABLE
            .get_or_init(|| Self::detect(ceiling(env::var_os(VARIABLE).as_deref()).unwrap_or(None)))
    }

    pub(super) fn detect(ceiling: Option<Backend>) -> Vec<Self> {
        let supported = [
            Some(Self::PORTABLE),
            #[cfg(vector128)]
            Some(Self::Vector128(Vector128)),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
        ];
        let allowed = |engine: &Self| ceiling.is_none_or(|ceiling| engine.backend() <= ceiling);
        supported.into_iter().flatten().filter(allowed).collect()
    }

    pub(crate) fn backend(self) -> Backend {
        match self {
            Self::Portable(_) => Backend::Portable,
            #[cfg(vector128)]
            Self::Vector128(_) => Vector128::BACKEND,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => Backend::Avx2,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => Backend::Avx512,
        }
    }
}

/// Evaluates `$body` with `$kernels` bound to the engine's [`Kernels`](super::Kernels).
macro_rules! dispatch {
    ($engine:expr, |$kernels:ident| $body:expr) => {
        match $engine {
            $crate::backend::Engine::Portable($kernels) => $body,
            #[cfg(vector128)]
            $crate::backend::Engine::Vector128($kernels) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::backend::Engine::Avx2($kernels) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::backend::Engine::Avx512($kernels) => $body,
        }
    };
}

/// Like [`dispatch`], but for work on secrets: it clears the stack afterwards.
macro_rules! dispatch_secret {
    ($engine:expr, |$kernels:ident| $body:expr) => {
        $crate::base::wipe::scrubbed::<{ $crate::base::wipe::DEEP }, _>(|| {
            $crate::backend::dispatch!($engine, |$kernels| $body)
        })
    };
}

pub(crate) use {dispatch, dispatch_secret};

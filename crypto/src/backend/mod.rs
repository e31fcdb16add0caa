//! The arithmetic that differs from CPU to CPU, and the only `unsafe` code in Sheaf.
//!
//! [`Kernels`] lists what a back end must provide, and `portable`, `vector128`, `avx2` and
//! `avx512` provide it. [`Engine`] chooses among them. The layers above are written once, generic
//! over [`Kernels`].

#[cfg(any(target_arch = "x86_64", vector128))]
#[macro_use]
mod macros;

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod batch;
#[cfg(any(target_arch = "x86_64", vector128))]
mod compactions;
mod declassify;
#[cfg(any(target_arch = "x86_64", vector128))]
mod edwards;
mod encoding;
mod engine;
#[cfg(any(target_arch = "x86_64", vector128))]
mod field;
#[cfg(any(target_arch = "x86_64", vector128))]
mod keccak;
mod kernels;
#[cfg(any(target_arch = "x86_64", vector128))]
mod ladder;
#[cfg(vector128)]
mod limbs;
pub(crate) mod poly;
mod portable;
#[allow(unsafe_code)]
mod prefetch;
#[cfg(target_arch = "x86_64")]
mod short;
#[cfg(feature = "valgrind")]
#[allow(unsafe_code)]
pub mod valgrind;
#[cfg(vector128)]
#[allow(unsafe_code)]
mod vector128;
#[cfg(any(target_arch = "x86_64", vector128))]
mod verify;

pub(crate) use declassify::{Unverified, declassify};
pub(crate) use encoding::encoding;
pub use engine::Backend;
pub(crate) use engine::{Engine, dispatch, dispatch_secret};
#[cfg(target_arch = "x86_64")]
pub(crate) use kernels::Weight;
pub(crate) use kernels::{Equation, KeccakStates, Kernels, UNIFORM_BLOCK_LEN, UniformCandidates};
pub(crate) use prefetch::prefetch;

#[cfg(test)]
mod tests;

//! Labelled hashing and key derivation. No two uses share a label.

use std::sync::OnceLock;

use cshake::CShake256;
use sha3::Sha3_256;
use sha3::digest::{ExtendableOutput, FixedOutput, Update};
use shake::Shake256;

use super::sponge::{SHA3_256, Sponges, fill_lanes};
use crate::backend::{Engine, Kernels, dispatch, prefetch};
use crate::base::wipe::{MEDIUM, SHALLOW, scrubbed};
use crate::base::{Secret, SecretBytes};

const LABEL_PREFIX: &[u8] = b"sheaf/1/";

/// SHA3-256 of a label and `parts`.
///
/// The parts are joined as they are, so at most one of them may vary in length.
///
/// # Panics
///
/// If `label`, which should be a constant, is longer than 247 bytes.
pub fn hash(label: &str, parts: &[&[u8]]) -> [u8; 32] {
    scrubbed::<SHALLOW, _>(|| {
        absorb::<Sha3_256>(Some(label), parts)
            .finalize_fixed()
            .into()
    })
}

/// Computes [`hash`] of `prefix` followed by each of the public `items`. Neighbouring items of
/// equal length are hashed side by side, which is faster.
///
/// # Panics
///
/// As [`hash`] does.
pub fn hash_each(label: &str, prefix: &[u8], items: &[&[u8]]) -> Vec<[u8; 32]> {
    let (mut hashes, mut done) = (vec![[0; 32]; items.len()], 0);
    for run in items.chunk_by(|a, b| a.len() == b.len()) {
        let out = &mut hashes[done..][..run.len()];
        let parts = |at: usize| {
            prefetch(run.get(at + 8).copied().unwrap_or_default());
            [prefix, run[at]]
        };
        dispatch!(Engine::current(), |kernels| {
            in_lanes(kernels, label, parts, out);
        });
        done += run.len();
    }
    hashes
}

/// Derives a secret from `key`: KMAC256 of `context`, with the label as customization string.
pub fn kdf(key: &[u8], label: &str, context: &[u8]) -> Secret {
    const RATE: usize = 136;

    // NIST SP 800-185, section 4.3: bytepad(encode_string(key), 136) | context | right_encode(256).
    let bits = (8 * key.len() as u64).to_be_bytes();
    let bits = &bits[bits[..7].iter().take_while(|byte| **byte == 0).count()..];
    let header = [1, RATE as u8, bits.len() as u8];
    let unpadded = header.len() + bits.len() + key.len();
    let padding = &[0; RATE][..unpadded.next_multiple_of(RATE) - unpadded];
    scrubbed::<SHALLOW, _>(|| {
        let mut state = customized(label);
        for part in [&header[..], bits, key, padding, context, &[1, 0, 2]] {
            state.update(part);
        }
        Secret::filled(|out| state.finalize_xof_into(out))
    })
}

/// KMAC's state before the key. That is a third of the work, so it is kept for the first 32 labels.
fn customized(label: &str) -> CShake256 {
    static KNOWN: [OnceLock<Box<(String, CShake256)>>; 32] = [const { OnceLock::new() }; _];
    let new = || {
        let customization = [LABEL_PREFIX, label.as_bytes()].concat();
        CShake256::new_with_function_name(b"KMAC", &customization)
    };
    let mut known = (KNOWN.iter()).map(|slot| slot.get_or_init(|| Box::new((label.into(), new()))));
    known
        .find(|it| it.0 == label)
        .map_or_else(new, |it| it.1.clone())
}

/// SHA3-256 with a secret result. `label` is `None` where a standard or a paper fixes the input.
pub(crate) fn sha3_256(label: Option<&str>, parts: &[&[u8]]) -> Secret {
    scrubbed::<SHALLOW, _>(|| {
        Secret::filled(|out| absorb::<Sha3_256>(label, parts).finalize_into(out.into()))
    })
}

/// Computes `count` results of [`sha3_256`] side by side. `parts(i)` gives input `i`, and each part
/// must have the same length in all inputs.
pub(crate) fn sha3_256_each<'a, const PARTS: usize>(
    label: &str,
    count: usize,
    parts: impl Fn(usize) -> [&'a [u8]; PARTS],
) -> SecretBytes {
    let mut row = SecretBytes::zeroed(32 * count);
    let (out, _) = row.expose_mut().as_chunks_mut();
    scrubbed::<MEDIUM, _>(|| {
        dispatch!(Engine::current(), |kernels| in_lanes(
            kernels, label, parts, out
        ));
    });
    row
}

fn in_lanes<'a, const LANES: usize, const PARTS: usize>(
    kernels: impl Kernels<LANES>,
    label: &str,
    parts: impl Fn(usize) -> [&'a [u8]; PARTS],
    out: &mut [[u8; 32]],
) {
    let label = [&[label_len(label)], LABEL_PREFIX, label.as_bytes()].concat();
    for (group, out) in out.chunks_mut(LANES).enumerate() {
        let inputs: [_; LANES] = fill_lanes(out.len(), |lane| parts(group * LANES + lane));
        let mut sponges = Sponges::new(SHA3_256);
        sponges.using(out.len());
        sponges.absorb(kernels, [label.as_slice(); LANES]);
        for part in 0..PARTS {
            sponges.absorb(kernels, inputs.map(|parts| parts[part]));
        }
        sponges.finish(kernels);
        for (lane, out) in out.iter_mut().enumerate() {
            sponges.read(lane, out);
        }
    }
}

/// `len` secret bytes of SHAKE256. `label` is `None` where a standard or a paper fixes the input.
pub(crate) fn shake256(label: Option<&str>, len: usize, parts: &[&[u8]]) -> SecretBytes {
    let mut out = SecretBytes::zeroed(len);
    scrubbed::<SHALLOW, _>(|| absorb::<Shake256>(label, parts).finalize_xof_into(out.expose_mut()));
    out
}

fn absorb<H: Default + Update>(label: Option<&str>, parts: &[&[u8]]) -> H {
    let mut state = H::default();
    if let Some(label) = label {
        state.update(&[label_len(label)]);
        state.update(LABEL_PREFIX);
        state.update(label.as_bytes());
    }
    for part in parts {
        state.update(part);
    }
    state
}

fn label_len(label: &str) -> u8 {
    u8::try_from(LABEL_PREFIX.len() + label.len()).expect("labels are short")
}

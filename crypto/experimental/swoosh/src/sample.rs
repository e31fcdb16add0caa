//! Polynomials from seeds.

use shake::{ExtendableOutput, Shake128, Shake256, Update};
use sheaf_crypto::Secret;
use zeroize::Zeroizing;

use crate::field::Element;
use crate::ring::{DEGREE, ENCODED_LEN, Poly};

const OFFSET_LABEL: &[u8] = b"sheaf/1/swoosh-offset";

/// An entry of the matrix, in the NTT domain.
pub(crate) fn matrix_entry(seed: &[u8; 32], row: usize, column: usize) -> Poly {
    uniform(
        Shake128::default()
            .chain(seed)
            .chain([row as u8, column as u8]),
    )
}

/// The paper's `r`: a hash of the left and then the right party's identity and public half.
pub(crate) fn offset(parties: [(&[u8], &[u8]); 2]) -> Poly {
    let mut state = Shake256::default()
        .chain([OFFSET_LABEL.len() as u8])
        .chain(OFFSET_LABEL);
    for (identity, key) in parties {
        state.update(&(identity.len() as u64).to_be_bytes());
        state.update(identity);
        state.update(key);
    }
    uniform(state)
}

/// Each coefficient is the difference of two bits.
pub(crate) fn noise(seed: &Secret, nonce: usize) -> Poly {
    let mut bytes = Zeroizing::new([0; DEGREE / 4]);
    let state = Shake256::default()
        .chain(seed.expose())
        .chain([nonce as u8]);
    state.finalize_xof_into(bytes.as_mut_slice());
    Poly::from_fn(|i| {
        let bits = i32::from(bytes[i / 4] >> (2 * (i % 4)));
        // Told that only three values occur, the optimiser might choose among them by a branch.
        Element::small(std::hint::black_box((bits & 1) - (bits >> 1 & 1)))
    })
}

fn uniform(state: impl ExtendableOutput) -> Poly {
    let mut bytes = [0; ENCODED_LEN];
    state.finalize_xof_into(&mut bytes);
    Poly::decode(&bytes)
}

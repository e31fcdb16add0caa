//! Sampling many polynomials at once, so that every Keccak lane has work.

use crate::backend::poly::Poly;
use crate::backend::{Kernels, UNIFORM_BLOCK_LEN, UniformCandidates};
use crate::base::wipe::wipe;
use crate::symmetric::sponge::{SHAKE128, SHAKE256, Sponges, fill_lanes};

/// Sets each `out[i]` to SampleNTT of the public seed and two indices that `input(i)` gives.
pub(crate) fn uniform_vartime<'a, const LANES: usize>(
    kernels: impl Kernels<LANES>,
    input: impl Fn(usize) -> (&'a [u8; 32], [u8; 2]),
    out: &mut [Poly],
) {
    let mut accepted = [UniformCandidates::EMPTY; LANES];
    let mut blocks = [[0; UNIFORM_BLOCK_LEN]; LANES];
    for (group, polys) in out.chunks_mut(LANES).enumerate() {
        let inputs: [_; LANES] = fill_lanes(polys.len(), |lane| input(group * LANES + lane));
        let mut sponges = Sponges::new(SHAKE128);
        start(kernels, &mut sponges, &inputs);

        let accepted = &mut accepted[..polys.len()];
        accepted
            .iter_mut()
            .for_each(|candidates| candidates.len = 0);
        loop {
            sponges.read_all(kernels, blocks.each_mut().map(|block| &mut block[..]));
            for (block, candidates) in blocks.iter().zip(&mut *accepted) {
                if candidates.len < 256 {
                    kernels.accept_uniform_vartime(block, candidates);
                }
            }
            if accepted.iter().all(|candidates| candidates.len >= 256) {
                break;
            }
            sponges.next_block(kernels);
        }
        for (poly, candidates) in polys.iter_mut().zip(accepted) {
            poly.0.copy_from_slice(&candidates.values[..256]);
        }
    }
}

/// Sets each `out[i]` to SamplePolyCBD(PRF(seed, nonce)) for what `input(i)` gives.
pub(crate) fn noise<'a, const LANES: usize>(
    kernels: impl Kernels<LANES>,
    eta: usize,
    input: impl Fn(usize) -> (&'a [u8; 32], [u8; 1]),
    out: &mut [Poly],
) {
    const MAX_ETA: usize = 3;
    let len = 64 * eta;
    let mut streams = [[0; 64 * MAX_ETA]; LANES];
    for (group, polys) in out.chunks_mut(LANES).enumerate() {
        let inputs: [_; LANES] = fill_lanes(polys.len(), |lane| input(group * LANES + lane));
        let mut sponges = Sponges::new(SHAKE256);
        start(kernels, &mut sponges, &inputs);

        for at in (0..len).step_by(SHAKE256.rate) {
            if at > 0 {
                sponges.next_block(kernels);
            }
            let range = at..len.min(at + SHAKE256.rate);
            sponges.read_all(kernels, streams.each_mut().map(|it| &mut it[range.clone()]));
        }
        for (poly, stream) in polys.iter_mut().zip(&streams) {
            kernels.decode(&stream[..len], 2 * eta, poly);
            kernels.binomial(poly, eta);
        }
    }
    wipe(streams.as_flattened_mut());
}

#[inline(always)]
fn start<const LANES: usize, const SUFFIX: usize>(
    kernels: impl Kernels<LANES>,
    sponges: &mut Sponges<LANES>,
    inputs: &[(&[u8; 32], [u8; SUFFIX]); LANES],
) {
    sponges.absorb(kernels, inputs.each_ref().map(|(seed, _)| seed.as_slice()));
    sponges.absorb(
        kernels,
        inputs.each_ref().map(|(_, suffix)| suffix.as_slice()),
    );
    sponges.finish(kernels);
}

//! The deterministic encryption inside the mKEM, which decapsulation repeats as its check.

use subtle::Choice;

use super::keys::{Expander, Expansion, Recipient};
use crate::backend::poly::{Multiplier, Poly};
use crate::backend::{Kernels, prefetch};
use crate::base::Secret;
use crate::base::wipe::wipe;
use crate::lattice::pke::{ETA2, Pke, embed_message};
use crate::lattice::sample;
use crate::symmetric::hash::sha3_256;
use crate::symmetric::sponge::{SHA3_256, Sponges, fill_lanes};

/// A message, and the two vectors `r` derived from it: one for each run of K-PKE.
pub(super) struct Randomness {
    message: Secret,
    vectors: Vec<Multiplier>,
}

impl Randomness {
    /// Writes the shared part: the `u` of both runs.
    pub(super) fn encrypt_shared<const LANES: usize>(
        kernels: impl Kernels<LANES>,
        pke: &Pke,
        message: &[u8; 32],
        out: &mut [u8],
    ) -> Self {
        let coins = sha3_256(None, &[message]);
        Self {
            message: Secret::copy_of(message),
            vectors: pke.encrypt_u(kernels, coins.expose(), out),
        }
    }

    /// Writes each recipient's share: the `v` of both runs, then which half went to the first.
    pub(super) fn encrypt_shares<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        pke: &Pke,
        recipients: &[Recipient<'_>],
        out: &mut [u8],
    ) {
        let level = pke.level;
        let width = recipients.len().min(LANES);
        let message = embed_message(kernels, self.message.expose());
        let mut expander = Expander::new(level);
        let mut pending = Vec::with_capacity(width);
        let mut noise = Poly::zeros(2 * width);
        let mut half = Poly::zeros(level.rank());

        // A large batch of keys does not fit the CPU's caches, so each key is prefetched one group
        // ahead.
        let mut upcoming = recipients.iter().skip(LANES);

        for (group, out) in recipients
            .chunks(LANES)
            .zip(out.chunks_mut(LANES * level.share_len()))
        {
            pending.clear();
            pending.extend(
                group
                    .iter()
                    .filter(|r| r.expansion.is_none())
                    .map(|r| r.public),
            );
            let fresh = expander.expand(kernels, &pending);
            let keys: [&Expansion; LANES] = fill_lanes(group.len(), |lane| {
                let earlier = group[..lane].iter().filter(|r| r.expansion.is_none());
                group[lane]
                    .expansion
                    .unwrap_or_else(|| &fresh[earlier.count()])
            });

            let coins = Coins::derive(kernels, keys, level.public_key_len(), &self.message);
            let input = |at: usize| (&coins.seeds[at / 2], [(at % 2) as u8]);
            sample::noise(kernels, ETA2, input, &mut noise[..2 * group.len()]);

            for (lane, share) in out.chunks_exact_mut(level.share_len()).enumerate() {
                let (key, swap) = (keys[lane], coins.swaps[lane]);
                let (left, right) = key.halves.split_at(level.rank());
                let next = upcoming.next().and_then(|it| {
                    if it.expansion.is_none() {
                        prefetch(it.public.as_bytes());
                    }
                    it.expansion
                });
                for (run, randomness) in self.vectors.chunks_exact(level.rank()).enumerate() {
                    // A sender publishes `swap`. In decapsulation, though, it depends on the
                    // decrypted message, so it must not steer a branch.
                    let takes_right = Choice::from(swap ^ run as u8);
                    for ((out, left), right) in half.iter_mut().zip(left).zip(right) {
                        kernels.select([left, right], takes_right, out);
                    }
                    if let Some(next) = next {
                        prefetch(&next.halves[run * level.rank()..][..level.rank()]);
                        prefetch(&next.hash);
                    }
                    let noisy_message = &mut noise[2 * lane + run];
                    kernels.add(noisy_message, &message);
                    let v = &mut share[run * level.v_len()..][..level.v_len()];
                    pke.encrypt_v(kernels, &half, randomness, noisy_message, v);
                }
                share[2 * level.v_len()] = swap;
            }
        }
    }
}

/// SHA3-256(key | message) for a group of recipients, split into its first bit and the rest.
struct Coins<const LANES: usize> {
    swaps: [u8; LANES],
    seeds: [[u8; 32]; LANES],
}

impl<const LANES: usize> Coins<LANES> {
    fn derive(
        kernels: impl Kernels<LANES>,
        keys: [&Expansion; LANES],
        key_len: usize,
        message: &Secret,
    ) -> Self {
        let mut sponges = Sponges::resume(kernels, SHA3_256, keys.map(|key| &key.hash), key_len);
        sponges.absorb(kernels, [message.expose().as_slice(); LANES]);
        sponges.finish(kernels);

        let mut coins = Self {
            swaps: [0; LANES],
            seeds: [[0; 32]; LANES],
        };
        for (lane, (swap, seed)) in coins.swaps.iter_mut().zip(&mut coins.seeds).enumerate() {
            sponges.read(lane, seed);
            *swap = seed[0] & 1;
            seed[0] &= !1;
        }
        coins
    }
}

impl<const LANES: usize> Drop for Coins<LANES> {
    fn drop(&mut self) {
        wipe(&mut self.swaps);
        wipe(self.seeds.as_flattened_mut());
    }
}

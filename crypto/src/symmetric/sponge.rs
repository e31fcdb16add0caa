//! Several Keccak sponges in lockstep, one for each lane of the back end.

use crate::backend::{KeccakStates, Kernels, UNIFORM_BLOCK_LEN};
use crate::base::wipe::wipe;

/// `LANES` instances of one function, on inputs of equal length. Wiped on drop.
pub(crate) struct Sponges<const LANES: usize> {
    states: KeccakStates<LANES>,
    function: Function,
    /// Bytes absorbed into the current block.
    position: usize,
    /// Only the first lane will be read.
    lone: bool,
}

/// A function of FIPS 202.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) rate: usize,
    /// The domain bits, followed by the first bit of the padding.
    suffix: u8,
}

pub(crate) const SHA3_256: Function = Function {
    rate: 136,
    suffix: 0x06,
};
pub(crate) const SHAKE128: Function = Function {
    rate: UNIFORM_BLOCK_LEN,
    suffix: 0x1f,
};
pub(crate) const SHAKE256: Function = Function {
    rate: 136,
    suffix: 0x1f,
};

/// One lane's state in the middle of absorbing public input.
pub(crate) type Midstate = [[u8; 8]; 25];

impl<const LANES: usize> Sponges<LANES> {
    pub(crate) fn new(function: Function) -> Self {
        Self {
            states: KeccakStates([[0; LANES]; 25]),
            function,
            position: 0,
            lone: false,
        }
    }

    /// Says that only the first `count` lanes will be read, which may save work.
    pub(crate) fn using(&mut self, count: usize) {
        self.lone = count == 1;
    }

    /// Continues from states that were saved after `absorbed` bytes each.
    pub(crate) fn resume(
        kernels: impl Kernels<LANES>,
        function: Function,
        saved: [&Midstate; LANES],
        absorbed: usize,
    ) -> Self {
        let mut sponges = Self::new(function);
        kernels.xor_words(
            &mut sponges.states.0,
            std::array::from_fn(|lane| &saved[lane][..]),
        );
        sponges.position = absorbed % function.rate;
        sponges
    }

    pub(crate) fn save(&self, lane: usize) -> Midstate {
        std::array::from_fn(|index| self.states.0[index][lane].to_le_bytes())
    }

    pub(crate) fn absorb(&mut self, kernels: impl Kernels<LANES>, inputs: [&[u8]; LANES]) {
        let (len, mut done) = (inputs[0].len(), 0);
        while done < len {
            let step = (len - done).min(self.function.rate - self.position);
            let head = (self.position.wrapping_neg() % 8).min(step);
            let (first, count) = (self.position.div_ceil(8), (step - head) / 8);
            let tail = done + head + 8 * count..done + step;
            if head > 0 {
                self.xor_within_word(self.position, |lane| &inputs[lane][done..done + head]);
            }
            if count > 0 {
                let words =
                    std::array::from_fn(|lane| inputs[lane][done + head..tail.start].as_chunks().0);
                kernels.xor_words(&mut self.states.0[first..first + count], words);
            }
            if !tail.is_empty() {
                self.xor_within_word(8 * (first + count), |lane| &inputs[lane][tail.clone()]);
            }
            done += step;
            self.position += step;
            if self.position == self.function.rate {
                self.next_block(kernels);
                self.position = 0;
            }
        }
    }

    /// Ends the input, and makes the first block of output ready to [`Sponges::read`].
    pub(crate) fn finish(&mut self, kernels: impl Kernels<LANES>) {
        let suffix = [self.function.suffix];
        self.xor_within_word(self.position, |_| &suffix);
        self.xor_within_word(self.function.rate - 1, |_| &[0x80]);
        self.next_block(kernels);
    }

    pub(crate) fn next_block(&mut self, kernels: impl Kernels<LANES>) {
        if self.lone {
            kernels.permute_first(&mut self.states);
        } else {
            kernels.permute(&mut self.states);
        }
    }

    /// Copies whole words from the start of a lane's current block.
    #[inline]
    pub(crate) fn read(&self, lane: usize, out: &mut [u8]) {
        debug_assert!(out.len() <= self.function.rate && out.len().is_multiple_of(8));
        for (bytes, word) in out.as_chunks_mut().0.iter_mut().zip(&self.states.0) {
            *bytes = word[lane].to_le_bytes();
        }
    }

    /// [`Sponges::read`] for every lane, into outputs of one length.
    #[inline]
    pub(crate) fn read_all(&self, kernels: impl Kernels<LANES>, outputs: [&mut [u8]; LANES]) {
        let words = &self.states.0[..outputs[0].len() / 8];
        kernels.read_words(words, outputs.map(|it| it.as_chunks_mut().0));
    }

    #[inline(always)]
    fn xor_within_word<'a>(&mut self, at: usize, bytes: impl Fn(usize) -> &'a [u8]) {
        for (lane, word) in self.states.0[at / 8].iter_mut().enumerate() {
            let part = (bytes(lane).iter().rev()).fold(0, |word, &it| word << 8 | u64::from(it));
            *word ^= part << (8 * (at % 8));
        }
    }
}

impl<const LANES: usize> Drop for Sponges<LANES> {
    fn drop(&mut self) {
        wipe(self.states.0.as_flattened_mut());
    }
}

/// Gives each lane the value of one of `count` jobs. Spare lanes repeat the last job.
#[inline(always)]
pub(crate) fn fill_lanes<T, const LANES: usize>(
    count: usize,
    job: impl Fn(usize) -> T,
) -> [T; LANES] {
    std::array::from_fn(|lane| job(lane.min(count - 1)))
}

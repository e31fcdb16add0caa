//! SHAKE256 as a labelled hash and as a stream of coins. No two uses share a label.

use shake::Shake256;
use shake::digest::{ExtendableOutput, Update, XofReader};
use zeroize::Zeroizing;

pub(crate) struct Xof(<Shake256 as ExtendableOutput>::Reader);

impl Xof {
    /// Each part is absorbed after its length, so no two lists of parts collide.
    pub(crate) fn new(label: &str, parts: &[&[u8]]) -> Self {
        let mut state = Shake256::default();
        for part in [b"sheaf/1/ibe", label.as_bytes()].iter().chain(parts) {
            state.update(&(part.len() as u64).to_le_bytes());
            state.update(part);
        }
        Self(state.finalize_xof())
    }

    pub(crate) fn array<const LEN: usize>(&mut self) -> [u8; LEN] {
        let mut bytes = [0; LEN];
        self.0.read(&mut bytes);
        bytes
    }

    pub(crate) fn secret(&mut self, len: usize) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(vec![0; len]);
        self.0.read(&mut bytes);
        bytes
    }
}

//! Writing constants of Curve25519 in the source.

/// Encodes the 256-bit number with these two halves, least significant byte first.
pub(crate) const fn encoding(high: u128, low: u128) -> [u8; 32] {
    let mut bytes = [0; 32];
    let (first, second) = bytes.split_at_mut(16);
    first.copy_from_slice(&low.to_le_bytes());
    second.copy_from_slice(&high.to_le_bytes());
    bytes
}

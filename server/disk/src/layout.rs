//! How rows are laid out as sled's entries, called cells here.
//!
//! | Cell | Key | Value |
//! |---|---|---|
//! | state | `0` | number of commits (u64), checksum of all other cells (u64) |
//! | head | `1`, spaced key | length of the value (u32), piece 0 |
//! | piece | `2`, length of the key (u64), key, index from 1 (u32) | that piece |
//!
//! Integers are big-endian. Heads sort as their keys do, so a scan walks heads alone.

use std::ops::Range;

use sled::IVec;

use crate::{KeyRange, MAX_KEY_BYTES};

/// The size of sled's log segments.
///
/// sled moves any page over a quarter of this to a blob file, which it neither syncs nor reliably
/// deletes. The assertions below keep the largest pages under that.
pub(crate) const SEGMENT_BYTES: usize = 1 << 20;

pub(crate) const PIECE_BYTES: usize = 4 << 10;

// A leaf splits above 16 cells and an index above 256 keys, but either may first absorb a
// neighbour of under a quarter of that. The 32 bytes cover tags, lengths and page numbers.
const MAX_CELL_KEY_BYTES: usize = MAX_KEY_BYTES + MAX_KEY_BYTES / RUN_BYTES + 32;
const _: () = assert!((16 + 4) * (MAX_CELL_KEY_BYTES + PIECE_BYTES) < SEGMENT_BYTES / 4);
const _: () = assert!((256 + 64) * MAX_CELL_KEY_BYTES < SEGMENT_BYTES / 4);

pub(crate) const STATE_KEY: &[u8] = &[0];
const HEAD: u8 = 1;
const PIECE: u8 = 2;

/// A head's key has a zero after each run of this many bytes, which preserves order.
///
/// sled's reverse iterator guesses at the previous page by appending four 0xff bytes, and spins
/// and then panics if pages begin above its guess. No spaced key has four such bytes in a row.
const RUN_BYTES: usize = 3;

pub(crate) fn head_key(key: &[u8]) -> IVec {
    let mut cell_key = vec![HEAD];
    for run in key.chunks(RUN_BYTES) {
        cell_key.extend_from_slice(run);
        if run.len() == RUN_BYTES {
            cell_key.push(0);
        }
    }
    cell_key.into()
}

/// The inverse of [`head_key`].
pub(crate) fn row_key(head_key: &[u8]) -> Vec<u8> {
    let spaced = head_key.get(1..).unwrap_or_default();
    spaced
        .chunks(RUN_BYTES + 1)
        .flat_map(|run| run.iter().take(RUN_BYTES))
        .copied()
        .collect()
}

pub(crate) fn head_range(range: &KeyRange) -> Range<IVec> {
    head_key(&range.start)
        ..range
            .end
            .as_deref()
            .map_or_else(|| IVec::from(&[HEAD + 1]), head_key)
}

/// The key of the cell that holds piece `index` of a value.
pub(crate) fn cell_key(key: &[u8], index: usize) -> IVec {
    if index == 0 {
        return head_key(key);
    }
    let (length, index) = (key.len() as u64, index as u32);
    [
        &[PIECE][..],
        &length.to_be_bytes(),
        key,
        &index.to_be_bytes(),
    ]
    .concat()
    .into()
}

/// How many cells a value of `length` bytes takes.
pub(crate) fn cell_count(length: usize) -> usize {
    length.div_ceil(PIECE_BYTES).max(1)
}

/// The contents of cell `index` of `value`, which is within the size limit.
pub(crate) fn cell_value(value: &[u8], index: usize) -> Option<IVec> {
    let piece = value.chunks(PIECE_BYTES).nth(index);
    if index > 0 {
        return piece.map(IVec::from);
    }
    let length = value.len() as u32;
    Some(
        [&length.to_be_bytes(), piece.unwrap_or_default()]
            .concat()
            .into(),
    )
}

/// Splits a head into the whole value's length and its first piece.
pub(crate) fn parse_head(head: &[u8]) -> Option<(usize, &[u8])> {
    let (length, piece) = head.split_first_chunk()?;
    Some((u32::from_be_bytes(*length) as usize, piece))
}

/// The cell that every commit rewrites.
#[derive(Clone, Copy, Default)]
pub(crate) struct State {
    pub(crate) commits: u64,
    /// The wrapping sum of [`cell_checksum`] over every other cell.
    pub(crate) checksum: u64,
}

impl State {
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let (commits, checksum) = bytes.split_first_chunk()?;
        Some(Self {
            commits: u64::from_be_bytes(*commits),
            checksum: u64::from_be_bytes(checksum.try_into().ok()?),
        })
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        [self.commits.to_be_bytes(), self.checksum.to_be_bytes()].concat()
    }
}

/// The checksum of one cell. It detects accidents, not forgery.
pub(crate) fn cell_checksum(key: &[u8], value: &[u8]) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&(key.len() as u64).to_be_bytes());
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Folders already written depend on these bytes.
    #[test]
    fn format_one_is_stable() {
        assert_eq!(cell_key(b"abcd", 0), b"\x01abc\0d");
        assert_eq!(cell_key(b"ab", 3), b"\x02\0\0\0\0\0\0\0\x02ab\0\0\0\x03");
        assert_eq!(cell_value(b"hi", 0).unwrap(), b"\0\0\0\x02hi");
        assert_eq!(cell_value(&[7; 4097], 1).unwrap(), [7]);
        let state = State {
            commits: 1,
            checksum: 2,
        };
        assert_eq!(state.to_bytes(), b"\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x02");
        assert_eq!(cell_checksum(b"k", b"v"), 0xdd27_6424);
    }
}

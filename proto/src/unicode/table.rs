//! A table from characters to short texts, and a packing of it that compresses well.

use prost::Message;

/// The tables in `tables.binpb`.
#[derive(Message)]
pub(super) struct Packings {
    #[prost(message, repeated, tag = 1)]
    pub(super) tables: Vec<Packing>,
}

/// A table by columns. Neighbouring rows are alike, so most of these differences are small.
#[derive(Message)]
pub(super) struct Packing {
    /// From the character of the row before.
    #[prost(uint32, repeated, tag = 1)]
    gaps: Vec<u32>,
    #[prost(uint32, repeated, tag = 2)]
    lengths: Vec<u32>,
    /// From the character at that place in the last text that was so long.
    #[prost(sint32, repeated, tag = 3)]
    steps: Vec<i32>,
}

/// The rows are in order.
pub(super) struct Table(pub(super) Vec<(char, Vec<char>)>);

impl Table {
    pub(super) fn get(&self, c: char) -> Option<&[char]> {
        let row = self.0.binary_search_by_key(&c, |it| it.0).ok()?;
        Some(&self.0[row].1)
    }

    pub(super) fn unpack(packing: Packing) -> Option<Self> {
        let (mut rows, mut key, mut last) = (Vec::new(), 0, Vec::new());
        let mut steps = packing.steps.into_iter();
        for (gap, length) in packing.gaps.into_iter().zip(packing.lengths) {
            key += gap;
            last.resize(last.len().max(length as usize), 0);
            let mut text = Vec::new();
            for place in &mut last[..length as usize] {
                *place += steps.next()?;
                text.push(char::from_u32(*place as u32)?);
            }
            rows.push((char::from_u32(key)?, text));
        }
        Some(Self(rows))
    }

    #[cfg(test)]
    pub(super) fn pack(self) -> Packing {
        use std::mem::replace;
        let (mut packing, mut key, mut last) = (Packing::default(), 0, Vec::new());
        for (c, text) in self.0 {
            packing.gaps.push(c as u32 - replace(&mut key, c as u32));
            packing.lengths.push(text.len() as u32);
            last.resize(last.len().max(text.len()), 0);
            for (place, c) in last.iter_mut().zip(text) {
                packing.steps.push(c as i32 - replace(place, c as i32));
            }
        }
        packing
    }
}

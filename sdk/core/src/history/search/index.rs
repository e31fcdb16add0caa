//! One segment's terms in order, each with the messages that have it.

use std::collections::BTreeMap;

use super::words::{terms, text_of};
use crate::{
    Error, GroupId,
    history::History,
    records::history::SegmentWords,
    store::{SEGMENT, Vault},
};

/// Longer terms are listed by their beginning.
const TERM_BYTES: usize = 24;
/// A message with more different terms is read by every search.
const TERMS: usize = 4_096;

/// Some of a segment's messages, with a bit for each position.
pub(super) type Slots = u128;

pub(super) struct Index {
    words: SegmentWords,
    /// Where each entry begins.
    starts: Vec<u32>,
}

impl Index {
    pub(super) fn new(words: SegmentWords) -> Result<Self, Error> {
        let (mut starts, mut at) = (Vec::new(), 0);
        while let Some(&[length, slots]) = words.entries.get(at..at + 2) {
            starts.push(at as u32);
            at += 2 + usize::from(length) + usize::from(slots);
        }
        starts.shrink_to_fit();
        (at == words.entries.len())
            .then_some(Self { words, starts })
            .ok_or_else(|| Error::damaged("a search index"))
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        self.words.entries.len() + 4 * self.starts.len() + 32 * self.words.parts.len()
    }

    /// The messages that may have a term for each of these beginnings, in the parts that are wanted.
    pub(super) fn find(&self, beginnings: &[&str], is_wanted: &dyn Fn(GroupId) -> bool) -> Slots {
        let mut found = Slots::MAX;
        for beginning in beginnings {
            if found != 0 {
                found &= self.beginning_with(listed(beginning)) | joined(self.words.unlisted);
            }
        }
        let parts = self.words.parts.iter().filter(|_| found != 0);
        let hits = parts.map(|(part, slots)| (*part, joined(*slots) & found));
        hits.filter(|(part, slots)| *slots != 0 && is_wanted(*part))
            .fold(0, |all, (_, slots)| all | slots)
    }

    fn beginning_with(&self, beginning: &[u8]) -> Slots {
        let first = self
            .starts
            .partition_point(|at| self.entry(*at).0 < beginning);
        let entries = self.starts[first..].iter().map(|at| self.entry(*at));
        let fitting = entries.take_while(|(term, _)| term.starts_with(beginning));
        let slots = fitting.flat_map(|(_, slots)| slots);
        slots.fold(0, |all, slot| all | bit(*slot))
    }

    /// A term, and its slots.
    fn entry(&self, start: u32) -> (&[u8], &[u8]) {
        let entry = &self.words.entries[start as usize..];
        let (term, rest) = entry[2..].split_at(entry[0].into());
        (term, &rest[..entry[1].into()])
    }
}

/// Reads a segment's messages.
pub(super) fn collect(vault: &Vault, segment: u64) -> Result<SegmentWords, Error> {
    let (mut all, mut parts) = (BTreeMap::<Vec<u8>, Vec<u8>>::new(), BTreeMap::new());
    let (mut next, mut unlisted) = (segment * SEGMENT, 0);
    while let Some(message) =
        History::message_from(vault, next)?.filter(|it| it.position / SEGMENT == segment)
    {
        next = message.position + 1;
        let (slot, text) = ((message.position % SEGMENT) as u8, text_of(&message));
        let Some(part) = message.part.filter(|_| !text.is_empty()) else {
            continue;
        };
        *parts.entry(part).or_insert(0) |= bit(slot);
        let mut count = 0;
        for (_, term) in terms(&text) {
            let slots = all.entry(listed(term).to_vec()).or_default();
            if slots.last() != Some(&slot) {
                slots.push(slot);
                count += 1;
            }
            if count > TERMS {
                unlisted |= bit(slot);
                break;
            }
        }
    }
    let mut entries = Vec::new();
    for (term, slots) in all {
        entries.extend([term.len() as u8, slots.len() as u8]);
        entries.extend(term);
        entries.extend(slots);
    }
    Ok(SegmentWords {
        parts: Vec::from_iter(parts.into_iter().map(|(part, slots)| (part, halves(slots)))),
        unlisted: halves(unlisted),
        entries,
    })
}

fn listed(term: &str) -> &[u8] {
    &term.as_bytes()[..term.len().min(TERM_BYTES)]
}

fn bit(slot: u8) -> Slots {
    Slots::wrapping_shl(1, slot.into())
}

fn halves(slots: Slots) -> [u64; 2] {
    [slots as u64, (slots >> 64) as u64]
}

fn joined([low, high]: [u64; 2]) -> Slots {
    Slots::from(high) << 64 | Slots::from(low)
}

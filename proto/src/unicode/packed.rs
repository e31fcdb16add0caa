//! The functions of `libraries.rs` on the packed tables. Normalisation follows UAX #15.

use std::{ops::RangeInclusive, slice, sync::LazyLock};

use prost::Message;
use zeroize::Zeroizing;

use super::table::{Packings, Table};

pub(super) const PACKED: &[u8] = include_bytes!("tables.binpb");

/// The tables in their order there. A character without a row stays as it is.
#[derive(Clone, Copy)]
enum Of {
    /// The full canonical decomposition.
    Canonical,
    /// The full compatibility decomposition, if that is another.
    Compatible,
    /// The canonical combining class as a character, unless it is 0.
    Class,
    /// Pairs of a character that may follow, and what the two compose to.
    Composites,
    CaseFolding,
    /// Only for what the characters of identifiers decompose to.
    Skeleton,
    /// An empty text for each ignorable character.
    Ignorable,
}

// Hangul syllables are in no table. Each is a lead, a vowel and perhaps a tail, in this order of weight.
pub(super) const SYLLABLES: RangeInclusive<u32> = 0xac00..=0xd7a3;
const LEAD: u32 = 0x1100;
const VOWEL: u32 = 0x1161;
/// This one stands for no tail.
const TAIL: u32 = 0x11a7;
const LEADS: u32 = 19;
const VOWELS: u32 = 21;
const TAILS: u32 = 28;

/// A text may be a passphrase.
type Text = Zeroizing<Vec<char>>;

/// Normalises to NFC.
#[cfg_attr(test, expect(unreachable_pub, reason = "only a browser exports it"))]
pub fn nfc(text: impl Iterator<Item = char> + Clone) -> impl Iterator<Item = char> {
    composed(decomposed(text, &[Of::Canonical]))
}

/// Normalises to NFKC.
#[cfg_attr(test, expect(unreachable_pub, reason = "only a browser exports it"))]
pub fn nfkc(text: impl Iterator<Item = char> + Clone) -> impl Iterator<Item = char> {
    composed(decomposed(text, &[Of::Compatible, Of::Canonical]))
}

pub(crate) fn nfkd(text: &str) -> String {
    String::from_iter(&*decomposed(text.chars(), &[Of::Compatible, Of::Canonical]))
}

pub(crate) fn fold_case(text: &str) -> String {
    let mut folded = String::new();
    for c in text.chars() {
        folded.extend(row(Of::CaseFolding, c).unwrap_or(slice::from_ref(&c)));
    }
    folded
}

pub(crate) fn skeleton(text: &str) -> String {
    let parts = decomposed(text.chars(), &[Of::Canonical]);
    String::from_iter(&*decomposed(parts.iter().copied(), &[Of::Skeleton]))
}

pub(crate) fn is_ignorable(c: char) -> bool {
    row(Of::Ignorable, c).is_some()
}

fn row(table: Of, c: char) -> Option<&'static [char]> {
    static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
        let packings = Packings::decode(PACKED).ok();
        let tables = packings.and_then(|it| it.tables.into_iter().map(Table::unpack).collect());
        tables.expect("the tests have packed them")
    });
    TABLES[table as usize].get(c)
}

fn class(c: char) -> u32 {
    row(Of::Class, c).map_or(0, |it| it[0].into())
}

/// Replaces each character by its row in the first table that has one, and puts marks in order.
fn decomposed(text: impl Iterator<Item = char> + Clone, tables: &[Of]) -> Text {
    // It is counted first, so that it is never moved and left behind.
    let mut length = 0;
    (text.clone()).for_each(|c| decompose(c, tables, &mut |_| length += 1));
    let mut parts = Text::new(Vec::with_capacity(length));
    text.for_each(|c| decompose(c, tables, &mut |part| parts.push(part)));
    order_marks(&mut parts);
    parts
}

fn decompose(c: char, tables: &[Of], emit: &mut dyn FnMut(char)) {
    if let Some(number) = syllable(c) {
        let (pair, tail) = (number / TAILS, number % TAILS);
        let parts = [LEAD + pair / VOWELS, VOWEL + pair % VOWELS, TAIL + tail];
        let parts = parts.into_iter().filter(|it| *it != TAIL);
        return parts.filter_map(char::from_u32).for_each(emit);
    }
    let parts = tables.iter().find_map(|it| row(*it, c));
    let parts = parts.unwrap_or(slice::from_ref(&c));
    parts.iter().copied().for_each(emit);
}

fn order_marks(text: &mut [char]) {
    for marks in text.split_mut(|c| class(*c) == 0) {
        marks.sort_by_key(|c| class(*c));
    }
}

fn composed(mut text: Text) -> impl Iterator<Item = char> {
    let (mut kept, mut starter, mut last_class) = (0, None, 0);
    for at in 0..text.len() {
        let (c, class) = (text[at], class(text[at]));
        let unblocked = starter.filter(|it| it + 1 == kept || last_class < class);
        if let Some(starter) = unblocked
            && let Some(composite) = compose(text[starter], c)
        {
            text[starter] = composite;
            continue;
        }
        if class == 0 {
            starter = Some(kept);
        }
        (text[kept], last_class) = (c, class);
        kept += 1;
    }
    (0..kept).map(move |at| text[at])
}

fn compose(first: char, second: char) -> Option<char> {
    let place = |c: char, start, count| u32::from(c).checked_sub(start).filter(|it| *it < count);
    if let Some((lead, vowel)) = place(first, LEAD, LEADS).zip(place(second, VOWEL, VOWELS)) {
        return char::from_u32(SYLLABLES.start() + (lead * VOWELS + vowel) * TAILS);
    }
    if let Some(tail @ 1..) = place(second, TAIL, TAILS)
        && syllable(first).is_some_and(|it| it % TAILS == 0)
    {
        return char::from_u32(u32::from(first) + tail);
    }
    let (pairs, _) = row(Of::Composites, first)?.as_chunks::<2>();
    pairs.iter().find(|it| it[0] == second).map(|it| it[1])
}

fn syllable(c: char) -> Option<u32> {
    let code = u32::from(c);
    SYLLABLES.contains(&code).then(|| code - SYLLABLES.start())
}

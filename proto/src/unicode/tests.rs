//! The packed tables beside the libraries.

use std::{collections::BTreeSet, env, fs, iter::once};

use caseless::Caseless;
use prost::Message;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use unicode_normalization::char::{
    canonical_combining_class, compose, decompose_canonical, decompose_compatible,
};
use unicode_security::GeneralSecurityProfile;

use super::{
    libraries,
    packed::{self, PACKED, SYLLABLES},
    table::{Packings, Table},
};

#[test]
fn the_packed_tables_are_those_of_the_libraries() {
    let tables = tables().map(Table::pack).into();
    let bytes = Packings { tables }.encode_to_vec();
    if env::var_os("SHEAF_PACK_UNICODE").is_some() {
        return fs::write("src/unicode/tables.binpb", bytes).unwrap();
    }
    assert!(bytes == PACKED, "run this test with SHEAF_PACK_UNICODE=1");
}

#[test]
fn both_forms_agree_on_every_character() {
    for chunk in Vec::from_iter('\0'..=char::MAX).chunks(1_000) {
        assert_agree(&String::from_iter(chunk));
        for &c in chunk {
            assert_eq!(packed::is_ignorable(c), libraries::is_ignorable(c), "{c:?}");
        }
    }
}

#[test]
fn both_forms_agree_on_characters_that_act_on_each_other() {
    let rng = &mut StdRng::seed_from_u64(0);
    let marks = Vec::from_iter(('\0'..'\u{20000}').filter(|c| canonical_combining_class(*c) > 0));
    let letters = Vec::from_iter('\u{10ff}'..='\u{11c3}');
    let some_syllables = SYLLABLES.step_by(13).filter_map(char::from_u32);
    let composites = ('\0'..'\u{20000}').filter(|c| !is_syllable(*c) && canonical(*c).len() > 1);
    for c in composites.chain(some_syllables) {
        for strays in 0..8 {
            let mut text = if strays < 6 { canonical(c) } else { vec![c] };
            for _ in 0..strays {
                let pool = [&marks[..], &marks[..80], &letters[..], &text[..]];
                let stray = *pool.choose(rng).unwrap().choose(rng).unwrap();
                text.insert(rng.random_range(0..=text.len()), stray);
            }
            assert_agree(&String::from_iter(text));
        }
    }
}

fn assert_agree(text: &str) {
    let chars = || text.chars();
    assert!(packed::nfc(chars()).eq(libraries::nfc(chars())), "{text:?}");
    assert!(
        packed::nfkc(chars()).eq(libraries::nfkc(chars())),
        "{text:?}"
    );
    assert_eq!(packed::nfkd(text), libraries::nfkd(text));
    assert_eq!(packed::fold_case(text), libraries::fold_case(text));
    let name = String::from_iter(chars().filter(|c| c.identifier_allowed()));
    assert_eq!(packed::skeleton(&name), libraries::skeleton(&name));
}

/// In the order of `packed::Of`.
fn tables() -> [Table; 7] {
    let all = || ('\0'..=char::MAX).filter(|c| !is_syllable(*c));
    let class = |c| Vec::from_iter((canonical_combining_class(c) > 0).then(|| class_of(c)));
    let decompositions = table(all(), canonical, |c| vec![c]);
    let rows = decompositions.0.iter();
    let parts = BTreeSet::from_iter(rows.flat_map(|(c, parts)| once(c).chain(parts).copied()));
    let composites = |first| {
        let pairs = parts.iter().map(|&it| Some([it, compose(first, it)?]));
        Vec::from_iter(pairs.flatten().flatten())
    };
    let allowed = ('\0'..=char::MAX).filter(|c| c.identifier_allowed());
    let in_names = BTreeSet::from_iter(allowed.flat_map(canonical));
    let skeleton = |c: char| Vec::from_iter(libraries::skeleton(&c.to_string()).chars());
    let ignorable = all().filter(|c| libraries::is_ignorable(*c));
    [
        decompositions,
        table(all(), compatible, canonical),
        table(all(), class, |_| Vec::new()),
        table(parts.iter().copied(), composites, |_| Vec::new()),
        table(
            all(),
            |c| once(c).default_case_fold().collect(),
            |c| vec![c],
        ),
        table(in_names.into_iter(), skeleton, |c| vec![c]),
        Table(ignorable.map(|c| (c, Vec::new())).collect()),
    ]
}

/// Has a row wherever `text` differs from the `default`.
fn table(
    chars: impl Iterator<Item = char>,
    text: impl Fn(char) -> Vec<char>,
    default: impl Fn(char) -> Vec<char>,
) -> Table {
    let rows = chars.map(|c| (c, text(c)));
    Table(rows.filter(|(c, text)| *text != default(*c)).collect())
}

fn class_of(c: char) -> char {
    canonical_combining_class(c).into()
}

fn canonical(c: char) -> Vec<char> {
    let mut parts = Vec::new();
    decompose_canonical(c, |it| parts.push(it));
    parts
}

fn compatible(c: char) -> Vec<char> {
    let mut parts = Vec::new();
    decompose_compatible(c, |it| parts.push(it));
    parts
}

fn is_syllable(c: char) -> bool {
    SYLLABLES.contains(&c.into())
}

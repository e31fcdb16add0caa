//! Text as people see it, and as it comes out of a chat, a mail or a document.
//!
//! These forms are for comparing and parsing. What people wrote is stored and shown as it is.

use crate::{
    name::fold,
    unicode::{fold_case, is_ignorable, nfc, nfkd},
};

/// The zero-width joiner. It is invisible, but combines several emoji into one.
const JOINER: char = '\u{200d}';

/// Whether `c` is invisible, like a soft hyphen, a direction mark or an emoji's colour selector.
pub fn is_invisible(c: char) -> bool {
    !c.is_ascii() && (c == JOINER || is_ignorable(c))
}

/// Removes the differences that come from the keyboard that typed a text: invisible characters, the
/// style of apostrophes, quotation marks and dashes, composed accents, and spaces at the ends.
pub fn plain(text: &str) -> String {
    // Tag characters tell the flags of England, Scotland and Wales apart.
    let shapes_emoji = |c| matches!(c, JOINER | '\u{e0020}'..='\u{e007f}');
    let seen = text
        .chars()
        .filter(|&c| !is_invisible(c) || shapes_emoji(c));
    String::from_iter(nfc(seen.map(typewritten)))
        .trim()
        .to_owned()
}

/// Like [`plain`], but also removes differences in letter case, spacing and Unicode form.
pub fn loose(text: &str) -> String {
    fold(&plain(text)).replace(|c: char| c.is_whitespace() || c == JOINER, "")
}

/// The form in which a search compares texts. It removes differences in letter case, Unicode form and
/// typography, and the accents and vowel signs that people leave out when they type.
pub fn searchable(text: &str) -> String {
    if text.is_ascii() {
        return text
            .chars()
            .map(|c| typewritten(c).to_ascii_lowercase())
            .collect();
    }
    let seen = text.chars().filter(|&c| !is_invisible(c)).map(typewritten);
    let mut bare = String::with_capacity(text.len());
    for c in nfkd(&fold_case(&nfkd(&String::from_iter(seen)))).chars() {
        match c {
            // With a breve, these are letters of their own.
            '\u{306}' if bare.ends_with(['и', 'у']) => bare.push(c),
            // Accents; Hebrew's points; Arabic's vowel signs, hamzas and stretching.
            '\u{300}'..='\u{36f}' => {}
            '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}' | '\u{5c2}' | '\u{5c7}' => {}
            '\u{64b}'..='\u{65f}' | '\u{670}' | '\u{640}' => {}
            'æ' => bare.push_str("ae"),
            'œ' => bare.push_str("oe"),
            'đ' => bare.push('d'),
            'ħ' => bare.push('h'),
            'ı' => bare.push('i'),
            'ł' => bare.push('l'),
            'ø' => bare.push('o'),
            _ => bare.push(c),
        }
    }
    nfc(bare.chars()).collect()
}

/// An id or a word without the spaces, quotes and punctuation around it, in lower case.
pub fn bare(pasted: &str) -> String {
    // Programs give ids as they are, in every call.
    if pasted.bytes().all(|it| it.is_ascii_alphanumeric()) {
        return pasted.to_ascii_lowercase();
    }
    fold(&pasted.replace(is_invisible, ""))
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_owned()
}

/// The runs of digits in a code or a safety number, whatever separates them.
pub fn digit_groups(pasted: &str) -> Vec<String> {
    let text = bare(pasted);
    let groups = text.split(|c: char| !c.is_ascii_digit());
    Vec::from_iter(groups.filter(|it| !it.is_empty()).map(str::to_owned))
}

/// What follows `scheme`, which is in lower case, in a pasted URL that ends in base64url.
///
/// It drops text before the URL, punctuation after it, and whatever line wrapping, quoting and
/// escaping have put inside it.
pub fn after_scheme(pasted: &str, scheme: &str) -> Option<String> {
    let added = |c: char| c.is_whitespace() || is_invisible(c) || matches!(c, '>' | '\\');
    let text = String::from_iter(pasted.chars().filter(|&c| !added(c)).map(typewritten));
    let start = text.to_ascii_lowercase().find(scheme)? + scheme.len();
    let is_base64 = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    Some(text[start..].trim_end_matches(|c| !is_base64(c)).to_owned())
}

/// Turns a typographic quotation mark or dash back into the ASCII one that was typed.
fn typewritten(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' | '\u{2bb}' | '\u{2bc}' | '\u{2032}' | '´' | '`' => '\'',
        '\u{201c}'..='\u{201f}' | '\u{2033}' | '«' | '»' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_different_differs() {
        for (a, b) in [
            ("❤\u{fe0f}", " ❤"),
            ("❤\u{fe0e}", "\u{200e}❤"),
            ("🏳\u{fe0f}\u{200d}🌈", "🏳\u{200d}🌈"),
            ("“Zoë’s” – 1", "\"Zoe\u{308}'s\" - 1"),
        ] {
            assert_eq!(plain(a), plain(b));
        }
        for (a, b) in [
            ("👍", "👍🏽"),
            ("🐻\u{200d}❄", "🐻❄"),
            ("🏴\u{e0067}\u{e007f}", "🏴\u{e0073}\u{e007f}"),
            ("OK", "ok"),
        ] {
            assert_ne!(plain(a), plain(b));
        }
        assert_eq!(loose("Mum´s\r\nPar\u{ad}ty…"), "mum'sparty...");
    }

    #[test]
    fn a_search_ignores_case_form_and_accents_but_tells_letters_apart() {
        for (a, b) in [
            ("STRASSE `", "Straße ’"),
            ("İSTANBUL ılık", "istanbul ILIK"),
            ("Łódź Tiếng Việt", "lodz tieng viet"),
            ("ΟΔΌΣ Ёж", "οδος еж"),
            ("ｶﾞＡﬁ\u{ad}n", "ガafin"),
            ("أَحْمَـد שָׁלוֹם", "احمد שלום"),
        ] {
            assert_eq!(searchable(a), searchable(b));
        }
        for (a, b) in [("мой", "мои"), ("が", "か"), ("ไม่", "ไม้"), ("कल", "काल")]
        {
            assert!(!searchable(a).contains(&searchable(b)));
        }
    }

    #[test]
    fn ids_and_codes_lose_what_surrounds_them() {
        assert_eq!(bare("\u{feff} “#1A\u{200b}2b”.\r\n"), "1a2b");
        assert_eq!(
            digit_groups("`12\u{2060}34, ５６–78`."),
            ["1234", "56", "78"]
        );
    }
}

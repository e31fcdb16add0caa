//! Account names as people type them.

use std::{fmt, str::FromStr};

use unicode_security::{GeneralSecurityProfile, RestrictionLevel, RestrictionLevelDetection};

use crate::{
    limits::NAME_BYTES,
    unicode::{self, fold_case, nfkc},
};

/// An account's name in its one canonical form: NFKC, case-folded, and safe to show.
///
/// Parsing forgives spaces around the name, an `@` in front, letter case and Unicode form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reduces a text to its skeleton (UTS #39). Texts that look alike, such as `alice` and
    /// `a1ice`, have the same skeleton. The text need not be a valid name.
    pub fn skeleton(text: &str) -> String {
        let visible: String = fold(text).chars().filter(|&c| allowed(c)).collect();
        fold(&unicode::skeleton(&visible))
    }

    /// As [`Self::skeleton`], for a text that is shown with its capitals. Some of those look alike
    /// where their small letters do not, such as a Latin and a Cyrillic `M`.
    pub fn cased_skeleton(text: &str) -> String {
        let visible = String::from_iter(nfkc(text.chars()).filter(|&c| allowed(c)));
        Self::skeleton(&unicode::skeleton(&visible))
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(typed: &str) -> Result<Self, NameError> {
        // Refuse long input before normalising it. Normalising never shrinks a text 16 times.
        if typed.len() > 16 * NAME_BYTES {
            return Err(NameError::TooLong);
        }
        let folded = fold(typed.trim());
        let name = folded.strip_prefix('@').unwrap_or(&folded);
        let first = name.chars().next().ok_or(NameError::Empty)?;
        if name.len() > NAME_BYTES {
            return Err(NameError::TooLong);
        }
        if let Some(character) = name.chars().find(|&c| !allowed(c)) {
            return Err(NameError::Character(character));
        }
        if !first.is_alphanumeric() {
            return Err(NameError::Start);
        }
        if !name.check_restriction_level(RestrictionLevel::HighlyRestrictive) {
            return Err(NameError::MixedScripts);
        }
        Ok(Self(name.to_owned()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Why a text is not a valid name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum NameError {
    #[error("a name cannot be empty")]
    Empty,
    #[error("a name has at most {NAME_BYTES} bytes")]
    TooLong,
    #[error("a name cannot hold {0:?}; use letters, digits, '.', '_' and '-'")]
    Character(char),
    #[error("a name starts with a letter or a digit")]
    Start,
    #[error("a name cannot mix scripts, such as Latin and Cyrillic letters")]
    MixedScripts,
}

/// Folds letter case and normalises to NFKC, so that different spellings of one text compare equal.
pub fn fold(text: &str) -> String {
    let folded = fold_case(&String::from_iter(nfkc(text.chars())));
    nfkc(folded.chars()).collect()
}

fn allowed(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    }
    // Some versions of the identifier profile admit the two joiners, which are invisible.
    c.identifier_allowed() && !matches!(c, '\u{200c}' | '\u{200d}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_spellings_give_one_name() {
        for typed in ["zoë", " @Zoë\r\n", "ZOE\u{308}", "＠ｚｏë"] {
            assert_eq!(typed.parse::<Name>().unwrap().as_str(), "zoë");
        }
        for name in [
            "member-017",
            "a.b_c",
            "иван",
            "山田たろう",
            "محمد",
            "प्रिया",
            "7",
        ] {
            assert_eq!(name.parse::<Name>().unwrap().as_str(), name);
        }
    }

    #[test]
    fn deceptive_names_are_refused() {
        let cases = [
            (" @", NameError::Empty),
            ("ali\u{200b}ce", NameError::Character('\u{200b}')),
            ("ali\u{200d}ce", NameError::Character('\u{200d}')),
            ("bob\u{202e}", NameError::Character('\u{202e}')),
            ("a\x1b[2J", NameError::Character('\x1b')),
            ("mary ann", NameError::Character(' ')),
            ("../x", NameError::Character('/')),
            ("--json", NameError::Start),
            ("\u{430}lice", NameError::MixedScripts),
            (&"a".repeat(65), NameError::TooLong),
        ];
        for (typed, error) in cases {
            assert_eq!(typed.parse::<Name>(), Err(error), "{typed:?}");
        }
    }

    #[test]
    fn lookalikes_share_a_skeleton() {
        for (a, b) in [
            ("alice", "a1ice"),
            ("bob", "b0b"),
            ("coco", "сосо"),
            ("al", "A\u{200b}l"),
        ] {
            assert_eq!(Name::skeleton(a), Name::skeleton(b));
        }
        assert_ne!(Name::skeleton("member-10"), Name::skeleton("member-01"));
        assert_ne!(Name::skeleton("zoe"), Name::skeleton("zoë"));
    }
}

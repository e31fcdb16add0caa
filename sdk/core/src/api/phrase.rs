//! Secrets that people type.

use std::{fmt, str::FromStr};

use bip39::{Language, Mnemonic};
use sheaf_crypto::{Secret, SecretBytes, kdf, suite::Signer};
use sheaf_proto::{
    Realm,
    text::is_invisible,
    unicode::{nfc, nfkc},
};
use zeroize::Zeroizing;

use crate::{Error, check_limit};

const TYPED_BYTES: usize = 1_024;
const LINE_BREAKS: [char; 2] = ['\r', '\n'];

/// Locks a home. Wiped on drop and hidden from `Debug`.
#[derive(Clone, Debug)]
pub struct Passphrase {
    /// Without what its file or pipe added. Empty if that was all.
    text: SecretBytes,
    /// As it was given, if that differs. Format 1 locked homes with this.
    verbatim: Option<SecretBytes>,
}

impl Passphrase {
    /// Takes 1 to 1,024 bytes. Unicode forms that mean the same are the same passphrase. Spaces
    /// count, but a byte order mark, blank lines at either end and the style of line breaks do not.
    pub fn new(text: &str) -> Result<Self, Error> {
        if text.is_empty() {
            return Err(Self::empty());
        }
        check_limit(text.len(), TYPED_BYTES, "bytes of passphrase")?;
        let lines = without_blank_lines(text.trim_start_matches('\u{feff}'));
        let lines = Zeroizing::new(lines.replace("\r\n", "\n"));
        Ok(Self {
            text: composed(&lines),
            verbatim: (*lines != text).then(|| composed(text)),
        })
    }

    /// What a home is locked with.
    pub(crate) fn expose(&self) -> Result<&[u8], Error> {
        let text = self.text.expose();
        (!text.is_empty()).then_some(text).ok_or_else(Self::empty)
    }

    /// What else a home of format 1 may be locked with.
    pub(crate) fn expose_verbatim(&self) -> Option<&[u8]> {
        self.verbatim.as_ref().map(SecretBytes::expose)
    }

    fn empty() -> Error {
        Error::Passphrase("is empty".into())
    }
}

fn without_blank_lines(text: &str) -> &str {
    if text.trim().is_empty() {
        return text.trim_matches(LINE_BREAKS);
    }
    let (first, last) = (text.len() - text.trim_start().len(), text.trim_end().len());
    let start = text[..first].rfind(LINE_BREAKS).map_or(0, |at| at + 1);
    let end = text[last..].find(LINE_BREAKS);
    &text[start..end.map_or(text.len(), |at| last + at)]
}

fn composed(text: &str) -> SecretBytes {
    // Composing at most triples the length, so the text is never moved and left behind.
    let mut composed = String::with_capacity(3 * text.len());
    composed.extend(nfc(text.chars()));
    composed.into_bytes().into()
}

/// The 24 words (BIP 39, English) that an account's key comes from. Whoever has them is the
/// account. Wiped on drop and hidden from `Debug`.
#[derive(Clone)]
pub struct RecoveryPhrase(pub(crate) Secret);

impl RecoveryPhrase {
    /// How many words it has.
    pub const WORDS: usize = 24;

    /// The words that parsing finds in `typed`, so that a prompt can tell whether more must come.
    pub fn count_words(typed: &str) -> usize {
        numbered_words(&words_and_numbers(typed)).len()
    }

    /// The words, to show to the account's owner.
    pub fn words(&self) -> Vec<&'static str> {
        let mnemonic = Mnemonic::from_entropy_in(Language::English, self.0.expose());
        mnemonic.expect("BIP 39 takes 32 bytes").words().collect()
    }

    /// One phrase gives unrelated keys in different realms.
    pub(crate) fn seed(&self, realm: &Realm) -> Secret {
        self.derive(realm, "account-key")
    }

    /// What the seed of an account's first key is sealed under, once this phrase has replaced it.
    pub(crate) fn sealing_key(&self, realm: &Realm) -> Secret {
        self.derive(realm, "first-key")
    }

    #[doc(hidden)]
    pub fn signer(&self, realm: &Realm) -> Box<dyn Signer> {
        realm.suite().signatures().signer(&self.seed(realm))
    }

    /// Its public key.
    #[doc(hidden)]
    pub fn public_key(&self, realm: &Realm) -> Vec<u8> {
        self.signer(realm).public_key().to_vec()
    }

    fn derive(&self, realm: &Realm, label: &str) -> Secret {
        kdf(self.0.expose(), label, &realm.encode("account").finish())
    }
}

/// Only the words matter: not letter case, punctuation, invisible characters, or a label that a
/// colon ends. Words that are numbered from 1 to 24 are taken in that order, so columns work too.
impl FromStr for RecoveryPhrase {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        check_limit(typed.len(), TYPED_BYTES, "bytes of recovery phrase")?;
        let text = words_and_numbers(typed);
        let mut found = numbered_words(&text);
        let count = found.len();
        if count != Self::WORDS {
            return Err(Error::Invalid(format!(
                "a recovery phrase has 24 words, not {count}"
            )));
        }
        if (1..=count).all(|number| found.iter().any(|it| it.0 == Some(number))) {
            found.sort_by_key(|it| it.0);
        }
        let words = Zeroizing::new(Vec::from_iter(found.iter().map(|it| it.1)).join(" "));
        let mnemonic = Mnemonic::parse_in_normalized(Language::English, &words);
        let mnemonic = mnemonic.map_err(|error| {
            Error::Invalid(match error {
                bip39::Error::UnknownWord(index) => {
                    format!("word {} of the recovery phrase is misspelt", index + 1)
                }
                _ => "the recovery phrase has a wrong word, or its words are out of order".into(),
            })
        })?;
        let entropy = Zeroizing::new(mnemonic.to_entropy_array().0);
        Secret::from_slice(&entropy[..32])
            .map(Self)
            .map_err(|it| Error::Invalid(it.to_string()))
    }
}

/// In lower case, with spaces between them and in place of everything else.
fn words_and_numbers(typed: &str) -> Zeroizing<String> {
    // NFKC makes a text at most 11 times as long, so it is never moved and left behind.
    let mut text = Zeroizing::new(String::with_capacity(12 * typed.len()));
    for line in typed.split_inclusive(LINE_BREAKS) {
        let (label, rest) = line.split_once(':').unwrap_or(("", line));
        let visible = |c: &char| !is_invisible(*c);
        let number = label.chars().filter(|c| !c.is_alphabetic());
        for c in nfkc(number.chain(rest.chars()).filter(visible)) {
            if !c.is_alphanumeric() || text.ends_with(char::is_numeric) != c.is_numeric() {
                text.push(' ');
            }
            if c.is_alphanumeric() {
                text.push(c.to_ascii_lowercase());
            }
        }
    }
    text
}

/// Each word, with the number that stands before it.
fn numbered_words(text: &str) -> Vec<(Option<usize>, &str)> {
    let (mut words, mut number) = (Vec::new(), None);
    for token in text.split_whitespace() {
        if token.starts_with(char::is_numeric) {
            number = token.parse().ok();
        } else {
            words.push((number.take(), token));
        }
    }
    words
}

impl fmt::Debug for RecoveryPhrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RecoveryPhrase(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_read_back_as_people_type_it() {
        let phrase = RecoveryPhrase(Secret::from_slice(&[7; 32]).unwrap());
        let mut words = phrase.words();
        let typed = format!(" {}\r\n", words.join(" \n").to_uppercase());
        assert_eq!(typed.parse::<RecoveryPhrase>().unwrap().0, phrase.0);

        let error = |words: &[&str]| {
            words
                .join(" ")
                .parse::<RecoveryPhrase>()
                .unwrap_err()
                .to_string()
        };
        assert!(error(&words[..12]).contains("not 12"));
        words.swap(0, 1);
        assert!(error(&words).contains("out of order"));
        words[4] = "sheaves";
        assert!(error(&words).contains("word 5"));
    }

    #[test]
    fn a_phrase_is_read_back_as_people_keep_it() {
        let phrase = RecoveryPhrase(
            Secret::from_slice(&std::array::from_fn::<_, 32, _>(|at| at as u8)).unwrap(),
        );
        let words = phrase.words();
        let list = |line: &dyn Fn(usize) -> String, lines| String::from_iter((0..lines).map(line));
        for kept in [
            format!("“{}.”", words.join(", ")),
            format!("Recovery phrase: {}", words.join("\u{a0}")),
            format!("\u{feff}{{\"phrase\":\"{}\"}}", words.join(" ")),
            words.join("\u{200e}\t").replace('a', "\u{ad}ａ"),
            list(&|at| format!("{}.{}\r\n", at + 1, words[at]), 24),
            list(&|at| format!("Word {}: {}\n", at + 1, words[at]), 24),
            list(&|at| format!("1) {} ", words[at]), 24),
            list(
                &|at| {
                    format!(
                        "{:02} {} | {} {}\n",
                        at + 1,
                        words[at],
                        at + 13,
                        words[at + 12]
                    )
                },
                12,
            ),
        ] {
            assert_eq!(
                kept.parse::<RecoveryPhrase>().unwrap().0,
                phrase.0,
                "{kept}"
            );
            assert_eq!(RecoveryPhrase::count_words(&kept), 24);
        }
    }

    #[test]
    fn a_passphrase_keeps_its_spaces_but_not_its_files_blank_lines() {
        let locking = |text| Passphrase::new(text)?.expose().map(<[u8]>::to_vec);
        for saved in [" a b ", " a b \r", "\u{feff}\r\n \r\n a b \r\n\t\r\n\r\n"] {
            assert_eq!(locking(saved).unwrap(), b" a b ");
        }
        assert_eq!(locking("a\r\n\r\nb\r\n").unwrap(), b"a\n\nb");
        assert_eq!(locking("\r\n\n"), Err(Passphrase::empty()));
    }
}

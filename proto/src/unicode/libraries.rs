//! Unicode's tables as the libraries have them.

use unicode_normalization::UnicodeNormalization;
use unicode_security::{GeneralSecurityProfile, general_security_profile::IdentifierType};

/// Normalises to NFC.
pub fn nfc(text: impl Iterator<Item = char> + Clone) -> impl Iterator<Item = char> {
    text.nfc()
}

/// Normalises to NFKC.
pub fn nfkc(text: impl Iterator<Item = char> + Clone) -> impl Iterator<Item = char> {
    text.nfkc()
}

pub(crate) fn nfkd(text: &str) -> String {
    text.nfkd().collect()
}

pub(crate) fn fold_case(text: &str) -> String {
    caseless::default_case_fold_str(text)
}

/// The skeleton (UTS #39) of a text whose characters are all allowed in identifiers.
pub(crate) fn skeleton(text: &str) -> String {
    unicode_security::skeleton(text).collect()
}

pub(crate) fn is_ignorable(c: char) -> bool {
    c.identifier_type() == Some(IdentifierType::Default_Ignorable)
}

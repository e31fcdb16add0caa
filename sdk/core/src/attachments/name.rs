//! Making a sender's name for a file safe to use.

use crate::Attachment;

/// Bytes of a safe name. It leaves room for a number within the 255 that file systems allow.
const SAFE_BYTES: usize = 200;
/// Bytes of an extension that is kept when a name is shortened or numbered.
const EXTENSION_BYTES: usize = 16;
/// Extensions that are put after a file's own, as in `site.tar.gz` and `dump.sql.zst.age`.
const WRAPPERS: [&str; 16] = [
    "age", "asc", "br", "bz", "bz2", "enc", "gpg", "gz", "lz", "lz4", "lzma", "lzo", "sig", "xz",
    "z", "zst",
];

impl Attachment {
    /// The name to save it under, if `taken` names have been tried. For `sheaf`, which writes the
    /// file itself.
    #[doc(hidden)]
    pub fn name_to_save(name: &str, taken: u32) -> String {
        numbered(&safe_name(name), taken)
    }
}

/// One component of a path that hides nothing, is no option or device, and shows as what it is.
pub fn safe_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).find(|it| !it.is_empty());
    let shown = last.unwrap_or_default().chars();
    let plain: String = shown.map(|c| if is_plain(c) { c } else { '_' }).collect();
    let safe = shorten(trim(&plain));
    if safe.is_empty() {
        "attachment".to_owned()
    } else if is_device(&safe) {
        shorten(&format!("_{safe}"))
    } else {
        safe
    }
}

fn shorten(name: &str) -> String {
    let (stem, extension) = split(name);
    let stem = &stem[..stem.floor_char_boundary(SAFE_BYTES - extension.len())];
    trim(&format!("{stem}{extension}")).to_owned()
}

/// `a.txt`, then `a (1).txt` and so on.
pub fn numbered(name: &str, number: u32) -> String {
    match (number, split(name)) {
        (0, _) => name.to_owned(),
        (_, (stem, extension)) => format!("{stem} ({number}){extension}"),
    }
}

/// The stem, and the whole extension with its dots.
fn split(name: &str) -> (&str, &str) {
    let is_any = |part: &str, all: &[&str]| all.iter().any(|it| it.eq_ignore_ascii_case(part));
    let (mut stem, mut outer) = (name, None);
    while let Some((before, part)) = stem.rsplit_once('.') {
        let is_number = part.bytes().all(|it| it.is_ascii_digit());
        let belongs = match outer {
            // Neither `Dr. Who` nor `v0.8` has one.
            None => !(part.contains(' ') || is_number && before.ends_with(char::is_numeric)),
            Some(outer) => {
                let is_short = part.len() <= 5 && part.bytes().all(|it| it.is_ascii_alphanumeric());
                is_any(part, &["tar"]) || is_any(outer, &WRAPPERS) && is_short && !is_number
            }
        };
        if !belongs || name.len() - before.len() > EXTENSION_BYTES {
            break;
        }
        (stem, outer) = (before, Some(part));
    }
    name.split_at(stem.len())
}

fn trim(name: &str) -> &str {
    name.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '.' | '-' | '~'))
        .trim_end_matches(|c: char| c.is_whitespace() || c == '.')
}

/// False for what some file system forbids, and for what is invisible or reorders text. The two
/// joiners stay, since Persian and emoji need them.
fn is_plain(c: char) -> bool {
    !c.is_control()
        && !matches!(c,
            '<' | '>' | ':' | '"' | '|' | '?' | '*'
            | '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Whether Windows would take it for a device, should the file be copied there.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end();
    matches!(
        stem.to_ascii_uppercase().as_bytes(),
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | [b'C', b'O', b'M', b'0'..=b'9']
            | [b'L', b'P', b'T', b'0'..=b'9']
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_goes_before_the_whole_extension() {
        for second in [
            "site (1).tar.gz",
            "site-1.2 (1).TAR.ZST",
            "dump (1).sql.gz.age",
            "log.1 (1).gz",
            "plan v0.8 (1).pdf",
            "plan v0.8 (1)",
            "my.notes (1).txt",
            "Dr. Who (1)",
            "ls (1).1",
        ] {
            assert_eq!(numbered(&second.replace(" (1)", ""), 1), second);
        }
        let long = safe_name(&("山".repeat(100) + ".tar.gz"));
        assert!(long.len() <= SAFE_BYTES && long.ends_with("山.tar.gz"));
    }
}

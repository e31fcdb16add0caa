//! Making a sender's name for a file safe to use.

/// Bytes of a safe name. It leaves room for a number within the 255 that file systems allow.
const SAFE_BYTES: usize = 200;
/// Bytes of an extension that is kept when a name is shortened or numbered.
const EXTENSION_BYTES: usize = 16;

/// One component of a path that hides nothing, is no option or device, and shows as what it is.
pub(crate) fn safe_name(name: &str) -> String {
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
pub(super) fn numbered(name: &str, number: u32) -> String {
    match (number, split(name)) {
        (0, _) => name.to_owned(),
        (_, (stem, extension)) => format!("{stem} ({number}){extension}"),
    }
}

fn split(name: &str) -> (&str, &str) {
    let dot = name.rfind('.');
    let dot = dot.filter(|at| name.len() - at <= EXTENSION_BYTES);
    name.split_at(dot.unwrap_or(name.len()))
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

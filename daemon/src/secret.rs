//! Passphrases and recovery phrases, from a terminal or a file.

use std::{
    io::{self, Read},
    path::Path,
};

use zeroize::Zeroizing;

use crate::Error;

/// The SDK has the limits that count. This one only bounds what is read.
const READ_BYTES: usize = 4_096;

/// A secret as somebody typed it. Wiped on drop and hidden from `Debug`.
#[derive(Clone)]
pub struct Typed(pub(crate) Zeroizing<String>);

impl Typed {
    /// The text.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Typed(..)")
    }
}

/// Asks on the process's terminal without echoing the answer. It blocks.
pub fn prompt(question: &str) -> Result<Typed, Error> {
    let answer = rpassword::prompt_password(question);
    Ok(Typed(Zeroizing::new(
        answer.map_err(Error::io("ask on", "the terminal".into()))?,
    )))
}

/// All of `source` but a byte order mark and one final line break. Errors call it `name`.
pub fn read_secret(source: impl Read, name: &Path) -> Result<Typed, Error> {
    let read = || {
        // With room to spare, the buffer is never moved and left behind.
        let mut text = Zeroizing::new(String::with_capacity(2 * READ_BYTES));
        if source
            .take(READ_BYTES as u64 + 1)
            .read_to_string(&mut text)?
            > READ_BYTES
        {
            return Err(io::Error::other(format!(
                "it has more than {READ_BYTES} bytes"
            )));
        }
        let line = text
            .strip_suffix("\r\n")
            .or(text.strip_suffix('\n'))
            .unwrap_or(&text);
        Ok(Typed(Zeroizing::new(
            line.trim_start_matches('\u{feff}').to_owned(),
        )))
    };
    read().map_err(Error::io("read", name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_editor_adds_is_dropped() {
        let read = |bytes: &[u8]| read_secret(bytes, Path::new("file"));
        assert_eq!(
            read("\u{feff} a b \r\n".as_bytes()).unwrap().expose(),
            " a b "
        );
        assert_eq!(read(b"a\n\n").unwrap().expose(), "a\n");
        assert!(read(b"\xff").unwrap_err().to_string().contains("UTF-8"));
        assert!(
            read(&[b'a'; READ_BYTES + 1])
                .unwrap_err()
                .to_string()
                .contains("4096 bytes")
        );
    }
}

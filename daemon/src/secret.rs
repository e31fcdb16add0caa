//! Passphrases and recovery phrases, from a terminal or a file.

mod terminal;

use std::{
    io::{self, Read},
    path::Path,
};

use sheaf_sdk::RecoveryPhrase;
use terminal::{READ_BYTES, Terminal, too_long};
use zeroize::Zeroizing;

use crate::error::Error;

/// A secret as somebody typed it. Wiped on drop and hidden from `Debug`.
#[derive(Clone)]
pub struct Typed(pub(crate) Zeroizing<String>);

impl Typed {
    /// The text.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// As [`prompt`], for a recovery phrase. It takes lines until it has all the words, or until an
    /// empty answer.
    pub fn prompt_phrase() -> Result<Self, Error> {
        const WORDS: usize = RecoveryPhrase::WORDS;
        ask(|terminal, text| {
            // The words may be pasted from a table, with tabs between them.
            terminal.tabs_separate = true;
            let mut question = format!("Recovery phrase ({WORDS} words, not shown): ");
            loop {
                let before = text.len();
                terminal.ask(&question, text)?;
                let count = RecoveryPhrase::count_words(text);
                if count >= WORDS || text[before..].trim().is_empty() {
                    return Ok(());
                }
                question = format!("{count} of {WORDS} words; go on, or press Enter to stop: ");
            }
        })
    }
}

impl std::fmt::Debug for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Typed(..)")
    }
}

/// Asks on the process's terminal without echoing the answer. A paste is taken whole, so that none
/// of it is left for the shell. It blocks.
pub fn prompt(question: &str) -> Result<Typed, Error> {
    ask(|terminal, text| terminal.ask(question, text))
}

fn ask(
    dialogue: impl FnOnce(&mut Terminal, &mut String) -> io::Result<()>,
) -> Result<Typed, Error> {
    let mut text = buffer();
    let asked = Terminal::open().and_then(|mut terminal| dialogue(&mut terminal, &mut text));
    asked.map_err(Error::io("ask on", "the terminal".into()))?;
    let length = text.trim_end_matches('\n').len();
    text.truncate(length);
    Ok(Typed(text))
}

/// Reads all of `source`, without a byte order mark and one final line break. Errors call it `name`.
///
/// Further blank lines are kept for the SDK to ignore, since a home may have been locked with them.
pub fn read_secret(source: impl Read, name: &Path) -> Result<Typed, Error> {
    let read = || {
        let mut text = buffer();
        if source
            .take(READ_BYTES as u64 + 1)
            .read_to_string(&mut text)?
            > READ_BYTES
        {
            return Err(too_long());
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

/// A buffer with room to spare, so that growing never leaves an unwiped copy of the secret behind.
fn buffer() -> Zeroizing<String> {
    Zeroizing::new(String::with_capacity(2 * READ_BYTES))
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

//! What a command takes from stdin or the terminal, because it is long or must stay out of argv.

use std::{
    io::{self, IsTerminal, Read},
    path::Path,
};

use sheaf_daemon::{Typed, prompt, read_secret};
use sheaf_proto::limits::TEXT_BYTES;

use crate::{Failure, output::tell};

/// All of stdin but one final line break.
pub(crate) fn message() -> Result<String, Failure> {
    if io::stdin().is_terminal() {
        tell(
            "note",
            "type the message, then press Ctrl-D on a line of its own",
        );
    }
    read_message(io::stdin())
}

pub(crate) fn recovery_phrase() -> Result<Typed, Failure> {
    secret("Recovery phrase (24 words, not shown): ")
}

pub(crate) fn new_passphrase() -> Result<Typed, Failure> {
    let typed = secret("New passphrase: ")?;
    if io::stdin().is_terminal() && prompt("The same again: ")?.expose() != typed.expose() {
        return Err(Failure::new(
            "the two passphrases differ, so nothing has changed",
        ));
    }
    Ok(typed)
}

fn secret(question: &str) -> Result<Typed, Failure> {
    if io::stdin().is_terminal() {
        return Ok(prompt(question)?);
    }
    Ok(read_secret(io::stdin(), Path::new("stdin"))?)
}

fn read_message(source: impl Read) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    // The longest message, a CRLF, and one byte that shows that there is more.
    let read = source.take(TEXT_BYTES as u64 + 3).read_to_end(&mut bytes);
    read.map_err(|error| Failure::new(format_args!("cannot read stdin: {error}")))?;
    let text = bytes
        .strip_suffix(b"\r\n")
        .or(bytes.strip_suffix(b"\n"))
        .unwrap_or(&bytes);
    if text.len() > TEXT_BYTES {
        let problem = format!("the text on stdin is over the limit of {TEXT_BYTES} bytes");
        return Err(Failure::new(problem).hint("send it as several messages"));
    }
    str::from_utf8(text).map(str::to_owned).map_err(|error| {
        let place = error.valid_up_to() + 1;
        Failure::new(format_args!(
            "the text on stdin is not UTF-8, at byte {place}"
        ))
        .hint("convert it first, for instance with iconv")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_break_is_dropped() {
        for (typed, sent) in [("a", "a"), ("a\n", "a"), ("a\r\n", "a"), (" a\n\n", " a\n")] {
            assert_eq!(read_message(typed.as_bytes()).unwrap(), sent);
        }
    }

    #[test]
    fn the_limit_is_exact_and_an_endless_input_ends() {
        let longest = "a".repeat(TEXT_BYTES);
        assert_eq!(
            read_message(format!("{longest}\r\n").as_bytes()).unwrap(),
            longest
        );
        for tail in ["a", "\r\na", "\n\n", "éé"] {
            let failure = read_message(format!("{longest}{tail}").as_bytes()).unwrap_err();
            assert!(failure.message.contains("over the limit"), "{tail:?}");
        }
        assert!(read_message(io::repeat(b'a')).is_err());
    }
}

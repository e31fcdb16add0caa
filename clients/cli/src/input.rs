//! Input from stdin or the terminal. It is for texts that are long, and for secrets, which other
//! users could see among a process's arguments.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sheaf_daemon::{Typed, prompt, read_secret};
use sheaf_proto::{
    daemon::{Custom, Image},
    limits::TEXT_BYTES,
};
use sheaf_sdk::RecoveryPhrase;
use zeroize::Zeroizing;

use crate::{
    args::CustomArgs,
    failure::Failure,
    terminal::{ask, tell},
};

/// The argument that stands for stdin or stdout.
pub(crate) const DASH: &str = "-";
/// The longest answer to a question.
const ANSWER_BYTES: u64 = 256;
/// How soon a further line must follow on stdin to belong to the same answer.
const NEXT_LINE: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};

/// Returns the argument itself or, if it is `-`, all of stdin. A byte order mark and one final line
/// break are dropped from stdin.
pub(crate) fn text(argument: String) -> Result<String, Failure> {
    if argument != DASH {
        return Ok(argument);
    }
    if io::stdin().is_terminal() {
        tell(
            "note",
            "type the text, then press Ctrl-D on a line of its own",
        );
    }
    read_message(io::stdin())
}

pub(crate) fn recovery_phrase() -> Result<Typed, Failure> {
    secret(Typed::prompt_phrase)
}

/// Like [`recovery_phrase`], but reads only the phrase's own lines, because the answer to a
/// question follows on stdin.
pub(crate) fn recovery_phrase_lines() -> Result<Typed, Failure> {
    if io::stdin().is_terminal() {
        return recovery_phrase();
    }
    let lines = Lines::until(|text| RecoveryPhrase::count_words(text) >= RecoveryPhrase::WORDS);
    Ok(read_secret(lines, Path::new("stdin"))?)
}

/// An app's own content, if the arguments give any.
pub(crate) fn custom(args: CustomArgs) -> Result<Option<Custom>, Failure> {
    let data = match args.data_file {
        Some(path) => small_file(&path, "send it with --file")?,
        None => args.data.unwrap_or_default().into(),
    };
    let with_type = |content_type| Custom { content_type, data };
    Ok(args.content_type.map(with_type))
}

/// The image that a request sets: a file's, or an empty one to `remove` it.
pub(crate) fn image(path: Option<&Path>, remove: bool) -> Result<Option<Image>, Failure> {
    let Some(path) = path else {
        return Ok(remove.then(Image::default));
    };
    let data = small_file(path, "scale it down; 512 by 512 pixels are plenty")?;
    if data.is_empty() {
        return Err(Failure::new(format_args!("{} is empty", called(path))));
    }
    Ok(Some(Image {
        data,
        ..Image::default()
    }))
}

/// The bytes of a file or of stdin, up to as many as a message has. `hint` is for a larger one.
pub(crate) fn small_file(path: &Path, hint: &str) -> Result<Vec<u8>, Failure> {
    let read = || {
        let source: Box<dyn Read> = if path == DASH {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().map_err(Failure::io("read", path))?;
    if bytes.len() > TEXT_BYTES {
        let problem = format!("{} is over the limit of {TEXT_BYTES} bytes", called(path));
        return Err(Failure::new(problem).hint(hint));
    }
    Ok(bytes)
}

/// Refuses a command in which more than one of a text and some paths is `-`.
pub(crate) fn check_stdin(text: Option<&str>, paths: &[&Option<PathBuf>]) -> Result<(), Failure> {
    let paths = paths.iter().copied().flatten();
    match paths.filter(|path| *path == DASH).count() + usize::from(text == Some(DASH)) {
        0 | 1 => Ok(()),
        _ => Err(Failure::new(
            "only one of the text and the files can come from stdin",
        )),
    }
}

fn called(path: &Path) -> String {
    match path == DASH {
        true => "stdin".into(),
        false => path.display().to_string(),
    }
}

/// Reads the answer to a question: the next line of stdin that is not blank, or `None` if stdin
/// ends. The question is printed only if stdin is a terminal.
pub(crate) async fn answer(question: &str) -> Option<String> {
    if io::stdin().is_terminal() {
        ask(question);
    }
    let read = || {
        let mut line = Vec::new();
        let lines = Lines::until(|text| !text.trim().is_empty() || io::stdin().is_terminal());
        let read = lines.take(ANSWER_BYTES).read_to_end(&mut line);
        (read.ok()? > 0).then(|| String::from_utf8_lossy(&line).into_owned())
    };
    tokio::task::spawn_blocking(read).await.ok().flatten()
}

pub(crate) fn passphrase(question: &str) -> Result<Typed, Failure> {
    secret(|| prompt(question))
}

/// On a terminal it has to be typed twice.
pub(crate) fn new_passphrase(question: &str) -> Result<Typed, Failure> {
    let typed = passphrase(question)?;
    if io::stdin().is_terminal() && prompt("The same again: ")?.expose() != typed.expose() {
        return Err(Failure::new(
            "the two passphrases differ, so nothing has changed",
        ));
    }
    Ok(typed)
}

fn secret(ask: impl FnOnce() -> Result<Typed, sheaf_daemon::Error>) -> Result<Typed, Failure> {
    if io::stdin().is_terminal() {
        return Ok(ask()?);
    }
    Ok(read_secret(io::stdin(), Path::new("stdin"))?)
}

fn read_message(source: impl Read) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    // Read enough for a byte order mark, the longest message and a CRLF, plus one byte to notice
    // that the text is too long.
    let read = source.take(TEXT_BYTES as u64 + 6).read_to_end(&mut bytes);
    read.map_err(|error| Failure::new(format_args!("cannot read stdin: {error}")))?;
    let text = bytes
        .strip_suffix(b"\r\n")
        .or(bytes.strip_suffix(b"\n"))
        .unwrap_or(&bytes);
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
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

/// Reads whole lines of stdin and never reads ahead. It stops when `are_enough` accepts the lines
/// so far. It also stops if no further line comes soon, because the writer may be waiting for a
/// reply.
struct Lines {
    are_enough: fn(&str) -> bool,
    so_far: Zeroizing<Vec<u8>>,
}

impl Lines {
    fn until(are_enough: fn(&str) -> bool) -> Self {
        // Reserve more than any caller reads. A buffer that grew would leave a copy of the secret
        // behind.
        let so_far = Zeroizing::new(Vec::with_capacity(8 << 10));
        Self { are_enough, so_far }
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stdin, Some(byte)) = (io::stdin(), buffer.get_mut(..1)) else {
            return Ok(0);
        };
        if self.so_far.ends_with(b"\n")
            && (str::from_utf8(&self.so_far).map_or(true, self.are_enough)
                || poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&NEXT_LINE))? == 0)
        {
            return Ok(0);
        }
        // Bypass the buffer of `Stdin`, because `poll` cannot see what is in it.
        let read = rustix::io::read(&stdin, &mut *byte)?;
        self.so_far.extend(&byte[..read]);
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_break_is_dropped() {
        for (typed, sent) in [
            ("a", "a"),
            ("a\n", "a"),
            ("\u{feff}a\r\n", "a"),
            (" a\n\n", " a\n"),
        ] {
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

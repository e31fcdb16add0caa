//! The terminal while a secret is typed or pasted on it.

use std::{
    fs::File,
    io::{self, Read, Write},
    thread,
    time::Duration,
};

use rpassword::{ConfigBuilder, read_password_with_config};
use rustix::{
    io::ioctl_fionread,
    termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios},
};
use zeroize::Zeroizing;

/// The most that is read of any secret. The SDK's own limits are lower.
pub(super) const READ_BYTES: usize = 4_096;
/// A paste counts as over when nothing has followed a line break for this long.
const QUIET: Duration = Duration::from_millis(100);

/// Echoes nothing for as long as it lives, so also not between the lines of a paste.
pub(super) struct Terminal {
    file: File,
    before: Termios,
    /// Whether a tab counts as a space. Like any control character, it is otherwise dropped.
    pub(super) tabs_separate: bool,
}

impl Terminal {
    pub(super) fn open() -> io::Result<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty")?;
        let before = termios::tcgetattr(&file)?;
        let mut hidden = before.clone();
        // rpassword edits the line, and turns Ctrl-C into a signal and an error.
        hidden.local_modes -=
            LocalModes::ECHO | LocalModes::ECHONL | LocalModes::ICANON | LocalModes::ISIG;
        hidden.special_codes[SpecialCodeIndex::VMIN] = 1;
        hidden.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(&file, OptionalActions::Now, &hidden)?;
        Ok(Self {
            file,
            before,
            tabs_separate: false,
        })
    }

    /// Adds to `text` the line that is typed or all that are pasted, each with its line break.
    pub(super) fn ask(&mut self, question: &str, text: &mut String) -> io::Result<()> {
        self.file.write_all(question.as_bytes())?;
        let read = self.read_paste(text);
        read.and(self.file.write_all(b"\n"))
    }

    fn read_paste(&self, text: &mut String) -> io::Result<()> {
        let mut fits = true;
        loop {
            let keys = Keys {
                file: self.file.try_clone()?,
                tabs_separate: self.tabs_separate,
            };
            let config = ConfigBuilder::new().input_reader(keys).output_discard();
            let line = Zeroizing::new(read_password_with_config(config.build())?);
            // Too long a paste is still read to its end.
            fits &= text.len() + line.len() < READ_BYTES;
            if fits {
                text.extend([&line, "\n"]);
            }
            if !self.has_more()? {
                return fits.then_some(()).ok_or_else(too_long);
            }
        }
    }

    fn has_more(&self) -> io::Result<bool> {
        if ioctl_fionread(&self.file)? == 0 {
            thread::sleep(QUIET);
        }
        Ok(ioctl_fionread(&self.file)? > 0)
    }
}

/// Discards what has not been read, which the shell would run and put in its history.
impl Drop for Terminal {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        let _ = termios::tcsetattr(&self.file, OptionalActions::Flush, &self.before);
    }
}

struct Keys {
    file: File,
    tabs_separate: bool,
}

impl Read for Keys {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        for byte in &mut buffer[..read] {
            if self.tabs_separate && *byte == b'\t' {
                *byte = b' ';
            }
        }
        Ok(read)
    }
}

pub(super) fn too_long() -> io::Error {
    io::Error::other(format!("the secret has more than {READ_BYTES} bytes"))
}

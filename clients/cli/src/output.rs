//! All that reaches stdout and stderr. Everything is escaped here, so no caller can forget to.

use std::{
    env,
    fmt::Write as _,
    io::{self, ErrorKind, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use anstyle::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags, poll};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::Failure;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default().bold();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();

/// Whether the terminal's last line holds a [`status`].
static STATUS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Prints results, for people or as JSON.
pub(crate) struct Output {
    json: bool,
    colour: bool,
}

/// One line for people, whatever its text holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Vec<(Style, String)>);

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self {
            json,
            colour: is_colourful(&io::stdout()),
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints whichever form was asked for.
    pub(crate) fn result(
        &self,
        value: &Value,
        lines: impl IntoIterator<Item = impl Into<Line>>,
    ) -> Result<(), Failure> {
        self.json(value)?;
        self.lines(lines)
    }

    /// Prints nothing unless JSON was asked for.
    pub(crate) fn json(&self, value: &Value) -> Result<(), Failure> {
        if self.json {
            self.bytes((escape_json(value) + "\n").as_bytes())
        } else {
            Ok(())
        }
    }

    /// Prints nothing if JSON was asked for.
    pub(crate) fn lines(
        &self,
        lines: impl IntoIterator<Item = impl Into<Line>>,
    ) -> Result<(), Failure> {
        if self.json {
            return Ok(());
        }
        let lines = lines.into_iter();
        let text: String = lines
            .map(|it| it.into().render(self.colour) + "\n")
            .collect();
        self.bytes(text.as_bytes())
    }

    /// The one way past the escaping. Other people's bytes must not take it to a terminal.
    pub(crate) fn bytes(&self, bytes: &[u8]) -> Result<(), Failure> {
        if !bytes.is_empty() {
            clear_status();
        }
        let mut stdout = io::stdout();
        let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
        written.map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => Failure::unread(),
            _ => Failure::new(format_args!("cannot write to stdout: {error}")),
        })
    }

    /// Ends when nobody reads stdout any more, even if nothing is being written to it.
    pub(crate) async fn closed(&self) {
        let (tell, told) = oneshot::channel();
        std::thread::spawn(move || {
            let stdout = io::stdout();
            // Errors and hang-ups are reported without being asked for.
            let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
            if rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok()
                && watched[0]
                    .revents()
                    .intersects(PollFlags::ERR | PollFlags::HUP)
            {
                let _ = tell.send(());
            }
        });
        if told.await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

impl Line {
    pub(crate) fn styled(style: Style, text: impl Into<String>) -> Self {
        Self::default().then(style, text)
    }

    pub(crate) fn then(mut self, style: Style, text: impl Into<String>) -> Self {
        self.0.push((style, text.into()));
        self
    }

    /// Not yet escaped.
    pub(crate) fn spans(&self) -> &[(Style, String)] {
        &self.0
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let mut line = String::new();
        for (style, text) in &self.0 {
            let style = if colour { *style } else { PLAIN };
            let _ = write!(line, "{style}{}{style:#}", escape(text));
        }
        line
    }
}

impl<T: Into<String>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::styled(PLAIN, text)
    }
}

/// Prints `label: text` on stderr, or indents the text if there is no label.
pub(crate) fn tell(label: &str, text: &str) {
    let line = match label {
        "" => Line::from("  "),
        "error" => Line::styled(RED, "error: "),
        _ => Line::styled(BOLD, format!("{label}: ")),
    };
    let text = line.then(PLAIN, text).render(is_colourful(&io::stderr())) + "\n";
    clear_status();
    write_stderr(&text);
}

/// Prints a question on stderr, and leaves the line open for the answer.
pub(crate) fn ask(question: &str) {
    write_stderr(&(escape(question) + " "));
}

/// If stderr is a screen, shows a passing state there until anything else is printed.
pub(crate) fn status(text: &str) {
    if is_screen(&io::stderr()) {
        STATUS_SHOWN.store(true, Ordering::Relaxed);
        // Wrapping is off meanwhile, since only one row can be erased.
        write_stderr(&format!("\r\x1b[K\x1b[?7l{}\x1b[?7h", escape(text)));
    }
}

pub(crate) fn clear_status() {
    if STATUS_SHOWN.swap(false, Ordering::Relaxed) {
        write_stderr("\r\x1b[K");
    }
}

/// Whether `stream` is a terminal that understands escape sequences.
pub(crate) fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(crate) fn is_colourful(stream: &impl IsTerminal) -> bool {
    is_screen(stream) && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn write_stderr(text: &str) {
    // There is nowhere left to report that stderr has failed.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// C0, DEL and C1; the line and paragraph separators; and all of Unicode's `Bidi_Control`.
fn steers_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn escape(text: &str) -> String {
    replace_steering(text, |c| c.escape_default().to_string())
}

/// Compact JSON has such characters only inside strings, where an escape means the same.
fn escape_json(value: &Value) -> String {
    replace_steering(&value.to_string(), |c| format!("\\u{:04x}", u32::from(c)))
}

fn replace_steering(text: &str, escaped: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_terminal(c) {
            safe.push_str(&escaped(c))
        } else {
            safe.push(c)
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HOSTILE: &str =
        "\0\x07\x08\t\n\r\x1b[2J\x7f\u{85}\u{9b}\u{61c}\u{200f}\u{2028}\u{202e}\u{2066}";

    #[test]
    fn controls_are_spelt_out() {
        let shown = r"\u{0}\u{7}\u{8}\t\n\r\u{1b}[2J\u{7f}\u{85}\u{9b}\u{61c}\u{200f}\u{2028}\u{202e}\u{2066}";
        assert_eq!(Line::from(HOSTILE).render(false), shown);
        assert_eq!(
            Line::styled(BOLD, HOSTILE).render(true),
            format!("\x1b[1m{shown}\x1b[0m")
        );
    }

    #[test]
    fn ordinary_text_of_any_script_is_left_alone() {
        let text = "Zoë \"said\" C:\\dir 山田 שלום می\u{200c}خواهم 👩\u{200d}🚀";
        assert_eq!(escape(text), text);
    }

    #[test]
    fn json_is_printable_and_means_the_same() {
        let value = json!({ "text": format!("\\{HOSTILE}\\"), HOSTILE: 1 });
        let text = escape_json(&value);
        assert!(text.bytes().all(|byte| byte.is_ascii_graphic()), "{text:?}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}

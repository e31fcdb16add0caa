//! Styled lines, and everything that goes to stderr.
//!
//! Other people's text can hold control characters that would steer a terminal. They are escaped
//! here, when a line is rendered, so no caller can forget to do it.

use std::{
    env,
    fmt::Write as _,
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use anstyle::{AnsiColor, Style};
use serde_json::Value;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default().bold();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();

/// Whether the terminal's last line holds a [`status`].
static STATUS_SHOWN: AtomicBool = AtomicBool::new(false);

/// One line of styled text. It stays one line, because line breaks in the text are escaped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Vec<(Style, String)>);

impl Line {
    pub(crate) fn styled(style: Style, text: impl Into<String>) -> Self {
        Self::default().then(style, text)
    }

    pub(crate) fn then(mut self, style: Style, text: impl Into<String>) -> Self {
        self.0.push((style, text.into()));
        self
    }

    /// The pieces of the line, which are not escaped yet.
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

/// Shows a temporary status line on stderr, if that is a terminal. The next output erases it.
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

/// Whether `c` could control a terminal or reorder text. That covers C0, DEL and C1, the line and
/// paragraph separators, and all of Unicode's `Bidi_Control`.
fn steers_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn escape(text: &str) -> String {
    replace_steering(text, |c| c.escape_default().to_string())
}

/// Encodes `value` with those characters as `\uXXXX`. Compact JSON has them only inside strings,
/// where the escape means the same.
pub(crate) fn escape_json(value: &Value) -> String {
    escape_json_text(&value.to_string())
}

/// The same for any part of a JSON text. JSON's own white space stays, since no string holds it.
pub(crate) fn escape_json_text(text: &str) -> String {
    replace_steering(text, |c| match c {
        '\t' | '\n' | '\r' => c.into(),
        _ => format!("\\u{:04x}", u32::from(c)),
    })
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

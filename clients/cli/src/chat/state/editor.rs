//! Text that is being typed.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

/// A text and its cursor. The cursor is a byte offset, and is always between two graphemes.
#[derive(Clone, Default)]
pub(crate) struct Editor {
    text: String,
    cursor: usize,
}

impl Editor {
    pub(crate) fn with(text: &str) -> Self {
        Self {
            text: text.into(),
            cursor: text.len(),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn cursor(&self) -> usize {
        self.cursor
    }

    /// Inserts text at the cursor. A CR becomes a line break, since that is how terminals paste
    /// one.
    pub(super) fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.replace(self.cursor, self.cursor, &text);
    }

    /// Puts text back after what has been typed since, without disturbing the typing.
    pub(super) fn give_back(&mut self, text: &str) {
        if self.text.is_empty() {
            *self = Self::with(text);
        } else if !text.is_empty() {
            self.text.extend(["\n", text]);
        }
    }

    /// Returns whether the key means something here.
    pub(super) fn key(&mut self, key: KeyEvent) -> bool {
        use KeyCode::{Backspace, Char, Delete, Down, End, Enter, Home, Left, Right, Up};
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);
        let (at, (start, end)) = (self.cursor, self.line_at(self.cursor));
        match (key.code, control, alt) {
            (Enter, ..) | (Char('j'), true, _) => self.insert("\n"),
            (Char(c), false, false) => self.insert(c.encode_utf8(&mut [0; 4])),
            (Backspace, _, true) | (Char('w'), true, _) => self.replace(self.word_left(), at, ""),
            (Backspace, ..) | (Char('h'), true, _) => self.replace(self.left(), at, ""),
            (Delete, ..) | (Char('d'), true, _) => self.replace(at, self.right(), ""),
            (Char('u'), true, _) => self.replace(start, at, ""),
            (Char('k'), true, _) => self.replace(at, end, ""),
            (Left, false, false) | (Char('b'), true, _) => self.cursor = self.left(),
            (Right, false, false) | (Char('f'), true, _) => self.cursor = self.right(),
            (Left, ..) | (Char('b'), _, true) => self.cursor = self.word_left(),
            (Right, ..) | (Char('f'), _, true) => self.cursor = self.word_right(),
            (Home, ..) | (Char('a'), true, _) => self.cursor = start,
            (End, ..) | (Char('e'), true, _) => self.cursor = end,
            (Up, ..) if start > 0 => self.go_to_line(start, start - 1),
            (Down, ..) if end < self.text.len() => self.go_to_line(start, end + 1),
            _ => return false,
        }
        true
    }

    fn replace(&mut self, start: usize, end: usize, text: &str) {
        self.text.replace_range(start..end, text);
        // What now stands on both sides of the cursor may have become one grapheme.
        let (wanted, (line, _)) = (start + text.len(), self.line_at(start));
        let starts = self.text[line..].grapheme_indices(true);
        let next = starts.map(|(at, _)| line + at).find(|&at| at >= wanted);
        self.cursor = next.unwrap_or(self.text.len());
    }

    fn line_at(&self, at: usize) -> (usize, usize) {
        let start = self.text[..at].rfind('\n').map_or(0, |it| it + 1);
        let length = self.text[at..].find('\n');
        (start, length.map_or(self.text.len(), |it| at + it))
    }

    fn go_to_line(&mut self, from: usize, within: usize) {
        let column = self.text[from..self.cursor].graphemes(true).count();
        let (start, end) = self.line_at(within);
        let found = self.text[start..end].grapheme_indices(true).nth(column);
        self.cursor = found.map_or(end, |(at, _)| start + at);
    }

    fn left(&self) -> usize {
        let last = self.text[..self.cursor].graphemes(true).next_back();
        self.cursor - last.map_or(0, str::len)
    }

    fn right(&self) -> usize {
        let next = self.text[self.cursor..].graphemes(true).next();
        self.cursor + next.map_or(0, str::len)
    }

    fn word_left(&self) -> usize {
        self.cursor - word(self.text[..self.cursor].graphemes(true).rev())
    }

    fn word_right(&self) -> usize {
        self.cursor + word(self.text[self.cursor..].graphemes(true))
    }
}

/// Whether a line is a command. `//` is not: it starts a message that begins with a slash.
pub(crate) fn is_command(text: &str) -> bool {
    text.starts_with('/') && !text.starts_with("//")
}

/// The length of any blanks and the word after them.
fn word<'a>(graphemes: impl Iterator<Item = &'a str>) -> usize {
    let mut begun = false;
    let word = graphemes.take_while(|it| {
        let blank = it.trim().is_empty();
        begun |= !blank;
        !(begun && blank)
    });
    word.map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use KeyCode::{Backspace, Char, Delete, Down, Home, Left, Up};

    use super::*;

    fn after(text: &str, keys: &[KeyCode]) -> String {
        let mut editor = Editor::default();
        editor.insert(text);
        assert!(keys.iter().all(|&key| editor.key(key.into())));
        editor.insert("|");
        editor.text
    }

    #[test]
    fn keys_work_on_whole_graphemes() {
        assert_eq!(after("a👩\u{200d}🚀", &[Backspace]), "a|");
        assert_eq!(after("e\u{301}山🇳🇴", &[Left, Left]), "e\u{301}|山🇳🇴");
        assert_eq!(after("e\u{301}x", &[Home, Delete]), "|x");
        assert_eq!(after("\u{301}", &[Home, Char('e')]), "e\u{301}|");
    }

    #[test]
    fn a_paste_keeps_its_lines() {
        assert_eq!(after("山田x\r\nb\rcd", &[Up, Up]), "山|田x\nb\ncd");
        assert_eq!(after("abc\n\nd", &[Up, Up, Down]), "abc\n|\nd");
    }
}

//! Lays out text in rows. All text reaches the screen through here and is escaped on the way, so no
//! caller can forget to.

use std::ops::Range;

use anstyle::{Effects, Style};
use ratatui::{
    Frame,
    buffer::CellWidth,
    layout::Rect,
    style::{self, Color, Modifier},
};
use unicode_segmentation::UnicodeSegmentation;

use crate::terminal::{DIM, Line, escape};

/// A longer grapheme is not drawn. No script or emoji needs so many bytes, so it is only a pile of
/// combining marks.
const GRAPHEME_BYTES: usize = 64;

/// Graphemes that are safe to draw, each with its style and its width.
#[derive(Clone, Default)]
pub(super) struct Row(Vec<(Style, String, usize)>);

impl Row {
    pub(super) fn of(line: impl Into<Line>) -> Self {
        let mut cells = Vec::new();
        for (style, text) in line.into().spans() {
            for grapheme in escape(&text.replace('\t', "    ")).graphemes(true) {
                let piled = grapheme.len() > GRAPHEME_BYTES;
                let shown = if piled { "\u{fffd}" } else { grapheme };
                cells.push((*style, shown.into(), shown.cell_width().into()));
            }
        }
        Self(cells)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn width(&self) -> usize {
        self.0.iter().map(|it| it.2).sum()
    }

    pub(super) fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Ends in an ellipsis if it is too wide.
    pub(super) fn cut(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut used = 0;
        self.0.retain(|cell| {
            used += cell.2;
            used < width
        });
        self.then(Self::of(Line::styled(DIM, "…")))
    }

    /// Makes a row of `width` columns with `right` at its end. This row is cut short if both do not
    /// fit.
    pub(super) fn beside(self, right: Self, width: usize) -> Self {
        let room = width.saturating_sub(right.width());
        let left = self.cut(room.saturating_sub(1));
        let gap = " ".repeat(room.saturating_sub(left.width()));
        left.then(Self::of(gap)).then(right)
    }

    pub(super) fn inverted(mut self) -> Self {
        self.0.iter_mut().for_each(|it| it.0 = it.0.invert());
        self
    }

    /// Breaks after a space where it can. There is always at least one row.
    pub(super) fn wrap(self, width: usize) -> Vec<Self> {
        let mut rows: Vec<Range<usize>> = Vec::new();
        let (mut start, mut used, mut space) = (0, 0, None);
        for (at, (_, grapheme, wide)) in self.0.iter().enumerate() {
            while used + wide > width && at > start {
                let end = space.take().unwrap_or(at);
                rows.push(start..end);
                (start, used) = (end, self.0[end..at].iter().map(|it| it.2).sum());
            }
            used += wide;
            if grapheme == " " {
                space = Some(at + 1);
            }
        }
        rows.push(start..self.0.len());
        let mut cells = self.0.into_iter();
        let row = |range: Range<usize>| Self(cells.by_ref().take(range.len()).collect());
        rows.into_iter().map(row).collect()
    }

    /// The width of the first graphemes.
    pub(super) fn column(&self, graphemes: usize) -> usize {
        self.0.iter().take(graphemes).map(|it| it.2).sum()
    }
}

pub(super) fn wrap(lines: impl IntoIterator<Item = Line>, width: u16) -> Vec<Row> {
    let rows = lines.into_iter().map(|it| Row::of(it).wrap(width.into()));
    rows.flatten().collect()
}

/// Draws as much as fits, from the top.
pub(super) fn put(frame: &mut Frame, area: Rect, rows: impl IntoIterator<Item = Row>) {
    let area = area.intersection(frame.area());
    for (y, row) in (area.top()..area.bottom()).zip(rows) {
        let mut x = area.left();
        for (style, grapheme, width) in row.0 {
            if width > usize::from(area.right() - x) {
                break;
            }
            let buffer = frame.buffer_mut();
            (x, _) = buffer.set_stringn(x, y, grapheme, width, convert(style));
        }
    }
}

fn convert(from: Style) -> style::Style {
    let mut to = style::Style::new();
    if let Some(anstyle::Color::Ansi(colour)) = from.get_fg_color() {
        to = to.fg(Color::Indexed(colour as u8));
    }
    let effects = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::INVERT, Modifier::REVERSED),
    ];
    let set = effects
        .iter()
        .filter(|it| from.get_effects().contains(it.0));
    set.fold(to, |to, it| to.add_modifier(it.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, width: usize) -> Vec<String> {
        let text_of = |row: Row| row.0.into_iter().map(|it| it.1).collect();
        Row::of(text).wrap(width).into_iter().map(text_of).collect()
    }

    #[test]
    fn rows_break_at_spaces_and_never_within_a_wide_character() {
        assert_eq!(wrapped("one two three", 8), ["one two ", "three"]);
        assert_eq!(wrapped("山田太郎", 5), ["山田", "太郎"]);
        assert_eq!(wrapped("山田", 0), ["山", "田"]);
        assert_eq!(wrapped("", 5), [""]);
    }

    #[test]
    fn controls_and_piles_of_marks_are_not_drawn() {
        let text = format!("\x1b[2J\u{202e}e{}", "\u{301}".repeat(99));
        assert_eq!(wrapped(&text, 80), ["\\u{1b}[2J\\u{202e}\u{fffd}"]);
    }
}

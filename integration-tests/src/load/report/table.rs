//! One workload's rows as a Markdown table.

use serde_json::Value;

use super::{figure::thousands, row::Row};

pub(super) fn of(rows: &[Row]) -> String {
    let rows = Vec::from_iter(rows.iter().map(cells));
    let headings = Vec::from_iter(rows.iter().take(1).flatten().map(|it| it.0.as_str()));
    let widths = Vec::from_iter(headings.iter().enumerate().map(|(column, heading)| {
        let cells = rows.iter().map(|row| row[column].1.len());
        cells.fold(heading.len(), usize::max)
    }));
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let padded = cells.zip(&widths);
        String::from_iter(padded.map(|(cell, &width)| format!("| {cell:>width$} "))) + "|\n"
    };

    let mut text = line(&mut headings.iter().copied());
    text.extend(widths.iter().map(|it| format!("|{}:", "-".repeat(it + 1))));
    text += "|\n";
    for row in &rows {
        text += &line(&mut row.iter().map(|it| it.1.as_str()));
    }
    text
}

/// The heading and the text of each cell in a row.
fn cells(row: &Row) -> Vec<(String, String)> {
    let text = |value: Value| match value.as_u64() {
        Some(number) => thousands(number),
        None => value.as_str().unwrap_or_default().to_owned(),
    };
    let labels = row.labels().into_iter().map(|it| (it.0.into(), text(it.1)));
    let figures = row.figures.iter().map(|it| (it.heading(), it.to_string()));
    labels.chain(figures).collect()
}

//! The plot that sets a week's bytes beside those of MLS.

use super::{
    figure::Unit,
    plot::{self, COLOURS, Series},
    row::Row,
};

/// Draws the plot from the rows of the workload `week`.
pub(super) fn of(rows: &[Row]) -> Option<String> {
    let series = |(label, figure, colour, dashed): (&str, &str, usize, bool)| {
        let point = |row: &Row| {
            let bytes = row.figures.iter().find(|it| it.name == figure)?.value;
            Some((row.members() as f64, bytes))
        };
        Series {
            label: label.to_owned(),
            colour: COLOURS[colour],
            dashed,
            points: rows.iter().filter_map(point).collect(),
        }
    };
    let all = [
        ("MLS, all active daily", "active MLS", 1, true),
        ("MLS, silent", "silent MLS", 1, false),
        ("Sheaf, all active daily", "active", 0, true),
        ("Sheaf, silent", "silent", 0, false),
    ];
    let title = "A week of post-quantum key updates: one member's download";
    plot::draw(title, rows, &all.map(series), Unit::Bytes)
}

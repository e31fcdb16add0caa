//! One workload's figures against the size of the group, as SVG with two logarithmic axes.
//! Every text in it is a number or a constant of this program, so none needs escaping.

use super::{
    figure::{Unit, thousands},
    row::Row,
};

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 420.0;
const LEFT: f64 = 76.0;
const RIGHT: f64 = 550.0;
const TOP: f64 = 52.0;
const BOTTOM: f64 = 360.0;
const GRID: &str = r##"stroke="#dddddd""##;
/// From the Okabe-Ito palette, which people with colour blindness can tell apart.
pub(super) const COLOURS: [&str; 5] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"];

/// One figure of one kind of tree.
pub(super) struct Series {
    pub(super) label: String,
    pub(super) colour: &'static str,
    pub(super) dashed: bool,
    /// Each point is a number of members and the value at that size.
    pub(super) points: Vec<(f64, f64)>,
}

/// Maps the powers of ten from `low` to `high` onto the pixels from `start` to `end`.
struct Axis {
    low: f64,
    high: f64,
    start: f64,
    end: f64,
}

/// `None` if the rows have no figure in this unit.
pub(super) fn of(rows: &[Row], unit: Unit) -> Option<String> {
    draw(rows[0].workload.title(), rows, &series(rows, unit), unit)
}

/// Draws the series, and marks the rows' sizes on the horizontal axis.
pub(super) fn draw(title: &str, rows: &[Row], series: &[Series], unit: Unit) -> Option<String> {
    let points = series.iter().flat_map(|it| &it.points);
    let (sizes, values) = (points.clone().map(|it| it.0), points.map(|it| it.1));
    let low = values.clone().reduce(f64::min)?.log10().floor();
    let high = values.reduce(f64::max)?.log10().floor() + 1.0;
    let y = Axis {
        low,
        high,
        start: BOTTOM,
        end: TOP,
    };
    let x = Axis {
        low: sizes.clone().reduce(f64::min)?.log10() - 0.1,
        high: sizes.reduce(f64::max)?.log10() + 0.1,
        start: LEFT,
        end: RIGHT,
    };

    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">"#
        ),
        format!(r#"<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>"#),
        format!(r#"<text x="{LEFT}" y="30" font-size="17" font-weight="bold">{title}</text>"#),
        text((LEFT + RIGHT) / 2.0, BOTTOM + 44.0, "middle", "members"),
    ];
    for power in low as i32..=high as i32 {
        let at = y.place(10_f64.powi(power));
        svg.push(line(&[(LEFT, at), (RIGHT, at)], GRID));
        svg.push(text(LEFT - 8.0, at + 4.0, "end", &tick(power, unit)));
    }
    for size in rows.chunk_by(|a, b| a.members() == b.members()) {
        let members = size[0].members() as u64;
        let at = x.place(members as f64);
        svg.push(line(&[(at, TOP), (at, BOTTOM)], GRID));
        svg.push(text(at, BOTTOM + 20.0, "middle", &thousands(members)));
    }
    for (index, series) in series.iter().enumerate() {
        let place = |&(members, value): &(f64, f64)| (x.place(members), y.place(value));
        let points = Vec::from_iter(series.points.iter().map(place));
        svg.extend(series.draw(&points, TOP + 8.0 + 22.0 * index as f64));
    }
    Some(svg.join("\n") + "\n</svg>\n")
}

fn series(rows: &[Row], unit: Unit) -> Vec<Series> {
    let mut all: Vec<Series> = Vec::new();
    for row in rows {
        let figures = row.figures.iter().filter(|it| it.unit == unit);
        let figures = figures.zip(COLOURS.into_iter().cycle());
        // Zero has no place on a logarithmic axis.
        for (figure, colour) in figures.filter(|(it, _)| it.value > 0.0) {
            let tree = row.tree().map(|tree| format!(", {tree} tree"));
            let label = format!("{}{}", figure.name, tree.unwrap_or_default());
            let point = (row.members() as f64, figure.value);
            match all.iter_mut().find(|it| it.label == label) {
                Some(series) => series.points.push(point),
                None => all.push(Series {
                    label,
                    colour,
                    dashed: row.tree() == Some("fresh"),
                    points: vec![point],
                }),
            }
        }
    }
    all
}

impl Series {
    /// Its line through `points`, and its entry in the legend at the height `legend`.
    fn draw(&self, points: &[(f64, f64)], legend: f64) -> Vec<String> {
        let colour = self.colour;
        let (dashes, radius, fill) = match self.dashed {
            true => (r#" stroke-dasharray="6 4""#, 5, "none"),
            false => ("", 3, colour),
        };
        let pen = format!(r#"stroke="{colour}" stroke-width="2"{dashes}"#);
        let mut parts = vec![
            line(points, &pen),
            line(&[(RIGHT + 16.0, legend), (RIGHT + 52.0, legend)], &pen),
            text(RIGHT + 60.0, legend + 4.0, "start", &self.label),
        ];
        for (x, y) in points.iter().chain(&[(RIGHT + 34.0, legend)]) {
            parts.push(format!(
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{fill}" stroke="{colour}"/>"#
            ));
        }
        parts
    }
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        let share = (value.log10() - self.low) / (self.high - self.low);
        self.start + share * (self.end - self.start)
    }
}

/// The label of ten to this power.
fn tick(power: i32, unit: Unit) -> String {
    let names: &[&str] = match unit {
        Unit::Bytes => &["B", "kB", "MB", "GB", "TB"],
        Unit::Milliseconds => &["ms", "s"],
        _ => &[""],
    };
    let step = (power / 3).clamp(0, names.len() as i32 - 1);
    format!("{} {}", 10_f64.powi(power - 3 * step), names[step as usize])
}

fn line(points: &[(f64, f64)], pen: &str) -> String {
    let points = Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")));
    format!(
        r#"<polyline points="{}" fill="none" {pen}/>"#,
        points.join(" ")
    )
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

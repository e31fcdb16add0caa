//! The plot that sets an update's bytes beside those of MLS.

use super::{
    figure::Unit,
    plot::{self, COLOURS, Series},
    row::Row,
};

/// Members, and the bytes of a commit with a path in a fresh tree and in MLS's best case. They are
/// from mls-rs 0.57.0 with `ML_KEM_768_X25519`, without the framing that Sheaf's figures include.
/// One member uploads the commit and each other downloads all of it, so this is the mean too.
const MLS: [(f64, f64, f64); 5] = [
    (2.0, 3_970.0, 3_970.0),
    (10.0, 17_000.0, 11_143.0),
    (100.0, 126_058.0, 18_320.0),
    (1_000.0, 1_183_624.0, 25_493.0),
    (4_096.0, 4_811_484.0, 30_275.0),
];

/// Draws the plot from the rows of the workload `bytes`.
pub(super) fn of(rows: &[Row]) -> Option<String> {
    let largest = rows.last()?.members() as f64;
    let mls = MLS.iter().filter(|it| it.0 <= largest);
    let sheaf = |tree| {
        let rows = rows.iter().filter(move |it| it.tree() == Some(tree));
        rows.filter_map(|row| {
            let total = row.figures.iter().find(|it| it.name == "total")?.value;
            Some((row.members() as f64, total / row.members() as f64))
        })
    };
    let series = |label: &str, colour: usize, dashed, points| Series {
        label: label.to_owned(),
        colour: COLOURS[colour],
        dashed,
        points,
    };
    let fresh = mls.clone().map(|it| (it.0, it.1)).collect();
    let best = mls.map(|it| (it.0, it.2)).collect();
    let all = [
        series("MLS, fresh tree", 1, true, fresh),
        series("MLS, best case", 1, false, best),
        series("Sheaf, fresh tree", 0, true, sheaf("fresh").collect()),
        series("Sheaf, full tree", 0, false, sheaf("full").collect()),
    ];
    let title = "One post-quantum key update: all bytes, per member";
    plot::draw(title, rows, &all, Unit::Bytes)
}

//! The targets, and the table that sets the figures beside them.

use anyhow::Result;
use harness::{Workload as W, median};

use crate::contender::Contender;

/// A label, a workload, one of its figures, and the least ratio of mls-rs's figure to Sheaf's on
/// each of [`BACK_ENDS`].
type Row = (&'static str, W, &'static str, Option<[f64; 2]>);

const BACK_ENDS: [&str; 2] = ["avx2", "avx512"];

#[rustfmt::skip]
const TIMES: &[Row] = &[
    ("Make an update, 1,000, warm",  W::UPDATE_WARM,  "make",      Some([8.0, 20.0])),
    ("  again, with its keys cached", W::UPDATE_WARM, "make-again", None),
    ("  confirm it",                 W::UPDATE_WARM,  "confirm",   None),
    ("  apply it",                   W::UPDATE_WARM,  "apply",     Some([14.0, 20.0])),
    ("Make an update, 1,000, fresh", W::UPDATE_FRESH, "make",      Some([3.2, 10.0])),
    ("  confirm it",                 W::UPDATE_FRESH, "confirm",   None),
    ("  apply it",                   W::UPDATE_FRESH, "apply",     None),
    ("Make an update, 10, warm",     W::UPDATE_SMALL, "make",      Some([1.5, 3.0])),
    ("  confirm it",                 W::UPDATE_SMALL, "confirm",   None),
    ("  apply it",                   W::UPDATE_SMALL, "apply",     Some([1.5, 2.0])),
    ("Join, 1,000, warm",            W::JOIN_WARM,    "join",      None),
    ("Join, 1,000, fresh",           W::JOIN_FRESH,   "join",      Some([1.2, 2.5])),
    ("Seal 100 bytes",               W::MESSAGE,      "seal",      Some([1.0, 1.0])),
    ("  read them back",             W::MESSAGE,      "read-back", None),
    ("  open them",                  W::MESSAGE,      "open",      Some([1.0, 1.5])),
];

#[rustfmt::skip]
const SIZES: &[Row] = &[
    ("Update, 1,000, warm: upload",  W::UPDATE_WARM,  "upload",   None),
    ("  fetched keys",               W::UPDATE_WARM,  "fetched",  None),
    ("  a member's download",        W::UPDATE_WARM,  "download", None),
    ("Update, 1,000, fresh: upload", W::UPDATE_FRESH, "upload",   None),
    ("  fetched keys",               W::UPDATE_FRESH, "fetched",  None),
    ("  a member's download",        W::UPDATE_FRESH, "download", None),
    ("Update, 10, warm: upload",     W::UPDATE_SMALL, "upload",   None),
    ("  fetched keys",               W::UPDATE_SMALL, "fetched",  None),
    ("  a member's download",        W::UPDATE_SMALL, "download", None),
    ("Join, 1,000, warm",            W::JOIN_WARM,    "download", Some([3.0, 3.0])),
    ("Join, 1,000, fresh",           W::JOIN_FRESH,   "download", Some([3.0, 3.0])),
    ("A message of 100 bytes",       W::MESSAGE,      "download", None),
];

/// A label, a workload, a figure, the contender to set Sheaf against, and the least ratio.
#[rustfmt::skip]
const IN_BROWSER: &[(&str, W, &str, usize, Option<f64>)] = &[
    ("Make an update, 1,000, warm",  W::UPDATE_WARM,  "make",  1, Some(5.0)),
    ("  apply it",                   W::UPDATE_WARM,  "apply", 1, Some(5.0)),
    ("  the same, against native",   W::UPDATE_WARM,  "apply", 2, Some(0.25)),
    ("Make an update, 1,000, fresh", W::UPDATE_FRESH, "make",  1, Some(5.0)),
    ("  apply it",                   W::UPDATE_FRESH, "apply", 1, Some(5.0)),
    ("Join, 1,000, fresh",           W::JOIN_FRESH,   "join",  1, None),
];

/// Returns whether every target is met. The contenders are Sheaf in the browser, its peer there, and
/// Sheaf as a native program.
pub(crate) fn print_for_browser(contenders: &[Contender]) -> Result<bool> {
    print_heading("µs", contenders);
    let mut met = true;
    for &(label, workload, figure, against, target) in IN_BROWSER {
        let rounds = print_figures(label, contenders, (workload, figure), 1e3)?;
        met &= print_ratio(rounds[0], rounds[against], target);
    }
    Ok(met)
}

/// Returns whether every target is met. Sheaf comes first, and then the peer that it is held to.
pub(crate) fn print(contenders: &[Contender]) -> Result<bool> {
    let runs_on = |name: &&str| contenders[0].about.split(' ').any(|word| word == *name);
    let back_end = BACK_ENDS.iter().position(runs_on);

    let mut met = true;
    for (unit, scale, rows) in [("µs", 1e3, TIMES), ("bytes", 1.0, SIZES)] {
        print_heading(unit, contenders);
        for &(label, workload, figure, targets) in rows {
            let rounds = print_figures(label, contenders, (workload, figure), scale)?;
            let target = targets.zip(back_end).map(|(targets, index)| targets[index]);
            met &= print_ratio(rounds[0], rounds[1], target);
        }
    }
    if back_end.is_none() {
        println!("\nNOT CHECKED: the targets are for the AVX2 and AVX-512 back ends");
    }
    Ok(met)
}

fn print_heading(unit: &str, contenders: &[Contender]) {
    print!("\n{unit:<29}");
    for contender in contenders {
        print!("{:>9}", contender.name);
    }
    println!("{:>9}{:>15}{:>8}", "ratio", "by round", "target");
}

/// Begins a row, and gives each contender's rounds.
fn print_figures<'a>(
    label: &str,
    contenders: &'a [Contender],
    (workload, figure): (W, &str),
    scale: f64,
) -> Result<Vec<&'a [f64]>> {
    let rounds = contenders.iter().map(|it| it.rounds(workload, figure));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    print!("{label:<29}");
    for values in &rounds {
        print!("{:>9.0}", median(values) / scale);
    }
    Ok(rounds)
}

/// Ends a row, and returns whether it meets its target.
fn print_ratio(ours: &[f64], theirs: &[f64], target: Option<f64>) -> bool {
    let mut ratios = Vec::from_iter(theirs.iter().zip(ours).map(|(theirs, ours)| theirs / ours));
    ratios.sort_by(f64::total_cmp);
    let ratio = median(&ratios);
    let spread = format!("{:.2}-{:.2}", ratios[0], ratios[ratios.len() - 1]);
    print!("{ratio:>8.2}x{spread:>15}");
    let met = target.is_none_or(|target| ratio >= target);
    match target {
        Some(target) => println!("{target:>7.2}x {}", if met { "met" } else { "MISSED" }),
        None => println!(),
    }
    met
}

//! What the members do. Each workload gets new accounts and a new group at each size.

mod chat;
mod membership;
mod updates;

use std::{fmt, time::Duration};

use anyhow::Result;
use clap::ValueEnum;

use super::{
    Run,
    args::word,
    group::Cost,
    report::{Figure, Row},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Workload {
    /// The bytes of one update, in a fresh tree and in a full one
    Bytes,
    /// Messages at a steady rate, with their latency
    Chat,
    /// Every member updates once, starting from a fresh tree
    Updates,
    /// Members are removed and others added, one by one
    Churn,
    /// One member adds everybody, and everybody joins
    Join,
    /// A member catches up on the updates that it missed
    Absence,
}

impl Workload {
    pub(super) async fn run(self, run: &Run<'_>, size: usize) -> Result<Vec<Row>> {
        let row = |tree, figures| Row {
            workload: self,
            members: size,
            sample: run.args.sample.min(size),
            tree,
            figures,
        };
        let figures = match self {
            Self::Bytes => {
                let trees = updates::one(run, size).await?.into_iter();
                return Ok(trees.map(|(tree, it)| row(Some(tree), it)).collect());
            }
            Self::Chat => chat::steady(run, size).await?,
            Self::Updates => updates::everybody(run, size).await?,
            Self::Churn => membership::churn(run, size).await?,
            Self::Join => membership::mass_join(run, size).await?,
            Self::Absence => updates::absence(run, size).await?,
        };
        Ok(vec![row(None, figures)])
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Bytes => "One update",
            Self::Chat => "Steady chat, per message",
            Self::Updates => "Everybody updates, per update",
            Self::Churn => "Churn, per member replaced",
            Self::Join => "Mass join",
            Self::Absence => "Catching up after an absence",
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&word(self))
    }
}

/// The means of some commits.
fn cost_figures(costs: &[Cost]) -> Vec<Figure> {
    vec![
        Figure::bytes("upload", mean(costs, |it| it.upload)),
        Figure::bytes("fetched", mean(costs, |it| it.fetched)),
        Figure::bytes("download", mean(costs, |it| it.download)),
        Figure::bytes("total", mean(costs, |it| it.total)),
    ]
}

fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len().max(1) as f64
}

/// The 50th and the 99th percentile, by nearest rank.
fn percentiles(names: [&'static str; 2], mut times: Vec<Duration>) -> [Figure; 2] {
    times.sort_unstable();
    [(names[0], 50), (names[1], 99)].map(|(name, percent)| {
        let index = (times.len() * percent).div_ceil(100).saturating_sub(1);
        Figure::time(name, times.get(index).copied().unwrap_or_default())
    })
}

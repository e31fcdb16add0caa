//! The time and memory of a group's operations, to compare between sizes.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::group::Group;
use crate::load::{report::Figure, run::Run, stats::median, usage::Usage};

/// How many warm updates are timed. Their median is reported.
const UPDATES: usize = 31;

pub(crate) async fn growth(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let mut group = Group::found(run, size).await?;
    let start = Instant::now();
    group.add_everybody().await?;
    let adding = start.elapsed();

    let resident = || Usage::of(std::process::id()).map(|it| it.resident);
    let (before, mut joins) = (resident()?, Vec::new());
    for leaf in group.sample() {
        let arrivals = group.connect(|it| it == leaf).await?;
        joins.extend(arrivals.iter().map(|it| it.time));
    }
    let member = resident()?.saturating_sub(before) / joins.len() as u64;
    group.verify(0).await?;
    // More readers would share the cores with the one that is timed.
    group.keep_first_and_last().await?;

    group.reopen_founder().await?;
    let fresh = founder_updates(&mut group, 1).await?;
    group.fill_beside_founder().await?;
    let warm = founder_updates(&mut group, UPDATES).await?;
    let relay = run.relay.usage()?;
    group.finish(0).await?;

    let mut figures = vec![
        Figure::time("adding", adding),
        Figure::time("join", median(joins)),
        Figure::time("fresh update", fresh),
        Figure::time("warm update", warm),
        Figure::memory("member", member),
    ];
    figures.extend(relay.map(|it| Figure::memory("relay peak", it.peak)));
    Ok(figures)
}

async fn founder_updates(group: &mut Group<'_>, count: usize) -> Result<Duration> {
    let leaves = std::iter::repeat_n(0, count);
    let costs = group.update_each("updating", leaves).await?;
    Ok(median(costs.iter().map(|it| it.time).collect()))
}

//! Workloads in which members replace their keys.

use anyhow::{Context, Result, ensure};

use super::group::{Cost, Group};
use crate::load::{checks, report::Figure, run::Run};

/// The time to fill a tree grows with the square of its size. In a larger group, only the nodes that
/// the founder encrypts to are set, since no other node adds a byte to its update.
const WHOLLY_FILLED: usize = 1_000;

/// Measures one update by the founder, in a fresh tree and then in a full one.
pub(crate) async fn one(run: &Run<'_>, size: usize) -> Result<Vec<(&'static str, Vec<Figure>)>> {
    let mut group = Group::assemble(run, size).await?;
    let mut trees = vec![("fresh", quiet_update(&mut group).await?)];
    if !run.args.fresh_only {
        match size {
            ..=WHOLLY_FILLED => group.fill().await?,
            _ => group.fill_beside_founder().await?,
        }
        trees.push(("full", quiet_update(&mut group).await?));
    }
    group.finish(0).await?;
    Ok(trees)
}

/// The founder starts afresh, so that it has no key from an earlier commit; then it updates again
/// with those that it has kept. Verifying first makes sure that no earlier bytes are counted.
async fn quiet_update(group: &mut Group<'_>) -> Result<Vec<Figure>> {
    group.reopen_founder().await?;
    group.verify(0).await?;
    let costs = group.update_each("updating", [0, 0].into_iter()).await?;
    let mut figures = Cost::figures(&costs[..1]);
    figures.push(Figure::bytes("fetched again", costs[1].fetched));
    Ok(figures)
}

pub(crate) async fn everybody(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let mut group = Group::assemble(run, size).await?;
    let costs = group.update_each("updating", 0..size).await?;
    group.finish(0).await?;
    Ok(Cost::figures(&costs))
}

/// The last member is offline while the rest of the sample update in turn, in a full tree.
pub(crate) async fn absence(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let missed = run.args.missed;
    let mut group = Group::assemble(run, size).await?;
    group.fill().await?;
    let (leaf, member) = group.online.pop_last().context("nobody is online")?;
    let cursor = member.client.last_event();
    let away = member.disconnect().await?;

    let leaves = Vec::from_iter(group.online.keys().copied());
    let turns = (0..missed).map(|turn| leaves[turn % leaves.len()]);
    group.update_each("updating", turns).await?;

    run.progress.step("catching up", 1);
    let member = away.connect().await?;
    let applied = checks::history(&member.client, cursor).await?.commits;
    ensure!(
        applied == missed,
        "check failed: {} has applied {applied} updates of {missed}",
        member.name()
    );
    let arrival = member.arrival;
    group.online.insert(leaf, member);
    group.finish(0).await?;

    let download = arrival.traffic.received as f64;
    Ok(vec![
        Figure::count("missed", missed as f64),
        Figure::bytes("upload", arrival.traffic.sent as f64),
        Figure::bytes("download", download),
        Figure::bytes("download per update", download / missed as f64),
        Figure::time("time", arrival.time),
    ])
}

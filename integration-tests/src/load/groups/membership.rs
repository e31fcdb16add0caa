//! Workloads in which members come and go.

use std::time::Instant;

use anyhow::{Context, Result};

use super::group::{Cost, Group};
use crate::load::{
    checks, founding,
    members::{self, Account, Arrival},
    report::Figure,
    run::Run,
    stats::{mean, percentiles},
};

/// The founder replaces the rest of the sample in turn, starting from a full tree.
pub(crate) async fn churn(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let mut group = Group::assemble(run, size).await?;
    group.fill().await?;
    let newcomers = members::register(run, run.args.rounds).await?;
    let leaves = Vec::from_iter(group.online.keys().copied().skip(1));

    run.progress.step("replacing members", newcomers.len());
    let (mut costs, mut joins) = (Vec::new(), Vec::new());
    for (newcomer, &leaf) in newcomers.into_iter().zip(leaves.iter().cycle()) {
        let removal = remove(&mut group, leaf).await?;
        let (add, join) = admit(&mut group, leaf, newcomer).await?;
        costs.push(Cost {
            upload: removal.upload + add.upload,
            fetched: removal.fetched + add.fetched,
            download: removal.download + add.download,
            total: removal.total + add.total + both_ways(&join),
            time: removal.time + add.time,
        });
        joins.push(join);
        run.progress.advance(1);
    }
    group.finish(0).await?;

    let mut figures = Cost::figures(&costs);
    figures.push(join_download(&joins));
    Ok(figures)
}

async fn remove(group: &mut Group<'_>, leaf: usize) -> Result<Cost> {
    let member = group.online.remove(&leaf).context("the leaf is empty")?;
    group.roster.remove(member.name());
    let (founder, names) = (&group.founder, [member.name()]);
    let request = async { Ok(founder.remove(group.id, &names).await?.done()?) };
    let cost = group.commit(founder, request).await?;
    checks::shut_out(&member.client, group.id).await?;
    member.disconnect().await?;
    Ok(cost)
}

async fn admit(group: &mut Group<'_>, leaf: usize, newcomer: Account) -> Result<(Cost, Arrival)> {
    let names = [newcomer.name.clone()];
    let cost = group
        .commit(
            &group.founder,
            founding::add(&group.founder, group.id, &names),
        )
        .await?;
    let member = newcomer.connect().await?;
    checks::shares(&member.client, group.id, &group.secret().await?).await?;
    let arrival = member.arrival;
    group.roster.extend(names);
    group.online.insert(leaf, member);
    Ok((cost, arrival))
}

/// Every member really joins, so nothing here is scaled up from the sample.
pub(crate) async fn mass_join(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let mut group = Group::found(run, size).await?;
    let (before, start) = (group.founder.traffic(), Instant::now());
    group.add_everybody().await?;
    let (adder, adding) = (group.founder.traffic().since(before), start.elapsed());
    let joins = group.connect(|_| true).await?;
    group.finish(0).await?;

    let total = (adder.sent + adder.received) as f64 + joins.iter().map(both_ways).sum::<f64>();
    let mut figures = vec![
        Figure::bytes("upload", adder.sent as f64),
        Figure::bytes("fetched", adder.received as f64),
        join_download(&joins),
        Figure::bytes("total", total),
        Figure::time("adding", adding),
    ];
    let times = joins.iter().map(|it| it.time).collect();
    figures.extend(percentiles(["join p50", "join p99"], times));
    Ok(figures)
}

fn join_download(joins: &[Arrival]) -> Figure {
    Figure::bytes("join", mean(joins, |it| it.traffic.received as f64))
}

fn both_ways(join: &Arrival) -> f64 {
    (join.traffic.sent + join.traffic.received) as f64
}

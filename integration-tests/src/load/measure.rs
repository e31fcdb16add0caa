//! Runs the chosen workloads, and turns their figures into the rows of the report.

use anyhow::Result;

use super::{
    calls, capacity, device, groups,
    progress::tell,
    report::{Figure, Report, Row, Subject, thousands},
    run::Run,
    week,
    workload::{Family, Workload},
};

pub(super) async fn all(run: &Run<'_>, report: &mut Report<'_>) -> Result<()> {
    if let Some(accounts) = run.args.accounts() {
        let accounts = thousands(accounts as u64);
        tell(&format!("This run registers {accounts} accounts."));
    }
    for &workload in &run.args.workloads {
        for size in run.args.sizes(workload) {
            run.progress.begin(match workload.family() {
                Family::Device => workload.to_string(),
                _ => format!("{workload}, {size} members"),
            });
            report.add(one(run, workload, size).await?)?;
        }
    }
    Ok(())
}

async fn one(run: &Run<'_>, workload: Workload, size: usize) -> Result<Vec<Row>> {
    let row = |subject, figures| Row {
        workload,
        subject,
        figures,
    };
    let members = |tree| Subject::Members {
        count: size,
        sample: (workload.family() == Family::Groups).then(|| run.args.sample.min(size)),
        tree,
    };
    let single = |figures| vec![row(members(None), figures)];
    let several = |rows: Vec<Vec<Figure>>| Vec::from_iter(rows.into_iter().flat_map(single));
    let by_work = |all: Vec<(&'static str, _)>| {
        let rows = all.into_iter();
        Vec::from_iter(rows.map(|(name, it)| row(Subject::Work { name, home: None }, it)))
    };
    let by_interface = |rows: Vec<(device::Interface, Vec<Figure>)>| {
        let rows = rows.into_iter();
        rows.map(|(through, it)| row(Subject::Through(through.name()), it))
            .collect()
    };
    Ok(match workload {
        Workload::Bytes => {
            let trees = groups::one_update(run, size).await?.into_iter();
            let rows = trees.map(|(tree, it)| row(members(Some(tree)), it));
            rows.collect()
        }
        Workload::Chat => single(groups::chat(run, size).await?),
        Workload::Updates => single(groups::everybody_updates(run, size).await?),
        Workload::Churn => single(groups::churn(run, size).await?),
        Workload::Join => single(groups::mass_join(run, size).await?),
        Workload::Absence => single(groups::absence(run, size).await?),
        Workload::Growth => single(groups::growth(run, size).await?),
        Workload::Week => single(week::week(run, size).await?),
        Workload::Devices => single(capacity::connected(run, size).await?),
        Workload::Senders => several(capacity::acknowledged(run, size).await?),
        Workload::FanOut => single(capacity::fan_out(run, size).await?),
        Workload::Cluster => several(capacity::cluster(run, size).await?),
        Workload::Stored => several(capacity::stored(run, size).await?),
        Workload::Disk => by_interface(device::disk(run).await?),
        Workload::Open => by_interface(device::open(run).await?),
        Workload::Outbox => by_interface(device::outbox(run).await?),
        Workload::Throughput => by_interface(device::throughput(run).await?),
        Workload::Connect => by_interface(device::connect(run).await?),
        Workload::Transfer => by_interface(device::transfer(run).await?),
        Workload::Offline => by_interface(device::offline(run).await?),
        Workload::Costs => by_work(device::costs(run).await?),
        Workload::Search => by_work(device::search(run).await?),
        Workload::Calls => {
            let work = |name, home| Subject::Work {
                name,
                home: Some(home),
            };
            let lines = calls::calls(run).await?.into_iter();
            let rows = lines.map(|(name, home, it)| row(work(name, home), it));
            rows.collect()
        }
    })
}

//! One run of `sheaf-load`: it starts a relay, measures each workload and reports the results.

mod args;
mod calls;
mod capacity;
mod checks;
mod child;
mod device;
mod founding;
mod groups;
mod measure;
mod members;
mod program;
mod progress;
mod relay;
mod report;
mod run;
mod stats;
mod usage;
mod week;
mod workload;

use std::{
    io::{self, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use args::{Args, Place, Stores};
use progress::Progress;
pub(crate) use progress::tell;
use relay::Relay;
use report::Report;
use run::Run;
use sheaf_crypto::Backend;
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};

pub(crate) fn run() -> Result<()> {
    let args = Args::read();
    Backend::check_env()?;
    fit_open_files(&args)?;
    if let Some(data) = &args.serve_relay {
        return Runtime::new()?.block_on(relay::serve(data, &args.suite));
    }
    if args.serve_cluster {
        return Runtime::new()?.block_on(capacity::serve_cluster(&args.suite));
    }
    if args.serve_bare {
        return Runtime::new()?.block_on(capacity::serve_bare());
    }

    let mut report = Report::start(&args)?;
    let folder = tempfile::Builder::new().prefix("sheaf-load").tempdir();
    let folder = folder.context("cannot make a temporary folder")?;
    // The runtime goes before the folder, so that nothing writes there while it is removed.
    let outcome = Runtime::new()?.block_on(supervise(&args, folder.path(), &mut report));
    let outcome = outcome.and_then(|()| report.check_targets());
    let saved = report.finish(&outcome);
    let printed = io::stdout().write_all(report.tables().as_bytes());
    outcome.and(saved)?;
    tell(&format!(
        "Every check passed. Results are in {:?}.",
        args.out
    ));
    printed.context("cannot print the tables")
}

/// Runs the workloads until they end, stall or are interrupted, and then stops the relay.
async fn supervise(args: &Args, folder: &Path, report: &mut Report<'_>) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let relay = Relay::start(args, &folder.join("relay")).await;
    let relay = relay.context("cannot start a relay")?;
    let progress = Progress::new();
    let run = Run {
        args,
        relay: &relay,
        folder,
        progress: &progress,
    };
    let outcome = tokio::select! {
        biased;
        _ = interrupt.recv() => Err(anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow!("terminated")),
        stall = progress.watch(Duration::from_secs(args.timeout as u64)) => Err(stall),
        outcome = measure::all(&run, report) => outcome,
    };
    let outcome = outcome.with_context(|| progress.position());
    drop(progress);
    outcome.and(relay.stop().await)
}

/// Raises the limit on open files, and refuses a run that would run into it.
fn fit_open_files(args: &Args) -> Result<()> {
    const RESERVED: usize = 128;
    // A client takes its end of a connection, perhaps the relay's end too, and its home's files.
    let ends = 1 + usize::from(args.relay() == Some(Place::InProcess));
    let each = ends + if args.stores() == Stores::Disk { 6 } else { 0 };
    let connected = args.workloads.iter().map(|&it| args.connections(it));
    let connected = connected.max().unwrap_or(0);
    let needed = (RESERVED + each * (connected + members::AT_ONCE)) as u64;
    let allowed = rlimit::increase_nofile_limit(u64::MAX);
    let allowed = allowed.context("cannot raise the limit on open files")?;
    ensure!(
        allowed >= needed,
        "{connected} connections need {needed} open files, and the system allows {allowed}; \
         lower --sample, --devices or --followers, or raise the hard limit (ulimit -Hn)"
    );
    Ok(())
}

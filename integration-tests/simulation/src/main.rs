//! Runs a range of seeds, and exits with 1 if any fails.

use std::{
    num::NonZeroUsize,
    process::ExitCode,
    sync::{
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use sheaf_simulation::{Fault, Report, Tally};

/// Later failures are listed without their traces.
const TRACES: usize = 3;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// Runs Sheaf's SDK and relay through faults drawn from seeds, and checks the outcome.
#[derive(Parser)]
struct Args {
    /// How many seeds to run.
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1 << 32))]
    seeds: u64,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Pass over the seeds that do not have this fault on.
    #[arg(long, value_name = "FAULT")]
    with: Option<Fault>,
    /// How many seeds to run at a time [default: one for each core].
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// Print every seed's trace.
    #[arg(long)]
    verbose: bool,
    /// Start no more seeds once one has failed.
    #[arg(long)]
    fail_fast: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let threads = args
        .threads
        .or_else(|| thread::available_parallelism().ok());
    let (next, began) = (AtomicU64::new(0), Instant::now());
    let (mut tally, mut failed, mut done) = (Tally::default(), Vec::new(), 0);
    thread::scope(|scope| {
        let (sender, reports) = mpsc::sync_channel(0);
        for _ in 0..args.seeds.min(threads.map_or(1, NonZeroUsize::get) as u64) {
            let (sender, next, args) = (sender.clone(), &next, &args);
            scope.spawn(move || {
                let offsets = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let offsets = offsets.take_while(|offset| *offset < args.seeds);
                let seeds = offsets.map(|offset| args.first.wrapping_add(offset));
                let mut seeds = seeds.filter(|seed| args.with.is_none_or(|it| it.is_on_in(*seed)));
                seeds.try_for_each(|seed| sender.send((seed, sheaf_simulation::run(seed))).ok())
            });
        }
        drop(sender);
        let mut shown = began;
        for (seed, report) in reports {
            let fails = !report.violations.is_empty();
            print(
                seed,
                &report,
                args.verbose || fails && failed.len() < TRACES,
            );
            failed.extend(fails.then_some(seed));
            tally += report.tally;
            done += 1;
            if fails && args.fail_fast {
                break;
            }
            if shown.elapsed() >= PROGRESS_INTERVAL {
                shown = Instant::now();
                eprintln!("{done} of {} seeds, {} failed", args.seeds, failed.len());
            }
        }
    });
    failed.sort_unstable();
    let seconds = began.elapsed().as_secs_f64();
    println!(
        "{tally}{done} seeds in {seconds:.1} s, {} failed",
        failed.len()
    );
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("failed: {failed:?}\nsee one again with: --seeds 1 --first SEED");
    ExitCode::FAILURE
}

fn print(seed: u64, report: &Report, with_trace: bool) {
    if with_trace {
        println!("{}", report.trace.join("\n"));
    }
    for violation in &report.violations {
        println!("seed {seed} FAILS: {violation}");
    }
}

//! How many messages a second one `sheafd` sends, beside the daemon and relay of another build.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{
    conversation::{Pair, repeat},
    home::Interface,
};
use crate::load::{relay::Relay, report::Figure, run::Run};

/// How many sends are in flight in the row that has the target.
const MANY: usize = 32;
/// In that row the daemon must send this many times as fast as the baseline.
const TARGET: f64 = 10.0;

/// The reader is offline until the end, so that it takes none of the machine.
pub(crate) async fn throughput(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let daemon = Interface::daemon(run)?;
    let mut pairs = vec![Pair::new(run, &daemon, run.relay.invite()).await?];
    let baseline = Relay::of_baseline(run.args, &run.folder.join("baseline-throughput")).await?;
    if let Some((relay, daemon)) = &baseline {
        let daemon = Interface::Daemon(daemon.clone());
        let pair = Pair::new(run, &daemon, relay.invite()).await;
        pairs.push(pair.context("cannot use the --baseline")?);
    }

    let mut rows = Vec::new();
    for in_flight in [1, MANY] {
        let rates = rates(run, &pairs, in_flight).await?;
        let mut figures = vec![
            Figure::count("in flight", in_flight as f64),
            Figure::count("per second", rates[0]),
        ];
        if let Some(&baseline) = rates.get(1) {
            let ratio = Figure::ratio("times the baseline", rates[0] / baseline);
            figures.push(Figure::count("baseline per second", baseline));
            figures.push(if in_flight == MANY {
                ratio.at_least(TARGET)
            } else {
                ratio
            });
        }
        rows.push((daemon.clone(), figures));
    }
    for pair in pairs {
        pair.finish(run).await?;
    }
    if let Some((relay, _)) = baseline {
        relay.stop().await?;
    }
    Ok(rows)
}

/// Gives each pair's sends a second. The pairs take turns, so that a change in the machine's speed
/// affects both.
async fn rates(run: &Run<'_>, pairs: &[Pair], in_flight: usize) -> Result<Vec<f64>> {
    let messages = run.args.messages.unwrap_or(1_000);
    let longest = Duration::from_secs(run.args.seconds as u64);
    let mut totals = vec![(0, Duration::ZERO); pairs.len()];
    for _ in 0..run.args.trials {
        for (pair, (sent, time)) in pairs.iter().zip(&mut totals) {
            run.progress.step("sending", messages);
            let start = Instant::now();
            let turns = (0..messages).take_while(|_| start.elapsed() < longest);
            let send = async || pair.conversation.send(&pair.sender).await;
            *sent += repeat(run, turns, in_flight, send).await?;
            *time += start.elapsed();
        }
    }
    let rate = |(sent, time): (usize, Duration)| sent as f64 / time.as_secs_f64();
    Ok(totals.into_iter().map(rate).collect())
}

//! How many messages the relay makes durable in a second, beside the calls that bare tonic answers.

use std::{
    io::{self, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use prost::Message;
use tokio::task::spawn_blocking;

use super::{
    bare,
    flood::{Flood, PIPELINED, Until},
};
use crate::load::{report::Figure, run::Run};

/// Pipelined senders must get this many acknowledgements for each call that bare tonic answers.
const TARGET: f64 = 1.0;

/// Measures with all senders in one group, and then with a group for each.
pub(crate) async fn acknowledged(run: &Run<'_>, senders: usize) -> Result<Vec<Vec<Figure>>> {
    let mut rows = Vec::new();
    for (groups, size) in [(1, senders), (senders, 1)] {
        let flood = Flood::found(run, groups, size, run.args.text_bytes).await?;
        rows.extend(measure(run, flood).await?);
    }
    Ok(rows)
}

/// Gives one row for pipelined senders, and one for single calls.
async fn measure(run: &Run<'_>, mut flood: Flood) -> Result<Vec<Vec<Figure>>> {
    let time = Duration::from_secs(run.args.seconds as u64) / 2;
    let syncs = single_syncs(run, flood.groups[0][0].message.encoded_len(), time / 4).await?;
    let (mut rows, mut bare_before) = (Vec::new(), bare_calls(run, &flood, time / 4).await?);
    for per_call in [PIPELINED, 1] {
        let before = run.relay.usage()?;
        let sent = flood.send(run, per_call, Until::Elapsed(time)).await?;
        let after = run.relay.usage()?;
        let bare_after = bare_calls(run, &flood, time / 4).await?;
        let bare = std::mem::replace(&mut bare_before, bare_after).midpoint(bare_after);

        let mut share = Figure::ratio("share of bare", sent.rate() / bare);
        if per_call == PIPELINED && run.args.relay().is_some() {
            share = share.at_least(TARGET);
        }
        let mut figures = vec![
            Figure::count("groups", flood.groups.len() as f64),
            Figure::count("per call", per_call as f64),
            Figure::count("per second", sent.rate()),
            Figure::count("bare per second", bare),
            share,
        ];
        figures.extend(sent.latency());
        if let Some((before, after)) = before.zip(after) {
            let each = (after.cpu - before.cpu).div_f64(sent.messages as f64);
            figures.push(Figure::microseconds("relay CPU", each));
        }
        figures.extend(syncs.map(|it| Figure::count("fsyncs per second", it)));
        rows.push(figures);
    }
    flood.check(run).await.map(|()| rows)
}

/// How many single calls of the same senders a server answers in a second, if it does no work.
async fn bare_calls(run: &Run<'_>, flood: &Flood, time: Duration) -> Result<f64> {
    let (server, address) = bare::start(&flood.groups[0][0]).await?;
    let mut senders = flood.groups.concat();
    for sender in &mut senders {
        sender.caller = bare::connect(&address).await?;
    }
    let mut flood = Flood::new(vec![senders]);
    let sent = flood.send(run, 1, Until::Elapsed(time)).await?;
    server.stop().await.map(|()| sent.rate())
}

/// Measures the disk's fsyncs a second. It gives `None` with `--invite`, where the relay's disk
/// is elsewhere.
async fn single_syncs(run: &Run<'_>, bytes: usize, time: Duration) -> Result<Option<f64>> {
    if run.args.relay().is_none() {
        return Ok(None);
    }
    run.progress.step("timing the disk", 1);
    let folder = run.folder.to_owned();
    let rate = spawn_blocking(move || append_and_sync(&folder, bytes, time)).await?;
    rate.map(Some).context("cannot time the disk")
}

/// How often in a second a file takes `bytes` more and is synced, by the call that the store uses.
fn append_and_sync(folder: &Path, bytes: usize, time: Duration) -> io::Result<f64> {
    let (mut file, record) = (tempfile::NamedTempFile::new_in(folder)?, vec![1; bytes]);
    let (start, mut syncs) = (Instant::now(), 0.0);
    while syncs == 0.0 || start.elapsed() < time {
        file.write_all(&record)?;
        file.as_file().sync_data()?;
        syncs += 1.0;
    }
    Ok(syncs / start.elapsed().as_secs_f64())
}

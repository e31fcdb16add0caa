//! How many messages the relay makes durable in a second, beside what its disk does without it.

use std::{
    io::{self, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use prost::Message;
use tokio::task::{JoinSet, spawn_blocking};

use super::{
    bare,
    callers::{self, Acknowledged, Sender},
};
use crate::load::{
    report::Figure,
    run::{Run, gather},
    stats::percentiles,
};

/// The relay must acknowledge this many messages in the time that the disk takes for one fsync.
const TARGET: f64 = 10.0;

/// Measures with all senders in one group, and then with a group for each. Each sender has one
/// message in flight at a time, and nobody follows the groups.
pub(crate) async fn acknowledged(run: &Run<'_>, senders: usize) -> Result<Vec<Vec<Figure>>> {
    let together = vec![callers::found(run, senders).await?];
    let mut apart = Vec::new();
    for _ in 0..senders {
        apart.push(callers::found(run, 1).await?);
    }
    Ok(vec![
        measure(run, together).await?,
        measure(run, apart).await?,
    ])
}

async fn measure(run: &Run<'_>, groups: Vec<Vec<Sender>>) -> Result<Vec<Figure>> {
    let (count, bytes) = (groups.len(), groups[0][0].message.encoded_len());
    let time = Duration::from_secs(run.args.seconds as u64);
    let syncs_before = single_syncs(run, bytes, time / 4).await?;

    run.progress.step("sending", 1);
    let (before, start) = (run.relay.usage()?, Instant::now());
    let mut tasks = JoinSet::new();
    for (group, senders) in groups.iter().enumerate() {
        for sender in senders.iter().cloned() {
            tasks.spawn(async move { Ok((group, send_until(sender, start + time).await?)) });
        }
    }
    let sent = gather(run, tasks).await?;
    let (elapsed, after) = (start.elapsed(), run.relay.usage()?);
    let syncs_after = single_syncs(run, bytes, time / 4).await?;

    for (group, senders) in groups.iter().enumerate() {
        let own = sent.iter().filter(|it| it.0 == group).flat_map(|it| &it.1);
        check_log(&senders[0], own.map(|it| it.seq).collect()).await?;
        run.progress.advance(0);
    }
    let times = Vec::from_iter(sent.iter().flat_map(|it| &it.1).map(|it| it.took));
    let messages = times.len() as f64;
    let rate = messages / elapsed.as_secs_f64();
    let mut figures = vec![
        Figure::count("groups", count as f64),
        Figure::count("per second", rate),
        Figure::count("bare per second", bare_calls(run, &groups, time / 4).await?),
    ];
    figures.extend(percentiles(["ack p50", "ack p99"], times));
    if let Some((before, after)) = before.zip(after) {
        let each = (after.cpu - before.cpu).div_f64(messages);
        figures.push(Figure::microseconds("relay CPU", each));
    }
    if let Some((before, after)) = syncs_before.zip(syncs_after) {
        let syncs = before.midpoint(after);
        figures.push(Figure::count("fsyncs per second", syncs));
        figures.push(Figure::ratio("messages per fsync", rate / syncs).at_least(TARGET));
    }
    Ok(figures)
}

/// Makes the same calls to a server that answers at once. No relay on this machine can be faster.
async fn bare_calls(run: &Run<'_>, groups: &[Vec<Sender>], time: Duration) -> Result<f64> {
    run.progress.step("calling a bare server", 1);
    let (server, address) = bare::start(&groups[0][0]).await?;
    let mut senders = groups.concat();
    for sender in &mut senders {
        sender.caller = bare::connect(&address).await?;
    }
    let start = Instant::now();
    let tasks = senders.into_iter().map(|it| send_until(it, start + time));
    let calls: usize = gather(run, tasks.collect())
        .await?
        .iter()
        .map(Vec::len)
        .sum();
    let rate = calls as f64 / start.elapsed().as_secs_f64();
    server.stop().await.map(|()| rate)
}

async fn send_until(mut sender: Sender, end: Instant) -> Result<Vec<Acknowledged>> {
    let mut sent = vec![sender.send().await?];
    while Instant::now() < end {
        sent.push(sender.send().await?);
    }
    Ok(sent)
}

/// Checks that each acknowledged message has its own place in the log, and can be read back.
async fn check_log(member: &Sender, mut seqs: Vec<u64>) -> Result<()> {
    seqs.sort_unstable();
    let mut following = member.caller.read(&member.group, member.seen).await?;
    for (seq, expected) in seqs.into_iter().zip(member.seen.seq + 1..) {
        ensure!(
            seq == expected,
            "check failed: the acknowledgements have {seq} in place of {expected}"
        );
        following.expect(seq, &member.message.ciphertext).await?;
    }
    following.caught_up().await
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

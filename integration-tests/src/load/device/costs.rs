//! What sending, catching up, moving a file and linking cost through `sheafd`, beside another build.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    conversation::{FILLING, Pair, repeat},
    daemon::Daemon,
    home::{Device, Interface},
};
use crate::load::{
    members::{AT_ONCE, random_name},
    relay::Relay,
    report::Figure,
    run::Run,
    stats::median,
};

/// Each cost must be this many times below the baseline's.
const TARGET: f64 = 5.0;
const SENDS: usize = 500;

/// The names of the rows, in the order of [`Costs`].
const NAMES: [&str; 5] = [
    "the daemon's CPU for a send",
    "catching up, for a message",
    "sending a file, for a MB",
    "fetching a file, for a MB",
    "linking, for a conversation",
];
type Costs = [Duration; 5];

pub(crate) async fn costs(run: &Run<'_>) -> Result<Vec<(&'static str, Vec<Figure>)>> {
    let mut builds = vec![(Interface::daemon(run)?, run.relay.invite().to_owned())];
    let baseline = Relay::of_baseline(run.args, &run.folder.join("baseline-costs")).await?;
    builds.extend(
        (baseline.iter())
            .map(|(it, daemon)| (Interface::Daemon(daemon.clone()), it.invite().into())),
    );
    // The builds take turns, so that a change in the machine's speed affects both.
    let mut trials = vec![Vec::new(); builds.len()];
    for _ in 0..run.args.trials {
        for ((daemon, invite), trials) in builds.iter().zip(&mut trials) {
            trials.push(measure(run, daemon, invite).await?);
        }
    }
    if let Some((relay, _)) = baseline {
        relay.stop().await?;
    }
    let row = |(at, name): (usize, &'static str)| {
        let cost = |trials: &Vec<Costs>| median(trials.iter().map(|it| it[at]).collect());
        let (own, baseline) = (cost(&trials[0]), trials.get(1).map(cost));
        let mut figures = vec![Figure::microseconds("time", own)];
        if let Some(baseline) = baseline {
            figures.push(Figure::microseconds("baseline", baseline));
            let ratio = Figure::ratio("times better", baseline.div_duration_f64(own));
            figures.push(ratio.at_least(TARGET));
        }
        (name, figures)
    };
    Ok(NAMES.into_iter().enumerate().map(row).collect())
}

async fn measure(run: &Run<'_>, daemon: &Interface, invite: &str) -> Result<Costs> {
    let pair = Pair::of(run, [daemon; 2], invite).await?;
    let (Device::Daemon(sender), Interface::Daemon(program)) = (&pair.sender, daemon) else {
        bail!("only a daemon has a process to watch");
    };
    let (group, messages) = (pair.conversation.group, run.args.messages.unwrap_or(3_000));
    let (alone, send) = (SENDS.min(messages), async || {
        pair.conversation.send(&pair.sender).await
    });
    run.progress.step("sending", messages);
    let before = sender.cpu()?;
    repeat(run, 0..alone, 1, send).await?;
    let sending = (sender.cpu()? - before) / alone as u32;
    repeat(run, alone..messages, FILLING, send).await?;

    let start = Instant::now();
    let reader = pair.reader_home.open(daemon).await?;
    reader.sync().await?;
    let catching_up = start.elapsed() / messages as u32;
    let (read, sent) = (reader.newest_texts(group, 1), sender.newest_texts(group, 1));
    ensure!(read.await? == sent.await?, "check failed: it is behind");

    run.progress.step("moving a file", 1);
    let mut content = vec![0; run.args.file_mib << 20];
    rand::fill(&mut content[..]);
    let (copy, megabytes) = (content.clone(), content.len() as f64 / 1e6);
    let start = Instant::now();
    let message = sender.send_file(group, copy).await?;
    let up = start.elapsed().div_f64(megabytes);
    reader.sync().await?;
    let start = Instant::now();
    let read = reader.read_file(group, message).await?;
    let down = start.elapsed().div_f64(megabytes);
    ensure!(read == content, "check failed: the file arrived changed");
    reader.close().await?;
    pair.sender.close().await?;

    let linking = link(run, program, invite, &pair.reader_home.name).await?;
    Ok([sending, catching_up, up, down, linking])
}

/// From offering a link until the new device has all the conversations.
async fn link(run: &Run<'_>, program: &Path, invite: &str, other: &str) -> Result<Duration> {
    let (name, conversations) = (random_name(), run.args.conversations.unwrap_or(300));
    let old = Daemon::start(program, &run.folder.join(&name)).await?;
    old.register(&name, invite).await?;
    run.progress.step("founding", conversations);
    let found = async |_| {
        let group = old.create_group("load", other).await?;
        old.send(group, "hello".into()).await??;
        run.progress.advance(1);
        anyhow::Ok(())
    };
    let founding = stream::iter(0..conversations).map(found);
    founding
        .buffer_unordered(AT_ONCE)
        .try_collect::<()>()
        .await?;

    let new = Daemon::start(program, &run.folder.join(random_name())).await?;
    let start = Instant::now();
    old.link(&new).await.context("cannot link")?;
    new.sync().await?;
    let time = start.elapsed();
    let listed = new.count_groups().await?;
    ensure!(
        listed == conversations,
        "check failed: the new device has {listed} of {conversations} conversations"
    );
    tokio::try_join!(old.stop(), new.stop())?;
    Ok(time / conversations as u32)
}

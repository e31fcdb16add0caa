//! Whether a home with a long history opens as fast as one with a short history.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sheaf_sdk::{Client, GroupId};

use super::{
    conversation::{FILLING, Pair, repeat},
    home::{Home, Interface},
};
use crate::load::{relay::Relay, report::Figure, run::Run, stats::median};

/// A home may take this many times as long to open as the smallest one.
const TARGET: f64 = 1.2;
/// How often each home is opened. An opening is short, so it takes many for a steady median.
const OPENINGS: usize = 21;
/// How many messages an app shows when it starts.
const SCREEN: usize = 50;

/// A closed home whose device has sent `messages` messages to one group.
struct Filled {
    home: Home,
    group: GroupId,
    messages: usize,
}

pub(crate) async fn open(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let interfaces = Interface::both(run)?;
    let relay = Relay::unthrottled(run.args, &run.folder.join("open-relay")).await?;
    let mut homes = Vec::new();
    for &messages in &run.args.history {
        homes.push(fill(run, relay.invite(), messages).await?);
    }

    let mut rows = Vec::new();
    for interface in interfaces {
        let times = time_each(run, &interface, &homes).await?;
        for (index, (filled, &time)) in homes.iter().zip(&times).enumerate() {
            let ratio = Figure::ratio("against the smallest", time.div_duration_f64(times[0]));
            let figures = vec![
                Figure::count("messages", filled.messages as f64),
                Figure::time("opening", time),
                if index == 0 {
                    ratio
                } else {
                    ratio.at_most(TARGET)
                },
            ];
            rows.push((interface.clone(), figures));
        }
    }
    relay.stop().await?;
    Ok(rows)
}

async fn fill(run: &Run<'_>, invite: &str, messages: usize) -> Result<Filled> {
    let pair = Pair::new(run, &Interface::Sdk, invite).await?;
    run.progress.step("filling a home", messages);
    let send = async || pair.conversation.send(&pair.sender).await;
    repeat(run, 0..messages, FILLING, send).await?;
    pair.sender.close().await?;

    let client = Client::open(&pair.sender_home.folder).await?;
    pair.conversation.check_history(run, &client).await?;
    client.close().await?;
    Ok(Filled {
        home: pair.sender_home,
        group: pair.conversation.group,
        messages,
    })
}

/// Gives each home's median time. The homes take turns, so that a change in the machine's speed
/// affects them all.
async fn time_each(
    run: &Run<'_>,
    interface: &Interface,
    homes: &[Filled],
) -> Result<Vec<Duration>> {
    run.progress.step("opening", OPENINGS * homes.len());
    let mut times = vec![Vec::new(); homes.len()];
    for _ in 0..OPENINGS {
        for (filled, times) in homes.iter().zip(&mut times) {
            times.push(time_opening(interface, filled).await?);
            run.progress.advance(1);
        }
    }
    Ok(times.into_iter().map(median).collect())
}

/// The time includes reading the newest messages, so work that is put off until then still counts.
async fn time_opening(interface: &Interface, filled: &Filled) -> Result<Duration> {
    let start = Instant::now();
    let device = filled.home.open(interface).await?;
    let shown = device.newest_texts(filled.group, SCREEN).await?.len();
    let time = start.elapsed();
    ensure!(
        shown == SCREEN.min(filled.messages),
        "check failed: a home of {} messages shows {shown}",
        filled.messages
    );
    device.close().await?;
    Ok(time)
}

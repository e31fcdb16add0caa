//! The relay's memory with many devices connected. Each is a real client.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{
    StreamExt, TryStreamExt,
    future::{try_join, try_join_all},
    stream,
};
use sheaf_sdk::{Client, EventKind, GroupId};

use crate::load::{
    checks, founding,
    members::{AT_ONCE, Enrolment},
    report::Figure,
    run::Run,
    stats::percentiles,
};

const GROUP_SIZE: usize = 10;
/// The most bytes of memory for one device. The caches count too, so it takes a crowd to share them.
const TARGET: f64 = 40_000.0;
const CROWD: usize = 10_000;

/// Connects `count` devices in groups of ten. Then each group, in turn, gets one message.
pub(crate) async fn connected(run: &Run<'_>, count: usize) -> Result<Vec<Figure>> {
    let (idle, enrolment) = (run.relay.usage()?, Enrolment::new(run));
    run.progress.step("connecting", count);
    let assemble = async |first: usize| {
        let mut clients = Vec::new();
        for number in first..count.min(first + GROUP_SIZE) {
            clients.push(enrolment.register(number).await?.1);
        }
        let id = founding::create(&clients[0]).await?;
        let names = Vec::from_iter(clients[1..].iter().map(|it| it.profile().name.clone()));
        if !names.is_empty() {
            founding::add(&clients[0], id, &names).await?;
        }
        for client in &clients {
            client.sync().await?;
        }
        anyhow::Ok((id, clients))
    };
    let groups = stream::iter((0..count).step_by(GROUP_SIZE)).map(assemble);
    let groups: Vec<_> = groups.buffer_unordered(AT_ONCE).try_collect().await?;

    run.progress.step("chatting", groups.len());
    let mut times = Vec::new();
    for (id, clients) in &groups {
        times.extend(chat(run, *id, clients).await?);
        run.progress.advance(1);
    }
    let loaded = run.relay.usage()?;
    run.progress.step("disconnecting", count);
    for client in groups.iter().flat_map(|it| &it.1) {
        client.close().await?;
        run.progress.advance(1);
    }

    let mut figures = Vec::from(percentiles(["delivery p50", "delivery p99"], times));
    if let Some((idle, loaded)) = idle.zip(loaded) {
        ensure!(
            loaded.sockets >= count,
            "check failed: the relay had {} sockets for {count} devices",
            loaded.sockets
        );
        let each = loaded.resident.saturating_sub(idle.resident) as f64 / count as f64;
        let mut each = Figure::bytes("memory per device", each);
        if count >= CROWD {
            each = each.at_most(TARGET);
        }
        figures.push(each);
        let peak = Figure::memory("relay peak", loaded.peak);
        figures.push(peak.under(run.args.memory_mib as f64));
    }
    Ok(figures)
}

/// Sends one message from the founder, and gives the time until each other member has it.
async fn chat(run: &Run<'_>, id: GroupId, clients: &[Client]) -> Result<Vec<Duration>> {
    let text = "x".repeat(run.args.text_bytes);
    let start = Instant::now();
    let hear = async |client: &Client| {
        let mut events = client.events(0);
        loop {
            let event = events.next().await?;
            checks::untroubled(client, &event)?;
            if matches!(event.kind, EventKind::Message(it) if it.text == text) {
                return Ok(start.elapsed());
            }
        }
    };
    let say = async { anyhow::Ok(clients[0].send(id, text.as_str()).await?.seq.done()?) };
    let heard = try_join_all(clients[1..].iter().map(hear));
    Ok(try_join(say, heard).await?.1)
}

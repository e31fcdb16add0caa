//! Steady chat. Messages start on a schedule, however long the earlier ones take, so a relay that
//! falls behind shows in the latency.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join;
use sheaf_sdk::{Client, EventKind, Events, GroupId};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::group::Group;
use crate::load::{
    checks,
    report::Figure,
    run::{Run, gather},
    stats::{mean, percentiles},
};

/// Says who sends which text. Both follow from a message's number.
struct Script {
    group: GroupId,
    senders: Vec<Client>,
    messages: usize,
    text_bytes: usize,
}

struct Posted {
    number: usize,
    seq: u64,
    started: Instant,
    acknowledged: Instant,
}

/// The numbers of the messages that a member read, in its order, and when it read each.
type Heard = Vec<(usize, Instant)>;

pub(crate) async fn steady(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let mut group = Group::assemble(run, size).await?;
    let clients = Vec::from_iter(group.clients().cloned());
    let senders = run.args.senders.unwrap_or(8).min(clients.len() - 1);
    // A member updates before its first message, which is no part of a steady chat.
    let leaves = Vec::from_iter(group.online.keys().copied().take(senders));
    group.update_each("warming up", leaves.into_iter()).await?;
    let messages = run.args.messages.unwrap_or(200);
    let script = Arc::new(Script {
        group: group.id,
        senders: clients[..senders].to_vec(),
        messages,
        text_bytes: run.args.text_bytes,
    });

    let before = Vec::from_iter(clients.iter().map(Client::traffic));
    let mut listeners = JoinSet::new();
    for client in &clients {
        let (client, events) = (client.clone(), client.events(client.last_event()));
        listeners.spawn(listen(script.clone(), client, events));
    }
    run.progress.step("chatting", messages);
    let start = Instant::now();
    let (mut log, heard) = try_join(speak(run, &script), gather(run, listeners)).await?;
    let elapsed = start.elapsed();
    let traffic = clients.iter().zip(before);
    let traffic = Vec::from_iter(traffic.map(|(it, before)| it.traffic().since(before)));

    log.sort_unstable_by_key(|it| it.seq);
    let deliveries = latencies(&script, &log, &heard)?;
    group.finish(messages).await?;

    let (sending, reading) = traffic.split_at(senders);
    let upload = sending.iter().map(|it| it.sent as f64).sum::<f64>();
    let download = mean(reading, |it| it.received as f64);
    let mut figures = vec![
        Figure::count("senders", senders as f64),
        Figure::count("per second", messages as f64 / elapsed.as_secs_f64()),
        Figure::bytes("upload", upload / messages as f64),
        Figure::bytes("download", download / messages as f64),
    ];
    let acks = log.iter().map(|it| it.acknowledged - it.started).collect();
    figures.extend(percentiles(["ack p50", "ack p99"], acks));
    figures.extend(percentiles(["delivery p50", "delivery p99"], deliveries));
    Ok(figures)
}

impl Script {
    fn sender(&self, number: usize) -> &Client {
        &self.senders[number % self.senders.len()]
    }

    fn text(&self, number: usize) -> String {
        let digits = number.to_string();
        "0".repeat(self.text_bytes.saturating_sub(digits.len())) + &digits
    }
}

async fn speak(run: &Run<'_>, script: &Arc<Script>) -> Result<Vec<Posted>> {
    let (start, rate) = (Instant::now(), run.args.rate as u32);
    let (mut sends, mut log, mut next) = (JoinSet::new(), Vec::new(), 0);
    while log.len() < script.messages {
        let due = start + Duration::from_secs(next as u64) / rate;
        tokio::select! {
            () = sleep_until(due), if next < script.messages => {
                sends.spawn(send(script.clone(), next, Instant::now()));
                next += 1;
            }
            Some(posted) = sends.join_next() => {
                log.push(posted??);
                run.progress.advance(1);
            }
        }
    }
    Ok(log)
}

async fn send(script: Arc<Script>, number: usize, started: Instant) -> Result<Posted> {
    let (sender, text) = (script.sender(number), script.text(number));
    let seq = sender.send(script.group, text.as_str()).await?.seq.done()?;
    Ok(Posted {
        number,
        seq,
        started,
        acknowledged: Instant::now(),
    })
}

async fn listen(
    script: Arc<Script>,
    client: Client,
    mut events: Events,
) -> Result<(String, Heard)> {
    let (name, mut heard) = (checks::name(&client), Heard::new());
    while heard.len() < script.messages {
        let event = events.next().await?;
        let now = Instant::now();
        checks::untroubled(&client, &event)?;
        if let EventKind::Message(message) = event.kind {
            let number = message.text.parse().ok().filter(|&number| {
                message.text == script.text(number)
                    && message.sender == checks::name(script.sender(number))
            });
            let stray = || format!("check failed: {name} read a message that nobody sent");
            heard.push((number.with_context(stray)?, now));
        }
    }
    Ok((name.to_owned(), heard))
}

/// Checks that everybody read the log in its order, and times each delivery to another member.
fn latencies(script: &Script, log: &[Posted], heard: &[(String, Heard)]) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for (name, heard) in heard {
        for (posted, &(number, when)) in log.iter().zip(heard) {
            ensure!(
                number == posted.number,
                "check failed: {name} read message {number} where the log has message {}",
                posted.number
            );
            if name != checks::name(script.sender(number)) {
                times.push(when - posted.started);
            }
        }
    }
    Ok(times)
}

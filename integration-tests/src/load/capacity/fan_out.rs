//! How fast the relay delivers one group's messages to all its members, as they are sent.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::future::try_join;
use tokio::task::JoinSet;

use super::{
    bare,
    callers::{self, Following, Sender},
};
use crate::load::{
    args::CAPACITY_SENDERS,
    report::Figure,
    run::{Run, gather},
    stats::percentiles,
    usage::Usage,
};

/// The relay must reach this share of the bare server's rate.
const TARGET: f64 = 0.5;
/// The relay and the bare stream take turns, so that a change in the machine's speed affects both.
const ROUNDS: u32 = 3;
/// How many messages are sent one at a time, to measure the latency.
const SINGLES: usize = 100;

/// A stream for each member, all at one place in the log.
struct Audience {
    streams: Vec<Following>,
    after: u64,
    ciphertext: Vec<u8>,
}

pub(crate) async fn fan_out(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let mut members = callers::found(run, size, run.args.text_bytes).await?;
    let (server, address) = bare::start(&members[0]).await?;
    let (mut relay, mut bare) = (Audience::new(&members[0]), Audience::new(&members[0]));
    run.progress.step("following", size);
    for it in &members {
        let other = bare::connect(&address).await?;
        bare.streams.push(other.follow(&it.group, it.seen).await?);
        let stream = it.caller.follow(&it.group, it.seen).await?;
        relay.streams.push(stream);
        run.progress.advance(1);
    }
    members.truncate(run.args.senders.unwrap_or(CAPACITY_SENDERS));

    let messages = run.args.messages.unwrap_or(2_000);
    let [mut relay_time, mut bare_time] = [Duration::ZERO; 2];
    let before = run.relay.usage()?;
    run.progress.step("flooding", ROUNDS as usize);
    for _ in 0..ROUNDS {
        relay_time += flood(run, &members, &mut relay, messages).await?;
        bare_time += replay(run, &members[0].group, &mut bare, messages).await?;
        run.progress.advance(1);
    }
    let after = run.relay.usage()?;
    drop(bare);
    server.stop().await?;

    let deliveries = f64::from(ROUNDS) * (messages * size) as f64;
    let rates = [relay_time, bare_time].map(|time| deliveries / time.as_secs_f64());
    let mut ratio = Figure::ratio("share of bare", rates[0] / rates[1]);
    if run.args.relay().is_some() {
        ratio = ratio.at_least(TARGET);
    }
    let mut figures = vec![
        Figure::count("per second", rates[0]),
        Figure::count("bare per second", rates[1]),
        ratio,
    ];
    let (times, cpu) = singly(run, &mut members[0], &mut relay).await?;
    figures.extend(percentiles(["delivery p50", "delivery p99"], times));
    if let Some(((before, after), single)) = before.zip(after).zip(cpu) {
        let each = (after.cpu - before.cpu).div_f64(deliveries);
        figures.push(Figure::microseconds("relay CPU", each));
        figures.push(Figure::microseconds("relay CPU singly", single));
    }
    Ok(figures)
}

/// The time from the first submission until everybody has the last message.
async fn flood(
    run: &Run<'_>,
    senders: &[Sender],
    audience: &mut Audience,
    messages: usize,
) -> Result<Duration> {
    let (start, mut tasks) = (Instant::now(), JoinSet::new());
    for (index, mut sender) in senders.iter().cloned().enumerate() {
        let own = (index..messages).step_by(senders.len());
        tasks.spawn(async move {
            for _ in own {
                sender.send(1).await?;
            }
            Ok(())
        });
    }
    try_join(gather(run, tasks), audience.read(run, messages)).await?;
    Ok(start.elapsed())
}

async fn replay(
    run: &Run<'_>,
    group: &[u8],
    audience: &mut Audience,
    messages: usize,
) -> Result<Duration> {
    let request = bare::request(group, audience.after, messages as u64);
    let start = Instant::now();
    for stream in &audience.streams {
        stream.requests.send(request.clone())?;
    }
    audience.read(run, messages).await?;
    Ok(start.elapsed())
}

/// The time of each delivery, and the relay's CPU time for one, when a message is sent only once
/// everybody has the one before.
async fn singly(
    run: &Run<'_>,
    sender: &mut Sender,
    audience: &mut Audience,
) -> Result<(Vec<Duration>, Option<Duration>)> {
    run.progress.step("sending one at a time", SINGLES);
    // Under load the relay pauses between deliveries. Two untimed messages let the last pause end.
    for _ in 0..2 {
        try_join(audience.read(run, 1), sender.send(1)).await?;
    }
    let (before, mut times) = (run.relay.usage()?, Vec::new());
    for _ in 0..SINGLES {
        let (arrivals, sent) = try_join(audience.read(run, 1), sender.send(1)).await?;
        times.extend(arrivals.into_iter().map(|it| it - sent.started));
        run.progress.advance(1);
    }
    let each = |(before, after): (Usage, Usage)| (after.cpu - before.cpu) / times.len() as u32;
    let cpu = before.zip(run.relay.usage()?).map(each);
    Ok((times, cpu))
}

impl Audience {
    fn new(member: &Sender) -> Self {
        Self {
            streams: Vec::new(),
            after: member.seen.seq,
            ciphertext: member.message.ciphertext.clone(),
        }
    }

    /// Reads the next `count` messages on every stream, and gives the time at which each finished.
    async fn read(&mut self, run: &Run<'_>, count: usize) -> Result<Vec<Instant>> {
        let seqs = self.after + 1..self.after + 1 + count as u64;
        self.after += count as u64;
        let mut tasks = JoinSet::new();
        for stream in self.streams.drain(..) {
            tasks.spawn(listen(stream, seqs.clone(), self.ciphertext.clone()));
        }
        let arrivals;
        (self.streams, arrivals) = gather(run, tasks).await?.into_iter().unzip();
        Ok(arrivals)
    }
}

async fn listen(
    mut stream: Following,
    seqs: Range<u64>,
    ciphertext: Vec<u8>,
) -> Result<(Following, Instant)> {
    for seq in seqs {
        stream.expect(seq, &ciphertext).await?;
    }
    Ok((stream, Instant::now()))
}

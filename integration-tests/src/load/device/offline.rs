//! Whether queueing a message without a relay gets slower as the outbox grows.

use std::time::{Duration, Instant};

use anyhow::Result;
use sheaf_sdk::Client;

use super::{
    conversation::{FILLING, Pair, repeat},
    home::Interface,
    route::Route,
};
use crate::load::{report::Figure, run::Run, stats::median};

/// The last message may take this many times as long to queue as the first.
const TARGET: f64 = 1.2;
/// How many messages at each end of the queue are timed. Their median stands for that end.
const TIMED: usize = 100;

/// One device queues its first messages while another queues its last. They take turns, so that a
/// change in the machine's speed affects both.
pub(crate) async fn offline(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let route = Route::new(run, Duration::ZERO).await?;
    let (queued, timed) = (run.args.queued, TIMED.min(run.args.queued / 2));
    let mut rows = Vec::new();
    for interface in Interface::both(run)? {
        let empty = Pair::new(run, &interface, &route.invite).await?;
        let full = Pair::new(run, &interface, &route.invite).await?;
        route.proxy.set_refusing(true);
        let empty = reopen(empty, &interface).await?;
        let full = reopen(full, &interface).await?;
        run.progress.step("queueing", queued);
        let queue = async || full.conversation.queue(&full.sender).await;
        repeat(run, timed..queued, FILLING, queue).await?;

        let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
        for _ in 0..timed {
            firsts.push(time_queueing(&empty).await?);
            lasts.push(time_queueing(&full).await?);
            run.progress.advance(1);
        }
        route.proxy.set_refusing(false);
        for pair in [empty, full] {
            drain(run, reopen(pair, &interface).await?).await?;
        }

        let (first, last) = (median(firsts), median(lasts));
        let figures = vec![
            Figure::count("queued", queued as f64),
            Figure::microseconds("first", first),
            Figure::microseconds("last", last),
            Figure::ratio("last against first", last.div_duration_f64(first)).at_most(TARGET),
        ];
        rows.push((interface, figures));
    }
    Ok(rows)
}

/// Closes the sender and opens it again, so that it makes a new connection.
async fn reopen(mut pair: Pair, interface: &Interface) -> Result<Pair> {
    pair.sender.close().await?;
    pair.sender = pair.sender_home.open(interface).await?;
    Ok(pair)
}

async fn time_queueing(pair: &Pair) -> Result<Duration> {
    let start = Instant::now();
    pair.conversation.queue(&pair.sender).await?;
    Ok(start.elapsed())
}

/// Waits until the outbox is empty, and checks that the reader has every message.
async fn drain(run: &Run<'_>, pair: Pair) -> Result<()> {
    run.progress
        .step("sending the queue", pair.conversation.sent());
    let reader = Client::open(&pair.reader_home.folder).await?;
    let mut events = reader.events(0);
    let show_progress = async {
        loop {
            events.next().await?;
            run.progress.advance(1);
        }
    };
    tokio::select! {
        synced = pair.sender.sync() => synced?,
        failed = show_progress => return failed,
    }
    reader.close().await?;
    pair.finish(run).await
}

//! How many round trips a burst of messages takes, and whether it holds up another group.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{
    conversation::{Conversation, Pair, repeat},
    home::Interface,
    route::Route,
};
use crate::load::{report::Figure, run::Run, stats::median};

/// The most round trips for the whole burst.
const BURST_TARGET: f64 = 3.0;
/// The most round trips for one message to another group.
const OTHER_TARGET: f64 = 1.0;

pub(crate) async fn outbox(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let route = Route::new(run, run.args.round_trip()).await?;
    let mut rows = Vec::new();
    for interface in Interface::both(run)? {
        let pair = Pair::new(run, &interface, &route.invite).await?;
        let other = Conversation::start(&pair.sender, &pair.reader_home).await?;
        // A group's first message may need more calls than later ones.
        pair.conversation.send(&pair.sender).await?;
        other.send(&pair.sender).await?;

        run.progress
            .step("sending", run.args.trials * run.args.burst);
        let mut times = Vec::new();
        for _ in 0..run.args.trials {
            times.push(trial(run, &pair, &other).await?);
        }
        other.check_read(run, &pair.reader_home).await?;
        pair.finish(run).await?;

        let (bursts, others) = times.into_iter().unzip();
        let (burst, other) = (median(bursts), median(others));
        let figures = vec![
            Figure::count("messages", run.args.burst as f64),
            Figure::time("burst", burst),
            (route.round_trips("burst round trips", burst)).at_most(BURST_TARGET),
            Figure::time("other group", other),
            (route.round_trips("other group round trips", other)).at_most(OTHER_TARGET),
        ];
        rows.push((interface, figures));
    }
    Ok(rows)
}

/// Gives the time until the relay has acknowledged the whole burst, and the time of the other send.
async fn trial(run: &Run<'_>, pair: &Pair, other: &Conversation) -> Result<(Duration, Duration)> {
    let burst = async {
        let (start, count) = (Instant::now(), run.args.burst);
        let send = async || pair.conversation.send(&pair.sender).await;
        repeat(run, 0..count, count, send).await?;
        anyhow::Ok(start.elapsed())
    };
    let behind = async {
        // By then the whole burst has been handed to the device, and none of it is acknowledged.
        tokio::time::sleep(run.args.round_trip() / 2).await;
        let start = Instant::now();
        other.send(&pair.sender).await?;
        Ok(start.elapsed())
    };
    tokio::try_join!(burst, behind)
}

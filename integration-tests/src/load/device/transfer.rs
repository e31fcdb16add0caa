//! How fast a file goes to a distant relay and back, beside the same with no delay.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{conversation::Pair, home::Interface, route::Route};
use crate::load::{report::Figure, run::Run, stats::median};

/// The speeds to reach in MB/s, unless the CPU's limit is lower.
const UP_TARGET: f64 = 13.5;
const DOWN_TARGET: f64 = 21.0;
/// The round trips that the CPU's limit allows on top of the time with no delay. An upload cannot
/// do with fewer: it needs one for the file and one for its message.
const ROUND_TRIPS: u32 = 2;

pub(crate) async fn transfer(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let mut content = vec![0; run.args.file_mib << 20];
    rand::fill(&mut content[..]);
    let speed = |time: Duration| content.len() as f64 / 1e6 / time.as_secs_f64();
    let target = |goal: f64, undelayed: Duration| {
        let limit = speed(undelayed + ROUND_TRIPS * run.args.round_trip());
        goal.min((limit * 10.0).floor() / 10.0)
    };
    let mut rows = Vec::new();
    for interface in Interface::both(run)? {
        let near = measure(run, &interface, Duration::ZERO, &content).await?;
        let far = measure(run, &interface, run.args.round_trip(), &content).await?;
        let figures = vec![
            Figure::memory("file", content.len() as u64),
            Figure::speed("up", speed(far.up)).at_least(target(UP_TARGET, near.up)),
            Figure::speed("up with no delay", speed(near.up)),
            Figure::speed("down", speed(far.down)).at_least(target(DOWN_TARGET, near.down)),
            Figure::speed("down with no delay", speed(near.down)),
        ];
        rows.push((interface, figures));
    }
    Ok(rows)
}

/// The median times to send the file and to read it.
struct Times {
    up: Duration,
    down: Duration,
}

/// Each transfer is the first on its connection, as it usually is for an app. The reader never
/// accepts the group, so it fetches nothing before it is asked to.
async fn measure(
    run: &Run<'_>,
    interface: &Interface,
    round_trip: Duration,
    content: &[u8],
) -> Result<Times> {
    let route = Route::new(run, round_trip).await?;
    let pair = Pair::new(run, interface, &route.invite).await?;
    pair.sender.close().await?;
    let (group, mut ups, mut downs) = (pair.conversation.group, Vec::new(), Vec::new());
    run.progress.step("moving the file", 2 * run.args.trials);
    for _ in 0..run.args.trials {
        let (sender, copy) = (pair.sender_home.open(interface).await?, content.to_vec());
        sender.sync().await?;
        let start = Instant::now();
        let message = sender.send_file(group, copy).await?;
        ups.push(start.elapsed());
        sender.close().await?;
        run.progress.advance(1);

        let reader = pair.reader_home.open(interface).await?;
        reader.sync().await?;
        let start = Instant::now();
        let read = reader.read_file(group, message).await?;
        downs.push(start.elapsed());
        ensure!(read == content, "check failed: the file arrived changed");
        reader.close().await?;
        run.progress.advance(1);
    }
    Ok(Times {
        up: median(ups),
        down: median(downs),
    })
}

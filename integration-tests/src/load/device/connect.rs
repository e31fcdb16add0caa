//! How many round trips a device takes from connecting until it is online.

use anyhow::{Context, Result};

use super::{conversation::Pair, home::Interface, route::Route};
use crate::load::{report::Figure, run::Run, stats::median};

/// The most round trips until the device is online.
const TARGET: f64 = 3.0;

/// The device is in one group, and has nothing to catch up on.
pub(crate) async fn connect(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let route = Route::new(run, run.args.round_trip()).await?;
    let mut rows = Vec::new();
    for interface in Interface::both(run)? {
        let mut pair = Pair::new(run, &interface, &route.invite).await?;
        run.progress.step("connecting", run.args.trials);
        let mut times = Vec::new();
        for _ in 0..run.args.trials {
            pair.sender.close().await?;
            route.proxy.take_first_connection();
            pair.sender = pair.sender_home.open(&interface).await?;
            pair.sender.online().await?;
            // The time starts at the proxy, so that opening the home is no part of it.
            let start = route.proxy.take_first_connection();
            let start = start.context("check failed: the device is online without a connection")?;
            times.push(start.elapsed());
            pair.conversation.send(&pair.sender).await?;
            run.progress.advance(1);
        }
        pair.finish(run).await?;

        let time = median(times);
        let round_trips = route.round_trips("round trips", time).at_most(TARGET);
        rows.push((interface, vec![Figure::time("time", time), round_trips]));
    }
    Ok(rows)
}

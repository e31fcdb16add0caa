//! What it costs a device only to stay connected.

use std::{path::Path, time::Duration};

use anyhow::Result;
use sheaf_load::steps::runtime_clock;
use sheaf_sdk::{Client, Options};
use tokio::{
    runtime::Builder,
    task::spawn_blocking,
    time::{Instant, pause, resume, sleep},
};

use super::clock::{DAY, HOUR, WEEK};
use crate::load::{relay::Relay, run::Run};

/// What a device with the default options and no group receives: the answers to its probes, the
/// relay's pings, its checks of key packages and its logins. One day is measured, and all are alike.
pub(super) async fn of_a_week(run: &Run<'_>) -> Result<f64> {
    run.progress.step("staying connected", 1);
    let (folder, suite) = (tempfile::tempdir_in(run.folder)?, run.args.suite.clone());
    let day = spawn_blocking(move || {
        // Probes follow tokio's clock, which only such a runtime can pause.
        let runtime = Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(idle_day(folder.path(), &suite))
    });
    Ok((day.await?? * (WEEK / DAY)) as f64)
}

async fn idle_day(data: &Path, suite: &str) -> Result<u64> {
    let clock = runtime_clock();
    let relay = Relay::with_clock(suite, data, clock.clone()).await?;
    let home = Options::in_memory().deterministic(rand::random());
    let client = Client::register(home.clock(clock), "idle", relay.invite()).await?;
    client.sync().await?;
    // The day begins and ends between two checks of key packages.
    watch(&client, HOUR).await?;
    let before = client.traffic();
    watch(&client, DAY).await?;
    let received = client.traffic().since(before).received;
    client.close().await?;
    relay.stop().await.map(|()| received)
}

/// Lets time pass. The paused clock skips to the next timer even while the relay is at work, so it goes
/// in small steps for a probe, and runs as usual for a call.
async fn watch(client: &Client, seconds: u64) -> Result<()> {
    let end = Instant::now() + Duration::from_secs(seconds);
    pause();
    while Instant::now() < end {
        let before = client.traffic();
        sleep(Duration::from_secs(1)).await;
        if client.traffic() != before {
            for _ in 0..8 {
                sleep(Duration::from_millis(1)).await;
            }
            resume();
            client.settle().await?;
            pause();
        }
    }
    resume();
    Ok(())
}

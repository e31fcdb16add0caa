//! Failovers to a synchronous standby, while members send and commit.

use std::{io::Write, time::Duration};

use rustix::process::Signal;
use sheaf_load::steps::eventually;
use sheaf_relay::TestPostgres;

use crate::{
    line::Line,
    rig::{RELAYS, Rig},
    workload::Workload,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_promotion_a_restart_of_nats_and_a_relay_cut_off_lose_and_double_nothing() {
    let Some((mut rig, standby)) = with_standby() else {
        return;
    };
    let lines = [Line::to(&rig).await, Line::to_port(standby.port()).await];
    rig.urls[0] = both(&lines[0].url, &lines[1].url);
    rig.start_relays();
    // The first two members know only one relay each, so there is load on the one that is cut off.
    let relays = |member| match member {
        0 | 1 => vec![rig.addresses[member].clone()],
        _ => rig.addresses.to_vec(),
    };
    let load = Workload::start_with(&rig, relays).await;
    report("nothing failed", load.pause().await);

    rig.kill_postgres();
    standby.promote();
    report("the primary was killed", load.pause().await);

    rig.nats.kill();
    load.everybody_gets_on().await;
    rig.nats.start();
    report("NATS was restarted", load.pause().await);

    let ready = |relay| rig.get(relay, "/readyz").contains("200 OK");
    let end = || standby.sql("sheaf", "SELECT seq FROM sheaf.groups");
    let outages = load.outages();
    lines[1].cut.send_replace(true);
    eventually("the relay gives up", async || {
        !ready(0) && rig.streams()[0] == 0
    })
    .await;
    eventually("its member has to queue", async || load.outages() > outages).await;
    let before = end();
    eventually("the others go on", async || end() != before).await;
    lines[1].cut.send_replace(false);
    report("a member's only relay was cut off", load.pause().await);
    eventually("all are ready", async || (0..RELAYS).all(ready)).await;
    load.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn relays_get_past_a_primary_that_accepts_connections_and_hangs() {
    let Some((mut rig, standby)) = with_standby() else {
        return;
    };
    rig.urls
        .iter_mut()
        .for_each(|it| it.push_str("?connect_timeout=10"));
    rig.start_relays();
    let load = Workload::start(&rig).await;
    load.pause().await;

    rig.signal_postgres(Signal::STOP);
    standby.promote();
    report("the primary hung", load.pause().await);
    // So does a process that has not seen the standby answer.
    rig.invite(1);
    load.finish().await;
    rig.kill_postgres();
}

/// With NATS running, and both servers in every URL.
fn with_standby() -> Option<(Rig, TestPostgres)> {
    let mut rig = Rig::new()?;
    let standby = rig.postgres.synchronous_standby();
    rig.url = both(&rig.url, &format!("@127.0.0.1:{}/sheaf", standby.port()));
    rig.urls.fill(rig.url.clone());
    rig.nats.start();
    Some((rig, standby))
}

/// The URL with the hosts of two.
fn both(first: &str, second: &str) -> String {
    let (first, second) = (
        first.rsplit_once('/').unwrap(),
        second.split_once('@').unwrap(),
    );
    format!("{},{}", first.0, second.1)
}

/// It writes past the capture of a passing test's output.
fn report(what: &str, pause: Duration) {
    let line = format!("When {what}, sending paused for at most {pause:.1?}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

//! SIGKILLs of relays, NATS and PostgreSQL, while members send and commit.

use std::sync::atomic::Ordering::SeqCst;

use sheaf_load::{
    stage::{found, say},
    steps::{all_read, reconnect},
};

use crate::{
    line::{LARGE, Line},
    rig::{RELAYS, Rig},
    workload::Workload,
};

const ROUNDS: usize = 3;

#[tokio::test(flavor = "multi_thread")]
async fn killing_a_relay_nats_or_postgresql_under_load_loses_and_doubles_nothing() {
    let Some(mut rig) = Rig::start() else { return };
    let load = Workload::start(&rig).await;
    for round in 0..ROUNDS {
        load.everybody_gets_on().await;
        rig.kill_relay(round % RELAYS);
        load.everybody_gets_on().await;
        rig.start_relays();
        rig.kill_postgres();
        rig.postgres.start();
        if round == 0 {
            load.everybody_gets_on().await;
            rig.nats.kill();
            load.everybody_gets_on().await;
            rig.nats.start();
        }
    }
    let queued = load.finish().await;
    assert!(queued >= ROUNDS, "the kills missed the load");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_answer_is_lost_doubles_nothing() {
    let Some(mut rig) = Rig::new() else { return };
    let line = Line::to(&rig).await;
    rig.urls[0].clone_from(&line.url);
    rig.start_relays();
    let [alice, bob, carol] = &rig.one_at_each().await;
    let group = found(alice, &[bob, carol]).await;
    let before = say(alice, group, "before").await;

    line.trap.store(true, SeqCst);
    let long = "x".repeat(LARGE);
    let _ = alice.send(group, long.as_str()).await.unwrap();
    assert!(!line.trap.load(SeqCst));
    reconnect(&[alice]).await;
    assert_eq!(say(alice, group, "after").await, before + 2);
    all_read(&[alice, bob, carol], group, &["before", &long, "after"]).await;
}

//! Setting a database up, and the starts that must fail.

use sheaf_load::{
    processes::complaint,
    stage::{found, say},
    steps::{eventually, hear, reconnect},
};
use sheaf_sdk::Error;

use crate::rig::{NATS, POSTGRES, RELAYS, Rig, free_address, relay};

#[tokio::test(flavor = "multi_thread")]
async fn relays_start_together_without_nats_and_refuse_a_newer_schema() {
    let Some(mut rig) = Rig::new() else { return };
    let said = complaint(&mut rig.command(&["invite"]));
    assert!(said.contains("holds no realm"), "{said}");
    let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'sheaf'";
    assert_eq!(rig.sql(tables), "0");

    rig.start_relays();
    let [alice, bob, carol] = rig.one_at_each().await;
    let group = found(&alice, &[&bob, &carol]).await;
    say(&bob, group, "no NATS").await;
    hear(&carol, "no NATS").await;
    let said = complaint(rig.command(&["serve"]).args(["--realm", "other"]));
    assert!(said.contains("cannot be renamed"), "{said}");

    rig.sql("INSERT INTO migrations (version) VALUES (999)");
    eventually("a running relay stops serving", async || {
        matches!(alice.sync().await, Err(Error::Offline(_)))
    })
    .await;
    eventually("all do", async || {
        (0..RELAYS).all(|it| !rig.get(it, "/readyz").contains("200 OK"))
    })
    .await;
    let everything = "SELECT query_to_xml('TABLE sheaf.' || tablename, true, false, '')
        FROM pg_tables WHERE schemaname = 'sheaf' ORDER BY tablename";
    let before = rig.sql(everything);
    // Not even their own rows are deleted.
    rig.stop_relays();
    let said = complaint(&mut rig.serve(0));
    assert!(
        said.contains("version 999") && said.contains("newer sheaf-relay"),
        "{said}"
    );
    assert!(rig.sql(everything) == before);

    rig.sql("DELETE FROM migrations WHERE version = 999");
    rig.start_relays();
    reconnect(&[&alice]).await;
    say(&alice, group, "all anew").await;
    hear(&bob, "all anew").await;
}

#[test]
fn a_bad_setting_is_named_and_no_password_is_shown() {
    let closed = format!("postgres://me:hunter2@{}/sheaf", free_address());
    let cases = [
        (POSTGRES, &*closed, "Connection refused"),
        (
            POSTGRES,
            "postgres://me:hunter2@127.0.0.1:port/sheaf",
            "`port`",
        ),
        (
            POSTGRES,
            "pg://me:hunter2@127.0.0.1:1/sheaf?sslmode=disable",
            "scheme",
        ),
        (
            POSTGRES,
            "postgres://me:hunter2@127.0.0.1:1/sheaf?sslcrl=it",
            "`sslcrl`",
        ),
        (POSTGRES, "hunter2", "postgres://USER"),
        (NATS, "http://me:hunter2@127.0.0.1:1", "nats://"),
        (
            "SHEAF_RELAY_CLUSTER_POSTGRES_CA",
            "/dev/null",
            "no certificate",
        ),
        (
            "SHEAF_RELAY_CLUSTER_CONNECTIONS",
            "0",
            "cluster.connections",
        ),
        ("SHEAF_RELAY_DATA", "/dev/null/relay", "sheaf-relay move"),
    ];
    for (variable, value, expected) in cases {
        let mut command = relay(&["serve", "--listen", "127.0.0.1:0"]);
        let said = complaint(command.env(POSTGRES, &closed).env(variable, value));
        assert!(
            said.contains(expected) && !said.contains("hunter2"),
            "{said}"
        );
    }
}

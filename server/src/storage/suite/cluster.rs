//! The suite on PostgreSQL, and what only PostgreSQL has: a schema, TLS and turns.

use std::{sync::Arc, time::Duration};

use super::{
    Handle, conflicts,
    logs::{Log, message},
    run_all,
};
use crate::{
    TestPostgres,
    storage::{
        LogStore, Stored,
        postgres::{Address, Postgres, schema},
    },
};

fn relay(url: &str) -> Postgres {
    Postgres::new(&Address::parse(url, None).unwrap(), 4).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn postgresql_passes() {
    let folder = tempfile::tempdir().unwrap();
    let Some(mut server) = TestPostgres::new(folder.path()) else {
        return;
    };
    server.start();
    let url = server.database("suite");
    let fresh = async || {
        server.sql("suite", "DROP SCHEMA IF EXISTS sheaf CASCADE");
        let relays = [relay(&url), relay(&url)];
        schema::migrate(&relays[0].database)
            .await
            .unwrap()
            .commit()
            .await
            .unwrap();
        relays
    };
    run_all(async |_| fresh().await.map(|it| Arc::new(it) as Handle)).await;
    a_turn_keeps_other_relays_out(fresh().await).await;
    migrations_apply_once_in_order_and_whole(&server).await;
}

async fn a_turn_keeps_other_relays_out(relays: [Postgres; 2]) {
    let [mut ours, mut theirs] = relays.clone().map(|it| Log::new(Arc::new(it)));
    let turn = relays[0].turn(ours.group).await.unwrap();
    conflicts(theirs.push(message(1), None).await);
    let mut next = relays[1].turn(ours.group);
    assert!(
        tokio::time::timeout(Duration::from_millis(100), &mut next)
            .await
            .is_err()
    );
    ours.push(message(2), None).await.unwrap();
    drop(turn);
    let _turn = next.await.unwrap();
    theirs.head = ours.head;
    theirs.push(message(3), None).await.unwrap();
}

async fn migrations_apply_once_in_order_and_whole(server: &TestPostgres) {
    let database = relay(&server.database("migrations")).database;
    let migrate = async |steps: &[&str]| -> Stored<()> {
        schema::migrate_through(&database, steps)
            .await?
            .commit()
            .await
    };
    let state = || {
        let sql = "SELECT n, (SELECT max(version) FROM sheaf.migrations) FROM sheaf.it";
        server.sql("migrations", sql)
    };
    let steps = [
        "CREATE TABLE it AS SELECT 1 AS n",
        "UPDATE it SET n = n + 1",
        "UPDATE it SET n = n * 10",
        "UPDATE it SET n = n / 0",
    ];
    migrate(&steps[..1]).await.unwrap();
    migrate(&steps).await.unwrap_err();
    assert_eq!(state(), "1|1");
    tokio::try_join!(migrate(&steps[..3]), migrate(&steps[..3])).unwrap();
    assert_eq!(state(), "20|3");
    let refusal = migrate(&steps[..2]).await.unwrap_err().to_string();
    assert!(
        refusal.contains("version 3") && refusal.contains("up to 2"),
        "{refusal}"
    );
    assert_eq!(state(), "20|3");
}

#[tokio::test]
async fn tls_to_postgresql_is_verified() {
    let folder = tempfile::tempdir().unwrap();
    let Some(mut server) = TestPostgres::new(folder.path()) else {
        return;
    };
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let key = pem("PRIVATE KEY", &own.signing_key.serialize_der());
    let [own, other] = [own, other].map(|it| pem("CERTIFICATE", it.cert.der()));
    server.certify(&own, &key);
    server.start();
    let (url, path) = (server.database("tls"), folder.path().join("ca.pem"));
    let encrypted = async |url: &str, authority: &str| -> Stored<bool> {
        std::fs::write(&path, authority).unwrap();
        let storage = Postgres::new(&Address::parse(url, Some(&path)).unwrap(), 1)?;
        let sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        Ok(storage.database.row(sql, &[]).await?.unwrap().get("ssl"))
    };
    let from_windows = format!("\u{feff}{}", own.replace('\n', "\r\n"));
    assert!(encrypted(&url, &from_windows).await.unwrap());
    let misnamed = url.replace("127.0.0.1", "localhost") + "?hostaddr=127.0.0.1";
    for (url, authority) in [(&url, &other), (&misnamed, &own)] {
        let refusal = encrypted(url, authority).await.unwrap_err().to_string();
        assert!(refusal.contains("certificate"), "{refusal}");
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let lines: String = der
        .chunks(48)
        .map(|it| BASE64_STANDARD.encode(it) + "\n")
        .collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

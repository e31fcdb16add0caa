//! The suite on PostgreSQL, and what only PostgreSQL has: a schema, TLS and turns.

use std::{sync::Arc, time::Duration};

use super::{
    Handle, conflicts,
    logs::{Log, message},
    run_all,
};
use crate::{
    TestPooler, TestPostgres,
    storage::{
        Expiry, LogStore, Stored,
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
    passes(&server, &server.database("suite")).await;
    migrations_apply_once_in_order_and_whole(&server).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgresql_passes_behind_a_pooler_that_drops_startup_options() {
    let folder = tempfile::tempdir().unwrap();
    let Some(mut server) = TestPostgres::new(folder.path()) else {
        return;
    };
    server.start();
    server.database("suite");
    let settings = "ignore_startup_parameters = options";
    let Some(pooler) = TestPooler::start(&server, "sheaf", settings) else {
        return;
    };
    passes(&server, &pooler.url("suite")).await;
}

async fn passes(server: &TestPostgres, url: &str) {
    let fresh = async || {
        server.sql("suite", "DROP SCHEMA IF EXISTS sheaf CASCADE");
        let relays = [relay(url), relay(url)];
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
    let [storage, _] = fresh().await;
    let sql = "SELECT current_setting('synchronous_commit')";
    let row = storage.database.row(sql, &[]).await.unwrap().unwrap();
    assert_eq!(row.get::<_, &str>(0), "on");
    large_blobs_go_in_batches_and_a_failure_keeps_no_other(server, Arc::new(storage)).await;
}

async fn large_blobs_go_in_batches_and_a_failure_keeps_no_other(
    server: &TestPostgres,
    storage: Handle,
) {
    let sql = |sql: &str| server.sql("suite", &format!("SET search_path = sheaf; {sql}"));
    // Two blobs of 20 MiB, on a disk that deletes at most 8 at a time and fails in the first's middle.
    sql("
        INSERT INTO blobs SELECT sha256(''), '', 20 << 20, 20 << 20, 0, 5;
        INSERT INTO blobs SELECT decode(repeat('ff', 32), 'hex'), '', 20 << 20, 20 << 20, 0, 5;
        INSERT INTO blob_pieces SELECT id, n << 20, 'x' FROM blobs, generate_series(0, 19) n;
        UPDATE blob_usage SET bytes = 40 << 20;
        CREATE TABLE bad AS SELECT sha256('') AS blob, 10 << 20 AS start;
        CREATE FUNCTION disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            ASSERT (SELECT count(*) <= 8 FROM gone), 'too slow';
            ASSERT NOT EXISTS (SELECT FROM gone JOIN bad USING (blob, start)), 'a bad block';
            RETURN NULL;
        END $$;
        CREATE TRIGGER disk AFTER DELETE ON blob_pieces REFERENCING OLD TABLE AS gone
            EXECUTE FUNCTION disk()");
    let left = || sql("SELECT (SELECT count(*) FROM blob_pieces), bytes >> 20 FROM blob_usage");
    let expiry = |whole| Expiry {
        now: 100,
        whole,
        stalled: 50,
    };
    let failure = storage.expire_blobs(expiry(1)).await.unwrap_err();
    assert!(failure.to_string().contains("a bad block"), "{failure}");
    assert_eq!(left(), "12|20");
    // What is left goes even if whole blobs are kept, as after a deletion that its owner asked for.
    sql("DELETE FROM bad");
    storage.expire_blobs(expiry(1_000)).await.unwrap();
    assert_eq!(left(), "0|0");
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

#[tokio::test]
async fn a_providers_url_names_the_authority_and_the_clients_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let Some(mut server) = TestPostgres::new(folder.path()) else {
        return;
    };
    let certified = |name: &str| {
        let (key, mut params) = (
            rcgen::KeyPair::generate().unwrap(),
            rcgen::CertificateParams::default(),
        );
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, name);
        let certificate = pem("CERTIFICATE", params.self_signed(&key).unwrap().der());
        (certificate, pem("PRIVATE KEY", &key.serialize_der()))
    };
    let [own, client] = ["project:instance", "sheaf"].map(certified);
    server.certify(&own.0, &own.1);
    let [authority, certificate, key] = [
        ("ca.pem", &own.0),
        ("a.crt", &client.0),
        ("a.key", &client.1),
    ]
    .map(|(name, text)| server.write(name, text).display().to_string());
    server.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'a.crt'\n");
    server.write("pg_hba.conf", "hostssl all all 127.0.0.1/32 cert\n");
    server.start();
    let connect = async |options: String| {
        let url = format!(
            "postgresql://sheaf@127.0.0.1:{}/postgres?{options}",
            server.port()
        );
        relay(&url).database.connection().await.map(drop)
    };
    let identity = format!("sslcert={certificate}&sslkey={key}");
    let options = format!("sslmode=verify-ca&sslrootcert={authority}&{identity}");
    connect(options.clone()).await.unwrap();
    for (options, cause) in [
        (
            options.replace("verify-ca", "verify-full"),
            "not valid for name",
        ),
        (options.replace("ca.pem", "a.crt"), "UnknownIssuer"),
        (options.replace(&identity, ""), "client certificate"),
    ] {
        let refusal = connect(options).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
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

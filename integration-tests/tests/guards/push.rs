//! Whom a message does not wake, against a mock push service on a socket.

use serde_json::Value;
use sheaf_load::{
    processes::{Service, binary, invite},
    stage::{DEADLINE, found, say},
};
use sheaf_sdk::{Client, Options};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    time::{Duration, sleep, timeout},
};

/// The tokens in the next request.
async fn pushed(service: &TcpListener) -> Vec<Value> {
    let (mut stream, _) = timeout(DEADLINE, service.accept()).await.unwrap().unwrap();
    let mut request = Vec::new();
    let body: Value = loop {
        assert_ne!(stream.read_buf(&mut request).await.unwrap(), 0);
        let start = request.iter().position(|it| *it == b'{');
        if let Some(Ok(body)) = start.map(|it| serde_json::from_slice(&request[it..])) {
            break body;
        }
    };
    let answer = b"HTTP/1.1 204 X\r\nconnection: close\r\n\r\n";
    stream.write_all(answer).await.unwrap();
    let devices = body["devices"].as_array().unwrap();
    devices.iter().map(|it| it["token"].clone()).collect()
}

#[tokio::test]
async fn a_writers_own_devices_get_no_push_for_its_message() {
    let service = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (folder, address) = (tempfile::tempdir().unwrap(), service.local_addr().unwrap());
    let (file, secret) = (folder.path().join("relay.toml"), "s".repeat(40));
    let settings =
        format!("data = 'relay'\n[push]\nurl = 'http://{address}/'\nsecret = '{secret}'\n");
    std::fs::write(&file, settings).unwrap();
    let serve = ["serve", "--listen", "127.0.0.1:0", "--config"];
    let _relay = Service::start(binary("sheaf-relay").args(serve).arg(file));
    let invite = invite(&folder.path().join("relay"), 4);
    let register = async |name| {
        Client::register(Options::in_memory(), name, &invite)
            .await
            .unwrap()
    };
    let (alice, bob, carol) = tokio::join!(register("alice"), register("bob"), register("carol"));
    let phrase = alice.recovery_phrase().await.unwrap().unwrap();
    let phone = Client::recover(Options::in_memory(), "alice", &invite, phrase)
        .await
        .unwrap();
    let group = found(&alice, &[&bob, &carol]).await;
    phone.sync().await.unwrap();
    // Times are whole seconds, and their leaving must come well after they were added.
    sleep(Duration::from_secs(3)).await;
    for (device, token) in [(&phone, "her phone"), (&bob, "bob")] {
        device.set_push_token(Some(token)).await.unwrap();
        device.close().await.unwrap();
    }

    say(&alice, group, "her own").await;
    assert_eq!(pushed(&service).await, ["bob"]);
    // A push for hers would have come with Bob's. One for another's does come.
    say(&carol, group, "another's").await;
    assert_eq!(pushed(&service).await, ["her phone"]);
}

//! The web chat's listener, as HTTP. `clients/web` tests the page in a browser.

use sheaf_daemon::{Tcp, Web, WebPeer, WebUrl};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

pub(crate) const TOKEN: &str = "0123456789abcdef";
pub(crate) const BEARER: &str = "authorization: Bearer 0123456789abcdef";
pub(crate) const STATUS: &str = "POST /sheaf.daemon.v1.DaemonService/GetStatus";

/// The whole response. A POST carries one empty gRPC-web message.
pub(crate) async fn ask(port: u16, target: &str, headers: &[&str]) -> String {
    let mut request = format!("{target} HTTP/1.1\r\nconnection: close\r\n");
    for header in headers {
        request += &format!("{header}\r\n");
    }
    request += match target {
        STATUS => "content-type: application/grpc-web\r\ncontent-length: 5\r\n\r\n\0\0\0\0\0",
        _ => "\r\n",
    };
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = Vec::new();
    soon(stream.read_to_end(&mut response)).await.unwrap();
    String::from_utf8_lossy(&response).into_owned()
}

pub(crate) fn port_of(url: &str) -> u16 {
    let port = url.rsplit(':').next().unwrap();
    port.trim_end_matches('/').parse().unwrap()
}

#[tokio::test]
async fn the_api_needs_the_token_and_everything_the_right_host_and_origin() {
    let home = tempfile::tempdir().unwrap();
    let mut command = sheafd(home.path());
    command.args(["--web", "localhost:0"]);
    command.env("SHEAF_TOKEN", TOKEN).env(
        "SHEAF_WEB_PEERS",
        "a b=http://localhost:1/,c=HTTPS://c.example",
    );
    let (_child, mut lines) = start(&mut command, home.path()).await;
    let line = soon(lines.next_line()).await.unwrap().unwrap();
    let port = port_of(&line);
    assert_eq!(line, format!("web chat at http://127.0.0.1:{port}/"));

    let host = format!("host: localhost:{port}");
    let origin = format!("origin: http://localhost:{port}");
    let page = ask(port, "GET /", &[&host]).await;
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("default-src 'none'"));
    let called = ask(port, STATUS, &[&host, &origin, BEARER]).await;
    assert!(called.contains("back end") && called.contains("grpc-status:0"));
    let peers = ask(port, "GET /peers", &[&host, BEARER]).await;
    assert!(peers.ends_with("\r\nhttp://localhost:1 a b\nhttps://c.example:443 c\n"));

    for wrong in ["cookie: a=b", &BEARER.replace('f', "0")] {
        let called = ask(port, STATUS, &[&host, &origin, wrong]).await;
        assert!(called.contains("grpc-status: 16") && !called.contains("back end"));
        let peers = ask(port, "GET /peers", &[&host, wrong]).await;
        assert!(peers.starts_with("HTTP/1.1 401"), "{peers}");
    }
    let other = format!("host: other.example:{port}");
    for headers in [
        &[][..],
        &[&*other],
        &[&other, &format!("origin: http://other.example:{port}")],
        &[&host, &other],
        &[&format!("host: localhost.other.example:{port}")],
        &[&format!("host: other.example@localhost:{port}")],
        &["host: localhost"],
        &[&host, "origin: null"],
        &[&host, "origin: http://localhost:1"],
        &[&host, &origin.replace("http", "https")],
    ] {
        for target in ["GET /", "OPTIONS /", STATUS] {
            let response = ask(port, target, &[headers, &[BEARER]].concat()).await;
            assert!(response.starts_with("HTTP/1.1 403"), "{headers:?}");
        }
    }
    let beside = ask(port, "GET /../Cargo.toml", &[&host]).await;
    assert!(beside.starts_with("HTTP/1.1 404"));
}

#[tokio::test]
async fn a_published_url_takes_the_place_of_the_address() {
    let home = tempfile::tempdir().unwrap();
    let mut config = Config::new(home.path());
    // The daemon does not tell this port, and another test may take it in between.
    let (daemon, port) = loop {
        let free = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let url = "https://chat.example".parse().ok();
        config.web = Some(Web::new(Tcp::new(free, TOKEN, false).unwrap(), url));
        match Daemon::start(config.clone()).await {
            Err(error) if error.to_string().starts_with("cannot listen on 127") => {}
            started => break (started.unwrap(), free.port()),
        }
    };
    let own = ["host: Chat.example", "origin: https://chat.example", BEARER];
    assert!(ask(port, STATUS, &own).await.contains("back end"));
    let direct = ask(port, "GET /", &[&format!("host: 127.0.0.1:{port}")]).await;
    assert!(direct.starts_with("HTTP/1.1 403"));
    stop(daemon).await;
}

#[test]
fn urls_and_peers_are_checked() {
    for url in [
        "",
        "localhost:7430",
        "javascript://a",
        "http://a/b",
        "http://a/?b",
        "http://a/#b",
        "http://a@b",
        "http://a:0",
        "http://a:65536",
    ] {
        assert!(url.parse::<WebUrl>().is_err(), "{url}");
    }
    for peer in ["http://a", "=http://a", "a\nb=http://a", "a=b"] {
        assert!(peer.parse::<WebPeer>().is_err(), "{peer}");
    }
    let url: WebUrl = " http://[::1]/ ".parse().unwrap();
    assert_eq!(url.to_string(), "http://[::1]:80");
}

/// The committer measures its upload, and the others work it out from the tree.
#[tokio::test]
async fn members_agree_on_what_a_commit_cost() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let _carol = world.user("carol").await;
    let names = vec!["carol".to_owned()];
    ok!(alice.add_members(AddMembersRequest {
        group: &group,
        names: names.clone()
    }));
    ok!(alice.rotate_keys(RotateKeysRequest { group: &group }));
    ok!(alice.set_policy(SetPolicyRequest {
        group: &group,
        anyone_may_add: true
    }));
    ok!(alice.remove_members(RemoveMembersRequest {
        group: &group,
        members: names
    }));

    let mut own = read(&mut alice, &group, 0, true).await;
    let mut other = read(&mut bob, &group, 0, true).await;
    let next = async |events: &mut _| {
        let wanted = |kind| pick!(Changed)(kind).filter(|it: &event::Changed| it.added != ["bob"]);
        wait_for(events, wanted).await
    };
    let (made, seen) = (next(&mut own).await, next(&mut other).await);
    assert!(made.uploaded > Some(seen.downloaded) && seen.uploaded.is_none());
    for _ in 0..3 {
        let (made, seen) = (next(&mut own).await, next(&mut other).await);
        assert_eq!((made.epoch, made.uploaded), (seen.epoch, seen.uploaded));
        assert!(seen.uploaded > Some(seen.downloaded), "{seen:?}");
        assert_eq!(seen.downloaded > made.downloaded, seen.rotated, "{seen:?}");
    }
}

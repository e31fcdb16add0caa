//! The web listener: WebSockets, origins, files and what invites say of them.

use std::{fs, net::SocketAddr, time::Duration};

use futures_util::{SinkExt, StreamExt};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use hyper_util::rt::TokioIo;
use sheaf_proto::{
    Invite, Reason, WEBSOCKET_PROTOCOL, websocket::ByteStream, wire,
    wire::relay_service_client::RelayServiceClient,
};
use sheaf_relay::{Config, Server};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, duplex},
    net::TcpStream,
    time::timeout,
};
use tokio_websockets::{ClientBuilder, Message, ServerBuilder, WebSocketStream};
use tonic::{Status, transport::Endpoint};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::{
    binary::{command, fails, invite, serve},
    blobs::Blob,
    connect::{config, connect},
    support::{Answer, Api, Client, entry, eventually, past},
};

/// The key is the example of RFC 6455.
const UPGRADE: &str = "GET /sheaf HTTP/1.1\nConnection: keep-alive, Upgrade\nUpgrade: WebSocket\n\
    Sec-WebSocket-Version: 13\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\n\
    Sec-WebSocket-Protocol: other, sheaf.v1";
/// HTTP/2's preface, and its first settings.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

struct Web {
    server: Server,
    address: SocketAddr,
    folder: TempDir,
}

impl Web {
    async fn start(adjust: impl FnOnce(&mut Config)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = config(folder.path());
        config.web.listen = Some(config.listen);
        adjust(&mut config);
        let server = Server::start(config).await.unwrap();
        Self {
            address: server.web_addr().unwrap(),
            server,
            folder,
        }
    }

    fn invite(&self) -> Invite {
        self.server.invite(9).unwrap().parse().unwrap()
    }

    /// `forwarded` is what a proxy would say of its client.
    async fn socket(&self, forwarded: &str) -> WebSocketStream<TcpStream> {
        let url = format!("ws://{}/sheaf", self.address);
        let mut builder = ClientBuilder::new().uri(&url).unwrap();
        for (name, value) in [
            (SEC_WEBSOCKET_PROTOCOL, WEBSOCKET_PROTOCOL),
            ("x-forwarded-for".parse().unwrap(), forwarded),
        ] {
            builder = builder.add_header(name, value.parse().unwrap()).unwrap();
        }
        let socket = TcpStream::connect(self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        builder.connect_on(socket).await.unwrap().0
    }

    async fn client(&self, forwarded: &str) -> Client {
        let mut stream = Some(TokioIo::new(ByteStream::new(self.socket(forwarded).await)));
        let dial = tower::service_fn(move |_| std::future::ready(stream.take().ok_or("lost")));
        let endpoint = Endpoint::from_static("http://relay.invalid");
        let channel = endpoint.connect_with_connector(dial).await.unwrap();
        let service = channel.map_err(|error| Status::from_error(error.into()));
        RelayServiceClient::new(BoxCloneSyncService::new(service))
    }

    /// Sends a request's lines, and gives the answer. An upgrade's is cut after its headers.
    async fn ask(&self, lines: &str) -> String {
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        let request = format!("{lines}\nHost: relay\n\n").replace('\n', "\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        while !(answer.starts_with("HTTP/1.1 101") && answer.ends_with("\r\n\r\n"))
            && let Ok(byte) = socket.read_u8().await
        {
            answer.push(byte.into());
        }
        answer
    }

    async fn answers(&self, lines: &str, parts: &[&str]) {
        let answer = self.ask(lines).await;
        let found = parts.iter().all(|part| answer.contains(part));
        assert!(found, "{parts:?} for {lines:.200}\n{answer}");
    }
}

async fn get_realm(client: &Client) -> Answer<()> {
    let answer = client.clone().get_realm(wire::GetRealmRequest {}).await;
    answer.map(drop)
}

#[tokio::test]
async fn a_websocket_carries_the_same_calls_until_the_relay_stops() {
    let web = Web::start(|_| {}).await;
    let api = Api::new(web.client("").await, web.invite().token()).await;
    let alice = api.user("alice").await;
    let group = alice.found().await;
    let mut stream = alice.follow(group.at(group.start)).await.unwrap();
    stream.catch_up().await;

    let direct = connect(web.server.local_addr(), web.folder.path()).await;
    let direct = alice.on(&Api::new(direct, &[]).await).await;
    let message = group.message(200_000);
    let sent = entry(direct.submit(&message).await.unwrap(), &message);
    assert_eq!(stream.next().await.unwrap(), sent);
    let blob = Blob::new(3_000_000);
    blob.upload(&alice).await.unwrap();
    blob.fetch(&alice).await.unwrap();

    assert!(web.server.metrics().await.contains("sheaf_connections 2\n"));
    let _silent = TcpStream::connect(web.address).await.unwrap();
    web.server.shutdown().await;
    stream.next().await.unwrap_err();
}

#[tokio::test]
async fn only_a_proper_upgrade_from_an_allowed_origin_is_taken() {
    let web = Web::start(|config| config.web.origins = vec!["App.Example/".into()]).await;
    let taken = [
        " 101 ",
        "connection: upgrade\r\n",
        "accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n",
        "protocol: sheaf.v1\r\n",
    ];
    let from = |origin: &str| format!("{UPGRADE}\nOrigin: {origin}");
    let own = format!("http://localhost:{}", web.address.port());
    for request in [UPGRADE.into(), from(&own), from("https://app.example")] {
        web.answers(&request, &taken).await;
    }
    for origin in ["https://other.example", "http://localhost:1", "null"] {
        web.answers(&from(origin), &[" 403 ", "web.origins"]).await;
    }
    let metrics = web.server.metrics().await;
    assert!(metrics.contains("{cause=\"origin\"} 3\n"), "{metrics}");

    for (old, new, why) in [
        ("GET", "POST", "only WebSockets"),
        ("HTTP/1.1", "HTTP/1.0", "A proxy must"),
        (", Upgrade", "", "A proxy must"),
        ("13", "8", "version 13"),
        ("dGhl", "", "16 bytes"),
        ("sheaf.v1", "sheaf.v2", "subprotocol sheaf.v1"),
    ] {
        web.answers(&UPGRADE.replace(old, new), &[" 400 ", why])
            .await;
    }
    let long = format!("{UPGRADE}\nCookie: {}", "a".repeat(40_000));
    web.answers(&long, &[" 431 "]).await;
    web.answers("GET / HTTP/1.1", &[" 404 ", "web.files"]).await;
}

#[tokio::test]
async fn messages_may_be_cut_anywhere_but_are_binary_and_bounded() {
    let web = Web::start(|_| {}).await;
    // Frames of a type that HTTP/2 ignores, which fill a message of 1 MiB.
    let ignored = [&b"\0\x3f\xf7\xff\0\0\0\0\0"[..], &[0; 0x3ff7]].concat();
    let (ping, pong) = (b"\0\0\x08\x06\0\0\0\0\0sheaf.v1", b"\x01\0\0\0\0sheaf.v1");
    for (last, taken) in [
        (Message::binary(ignored.repeat(64)), true),
        (Message::binary(ignored.repeat(65)), false),
        (Message::text(""), false),
    ] {
        let mut socket = web.socket("").await;
        let bytes = PREFACE.chunks(1).map(Message::binary);
        let rest = [
            Message::binary(""),
            Message::ping(""),
            last,
            Message::binary(&ping[..]),
        ];
        for message in bytes.chain(rest) {
            // The relay may have hung up, which the reading shows.
            let _ = socket.send(message).await;
        }
        let mut answered = false;
        while !answered && let Some(Ok(message)) = socket.next().await {
            answered = message
                .as_payload()
                .windows(pong.len())
                .any(|it| it == pong);
        }
        assert_eq!(answered, taken);
    }
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_pings_and_does_not_read_is_not_read_either() {
    let (near, far) = duplex(1_024);
    let mut stream = ByteStream::new(ServerBuilder::new().serve(near));
    tokio::spawn(async move { stream.read_u8().await });
    let mut peer = ClientBuilder::new().take_over(far);
    let pings = async {
        for _ in 0..1_000 {
            peer.send(Message::ping(vec![0; 125])).await.unwrap();
        }
    };
    timeout(Duration::from_secs(1), pings).await.unwrap_err();
}

#[tokio::test]
async fn both_listeners_share_the_limit_on_connections() {
    let web = Web::start(|config| config.limits.connections = 1).await;
    let direct = connect(web.server.local_addr(), web.folder.path()).await;
    get_realm(&direct).await.unwrap();
    let refused = get_realm(&web.client("").await).await;
    past(refused, Reason::Busy, 1, "connections");
    drop(direct);
    eventually(async || get_realm(&web.client("").await).await.is_ok()).await;
}

#[tokio::test]
async fn only_a_listed_proxy_says_who_its_client_is() {
    for listed in [true, false] {
        let web = Web::start(|config| {
            config.limits.connections_per_address = 1;
            config
                .web
                .proxies
                .extend(listed.then(|| config.listen.ip().to_string()));
        })
        .await;
        let first = web.client("192.0.2.1").await;
        get_realm(&first).await.unwrap();
        let second = web.client("192.0.2.1, 192.0.2.2").await;
        assert_eq!(get_realm(&second).await.is_ok(), listed);
        let again = get_realm(&web.client("192.0.2.3, 192.0.2.1").await).await;
        past(again, Reason::Busy, 1, "connections_per_address");
    }
}

#[tokio::test]
async fn the_client_is_the_last_address_that_is_no_listed_proxy() {
    let web = Web::start(|config| {
        config.limits.connections_per_address = 1;
        config.web.proxies = vec!["127.0.0.1".into(), "198.51.100.0/24".into()];
    })
    .await;
    let mut served = Vec::new();
    for chain in [
        "192.0.2.1, 198.51.100.7",
        "192.0.2.1, 192.0.2.2:80,198.51.100.7",
    ] {
        served.push(web.client(chain).await);
        get_realm(served.last().unwrap()).await.unwrap();
    }
    let again = web.client("192.0.2.9, 192.0.2.2, 198.51.100.8").await;
    past(
        get_realm(&again).await,
        Reason::Busy,
        1,
        "connections_per_address",
    );
}

#[tokio::test]
async fn files_are_served_with_their_types_under_a_strict_policy() {
    let parent = tempfile::tempdir().unwrap();
    let files = parent.path().join("site");
    fs::create_dir(&files).unwrap();
    for name in ["index.html", "a.js", "a.wasm", "a.wasm.gz", "../private"] {
        fs::write(files.join(name), format!("in {name}.")).unwrap();
    }
    let web = Web::start(|config| {
        config.web.files = Some(files);
        config.web.advertise = vec!["https://chat.example".into()];
        config.limits.open_requests_per_second = 2;
    })
    .await;
    let page = [
        "type: text/html",
        "in index.html.",
        "nosniff",
        "policy: default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self';",
        "connect-src 'self' wss://chat.example:443/sheaf\r\n",
    ];
    web.answers("GET / HTTP/1.1", &page).await;
    web.answers("GET /a.js?v=1 HTTP/1.1", &["type: text/javascript"])
        .await;
    let wasm = "type: application/wasm";
    web.answers("GET /a.wasm HTTP/1.1", &[wasm, "in a.wasm."])
        .await;
    let packed = [wasm, "encoding: gzip", "in a.wasm.gz."];
    web.answers("GET /a.wasm HTTP/1.1\nAccept-Encoding: br, gzip", &packed)
        .await;
    for path in ["/b.js", "/../private", "/%2e%2e%2fprivate", "/%00"] {
        web.answers(&format!("GET {path} HTTP/1.1"), &[" 404 "])
            .await;
    }
    web.answers("PUT /a.js HTTP/1.1", &[" 405 "]).await;
    eventually(async || web.ask("GET / HTTP/1.1").await.contains(" 429 ")).await;
}

#[tokio::test]
async fn invites_name_what_devices_can_reach() {
    let web = Web::start(|_| {}).await;
    let direct = web.server.local_addr().to_string();
    let local = format!("ws:localhost:{}", web.address.port());
    assert_eq!(web.invite().addresses(), [direct, local]);
    assert!(web.invite().authority().is_some());

    let folder = tempfile::tempdir().unwrap();
    for (flags, direct) in [
        ("--web-advertise=https://chat.example", false),
        ("--web-advertise=chat.example --web-only=off", true),
        ("--web-advertise=chat.example --advertise=a.example:1", true),
        ("--web-only=on", false),
    ] {
        let flags = Vec::from_iter(flags.split(' ').chain(["--web-listen=127.0.0.1:0"]));
        let (mut child, _) = serve(folder.path(), &flags).await;
        let online = invite(folder.path()).await;
        child.kill().await.unwrap();
        for invite in [online, invite(folder.path()).await] {
            assert!(invite.to_string().starts_with("sheaf://v2/"));
            assert_eq!(invite.addresses().len(), 1 + usize::from(direct));
            assert_eq!(invite.authority().is_some(), direct);
        }
    }
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused() {
    let parent = tempfile::tempdir().unwrap();
    let everything = format!("--web-files={}", parent.path().display());
    for (flags, cause) in [
        (&["--web-advertise=ws:chat.example:80"][..], "in the clear"),
        (&["--advertise=wss:chat.example:443"], "in web.advertise"),
        (&["--web-only=on", "--advertise=a:1"], "leave out advertise"),
        (&["--web-origins=*.example"], "--web-origins: web.origins"),
        (&["--web-proxies=proxy"], "neither an IP address"),
        (&["--web-files=missing"], "cannot be listed"),
        (&[&everything], "its keys would be served"),
        (&["--web-listen=0.0.0.0:0"], "set web.advertise"),
    ] {
        let mut command = command("serve", &parent.path().join("relay"), flags);
        command.env("SHEAF_RELAY_WEB_LISTEN", "127.0.0.1:0");
        let error = fails(command).await;
        assert!(error.contains(cause), "{error}");
    }
}

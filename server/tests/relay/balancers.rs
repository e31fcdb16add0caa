//! The PROXY protocol, on both listeners.

use std::{future::ready, net::SocketAddr, time::Duration};

use http::header::SEC_WEBSOCKET_PROTOCOL;
use hyper_util::rt::TokioIo;
use rustls::crypto::aws_lc_rs::kx_group::X25519MLKEM768;
use sheaf_proto::{
    PINNED_SERVER_NAME, Reason, WEBSOCKET_PROTOCOL, websocket::ByteStream, wire,
    wire::relay_service_client::RelayServiceClient,
};
use sheaf_relay::Server;
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_websockets::ClientBuilder;
use tonic::transport::{Channel, Endpoint};

use crate::{
    connect::{config, connector},
    support::{Answer, past},
};

/// A relay that takes one connection from each address.
struct Balanced {
    server: Server,
    folder: TempDir,
    web: bool,
}

impl Balanced {
    async fn start(balancers: &str, web: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = config(folder.path());
        config.limits.connections_per_address = 1;
        config.web.listen = Some(config.listen);
        match web {
            true => config.web.balancers.push(balancers.into()),
            false => config.balancers.push(balancers.into()),
        }
        let server = Server::start(config).await.unwrap();
        Self {
            server,
            folder,
            web,
        }
    }

    fn address(&self) -> SocketAddr {
        let web = self.server.web_addr().filter(|_| self.web);
        web.unwrap_or(self.server.local_addr())
    }

    /// Sends `header` in pieces of that size, and gives the connection if a handshake can follow.
    async fn connect(&self, header: &[u8], piece: usize) -> Option<Channel> {
        let mut socket = TcpStream::connect(self.address()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        for (index, piece) in header.chunks(piece).enumerate() {
            if index > 0 {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            socket.write_all(piece).await.ok()?;
        }
        if !self.web {
            let tls = connector(self.folder.path(), X25519MLKEM768);
            let name = PINNED_SERVER_NAME.try_into().unwrap();
            return Some(http2(tls.connect(name, socket).await.ok()?).await);
        }
        let builder = ClientBuilder::new().uri("ws://localhost/sheaf").unwrap();
        let protocol = WEBSOCKET_PROTOCOL.parse().unwrap();
        let builder = builder.add_header(SEC_WEBSOCKET_PROTOCOL, protocol);
        let (socket, _) = builder.unwrap().connect_on(socket).await.ok()?;
        Some(http2(ByteStream::new(socket)).await)
    }
}

async fn http2(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Channel {
    let mut stream = Some(TokioIo::new(stream));
    let dial = tower::service_fn(move |_| ready(stream.take().ok_or("lost")));
    let endpoint = Endpoint::from_static("http://relay.invalid");
    endpoint.connect_with_connector(dial).await.unwrap()
}

async fn call(channel: &Channel) -> Answer<()> {
    let mut client = RelayServiceClient::new(channel.clone());
    client.get_realm(wire::GetRealmRequest {}).await.map(drop)
}

fn version_1(client: u8) -> Vec<u8> {
    format!("PROXY TCP4 192.0.2.{client} 192.0.2.200 50000 443\r\n").into()
}

/// With `padding` bytes in a field that means nothing.
fn version_2(client: u8, padding: u16) -> Vec<u8> {
    [
        &b"\r\n\r\n\0\r\nQUIT\n\x21\x11"[..],
        &(15 + padding).to_be_bytes(),
        &[192, 0, 2, client, 192, 0, 2, 200, 200, 0, 1, 187, 4],
        &padding.to_be_bytes(),
        &vec![0; padding.into()],
    ]
    .concat()
}

#[tokio::test]
async fn each_client_of_a_balancer_has_its_own_limits() {
    for web in [false, true] {
        let relay = Balanced::start("127.0.0.0/8", web).await;
        // Those that have yet to send their header do not use up the balancer's address.
        let mut waiting = Vec::new();
        for _ in 0..20 {
            waiting.push(TcpStream::connect(relay.address()).await.unwrap());
        }
        let mut served = Vec::new();
        for (header, piece) in [
            (version_1(1), 999),
            (version_1(2), 1),
            (version_2(3, 0), 999),
            (version_2(4, 0), 1),
            (version_2(5, 700), 999),
            (b"PROXY UNKNOWN\r\n".into(), 999),
        ] {
            served.push(relay.connect(&header, piece).await.unwrap());
            call(served.last().unwrap()).await.unwrap();
        }
        for header in [version_2(1, 0), version_1(5)] {
            let again = relay.connect(&header, 999).await.unwrap();
            past(
                call(&again).await,
                Reason::Busy,
                1,
                "connections_per_address",
            );
        }
    }
}

#[tokio::test]
async fn a_balancer_must_send_the_header_and_nobody_else_may() {
    for web in [false, true] {
        let relay = Balanced::start("127.0.0.1", web).await;
        for header in [
            &b""[..],
            b"PROXY TCP4 no address 1 2\r\n",
            &version_2(1, 5_000),
        ] {
            assert!(relay.connect(header, 9_999).await.is_none());
        }
        let metrics = relay.server.metrics().await;
        assert!(metrics.contains("{cause=\"header\"} 3\n"), "{metrics}");

        let relay = Balanced::start("127.0.0.2", web).await;
        call(&relay.connect(b"", 1).await.unwrap()).await.unwrap();
        assert!(relay.connect(&version_1(1), 999).await.is_none());
    }
}

//! A mock push service.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use aws_lc_rs::hmac;
use serde_json::Value;
use sheaf_load::stage::DEADLINE;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

pub(crate) const SECRET: &str = "push-0123456789abcdef0123456789abcdef";

pub(crate) struct PushService(TcpListener);

/// A request that has no answer yet.
pub(crate) struct Hook {
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Value,
    bytes: Vec<u8>,
    stream: BufReader<TcpStream>,
}

impl PushService {
    pub(crate) async fn start() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    /// A relay's section `[push]` for it.
    pub(crate) fn settings(&self, interval: u32) -> String {
        let url = format!("http://{}/wake", self.address());
        format!("[push]\nurl = '{url}'\nsecret = '{SECRET}'\ninterval_seconds = {interval}\n")
    }

    /// Whether a request is waiting, which is then dropped.
    pub(crate) async fn is_called(&self) -> bool {
        let moment = Duration::from_millis(50);
        timeout(moment, self.0.accept()).await.is_ok()
    }

    pub(crate) async fn next_unsigned(&self) -> Hook {
        let (stream, _) = timeout(DEADLINE, self.0.accept()).await.unwrap().unwrap();
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
        }
        assert!(head.starts_with("POST /wake HTTP/1.1\r\n"), "{head}");
        let lines = head.lines().filter_map(|it| it.split_once(": "));
        let headers = lines.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let headers = BTreeMap::from_iter(headers);
        assert!(headers["user-agent"].starts_with("sheaf-relay/"));
        let mut bytes = vec![0; headers["content-length"].parse().unwrap()];
        stream.read_exact(&mut bytes).await.unwrap();
        Hook {
            headers,
            body: serde_json::from_slice(&bytes).unwrap(),
            bytes,
            stream,
        }
    }

    /// The next request, whose signature must hold.
    pub(crate) async fn next(&self) -> Hook {
        let hook = self.next_unsigned().await;
        let Hook { headers, bytes, .. } = &hook;
        let signed = [headers["sheaf-timestamp"].as_bytes(), b".", bytes].concat();
        let signature = hex::decode(headers["sheaf-signature"].strip_prefix("v1=").unwrap());
        let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
        hmac::verify(&key, &signed, &signature.unwrap()).unwrap();
        hook
    }

    /// Takes the next request, which must be for this token alone.
    pub(crate) async fn expect(&self, token: &str) {
        let body = self.next().await.answer(204).await;
        let devices = body["devices"].as_array().unwrap();
        let tokens = devices.iter().map(|it| &it["token"]);
        assert_eq!(Vec::from_iter(tokens), [token]);
    }
}

impl Hook {
    /// Gives the request's body.
    pub(crate) async fn answer(self, status: u16) -> Value {
        self.answer_with(status, "").await
    }

    pub(crate) async fn answer_with(mut self, status: u16, body: &str) -> Value {
        let length = body.len();
        let answer = format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(answer.as_bytes()).await.unwrap();
        self.body
    }
}

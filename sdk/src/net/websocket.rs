//! A native device's half of the WebSocket handshake (RFC 6455, section 4.1). It goes through hyper,
//! since the WebSocket library's own reads an answer of any size, and panics at some.

use std::error::Error;

use http::{Request, Response, StatusCode, header};
use hyper::{body::Incoming, client::conn::http1, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use sheaf_proto::{
    Address, WEBSOCKET_PATH, WEBSOCKET_PROTOCOL,
    websocket::{ByteStream, accept_key, request_key},
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_websockets::ClientBuilder;

/// The status line and the headers of the answer.
const ANSWER_BYTES: usize = 64 << 10;

/// Opens the relay's WebSocket on a connection to `address`.
pub(super) async fn open(
    Address { host, port, .. }: Address<'_>,
    connection: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<ByteStream<TokioIo<Upgraded>>, Box<dyn Error + Send + Sync>> {
    let key = request_key(rand::random());
    let request = Request::get(WEBSOCKET_PATH)
        .header(header::HOST, format!("{host}:{port}"))
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, &key)
        .header(header::SEC_WEBSOCKET_PROTOCOL, WEBSOCKET_PROTOCOL)
        .body(String::new())?;
    let (mut sender, exchange) = http1::Builder::new()
        .max_buf_size(ANSWER_BYTES)
        .handshake(TokioIo::new(connection))
        .await?;
    let upgrade = async {
        let answer = sender.send_request(request).await?;
        check(&answer, &key)?;
        Ok::<_, Box<dyn Error + Send + Sync>>(hyper::upgrade::on(answer).await?)
    };
    let exchange = async { Ok(exchange.with_upgrades().await?) };
    let (upgraded, ()) = tokio::try_join!(upgrade, exchange)?;
    let socket = ClientBuilder::new().take_over(TokioIo::new(upgraded));
    Ok(ByteStream::new(socket))
}

fn check(answer: &Response<Incoming>, key: &str) -> Result<(), String> {
    let has = |name, value: &str| answer.headers().get(name).is_some_and(|it| it == value);
    let agrees = has(header::SEC_WEBSOCKET_ACCEPT, &accept_key(key.as_bytes()))
        && has(header::SEC_WEBSOCKET_PROTOCOL, WEBSOCKET_PROTOCOL);
    match answer.status() {
        StatusCode::SWITCHING_PROTOCOLS if agrees => Ok(()),
        StatusCode::SWITCHING_PROTOCOLS => Err("its WebSocket is not a Sheaf relay's".into()),
        status @ (StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => {
            Err(format!("its proxy cannot reach the relay ({status})"))
        }
        status => Err(format!("it answers {status}, and opens no WebSocket")),
    }
}

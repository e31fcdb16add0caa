//! The server's half of the WebSocket handshake (RFC 6455, section 4.2). The library can do it only
//! on a socket that no HTTP server has read from.

use http::{HeaderName, Method, Request, Response, StatusCode, Version, header};
use hyper::body::Incoming;
use sheaf_proto::{
    WEBSOCKET_PROTOCOL,
    websocket::{accept_key, is_request_key},
};
use tonic::body::Body;

/// The answer that upgrades `request`, or the status and the text that refuse it.
pub(super) fn answer(
    request: &Request<Incoming>,
) -> Result<Response<Body>, (StatusCode, &'static str)> {
    let lists = |name: HeaderName, wanted: &str| {
        let lines = request.headers().get_all(name).into_iter();
        let mut items = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
        items.any(|item| item.trim().eq_ignore_ascii_case(wanted))
    };
    let bad = |why| (StatusCode::BAD_REQUEST, why);
    if (request.method(), request.version()) != (&Method::GET, Version::HTTP_11)
        || !lists(header::CONNECTION, "upgrade")
        || !lists(header::UPGRADE, "websocket")
    {
        return Err(bad(
            "This path takes only WebSockets. A proxy must use HTTP/1.1, and pass on the headers \
             Upgrade and Connection.",
        ));
    }
    let key = request.headers().get(header::SEC_WEBSOCKET_KEY);
    let key = key
        .filter(|key| is_request_key(key.as_bytes()))
        .filter(|_| lists(header::SEC_WEBSOCKET_VERSION, "13"))
        .ok_or(bad("A WebSocket needs version 13 and a key of 16 bytes."))?;
    if !lists(header::SEC_WEBSOCKET_PROTOCOL, WEBSOCKET_PROTOCOL) {
        return Err(bad("This relay speaks only the subprotocol sheaf.v1."));
    }
    let response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_PROTOCOL, WEBSOCKET_PROTOCOL)
        .header(header::SEC_WEBSOCKET_ACCEPT, accept_key(key.as_bytes()))
        .body(Body::empty());
    Ok(response.expect("base64 is valid in a header"))
}

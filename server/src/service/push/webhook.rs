//! The requests to the operator's push service.

use std::{io, time::Duration};

use aws_lc_rs::hmac;
use futures_util::future::BoxFuture;
use http::{
    HeaderValue, Request, StatusCode, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use serde_json::Value;
use sheaf_proto::{Address, Transport};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};
use tower::{service_fn, util::ServiceFn};
use zeroize::Zeroizing;

use crate::{
    config::{PushConfig, PushFormat},
    core::Core,
    error::Error,
    support::client_tls,
};

const AGENT: &str = concat!("sheaf-relay/", env!("CARGO_PKG_VERSION"));
const TIMEOUT: Duration = Duration::from_secs(10);
/// Seconds before each further attempt.
const PAUSES: [u64; 3] = [1, 5, 25];
/// Enough to reject every token of a request.
const ANSWER_BYTES: usize = 1 << 20;

pub(crate) struct Webhook {
    pub(super) format: PushFormat,
    /// It may hold a secret, so it is never logged.
    url: Uri,
    key: Option<hmac::Key>,
    authorization: Option<Zeroizing<String>>,
    client: Client<HttpsConnector<ServiceFn<Dial>>, Full<Bytes>>,
}

type Dial = fn(Uri) -> BoxFuture<'static, io::Result<TokioIo<TcpStream>>>;

pub(crate) fn parse_url(text: &str) -> Result<Uri, &'static str> {
    let is_web = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.host().is_some_and(|it| !it.is_empty())
    };
    let url = text
        .parse()
        .ok()
        .filter(is_web)
        .ok_or("must be an http:// or https:// URL")?;
    if url.authority().is_some_and(|it| it.as_str().contains('@')) {
        return Err("must have no user name or password; set push.authorization instead");
    }
    Ok(url)
}

impl Webhook {
    /// Gives `None` if push is off.
    pub(crate) fn new(config: &PushConfig) -> Result<Option<Self>, Error> {
        let Some(url) = config.url.clone() else {
            return Ok(None);
        };
        let problem = "push.url needs the system's certificate authorities, and there are none";
        let tls = client_tls::system(url.scheme_str() == Some("https"), problem)?;
        let builder = HttpsConnectorBuilder::new().with_tls_config(tls);
        Ok(Some(Self {
            format: config.format,
            url,
            key: (config.secret.as_ref()).map(|it| hmac::Key::new(hmac::HMAC_SHA256, it.expose())),
            authorization: config.authorization.clone(),
            client: Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(
                    builder
                        .https_or_http()
                        .enable_http1()
                        .wrap_connector(service_fn(dial as Dial)),
                ),
        }))
    }

    /// Posts `body`, with retries, and gives the answer's. An error describes the last failure.
    pub(super) async fn send(&self, core: &Core, body: &Value) -> Result<Bytes, String> {
        let (body, mut pauses) = (Bytes::from(body.to_string()), PAUSES.into_iter());
        loop {
            let outcome = timeout(TIMEOUT, self.post(&body, core.now())).await;
            let (problem, may_pass) = match outcome {
                Ok(Ok((status, answer))) if status.is_success() => return Ok(answer),
                Ok(Ok((status, _))) => (
                    format!("it answered {status}"),
                    status.is_server_error() || matches!(status.as_u16(), 408 | 429),
                ),
                Ok(Err(problem)) => (problem, true),
                Err(_) => (format!("it did not answer in {TIMEOUT:?}"), true),
            };
            let pause = pauses.next().filter(|_| may_pass).ok_or(problem)?;
            sleep(Duration::from_secs(pause)).await;
        }
    }

    async fn post(&self, body: &Bytes, now: u64) -> Result<(StatusCode, Bytes), String> {
        let mut request = Request::post(&self.url)
            .header(USER_AGENT, AGENT)
            .header(CONTENT_TYPE, "application/json");
        if let Some(key) = &self.key {
            let signature = hmac::sign(key, &[format!("{now}.").as_bytes(), body].concat());
            request = request
                .header("sheaf-timestamp", now)
                .header("sheaf-signature", format!("v1={}", hex::encode(signature)));
        }
        if let Some(text) = &self.authorization {
            let mut value = HeaderValue::from_str(text).map_err(|error| causes(&error))?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        let request = request.body(Full::new(body.clone()));
        let response = self
            .client
            .request(request.map_err(|error| causes(&error))?);
        let (head, body) = response.await.map_err(|error| causes(&error))?.into_parts();
        // The status decides, so a body that is late or too long counts as empty.
        let answer = match timeout(TIMEOUT / 10, Limited::new(body, ANSWER_BYTES).collect()).await {
            Ok(Ok(answer)) => answer.to_bytes(),
            _ => Bytes::new(),
        };
        Ok((head.status, answer))
    }
}

/// Only `https` goes through a proxy, which would otherwise read the tokens.
fn dial(url: Uri) -> BoxFuture<'static, io::Result<TokioIo<TcpStream>>> {
    Box::pin(async move {
        let secure = url.scheme_str() == Some("https");
        let address = Address {
            transport: Transport::Direct,
            host: url.host().unwrap_or_default(),
            port: url.port_u16().unwrap_or(if secure { 443 } else { 80 }),
        };
        let socket = match secure {
            true => address.connect(TIMEOUT).await,
            false => address.connect_directly(TIMEOUT).await,
        };
        socket.map(TokioIo::new)
    })
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |it| it.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

//! The requests to the operator's push service.

use std::time::Duration;

use aws_lc_rs::hmac;
use http::{Request, Uri, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use serde_json::json;
use sheaf_proto::DeviceId;
use tokio::time::{sleep, timeout};

use crate::{config::PushConfig, core::Core, error::Error, support::client_tls};

const VERSION: u32 = 1;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Seconds before each further attempt.
const PAUSES: [u64; 3] = [1, 5, 25];
const ANSWER_BYTES: usize = 64 << 10;

pub(crate) struct Webhook {
    /// It may hold a secret, so it is never logged.
    url: Uri,
    key: hmac::Key,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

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
        return Err("must have no user name or password; requests are signed with push.secret");
    }
    Ok(url)
}

impl Webhook {
    /// Gives `None` if push is off.
    pub(crate) fn new(config: &PushConfig) -> Result<Option<Self>, Error> {
        let (Some(url), Some(secret)) = (config.url.clone(), &config.secret) else {
            return Ok(None);
        };
        let problem = "push.url needs the system's certificate authorities, and there are none";
        let tls = client_tls::system(url.scheme_str() == Some("https"), problem)?;
        let builder = HttpsConnectorBuilder::new().with_tls_config(tls);
        Ok(Some(Self {
            url,
            key: hmac::Key::new(hmac::HMAC_SHA256, secret.expose()),
            client: Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(builder.https_or_http().enable_http1().build()),
        }))
    }

    /// Posts the tokens, with retries. An error describes the last failure.
    pub(super) async fn send(
        &self,
        core: &Core,
        tokens: &[(DeviceId, String)],
    ) -> Result<(), String> {
        let device =
            |(id, token): &(DeviceId, String)| json!({ "device": id.to_string(), "token": token });
        let body = json!({
            "version": VERSION,
            "id": hex::encode(rand::random::<[u8; 16]>()),
            "realm": core.realm.name(),
            "devices": Vec::from_iter(tokens.iter().map(device)),
        });
        let (body, mut pauses) = (Bytes::from(body.to_string()), PAUSES.into_iter());
        loop {
            let outcome = timeout(TIMEOUT, self.post(&body, core.now())).await;
            let (problem, may_pass) = match outcome {
                Ok(Ok(status)) if status.is_success() => return Ok(()),
                Ok(Ok(status)) => (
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

    async fn post(&self, body: &Bytes, now: u64) -> Result<http::StatusCode, String> {
        let signature = hmac::sign(&self.key, &[format!("{now}.").as_bytes(), body].concat());
        let request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header("sheaf-timestamp", now)
            .header("sheaf-signature", format!("v1={}", hex::encode(signature)))
            .body(Full::new(body.clone()));
        let request = request.map_err(|error| causes(&error))?;
        let response = self
            .client
            .request(request)
            .await
            .map_err(|error| causes(&error))?;
        let status = response.status();
        // It is read only so that the connection can be used again.
        let _ = timeout(
            TIMEOUT / 10,
            Limited::new(response.into_body(), ANSWER_BYTES).collect(),
        )
        .await;
        Ok(status)
    }
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |it| it.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

//! The static files of the web listener.

use std::{fs, path::Path};

use http::{HeaderValue, Request, Response, header};
use hyper::body::Incoming;
use sheaf_proto::websocket_url;
use tonic::body::Body;
use tower::ServiceExt;
use tower_http::services::ServeDir;

use crate::error::Error;

/// A page holds a device's keys, so it may run only the folder's own code. What it may connect to
/// comes last.
const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; \
    style-src 'self'; font-src 'self'; manifest-src 'self'; img-src 'self' blob: data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; connect-src 'self'";

const HEADERS: [(&str, &str); 5] = [
    // A browser asks each time whether its copy is current, so it never mixes two releases.
    ("cache-control", "no-cache"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub(super) struct Files {
    folder: ServeDir,
    policy: HeaderValue,
}

impl Files {
    /// Pages may connect to the WebSocket `addresses`. `data` is the relay's folder, if it has one.
    pub(super) fn new(folder: &Path, data: &Path, addresses: &[String]) -> Result<Self, Error> {
        let unusable = |why: String| Error::Config(format!("web.files is {folder:?}, {why}"));
        let real = fs::read_dir(folder).and_then(|_| folder.canonicalize());
        let real = real.map_err(|cause| unusable(format!("which cannot be listed: {cause}")))?;
        if data.canonicalize().is_ok_and(|data| data.starts_with(real)) {
            return Err(unusable(
                "which holds the relay's own folder, so its keys would be served".into(),
            ));
        }
        let urls = addresses.iter().filter_map(|it| websocket_url(it));
        let policy = urls.fold(POLICY.to_owned(), |policy, url| policy + " " + &url);
        Ok(Self {
            folder: ServeDir::new(folder)
                .precompressed_br()
                .precompressed_gzip(),
            policy: policy.parse().expect("a checked address is plain ASCII"),
        })
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let Ok(mut response) = self.folder.clone().oneshot(request).await;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_SECURITY_POLICY, self.policy.clone());
        for (name, value) in HEADERS {
            headers.insert(name, HeaderValue::from_static(value));
        }
        response.map(Body::new)
    }
}

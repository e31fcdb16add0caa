//! The web chat: its files, and the API as gRPC-web, behind checks of Host, Origin and the token.

mod access;
mod files;
mod url;

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HOST, HeaderName, HeaderValue, ORIGIN},
};
use tokio::sync::watch;
use tonic::{Status, body::Body, service::Routes};
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt};

use crate::tcp::Tcp;
use access::{Access, now};
use files::TEXT;
pub use url::{WebPeer, WebUrl};

/// The headers of every response. The policy leaves a page no way to turn a string into markup or code.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// Where to serve the web chat.
#[derive(Clone, Debug)]
pub struct Web {
    pub(crate) tcp: Tcp,
    url: Option<WebUrl>,
}

impl Web {
    /// `url` is where browsers find the page, if that is not the address that it is served on.
    pub fn new(tcp: Tcp, url: Option<WebUrl>) -> Self {
        Self { tcp, url }
    }
}

/// The web chat as it is being served.
pub(crate) struct Site {
    pub(crate) url: WebUrl,
    access: Access,
    pub(crate) peers: watch::Sender<Vec<WebPeer>>,
}

impl Site {
    pub(crate) fn new(web: Web, bound: SocketAddr) -> Self {
        let url = web.url.unwrap_or_else(|| WebUrl::of(bound));
        Self {
            access: Access::new(web.tcp.token, url.clone(), now()),
            url,
            peers: watch::Sender::default(),
        }
    }

    /// What opens the page once. Browsers send a fragment to no server, and put it in no Referer.
    pub(crate) fn link(&self) -> String {
        self.link_to(&self.url)
    }

    fn link_to(&self, page: &WebUrl) -> String {
        format!(
            "{page}/#ticket={}",
            self.access.ticket(page, now()).expose()
        )
    }

    /// Sets `proven` if the request has the token or a credential.
    pub(crate) async fn answer(
        &self,
        request: Request<Incoming>,
        routes: Routes,
        proven: &AtomicBool,
    ) -> Response<Body> {
        let mut response = match self.admit(&request) {
            Ok(()) => self.route(request, routes, proven).await,
            Err(problem) => reply(StatusCode::FORBIDDEN, TEXT, problem.to_owned()),
        };
        for (name, value) in HEADERS {
            response.headers_mut().insert(
                HeaderName::from_static(name),
                HeaderValue::from_static(value),
            );
        }
        response
    }

    /// Checking Host keeps out a site that has pointed its own name at this address. Checking Origin
    /// keeps out every other site.
    fn admit(&self, request: &Request<Incoming>) -> Result<(), &'static str> {
        let hosts = Vec::from_iter(request.headers().get_all(HOST));
        let own = match hosts[..] {
            [host] => host.to_str().ok().and_then(|it| self.url.accept(it)),
            _ => None,
        };
        let own = own.ok_or(
            "This Host is not the page's. Open the URL that sheafd printed, or give it --web-url.\n",
        )?;
        let is_own = |origin: &HeaderValue| {
            (origin.to_str()).is_ok_and(|it| it.parse::<WebUrl>().as_ref() == Ok(&own))
        };
        if request.headers().get_all(ORIGIN).iter().all(is_own) {
            Ok(())
        } else {
            Err("This Origin is not the page's.\n")
        }
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        routes: Routes,
        proven: &AtomicBool,
    ) -> Response<Body> {
        let checked = self.access.check(request.headers());
        proven.fetch_or(checked.is_ok(), Relaxed);
        match (request.method(), request.uri().path(), checked) {
            (&Method::POST, "/credential", _) => {
                match self.access.exchange(request.headers(), now()) {
                    Ok(credential) => reply(StatusCode::OK, TEXT, credential.expose().into()),
                    Err(error) => reply(StatusCode::UNAUTHORIZED, TEXT, format!("{error}\n")),
                }
            }
            (&Method::POST, "/ticket", Ok(())) => self.peer_link(request.headers()),
            (&Method::POST, "/ticket", Err(error)) | (&Method::GET, "/peers", Err(error)) => {
                reply(StatusCode::UNAUTHORIZED, TEXT, format!("{error}\n"))
            }
            (&Method::POST, _, Ok(())) => {
                let Ok(response) = GrpcWebLayer::new().layer(routes).oneshot(request).await;
                response
            }
            (&Method::POST, _, Err(error)) => {
                let mut response: Response<Body> = Status::from(error).into_http();
                let grpc_web = HeaderValue::from_static("application/grpc-web+proto");
                response.headers_mut().insert(CONTENT_TYPE, grpc_web);
                response
            }
            (&Method::GET, "/peers", Ok(())) => {
                let peers = self.peers.borrow();
                let lines = peers.iter().map(|it| format!("{} {}\n", it.url, it.name));
                reply(StatusCode::OK, TEXT, lines.collect())
            }
            (&Method::GET | &Method::HEAD, path, _) => match files::find(path) {
                Some((kind, content)) => reply(StatusCode::OK, kind, content.to_owned()),
                None => reply(
                    StatusCode::NOT_FOUND,
                    TEXT,
                    "There is no such page.\n".into(),
                ),
            },
            _ => reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, String::new()),
        }
    }

    /// A link to the page in the header `sheaf-peer`, which must be one of the peers.
    fn peer_link(&self, headers: &HeaderMap) -> Response<Body> {
        let asked = headers.get("sheaf-peer");
        let asked = asked.and_then(|it| it.to_str().ok()?.parse::<WebUrl>().ok());
        match asked.filter(|url| self.peers.borrow().iter().any(|it| it.url == *url)) {
            Some(url) => reply(StatusCode::OK, TEXT, self.link_to(&url)),
            None => reply(
                StatusCode::NOT_FOUND,
                TEXT,
                "There is no such peer.\n".into(),
            ),
        }
    }
}

fn reply(status: StatusCode, kind: &'static str, content: String) -> Response<Body> {
    let mut response = Response::new(Body::new(content));
    *response.status_mut() = status;
    let kind = HeaderValue::from_static(kind);
    response.headers_mut().insert(CONTENT_TYPE, kind);
    response
}

//! Where browsers find this daemon's page, and those of its peers.

use std::{fmt, net::SocketAddr, str::FromStr};

use hyper::Uri;

/// Names that no other site can have, so that each may stand for the others.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const NAME_BYTES: usize = 64;

/// A page's scheme, host and port, such as `http://localhost:7430`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebUrl {
    https: bool,
    host: String,
    port: u16,
}

/// Another daemon's page, which has the same token. It is written `NAME=URL`.
#[derive(Clone, Debug)]
pub struct WebPeer {
    pub(super) name: String,
    pub(super) url: WebUrl,
}

impl WebUrl {
    /// The same text for every spelling of this page.
    pub(super) fn canonical(&self) -> String {
        let mut url = self.clone();
        if LOOPBACK.contains(&&*url.host) {
            url.host = LOOPBACK[0].into();
        }
        url.to_string()
    }

    pub(super) fn of(address: SocketAddr) -> Self {
        let host = match address {
            _ if address.ip().is_unspecified() => LOOPBACK[0].into(),
            SocketAddr::V4(it) => it.ip().to_string(),
            SocketAddr::V6(it) => format!("[{}]", it.ip()),
        };
        Self {
            https: false,
            host,
            port: address.port(),
        }
    }

    /// The origin that a Host header asks for, if it is this page.
    pub(super) fn accept(&self, host: &str) -> Option<Self> {
        let asked: Self = format!("{}://{host}", self.scheme()).parse().ok()?;
        let both_loopback = [self, &asked].map(|it| LOOPBACK.contains(&&*it.host)) == [true; 2];
        (asked.port == self.port && (asked.host == self.host || both_loopback)).then_some(asked)
    }

    fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }
}

impl FromStr for WebUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let uri: Uri = text.trim().to_ascii_lowercase().parse().ok()?;
            let (https, usual_port) = match uri.scheme_str()? {
                "http" => (false, 80),
                "https" => (true, 443),
                _ => return None,
            };
            let host = uri.host().filter(|it| !it.is_empty())?;
            let port = match uri.authority()?.as_str().strip_prefix(host)? {
                "" => usual_port,
                rest => rest.strip_prefix(':')?.parse().ok()?,
            };
            let bare = uri.path() == "/" && !text.contains(['?', '#', '@']);
            let host = host.to_owned();
            (bare && port != 0).then_some(Self { https, host, port })
        };
        parse().ok_or("give http:// or https://, a host and no path, such as http://localhost:7430")
    }
}

impl fmt::Display for WebUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", self.scheme(), self.host, self.port)
    }
}

impl FromStr for WebPeer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, url) =
            (text.rsplit_once('=')).ok_or("give NAME=URL, such as bob=http://localhost:7431")?;
        let name = name.trim();
        if name.is_empty() || name.len() > NAME_BYTES || name.contains(char::is_control) {
            return Err("the name must have 1 to 64 bytes and no control character");
        }
        Ok(Self {
            name: name.into(),
            url: url.parse()?,
        })
    }
}

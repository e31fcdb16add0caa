//! Which pages may open a WebSocket, and the URLs by which operators name them and the relay.

use std::net::Ipv6Addr;

use http::{HeaderMap, HeaderValue, header};
use sheaf_proto::{Address, Transport, is_loopback};

use crate::error::Error;

const ANY: &str = "*";

/// The origins that are allowed, or `None` for all.
pub(super) struct Origins(Option<Vec<Origin>>);

/// A URL's scheme, host and port, in lower case.
#[derive(Debug, PartialEq, Eq)]
struct Origin {
    scheme: String,
    host: String,
    /// Absent only for a scheme that has no usual port, such as an app's own.
    port: Option<u16>,
}

impl Origins {
    /// Those that were `typed`, and the pages at the relay's own WebSocket `addresses`.
    pub(super) fn new(typed: &[String], addresses: &[String]) -> Result<Self, Error> {
        let mut origins = Vec::new();
        for text in typed.iter().chain(addresses).filter(|it| it.trim() != ANY) {
            origins.push(Origin::parse(text)?.0.canonical());
        }
        let any = typed.iter().any(|it| it.trim() == ANY);
        Ok(Self((!any).then_some(origins)))
    }

    /// The request's origin, if that is not allowed. Only browsers send one.
    pub(super) fn foreign<'a>(&self, headers: &'a HeaderMap) -> Option<&'a HeaderValue> {
        let allowed = self.0.as_ref()?;
        headers.get_all(header::ORIGIN).iter().find(|value| {
            let text = value.to_str().ok().filter(|it| it.contains("://"));
            let origin = text.and_then(|it| Origin::parse(it).ok());
            !origin.is_some_and(|(origin, _)| allowed.contains(&origin.canonical()))
        })
    }
}

/// Checks the setting `web.origins`.
pub(crate) fn check_origins(typed: &[String]) -> Result<(), Error> {
    Origins::new(typed, &[]).map(drop)
}

/// The address, as invites have it, of the relay whose page or WebSocket is at the URL `typed`.
pub(crate) fn websocket_address(typed: &str) -> Result<String, Error> {
    let (Origin { scheme, host, port }, path) = Origin::parse(typed)?;
    let transport = match &*scheme {
        "https" => Transport::Wss,
        "http" => Transport::Ws,
        _ => return Err(bad(typed, "starts with none of wss, ws, https and http")),
    };
    if !matches!(path.trim_end_matches('/'), "" | sheaf_proto::WEBSOCKET_PATH) {
        let why = "has a path, but a relay's WebSocket is always at /sheaf";
        return Err(bad(typed, why));
    }
    let address = Address {
        transport,
        host: &host,
        port: port.unwrap_or_default(),
    };
    let address = address.to_string();
    if Address::parse(&address).is_err() {
        let why = "would send tokens in the clear; only localhost can do without https or wss";
        return Err(bad(typed, why));
    }
    Ok(address)
}

impl Origin {
    /// Reads a URL, an invite's address or a bare host, and gives what follows the port too. A
    /// WebSocket has the origin of the pages beside it.
    fn parse(typed: &str) -> Result<(Self, String), Error> {
        let text = typed.trim().to_ascii_lowercase();
        let marked = text.split_once(':');
        let marked = marked.filter(|(scheme, _)| matches!(*scheme, "ws" | "wss"));
        let (scheme, rest) = text.split_once("://").or(marked).unwrap_or(("", &text));
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if !authority.is_ascii() {
            return Err(bad(typed, "is not ASCII; write the host in its xn-- form"));
        }
        if authority.contains('*') {
            return Err(bad(typed, "has a wildcard; name each host"));
        }
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
            _ => (authority, None),
        };
        let malformed = || bad(typed, "is no URL such as https://chat.example.org");
        let probe = format!("wss:{host}:{}", port.unwrap_or("1"));
        let checked = Address::parse(&probe).map_err(|_| malformed())?;
        let in_scheme = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.');
        if text == "null" || !scheme.chars().all(in_scheme) {
            return Err(malformed());
        }
        let (scheme, usual_port) = match scheme {
            "" if is_loopback(host) => ("http", Some(80)),
            "http" | "ws" => ("http", Some(80)),
            "" | "https" | "wss" => ("https", Some(443)),
            other => (other, None),
        };
        let origin = Self {
            scheme: scheme.into(),
            host: match checked.server_name().parse::<Ipv6Addr>() {
                Ok(ip) => format!("[{ip}]"),
                Err(_) => host.into(),
            },
            port: port.map(|_| checked.port).or(usual_port),
        };
        Ok((origin, path.into()))
    }

    /// No other site can have the machine's own names, so each may stand for the others.
    fn canonical(mut self) -> Self {
        if matches!(&*self.host, "127.0.0.1" | "[::1]") {
            self.host = "localhost".into();
        }
        self
    }
}

fn bad(typed: &str, why: &str) -> Error {
    Error::Config(format!("{:?} {why}", typed.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(typed: &str, sent: &'static str) -> bool {
        let own = ["wss:own.example:443".into(), "ws:localhost:7480".into()];
        let headers = HeaderMap::from_iter([(header::ORIGIN, HeaderValue::from_static(sent))]);
        let origins = Origins::new(&[typed.into()], &own).unwrap();
        origins.foreign(&headers).is_none()
    }

    #[test]
    fn an_origin_is_allowed_however_it_was_typed() {
        for (typed, sent) in [
            ("https://app.example", "https://app.example"),
            (" HTTPS://App.Example:443/ ", "https://app.example"),
            ("app.example", "https://app.example"),
            ("app.example:8443", "https://app.example:8443"),
            ("https://app.example/chat/?a=b#c", "https://app.example"),
            ("http://app.example:80", "http://app.example"),
            ("localhost:5173", "http://localhost:5173"),
            ("http://localhost:5173/", "http://127.0.0.1:5173"),
            ("https://[2001:DB8:0::1]", "https://[2001:db8::1]"),
            ("capacitor://localhost", "capacitor://localhost"),
            ("*", "https://any.example"),
            ("app.example", "https://own.example"),
            ("app.example", "http://[::1]:7480"),
        ] {
            assert!(allows(typed, sent), "{typed} {sent}");
        }
    }

    #[test]
    fn every_other_origin_is_foreign() {
        for sent in [
            "http://app.example",
            "https://app.example:8443",
            "https://app.example.example",
            "https://sub.app.example",
            "https://app.example@other.example",
            "http://own.example",
            "http://localhost:7481",
            "app.example",
            "null",
            "",
        ] {
            assert!(!allows("app.example", sent), "{sent}");
        }
    }

    #[test]
    fn what_is_no_origin_says_why() {
        for (typed, why) in [
            ("*.example.org", "wildcard"),
            ("https://bücher.example", "xn--"),
            ("null", "is no URL"),
            ("", "is no URL"),
            ("https://", "is no URL"),
            ("https:/app.example", "is no URL"),
            ("app.example:http", "is no URL"),
            ("app.example other.example", "is no URL"),
        ] {
            let error = check_origins(&[typed.into()]).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }

    #[test]
    fn a_websocket_address_may_be_typed_as_a_url() {
        for (typed, address) in [
            ("wss:chat.example:443", "wss:chat.example:443"),
            ("wss://Chat.Example/sheaf", "wss:chat.example:443"),
            ("https://chat.example:8443/", "wss:chat.example:8443"),
            ("chat.example", "wss:chat.example:443"),
            ("localhost:7480", "ws:localhost:7480"),
            ("ws:[::1]:7480", "ws:[::1]:7480"),
        ] {
            assert_eq!(websocket_address(typed).unwrap(), address);
        }
        for (typed, why) in [
            ("http://chat.example", "in the clear"),
            ("https://chat.example/relay", "has a path"),
            ("ftp://chat.example", "starts with none"),
        ] {
            let error = websocket_address(typed).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }
}

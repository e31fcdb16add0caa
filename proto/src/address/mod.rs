//! Where a relay is, as invites and links name it.

#[cfg(feature = "connect")]
mod connect;

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
};

/// The path at which a relay takes WebSockets.
pub const WEBSOCKET_PATH: &str = "/sheaf";
/// The subprotocol whose binary messages are a byte stream that carries HTTP/2.
pub const WEBSOCKET_PROTOCOL: &str = "sheaf.v1";

/// A checked address: `HOST:PORT`, `wss:HOST:PORT` or `ws:HOST:PORT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// What carries the calls.
    pub transport: Transport,
    /// A name or an IP address. An IPv6 address is in brackets.
    pub host: &'a str,
    /// Never 0.
    pub port: u16,
}

/// What carries the calls to an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// TLS that the relay itself ends.
    Direct,
    /// A WebSocket inside the TLS of a web server.
    Wss,
    /// A WebSocket in the clear, which never leaves the machine.
    Ws,
}

/// Why a text is no [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressError {
    /// It has none of the three forms.
    Malformed,
    /// It is `ws:` to another machine.
    Unencrypted,
}

/// The URL of the WebSocket at `address`, or `None` if that is direct or no address.
pub fn websocket_url(address: &str) -> Option<String> {
    Address::parse(address).ok()?.websocket_url()
}

/// Whether a URL's host is `localhost` or a loopback address.
pub fn is_loopback(host: &str) -> bool {
    let literal = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || literal.is_ok_and(|ip| ip.is_loopback())
}

impl<'a> Address<'a> {
    /// Reads an address as an invite has it.
    pub fn parse(text: &'a str) -> Result<Self, AddressError> {
        let (rest, port) = text.rsplit_once(':').ok_or(AddressError::Malformed)?;
        let (transport, host) = match rest.split_once(':') {
            Some(("wss", host)) => (Transport::Wss, host),
            Some(("ws", host)) => (Transport::Ws, host),
            _ => (Transport::Direct, rest),
        };
        let port = port.parse().ok().filter(|&port| port != 0 && is_host(host));
        let port = port.ok_or(AddressError::Malformed)?;
        if transport == Transport::Ws && !is_loopback(host) {
            return Err(AddressError::Unencrypted);
        }
        Ok(Self {
            transport,
            host,
            port,
        })
    }

    /// The host as a certificate names it, which is without brackets.
    pub fn server_name(&self) -> &'a str {
        self.host.trim_matches(['[', ']'])
    }

    /// The URL of its WebSocket, unless it is direct.
    pub fn websocket_url(&self) -> Option<String> {
        let Self { host, port, .. } = self;
        let scheme = self.transport.scheme()?;
        Some(format!("{scheme}://{host}:{port}{WEBSOCKET_PATH}"))
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scheme) = self.transport.scheme() {
            write!(f, "{scheme}:")?;
        }
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Transport {
    fn scheme(self) -> Option<&'static str> {
        match self {
            Self::Direct => None,
            Self::Wss => Some("wss"),
            Self::Ws => Some("ws"),
        }
    }
}

fn is_host(host: &str) -> bool {
    match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(literal) => literal.parse::<Ipv6Addr>().is_ok(),
        None => {
            let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
            !host.is_empty() && host.chars().all(plain)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_websocket_address_has_a_url() {
        for (address, url) in [
            ("wss:a.example:443", Some("wss://a.example:443/sheaf")),
            ("wss:[2001:db8::1]:1", Some("wss://[2001:db8::1]:1/sheaf")),
            ("ws:LocalHost:80", Some("ws://LocalHost:80/sheaf")),
            ("ws:127.9.9.9:80", Some("ws://127.9.9.9:80/sheaf")),
            ("ws:[::1]:80", Some("ws://[::1]:80/sheaf")),
            ("a.example:7443", None),
            ("[::1]:7443", None),
            // Hosts that happen to have these names.
            ("ws:7443", None),
            ("wss:7443", None),
        ] {
            assert_eq!(Address::parse(address).unwrap().to_string(), address);
            assert_eq!(websocket_url(address).as_deref(), url);
        }
    }

    #[test]
    fn a_websocket_in_the_clear_stays_on_the_machine() {
        for host in [
            "a.example",
            "localhost.example",
            "127.0.0.1.example",
            "0.0.0.0",
            "[::]",
            "192.0.2.1",
        ] {
            let address = format!("ws:{host}:80");
            assert_eq!(Address::parse(&address), Err(AddressError::Unencrypted));
            assert_eq!(websocket_url(&address), None);
        }
    }

    #[test]
    fn anything_else_is_no_address() {
        for text in [
            "wss:a",
            "wss::1",
            "wss:a:0",
            "wss://a:1",
            "http:a:1",
            "ws:::1:1",
        ] {
            assert_eq!(Address::parse(text), Err(AddressError::Malformed));
        }
    }
}

//! Who is behind a proxy that the operator trusts: the PROXY protocol, and `X-Forwarded-For`.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use http::HeaderMap;
use ipnet::IpNet;
use proxy_header::{ParseConfig, ProxyHeader};
use tokio::{io::AsyncReadExt, net::TcpStream};

use super::listener::Failed;
use crate::error::Error;

/// The addresses of some proxies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proxies(Arc<[IpNet]>);

/// Version 2 may carry more than addresses, such as a cloud's name for the endpoint.
const HEADER_BYTES: usize = 4 << 10;

impl Proxies {
    /// Each item is an IP address or a network.
    pub(crate) fn parse(items: &[String]) -> Result<Self, Error> {
        let network = |item: &String| {
            let one = |_| item.parse().map(|it: IpAddr| it.to_canonical().into());
            item.parse().or_else(one).map_err(|_| {
                Error::Config(format!(
                    "{item:?} is neither an IP address without a port nor a network such as 10.0.0.0/24"
                ))
            })
        };
        let networks = items.iter().map(network).collect::<Result<_, _>>();
        networks.map(Self)
    }

    pub(super) fn has(&self, address: IpAddr) -> bool {
        self.0.iter().any(|it| it.contains(&address.to_canonical()))
    }

    /// Who makes a request. Each proxy puts its own peer last, after whatever that peer has claimed,
    /// so the list is read backwards for as long as it names proxies.
    pub(super) fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
        let parse = |hop: &[u8]| {
            let hop = str::from_utf8(hop).ok()?.trim();
            let with_port = |_| hop.parse().map(|it: SocketAddr| it.ip());
            hop.parse().or_else(with_port).ok()
        };
        let mut client = peer;
        while self.has(client)
            && let Some(hop) = hops.next().and_then(parse)
        {
            client = hop;
        }
        client
    }
}

/// Takes the PROXY header off a connection, and nothing after it. It gives the client, unless the
/// balancer speaks for itself, as in a health check.
pub(super) async fn read_header(socket: &mut TcpStream) -> Result<Option<IpAddr>, Failed> {
    let (mut header, mut piece) = (Vec::new(), [0; 256]);
    while header.len() < HEADER_BYTES {
        let (taken, seen) = (header.len(), socket.peek(&mut piece).await?);
        if seen == 0 {
            return Err("the connection ended before its PROXY header".into());
        }
        header.extend(&piece[..seen]);
        match ProxyHeader::parse(&header, ParseConfig::default()) {
            Ok((header, length)) => {
                socket.read_exact(&mut piece[..length - taken]).await?;
                return Ok(header.proxied_address().map(|it| it.source.ip()));
            }
            Err(proxy_header::Error::BufferTooShort) => {
                socket.read_exact(&mut piece[..seen]).await?;
            }
            Err(_) => break,
        }
    }
    Err(Box::new(BadHeader))
}

#[derive(Debug, thiserror::Error)]
#[error("a balancer's connection does not begin with a PROXY header of at most 4 KiB")]
pub(super) struct BadHeader;

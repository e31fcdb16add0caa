//! What invites say.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use sheaf_crypto::Secret;
use sheaf_proto::{Address, Hash, Invite, Transport, websocket_url};

use crate::{
    config::Config,
    core::credentials::{InviteKey, Terms},
    error::Error,
    net::web::origins::websocket_address,
};

/// Seconds for which an invite lasts, unless the operator gives it another time.
pub(crate) const INVITE_LIFETIME: u64 = 30 * 24 * 60 * 60;

/// How devices find the relay and know it.
#[derive(Clone)]
pub(crate) struct Advertised {
    pub(crate) addresses: Vec<String>,
    /// Absent if the relay has a certificate of the operator's, or no direct address.
    pub(crate) authority: Option<Hash>,
}

impl Advertised {
    pub(crate) fn invite(&self, token: Vec<u8>) -> Result<Invite, Error> {
        Invite::new(self.addresses.clone(), token, self.authority)
            .map_err(|why| Error::Config(why.to_string()))
    }
}

/// Makes invites, which needs no store.
pub(crate) struct Inviter {
    pub(crate) key: InviteKey,
    pub(crate) advertised: Advertised,
}

impl Inviter {
    pub(crate) fn invite(&self, uses: u32, expires: Option<u64>) -> Result<Invite, Error> {
        if uses == 0 {
            return Err(Error::Config("an invite needs at least 1 use".into()));
        }
        let terms = Terms {
            id: rand::random(),
            uses,
            expires,
            ..Terms::default()
        };
        self.advertised.invite(self.key.token_for(&terms))
    }
}

/// The addresses that invites name, by kind.
pub(crate) struct Addresses {
    pub(crate) direct: Vec<String>,
    pub(crate) websocket: Vec<String>,
}

impl Addresses {
    /// `direct` and `web` are where the listeners are bound.
    pub(crate) fn new(
        config: &Config,
        direct: SocketAddr,
        web: Option<SocketAddr>,
    ) -> Result<Self, Error> {
        let websocket = match web {
            Some(bound) => websockets(&config.web.advertise, bound)?,
            None => Vec::new(),
        };
        // Native devices use no WebSocket while they have a direct address, even one that is
        // out of their reach.
        let is_proxied =
            |it: &String| Address::parse(it).is_ok_and(|it| it.transport == Transport::Wss);
        let hidden = config.advertise.is_empty() && direct.ip().is_loopback();
        let usual = hidden && websocket.iter().any(is_proxied);
        let only_web = web.is_some() && config.web.only.unwrap_or(usual);
        let direct = match (only_web, &config.advertise[..]) {
            (true, []) => Vec::new(),
            (true, _) => {
                let problem = "with web.only, invites name no direct address; leave out advertise";
                return Err(Error::Config(problem.into()));
            }
            (false, []) => reachable_at(direct),
            (false, given) => given.to_vec(),
        };
        let addresses = Self { direct, websocket };
        check_addresses(&addresses.all())?;
        Ok(addresses)
    }

    pub(crate) fn all(&self) -> Vec<String> {
        [&self.direct[..], &self.websocket].concat()
    }
}

/// Checks the setting `advertise`.
pub(crate) fn check_direct(addresses: &[String]) -> Result<(), Error> {
    let is_web = |it: &&String| it.contains("://") || websocket_url(it).is_some();
    if let Some(address) = addresses.iter().find(is_web) {
        return Err(Error::Config(format!(
            "{address:?} is not HOST:PORT; the address of a WebSocket goes in web.advertise"
        )));
    }
    check_addresses(addresses)
}

/// Checks that devices can read an invite that names these addresses.
fn check_addresses(addresses: &[String]) -> Result<(), Error> {
    let inviter = Inviter {
        key: InviteKey(Secret::zero()),
        advertised: Advertised {
            addresses: addresses.to_vec(),
            authority: Some(Hash::default()),
        },
    };
    let parsed = inviter
        .invite(1, Some(u64::MAX))?
        .to_string()
        .parse::<Invite>();
    parsed
        .map(drop)
        .map_err(|why| Error::Config(format!("too many addresses: {why}")))
}

fn websockets(typed: &[String], bound: SocketAddr) -> Result<Vec<String>, Error> {
    if !typed.is_empty() {
        return typed.iter().map(|it| websocket_address(it)).collect();
    }
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::LOCALHOST) | IpAddr::V6(Ipv6Addr::LOCALHOST) => {
            Ok(vec![format!("ws:localhost:{}", bound.port())])
        }
        ip if ip.is_loopback() => Ok(vec![format!("ws:{bound}")]),
        _ => Err(Error::Config(format!(
            "web.listen is {bound}, which is not on loopback, so invites have no WebSocket to name; \
             set web.advertise to the URL of the proxy that ends TLS, such as https://chat.example.org"
        ))),
    }
}

/// The direct addresses that invites name if `advertise` is not set.
fn reachable_at(bound: SocketAddr) -> Vec<String> {
    let loopback: IpAddr = match bound.ip() {
        ip if !ip.is_unspecified() => return vec![SocketAddr::new(ip, bound.port()).to_string()],
        IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    let by_name = format!(
        "{}:{}",
        rustix::system::uname().nodename().to_string_lossy(),
        bound.port()
    );
    let mut addresses = vec![by_name, SocketAddr::new(loopback, bound.port()).to_string()];
    addresses.retain(|address| check_addresses(std::slice::from_ref(address)).is_ok());
    tracing::warn!(
        "{bound} is no address to connect to, so invites name {}; \
         give the one that devices can reach with --advertise HOST:PORT",
        addresses.join(" and ")
    );
    addresses
}

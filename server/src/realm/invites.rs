//! What invites say.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use sheaf_crypto::Secret;
use sheaf_proto::{Hash, Invite};

use crate::{core::credentials::InviteKey, error::Error};

/// How devices find the relay and know it.
#[derive(Clone)]
pub(crate) struct Advertised {
    pub(crate) addresses: Vec<String>,
    /// Absent if the relay has a certificate of the operator's.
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
    pub(crate) fn invite(&self, uses: u32) -> Result<Invite, Error> {
        if uses == 0 {
            return Err(Error::Config("an invite needs at least 1 use".into()));
        }
        self.advertised.invite(self.key.token(rand::random(), uses))
    }
}

/// Checks that devices can read an invite that names these addresses.
pub(crate) fn check_addresses(addresses: &[String]) -> Result<(), Error> {
    let inviter = Inviter {
        key: InviteKey(Secret::zero()),
        advertised: Advertised {
            addresses: addresses.to_vec(),
            authority: Some(Hash::default()),
        },
    };
    let parsed = inviter.invite(1)?.to_string().parse::<Invite>();
    parsed
        .map(drop)
        .map_err(|why| Error::Config(format!("too many addresses: {why}")))
}

/// The addresses that invites name if `advertise` is not set.
pub(crate) fn reachable_at(bound: SocketAddr) -> Vec<String> {
    let loopback: IpAddr = match bound.ip() {
        ip if !ip.is_unspecified() => return vec![SocketAddr::new(ip, bound.port()).to_string()],
        IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(_) => std::net::Ipv6Addr::LOCALHOST.into(),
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

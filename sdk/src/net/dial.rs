//! Choosing among the invite's addresses: any relay behind one of them will do.

use std::{sync::Arc, vec};

use parking_lot::Mutex;
use rand::seq::SliceRandom;
use sheaf_core::{Error, Rng};
use sheaf_proto::{Invite, Realm, Reason, VERSION, websocket_url, wire};

use super::{
    channel::{Channel, Meter, Timing},
    rpc::{Credentials, Failure, Following, Rpc},
};
use crate::{Options, Traffic, options::World};

/// Makes connections to a realm's relays, and counts their bytes.
pub(crate) struct Dialer {
    pub(crate) invite: Invite,
    /// In the order of trying: at first a random one, so that devices spread over the relays, and
    /// over the rest when one fails. An address that has failed goes last.
    addresses: Mutex<Vec<String>>,
    timing: Timing,
    world: World,
    meter: Arc<Meter>,
}

/// One round of the addresses.
pub(crate) struct Dial<'a> {
    dialer: &'a Dialer,
    untried: vec::IntoIter<String>,
    /// The address of the latest connection.
    address: String,
    failures: Vec<String>,
}

impl Dialer {
    pub(crate) fn new(options: &Options, invite: Invite) -> Self {
        let mut addresses = usable_addresses(&invite);
        match options.world.channel {
            // It stands for all addresses.
            Some(_) => addresses.truncate(1),
            None => addresses.shuffle(&mut (options.world.rng)()),
        }
        Self {
            invite,
            addresses: Mutex::new(addresses),
            timing: options.timing,
            world: options.world.clone(),
            meter: Arc::default(),
        }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.meter.read()
    }

    pub(crate) fn rng(&self) -> Rng {
        (self.world.rng)()
    }

    pub(crate) fn inline(&self) -> bool {
        self.world.inline
    }

    pub(crate) fn link_extensions(&self) -> u32 {
        self.world.link_extensions
    }

    /// Opens the stream of deliveries, at the first relay that can serve the device. With the `token`
    /// of an earlier login that takes one round trip.
    pub(crate) async fn follow(
        &self,
        me: Credentials<'_>,
        token: Option<Vec<u8>>,
        first: wire::FollowRequest,
    ) -> Result<(Rpc, Following), Error> {
        let mut dial = self.dial();
        loop {
            let mut rpc = dial.next().await?;
            let opened = async {
                if let Some(token) = &token {
                    rpc.set_token(token);
                    match rpc.follow(first.clone()).await {
                        Err(Failure::Refused(it))
                            if matches!(
                                it.reason,
                                Reason::Login | Reason::UnknownDevice | Reason::Revoked
                            ) => {}
                        other => return other,
                    }
                }
                rpc.log_in(me, self.invite.token()).await?;
                match rpc.follow(first.clone()).await {
                    // A relay that restarts forgets its tokens, even one that it has just given.
                    Err(failure) if failure.wants_login() => {
                        rpc.log_in(me, self.invite.token()).await?
                    }
                    other => return other,
                }
                rpc.follow(first.clone()).await
            };
            match opened.await {
                Ok(following) => return Ok((rpc, following)),
                Err(failure) => dial.pass_over(failure)?,
            }
        }
    }

    pub(crate) fn dial(&self) -> Dial<'_> {
        let addresses = self.addresses.lock();
        Dial {
            dialer: self,
            untried: addresses.clone().into_iter(),
            address: String::new(),
            failures: Vec::new(),
        }
    }

    #[cfg(not(target_family = "wasm"))]
    async fn connect(&self, address: &str) -> Result<Channel, String> {
        let (authority, meter) = (self.invite.authority().copied(), self.meter.clone());
        let (roots, handshake) = (&self.world.roots, self.world.handshake.clone());
        super::tls::connect(address, authority, roots, handshake, self.timing, meter).await
    }

    #[cfg(target_family = "wasm")]
    async fn connect(&self, address: &str) -> Result<Channel, String> {
        super::browser::connect(address, self.timing, self.meter.clone()).await
    }

    #[cfg(feature = "testing")]
    pub(crate) async fn channel(&self) -> Result<Channel, Error> {
        self.dial().channel().await
    }
}

/// A browser can use only WebSockets. A native device uses them only if there is no direct address,
/// so that blocking the relay's own port cannot move it to weaker TLS.
fn usable_addresses(invite: &Invite) -> Vec<String> {
    let suits = |it: &String| websocket_url(it).is_some() == cfg!(target_family = "wasm");
    let (suitable, others): (Vec<_>, _) = invite.addresses().iter().cloned().partition(suits);
    if suitable.is_empty() {
        others
    } else {
        suitable
    }
}

impl Dial<'_> {
    /// A connection to the next address that takes one.
    pub(crate) async fn next(&mut self) -> Result<Rpc, Error> {
        let (channel, dialer) = (self.channel().await?, self.dialer);
        let meter = dialer.world.channel.is_none().then(|| dialer.meter.clone());
        Ok(Rpc::new(channel, dialer.timing.timeout, meter))
    }

    /// A connection to the next relay that says which realm it serves, and what it can do.
    pub(crate) async fn greet(&mut self) -> Result<(Rpc, Realm), Error> {
        let (mut link, realm) = loop {
            let link = self.next().await?;
            match link.clone().get_realm(wire::GetRealmRequest {}).await {
                Ok(realm) => break (link, realm),
                Err(failure) => self.pass_over(failure)?,
            }
        };
        if realm.version != VERSION {
            let version = realm.version;
            return Err(Error::Incompatible(format!(
                "the relay speaks version {version} of the protocol, and this release version \
             {VERSION}; upgrade Sheaf"
            )));
        }
        if realm.name.len() > 255 || realm.name.chars().any(char::is_control) {
            return Err(Error::Relay(
                "the realm's name is too long or not printable".into(),
            ));
        }
        link.relay.features = realm.features;
        let unknown = |error| Error::Incompatible(format!("cannot use the realm: {error}"));
        Ok((
            link,
            Realm::new(&realm.name, &realm.suite).map_err(unknown)?,
        ))
    }

    /// Takes the failure of a connection's first calls. A relay that is full or cannot serve is
    /// passed over, whereas any other refusal would be the same at all.
    pub(crate) fn pass_over(&mut self, failure: Failure) -> Result<(), Error> {
        let (more, failed) = (self.untried.len() > 0, !self.failures.is_empty());
        match failure {
            Failure::Lost(cause) if more || failed => self.note(&cause),
            Failure::Refused(refusal) if more && refusal.reason == Reason::Busy => {
                self.note("it is busy");
            }
            failure => return Err(failure.into()),
        }
        Ok(())
    }

    async fn channel(&mut self) -> Result<Channel, Error> {
        while let Some(address) = self.untried.next() {
            if let Some(channel) = &self.dialer.world.channel {
                return Ok(channel());
            }
            self.address = address;
            match self.dialer.connect(&self.address).await {
                Ok(channel) => return Ok(channel),
                Err(cause) => self.note(&cause),
            }
        }
        Err(Error::Offline(self.failures.join("; ")))
    }

    fn note(&mut self, cause: &str) {
        self.failures.push(format!("{}: {cause}", self.address));
        let mut addresses = self.dialer.addresses.lock();
        addresses.sort_by_key(|address| *address == self.address);
    }
}

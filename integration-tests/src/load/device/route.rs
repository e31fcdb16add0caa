//! A way to the run's relay through a delaying proxy, and how round trips are counted on it.

use std::time::Duration;

use anyhow::{Context, Result};
use sheaf_load::delay::DelayingProxy;
use sheaf_proto::Invite;

use crate::load::{report::Figure, run::Run};

pub(super) struct Route {
    pub(super) proxy: DelayingProxy,
    /// A device that registers with this invite always connects through the proxy.
    pub(super) invite: String,
    round_trip: Duration,
}

impl Route {
    pub(super) async fn new(run: &Run<'_>, round_trip: Duration) -> Result<Self> {
        let direct: Invite = run.relay.invite().parse()?;
        let relay = direct.addresses().first();
        let relay = relay.context("the relay has no address")?.parse()?;
        let proxy = DelayingProxy::start(relay, round_trip).await;
        let proxy = proxy.context("cannot start a proxy")?;
        let (token, authority) = (direct.token().to_vec(), direct.authority().copied());
        let invite = Invite::new(vec![proxy.address().to_string()], token, authority)?;
        Ok(Self {
            proxy,
            invite: invite.to_string(),
            round_trip,
        })
    }

    /// A time as the nearest whole number of round trips. So the time that the device and the relay
    /// take to compute and write counts too, once it reaches half a round trip.
    pub(super) fn round_trips(&self, name: &'static str, time: Duration) -> Figure {
        Figure::count(name, time.div_duration_f64(self.round_trip))
    }
}

//! Tells the operator's push service that an offline device has mail.
//!
//! Delivery only leaves a note in memory. One task turns pending into pushes, and another keeps
//! [`Presence`](crate::storage::Presence) in the store, by which relays agree on who is offline and
//! on which of them pushes.

mod presence;
mod schedule;
mod tokens;
mod webhook;

use std::sync::Arc;

pub(crate) use webhook::{Webhook, parse_url};

use crate::core::Core;

impl Core {
    /// Call it before any call is served. `interval` is the least number of seconds between two
    /// pushes for a device that stays away.
    pub(crate) fn start_pushing(self: &Arc<Self>, webhook: Webhook, interval: u32) {
        self.push.state();
        self.tasks.background(presence::keep(self.clone()));
        self.tasks
            .background(schedule::run(self.clone(), webhook, interval.into()));
    }
}

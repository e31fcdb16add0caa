//! Tells the operator's push service that an offline device has new messages.
//!
//! A write only leaves a note in memory. One task turns the notes into pushes (`schedule`). Another
//! keeps [`Presence`](crate::storage::Presence) in the store (`presence`), by which relays agree on
//! who is offline and on which of them pushes. A third finds the notes that were lost with a relay
//! that stopped (`recovery`).

mod delivery;
mod format;
mod presence;
mod recovery;
mod schedule;
mod tokens;
mod webhook;

use std::sync::Arc;

pub(crate) use webhook::{Webhook, parse_url};

use crate::core::Core;

impl Core {
    /// Starts the push tasks, before any call is served. `interval` is the least number of seconds
    /// between two pushes for a device that stays offline.
    pub(crate) fn start_pushing(self: &Arc<Self>, webhook: Webhook, interval: u32) {
        self.push.state();
        self.tasks.background(presence::keep(self.clone()));
        self.tasks
            .background(recovery::run(self.clone(), interval.into()));
        self.tasks
            .background(schedule::run(self.clone(), webhook, interval.into()));
    }
}

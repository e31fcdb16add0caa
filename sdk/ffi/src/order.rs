//! Numbers the calls that change a group, as "Order" in `daemon.proto` asks of every client.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use sheaf_sdk::GroupId;
use tokio_util::sync::CancellationToken;

/// A call waits here while this many before it are unanswered, since all that wait in the API are
/// woken whenever one starts.
const CALLS: usize = 256;

/// The unanswered calls of one device.
#[derive(Default)]
pub(crate) struct Queues(Mutex<Unanswered>);

#[derive(Default)]
struct Unanswered {
    /// Each token is cancelled when its call leaves.
    calls: BTreeMap<(GroupId, u64), CancellationToken>,
    last: u64,
}

/// A call's place among those to its group. Dropping it says that no further attempt will be made.
pub(crate) struct Place {
    queues: Arc<Queues>,
    group: GroupId,
    number: u64,
}

impl Queues {
    pub(crate) fn enter(self: &Arc<Self>, group: GroupId) -> Place {
        let mut unanswered = self.0.lock();
        unanswered.last += 1;
        let number = unanswered.last;
        let left = CancellationToken::new();
        unanswered.calls.insert((group, number), left);
        Place {
            queues: self.clone(),
            group,
            number,
        }
    }
}

impl Place {
    /// Waits until there is room to make the call.
    pub(crate) async fn admitted(&self) {
        if let Some((_, left)) = self.ahead(CALLS) {
            left.cancelled().await;
        }
    }

    /// The value of `sheaf-order` for an attempt that is made now.
    pub(crate) fn position(&self) -> String {
        let after = self.ahead(1).map_or(0, |(number, _)| number);
        format!("{} {} {after}", self.group, self.number)
    }

    /// The unanswered call that is this many places further on.
    fn ahead(&self, places: usize) -> Option<(u64, CancellationToken)> {
        let calls = &self.queues.0.lock().calls;
        let mut earlier = calls.range((self.group, 0)..(self.group, self.number));
        let ((_, number), left) = earlier.nth_back(places - 1)?;
        Some((*number, left.clone()))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let left = self
            .queues
            .0
            .lock()
            .calls
            .remove(&(self.group, self.number));
        left.iter().for_each(CancellationToken::cancel);
    }
}

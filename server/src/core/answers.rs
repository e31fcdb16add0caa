//! The memory that large answers take, from before they are read until they have been sent.

use std::{sync::Arc, time::Duration};

use sheaf_proto::{AccountId, Certificate, DeviceId, Refusal};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tonic::Response;

use crate::support::throttle::{Exceeded, Quota, Share};

const DEVICE_BYTES: usize = 16 << 20;
/// It is more than a device's, so that one stalled device leaves room for the account's others.
const ACCOUNT_BYTES: usize = 2 * DEVICE_BYTES;
const TOTAL_BYTES: usize = 1 << 30;
/// Even an empty answer has an encoder's buffer and a stream.
const LEAST_BYTES: usize = 16 << 10;
/// How long an answer may take to be sent, and how long while others are refused for want of room.
const SEND_TIMEOUT: Duration = Duration::from_secs(300);
const CROWDED_SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// The answers that are being made, or that wait for their callers to read them.
pub(crate) struct Answers {
    devices: Quota<DeviceId>,
    accounts: Quota<AccountId>,
    /// It is notified whenever a call is refused because all accounts together have no room.
    crowded: Notify,
}

/// Room for one answer, which is given back on drop.
pub(crate) struct Reservation {
    device: Share<DeviceId>,
    account: Share<AccountId>,
}

impl Answers {
    pub(crate) fn new() -> Self {
        Self {
            // The accounts' quota keeps the total.
            devices: Quota::new(DEVICE_BYTES, usize::MAX),
            accounts: Quota::new(ACCOUNT_BYTES, TOTAL_BYTES),
            crowded: Notify::new(),
        }
    }

    /// Takes room for an answer of at most `bytes`.
    pub(crate) fn reserve(
        &self,
        caller: &Certificate,
        bytes: usize,
    ) -> Result<Reservation, Refusal> {
        let device = self.devices.take(caller.device(), bytes);
        let device = device.map_err(|_| busy(DEVICE_BYTES, "one device"))?;
        let account = self.accounts.take(caller.account(), bytes);
        let account = account.map_err(|exceeded| match exceeded {
            Exceeded::Each => busy(ACCOUNT_BYTES, "one account"),
            Exceeded::Total => {
                self.crowded.notify_waiters();
                busy(TOTAL_BYTES, "all accounts")
            }
        })?;
        Ok(Reservation { device, account })
    }

    /// Returns once an answer that is finished now has waited too long for its caller.
    pub(crate) async fn overdue(&self) {
        sleep(CROWDED_SEND_TIMEOUT).await;
        // Either way its time is up.
        let _ = timeout(SEND_TIMEOUT - CROWDED_SEND_TIMEOUT, self.crowded.notified()).await;
    }
}

impl Reservation {
    /// Gives back what `message` does not need. The rest goes with the response as an
    /// `Arc<Reservation>` extension, which the listener ties to the encoded bytes.
    pub(crate) fn fill<T: prost::Message>(mut self, message: T) -> Response<T> {
        let bytes = message.encoded_len().max(LEAST_BYTES);
        self.device.shrink_to(bytes);
        self.account.shrink_to(bytes);
        let mut response = Response::new(message);
        response.extensions_mut().insert(Arc::new(self));
        response
    }
}

fn busy(limit: usize, whose: &str) -> Refusal {
    let message = format!(
        "at most {} MiB of answers to {whose} can wait to be sent",
        limit >> 20
    );
    Refusal::busy(message, Duration::from_millis(200))
}

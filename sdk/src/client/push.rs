//! The device's push token, and catching up after a push.

use std::time::Duration;

use sheaf_proto::{limits, wire};

use sheaf_core::{Device, Error, Notifications, check_limit};

use super::handle::Client;
use crate::runtime::{Instant, timeout};

impl Client {
    /// Sets or clears what the relay gives its operator's push service when this device is offline
    /// and has mail: 1 to 2,048 bytes with no control character. It needs the relay.
    ///
    /// Only the relay keeps it, so call this at every start.
    pub async fn set_push_token(&self, token: Option<&str>) -> Result<(), Error> {
        if let Some(token) = token {
            check_limit(
                token.len(),
                limits::PUSH_TOKEN_BYTES,
                "bytes in a push token",
            )?;
            if token.is_empty() || token.contains(char::is_control) {
                return Err(Error::Invalid(
                    "the push token is empty or has a control character".into(),
                ));
            }
        }
        let request = wire::SetPushTokenRequest {
            token: token.map(Into::into),
        };
        self.shared
            .call(|it| it.set_push_token(request.clone()))
            .await??;
        // A relay records that a device with a token is online when its stream begins.
        self.shared.reconnect().await
    }

    /// Does what [`Self::sync`] does for at most `time`, and gives up to `limit` notifications that no
    /// earlier call on this home has given: at most 1,000, and about 1 MiB of them.
    ///
    /// Without the relay it gives what had arrived. The home keeps its place under the
    /// [reader](Self::reader) `catch-up`.
    pub async fn catch_up(&self, time: Duration, limit: usize) -> Result<Notifications, Error> {
        Device::check_notification_limit(limit)?;
        let start = Instant::now();
        let late = || Error::Offline(format!("catching up takes longer than {time:?}"));
        let behind = timeout(time, self.sync())
            .await
            .map_or_else(|_| Some(late()), Result::err);
        loop {
            let taking = self.shared.write(move |it| it.take_notifications(limit));
            let mut taken = taking.await?;
            // Each turn looks at only so many events, and all of them may have been read.
            if !taken.items.is_empty() || !taken.more || start.elapsed() >= time {
                taken.behind = behind;
                return Ok(taken);
            }
        }
    }
}

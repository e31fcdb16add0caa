//! The device's push token.

use sheaf_proto::{limits, wire};

use sheaf_core::{Error, check_limit};

use super::handle::Client;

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
}

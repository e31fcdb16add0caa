//! The settings of push.

use http::Uri;

use super::webhook::Webhook;
use crate::{Error, core::credentials::SharedSecret};

#[derive(Clone, Default)]
pub(crate) struct PushConfig {
    pub(crate) url: Option<Uri>,
    pub(crate) secret: Option<SharedSecret>,
    pub(crate) interval_seconds: Option<u32>,
}

const INTERVAL_SECONDS: u32 = 60;

impl PushConfig {
    /// `None` if push is off.
    pub(crate) fn webhook(&self) -> Result<Option<Webhook>, Error> {
        let both = self.url.clone().zip(self.secret.as_ref());
        both.map(|(url, secret)| Webhook::new(url, secret))
            .transpose()
    }

    pub(crate) fn interval(&self) -> u64 {
        self.interval_seconds.unwrap_or(INTERVAL_SECONDS).into()
    }
}

/// Leaves out the URL, which may hold a secret.
impl std::fmt::Debug for PushConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PushConfig").finish_non_exhaustive()
    }
}

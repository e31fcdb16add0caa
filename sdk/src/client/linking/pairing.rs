//! What apps hold while a link is being made.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use futures_util::future::BoxFuture;
use sheaf_core::{DeviceId, Error, linking::unexpected};
use tokio::sync::oneshot;

/// An open invitation to one new device. It lasts 10 minutes; dropping it ends it sooner.
#[must_use = "dropping it withdraws the link"]
pub struct LinkOffer {
    link: String,
    rest: Rest<Pairing<DeviceId>>,
}

impl LinkOffer {
    pub(crate) fn new(
        link: String,
        rest: impl Future<Output = Result<Pairing<DeviceId>, Error>> + Send + 'static,
    ) -> Self {
        let rest = Rest::new(rest);
        Self { link, rest }
    }

    /// The text to give to [`Client::join_link`](crate::Client::join_link) on the new device.
    pub fn link(&self) -> &str {
        &self.link
    }

    /// Waits until a device has used the link.
    pub async fn joined(self) -> Result<Pairing<DeviceId>, Error> {
        self.rest.run().await
    }
}

/// One side of a link that waits for its user to compare the codes. Dropping it refuses the link.
#[must_use = "dropping it refuses the link"]
pub struct Pairing<T> {
    code: String,
    confirmation: oneshot::Sender<()>,
    rest: Rest<T>,
}

/// Ends once this side's user has confirmed.
pub(crate) type Confirmation = oneshot::Receiver<()>;

impl<T> Pairing<T> {
    /// `rest` must not succeed before its confirmation.
    pub(crate) fn new<F>(code: String, rest: impl FnOnce(Confirmation) -> F) -> Self
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let (confirmation, confirmed) = oneshot::channel();
        Self {
            code,
            confirmation,
            rest: Rest::new(rest(confirmed)),
        }
    }

    /// Eight digits, such as `1234 5678`. If the other device shows others, or none, somebody else
    /// has used the link.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// Ends if the other side refuses or goes away, so that a prompt can be taken down. Dropping
    /// the future loses nothing.
    pub async fn broken_off(&mut self) -> Error {
        let rest = self
            .rest
            .0
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        let error = rest.as_mut().await.err().unwrap_or_else(unexpected);
        let again = error.clone();
        *rest = Box::pin(async { Err(again) });
        error
    }

    /// Says that both devices show the same code, waits until the other side has said so too, and
    /// links them. The existing device gets the new one's id, and the new one its client.
    ///
    /// If this fails or is dropped, the new home stays unregistered, and the existing device revokes
    /// whatever it has certified. The error says so if that is not certain.
    pub async fn confirm(self) -> Result<T, Error> {
        // It fails only if the link has broken off, which the rest then says.
        let _ = self.confirmation.send(());
        self.rest.run().await
    }
}

/// The steps that are still to come. The mutex only makes it `Sync`.
struct Rest<T>(Mutex<BoxFuture<'static, Result<T, Error>>>);

impl<T> Rest<T> {
    fn new(rest: impl Future<Output = Result<T, Error>> + Send + 'static) -> Self {
        Self(Mutex::new(Box::pin(rest)))
    }

    fn run(self) -> BoxFuture<'static, Result<T, Error>> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Leaves out the link.
impl fmt::Debug for LinkOffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinkOffer").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Pairing<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairing").finish_non_exhaustive()
    }
}

//! The client's calls about its home as a whole.

use super::handle::Client;
use crate::ProtectedBy;

impl Client {
    /// What the home is locked with.
    pub fn protected_by(&self) -> ProtectedBy {
        *self.shared.protected_by.lock()
    }

    /// Deletes a home that no client has open. The relay is not told, so revoke the device first.
    ///
    /// `with_copies` deletes its entry in the system's keyring too, without which no copy opens.
    #[cfg(not(target_family = "wasm"))]
    pub async fn delete_home(
        options: impl Into<crate::Options>,
        with_copies: bool,
    ) -> Result<(), crate::Error> {
        let options = options.into();
        let inline = options.world.inline;
        let delete = move || options.home.delete(with_copies);
        crate::runtime::blocking(inline, delete).await
    }
}

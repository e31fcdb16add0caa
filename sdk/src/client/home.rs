//! The client's calls about its home as a whole.

use super::handle::Client;
use crate::ProtectedBy;

impl Client {
    /// What the home is locked with.
    pub fn protected_by(&self) -> ProtectedBy {
        *self.shared.protected_by.lock()
    }

    /// Deletes a home that no client has open, and its entry in the system's keyring, without which
    /// no copy of the home opens. The relay is not told, so revoke the device first.
    #[cfg(not(target_family = "wasm"))]
    pub async fn delete_home(options: impl Into<crate::Options>) -> Result<(), crate::Error> {
        let options = options.into();
        let inline = options.world.inline;
        let delete = move || options.home.delete(options.unlock().keyring);
        crate::runtime::blocking(inline, delete).await
    }
}

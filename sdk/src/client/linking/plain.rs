//! A link without extensions. With the feature `swoosh`, `swoosh.rs` is used.

use std::sync::Arc;

use sheaf_crypto::Secret;

use sheaf_core::{DeviceId, Error, group::Identity};

use super::tunnel::Tunnel;

/// This build offers no extension, so none has been agreed on.
pub(super) async fn run(
    tunnel: &mut Tunnel,
    _: (Arc<Identity>, Secret),
    _: Option<DeviceId>,
    _: bool,
) -> Result<(), Error> {
    debug_assert_eq!(tunnel.cipher.extensions, 0);
    Ok(())
}

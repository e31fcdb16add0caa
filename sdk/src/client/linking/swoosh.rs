//! **Experimental.** The one extension of a link: Swoosh. Without the feature, `plain.rs` is used.

use std::sync::Arc;

use sheaf_crypto::Secret;
use sheaf_proto::wire::link_message::Kind;
use sheaf_swoosh::Role;

use sheaf_core::{
    DeviceId, Error,
    group::Identity,
    linking::{swoosh::Half, unexpected},
};

use super::tunnel::Tunnel;
use crate::runtime::blocking;

/// Exchanges Swoosh keys if both sides have the feature. The existing device names the `new` one.
pub(super) async fn run(
    tunnel: &mut Tunnel,
    (me, seed): (Arc<Identity>, Secret),
    new: Option<DeviceId>,
    inline: bool,
) -> Result<(), Error> {
    if tunnel.cipher.extensions == 0 {
        tracing::warn!("the other device lacks Swoosh, so this link rests on X-Wing alone");
        return Ok(());
    }
    let role = new.map_or(Role::Right, |_| Role::Left);
    let half = blocking(inline, move || Ok(Half::new(me, &seed, role))).await?;
    let own = half.public(&tunnel.cipher);
    tunnel.send(Kind::SwooshKey(own)).await?;
    match tunnel.receive().await? {
        Kind::SwooshKey(peer) => half.mix(&mut tunnel.cipher, &peer, new),
        _ => Err(unexpected()),
    }
}

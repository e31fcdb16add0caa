//! Signals: checked like messages, passed to those who are connected, and never stored.

use sheaf_proto::{Certificate, GroupId, Refusal, Violation, limits, wire};

use super::{
    staging::check_own_leaf,
    state::{leaf_of, not_member, other_epoch},
};
use crate::core::{
    Core,
    failure::{Outcome, limit_text},
};

impl Core {
    pub(crate) async fn signal(
        &self,
        caller: &Certificate,
        request: wire::SendSignalRequest,
    ) -> Outcome<()> {
        let group = GroupId::from_slice(&request.group)?;
        let signal = request.signal.ok_or(Violation::Malformed("signal"))?;
        let bytes = signal.ciphertext.len();
        if bytes == 0 {
            return Err(Violation::Malformed("signal's ciphertext").into());
        }
        Violation::check_limit(bytes, limits::SIGNAL_BYTES, "bytes in a signal")?;
        let state = self.present_state(group).await?.ok_or_else(not_member)?;
        let own = leaf_of(&state, caller)?;
        if signal.epoch != state.epoch() {
            return Err(other_epoch());
        }
        check_own_leaf(own, signal.sender)?;
        let (limit, what) = (
            self.limits.signals_per_second,
            "signals a second per device and group",
        );
        let busy = |wait| Refusal::busy(limit_text(limit, what, "signals_per_second"), wait);
        self.groups
            .signals
            .take((group, caller.device()))
            .map_err(busy)?;
        if let Some(peers) = &self.peers {
            peers.signal(group, caller.device(), &signal);
        }
        self.hub.signal(&state, caller.device(), signal);
        Ok(())
    }
}

//! What the relay asks of a renewal beyond its validity, and what it stores of it.

use std::sync::Arc;

use prost::Message;
use sheaf_proto::{DeviceId, GroupId, PublicState, Reason, Refusal, Renewers, Slot, Violation};

use super::staging::{Accepted, Staging, state_change};
use crate::{
    core::{Core, failure::Outcome, queues::UnverifiedRenewal},
    storage::{Content, Entry, NewRenewal, RenewalCiphertext},
};

/// A renewal that is ready to be written.
pub(super) struct StagedRenewal {
    pub(super) rows: NewRenewal,
    /// The state after it.
    pub(super) state: PublicState,
    pub(super) sender: DeviceId,
    /// How much more the epoch's ciphertexts take with it.
    pub(super) added_bytes: u64,
}

impl Staging<'_> {
    pub(super) async fn check_renewal(
        &mut self,
        renewal: &Arc<UnverifiedRenewal>,
        bytes: usize,
    ) -> Outcome<(Accepted, StagedRenewal)> {
        let (core, header, sender) = (self.core, &renewal.header, renewal.caller.device());
        self.check_sender(
            &renewal.caller,
            (renewal.epoch, header.sender),
            renewal.seen,
        )
        .await?;
        self.check_renewals(renewal.renewals)?;
        core.check_uncontested(self.group)?;
        let before = core.renewed_state(self.group, self.head).await?;
        self.check_time(before.renewal_time(header))?;
        let node = Renewers::lowest_node(&core.realm, header.sender);
        // Nobody joins within an epoch, so a ciphertext is about as long as the one that it replaces,
        // or shorter.
        let setter = before
            .tree()
            .node(node)
            .and_then(|it| before.tree().leaf(it.setter()));
        let replaces = setter.is_some_and(|it| before.is_pending(it));

        let (place, checked) = (
            self.head.end.after_renewal(&core.realm, header),
            renewal.clone(),
        );
        let verify = move || {
            let renewed = before.verify_renewal(&checked.header)?;
            let ciphertext = RenewalCiphertext {
                seq: place.seq,
                routing: renewed.check_body(&checked.body)?,
                path: checked.body.ciphertext.clone(),
            };
            let rows = NewRenewal {
                id: (before.epoch() + 1, node),
                ciphertext,
                state: state_change(
                    Some(&before),
                    renewed.state(),
                    renewed.new_keys(&checked.body),
                ),
            };
            Ok::<_, Violation>((rows, renewed.state().clone()))
        };
        let (rows, state) = core.compute.run(verify).await??;
        self.slow_if_full(sender, bytes)?;

        // Its other parts take the rows of earlier renewals, or give theirs to later ones.
        let is_new =
            |slot| matches!(slot, Slot::Tree(at) if at.level() == 0 || at == node && !replaces);
        let accepted = Accepted {
            entry: Entry {
                place,
                content: Content::Renewal(header.clone()),
            },
            lasting: header.encoded_len() + rows.state.part_bytes(is_new),
            expiring: 0,
        };
        let added_bytes = if replaces {
            0
        } else {
            rows.ciphertext.encoded_len() as u64
        };
        Ok((
            accepted,
            StagedRenewal {
                rows,
                state,
                sender,
                added_bytes,
            },
        ))
    }
}

impl Core {
    /// Turns a renewal away while members that have lost a race are trying again.
    pub(super) fn check_uncontested(&self, group: GroupId) -> Outcome<()> {
        let Some(retry_after) = self.groups.fairness.contested_for(group) else {
            return Ok(());
        };
        let refusal = Refusal::new(Reason::Contested, "other members are waiting to commit");
        Err(Refusal {
            retry_after,
            ..refusal
        }
        .into())
    }
}

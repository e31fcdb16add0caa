//! What renewals in the log mean for this device. Apps are not told of them.

use sheaf_proto::wire;

use super::inbox::Rejection;
use crate::{device::state::Device, group::Author, membership::Membership};

impl Device {
    pub(super) fn take_renewals(
        &mut self,
        membership: &mut Membership,
        renewals: &[wire::Renewal],
    ) -> Result<(), Rejection> {
        let mut authors = Vec::with_capacity(renewals.len());
        for renewal in renewals {
            authors.push(membership.group.receive_renewal(renewal)?);
            membership.advance(membership.cursor().after_renewal(&self.me.realm, renewal));
            let (since, time) = (
                &mut membership.progress.pending_since,
                renewal.time.min(self.tx.now()),
            );
            *since = Some(since.map_or(time, |earlier| earlier.min(time)));
        }
        // This comes only once all have passed, since a rejected entry must have no effect.
        for author in authors {
            match author {
                Author::Other => {}
                Author::Me(_) => self.note_new_leaf(membership),
                Author::Duplicate => self.note_duplicate(membership)?,
            }
        }
        Ok(())
    }
}

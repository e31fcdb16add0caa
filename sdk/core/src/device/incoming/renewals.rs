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
        // All must pass before any has an effect, since the entry is rejected as a whole.
        let authors = renewals
            .iter()
            .map(|it| membership.group.receive_renewal(it));
        let authors: Vec<Author> = authors.collect::<Result<_, _>>()?;
        for (renewal, author) in renewals.iter().zip(authors) {
            membership.advance(membership.cursor().after_renewal(&self.me.realm, renewal));
            let time = (membership.public().renewal_time(renewal)).min(self.tx.now());
            let since = membership.progress.pending_since.get_or_insert(time);
            *since = time.min(*since);
            match author {
                Author::Other => {}
                Author::Me(_) => self.note_new_leaf(membership)?,
                Author::Duplicate => self.note_duplicate(membership)?,
            }
        }
        Ok(())
    }
}

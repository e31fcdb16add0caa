//! Where in a log a device lacked the keys, by what is known to have befallen that device.

use sheaf_sdk::DeviceId;

use super::{Case, View};
use crate::{incidents::Trouble, ledger::Entry, world::Moment};

impl Case<'_> {
    /// Whether the device lost its keys at this entry or before it, and had not repaired since.
    pub(super) fn is_blind(&self, id: DeviceId, entry: &Entry) -> bool {
        let mut repaired = 0;
        for entry in self.ledger.ancestry(entry).take_while(|it| it.seats(id)) {
            if self.loses_keys(id, entry).is_some_and(|at| repaired < at) {
                return true;
            }
            if entry.author() == Some(id)
                && entry.commit().is_some_and(|it| it.core().repair.is_some())
            {
                repaired = repaired.max(entry.submitted);
            }
        }
        false
    }

    /// Whether this is a commit or a renewal of the device's own that a restore has made it forget.
    pub(super) fn is_double(&self, id: DeviceId, entry: &Entry) -> bool {
        entry.changes_state()
            && entry.author() == Some(id)
            && self.device(id).forgot(entry.submitted).is_some()
    }

    /// Whether it is a post that its sender had sent before, and had forgotten so in a restore.
    pub(super) fn repeats_a_post(&self, entry: &Entry) -> bool {
        entry.message().is_some_and(|message| {
            let mut earlier = self.posts(message.id).filter(|it| it.index < entry.index);
            earlier.any(|it| {
                self.device(message.by.device())
                    .forgot(it.submitted)
                    .is_some()
            })
        })
    }

    /// Whether its sender had spent this message's key on an earlier one, before it was restored.
    pub(super) fn repeats_a_counter(&self, entry: &Entry) -> bool {
        let Some(message) = entry.message() else {
            return false;
        };
        let sender = self.device(message.by.device());
        let earlier = self.ledger.ancestry(entry).skip(1);
        earlier
            .take_while(|it| it.commit().is_none())
            .any(|earlier| {
                earlier.author() == entry.author()
                    && earlier
                        .message()
                        .is_some_and(|it| it.counter >= message.counter)
                    && sender
                        .forgot(earlier.submitted.min(entry.submitted))
                        .is_some()
            })
    }

    /// Whether a message shows `reader` that its sender has forgotten what it sent.
    pub(super) fn is_of_a_former_self(&self, entry: &Entry, reader: &View<'_>) -> bool {
        let Some(sender) = entry.message().map(|it| it.by.device()) else {
            return false;
        };
        let forgotten = |it: &Entry| {
            it.message().is_some()
                && it.author() == Some(sender)
                && self.device(sender).forgot(it.submitted).is_some()
        };
        match reader.id == sender {
            true => forgotten(entry),
            // It counts on from the number that it had reached at its backup.
            false => self.ledger.ancestry(entry).any(forgotten),
        }
    }

    /// If the device may lack the keys of this commit or renewal, the moment from which it can repair that.
    fn loses_keys(&self, id: DeviceId, entry: &Entry) -> Option<Moment> {
        entry.changes_state().then_some(())?;
        let device = self.device(id);
        let forgot = device
            .forgot(entry.submitted)
            .filter(|_| entry.author() == Some(id));
        let expired = device.tap.lock().handed_expired.contains(&entry.index);
        let welcome = self.loses_package(id, entry);
        forgot.max(welcome).max(expired.then_some(entry.moment))
    }

    /// The same for a welcome whose key package the device may no longer have.
    fn loses_package(&self, id: DeviceId, entry: &Entry) -> Option<Moment> {
        let (key, device) = (entry.adds(id)?.key_hash(), self.device(id));
        let published = *device.tap.lock().published.get(key)?;
        let adder = self.device(entry.author()?);
        let claimed = *adder
            .tap
            .lock()
            .claims
            .iter()
            .rfind(|it| **it < entry.submitted)?;
        // A device erases a package a week after the relay last offered it.
        let leapt = |since| {
            self.world
                .had(&device.label, Trouble::Leap, &(since..entry.moment))
        };
        let spent = self.ledger.entries.iter().any(|other| {
            other.index != entry.index && other.adds(id).is_some_and(|it| it.key_hash() == key)
        });
        let offered_again = self.ledger.was_restored_in(published..entry.moment);
        let came_late = (self.world).had(&device.label, Trouble::Network, &(published..claimed));
        let gone = leapt(claimed)
            || offered_again && spent
            || (offered_again || came_late) && leapt(published);
        device.forgot(published).max(gone.then_some(entry.moment))
    }
}

//! Muting, archiving, pinning and marking as unread. Each is a [choice](crate::choices), so that it
//! reaches the account's other devices, and holds there once they have the conversation.

use std::collections::BTreeSet;

use sheaf_proto::wire::choice::Kind;

use super::state::Device;
use crate::{
    Error, EventKind, GroupId, Preference, Preferences, choices, recovery::lineage::origin,
};

impl Device {
    /// Makes changes to a conversation's preferences.
    pub fn set_preferences(&mut self, id: GroupId, changes: &[Preference]) -> Result<(), Error> {
        let name = self.shared_name(self.lead(id)?)?;
        if changes.is_empty() {
            return Err(Error::Invalid("nothing to change is given".into()));
        }
        for change in changes {
            let kind = match *change {
                Preference::MutedUntil(time) => Kind::MutedUntil(time),
                Preference::Archived(it) => Kind::Archived(it),
                Preference::Pinned(it) => Kind::Pinned(it),
                Preference::MarkedUnread(it) => Kind::MarkedUnread(it),
            };
            self.choose(&name, kind)?;
        }
        self.announce_preferences(&[name].into())
    }

    /// `lead` is the part that a conversation is sent to.
    pub(super) fn preferences(&self, lead: GroupId) -> Result<Preferences, Error> {
        let mut all = Preferences::default();
        for choice in choices::about(&self.tx.vault, &self.shared_name(lead)?)? {
            match choice.kind {
                Some(Kind::MutedUntil(time)) if time > self.tx.now() => all.muted_until = time,
                Some(Kind::Archived(it)) => all.archived = it,
                // Anybody can claim a group's line or a name, and is not to get to the top by that.
                Some(Kind::Pinned(it)) => {
                    all.pinned = it && self.conversations.get(lead)?.is_accepted()
                }
                Some(Kind::MarkedUnread(it)) => all.marked_unread = it,
                _ => {}
            }
        }
        Ok(all)
    }

    /// Gives one event to each conversation that goes by one of these names, in one pass over all.
    pub(super) fn announce_preferences(&mut self, names: &BTreeSet<String>) -> Result<(), Error> {
        let origins = names
            .iter()
            .filter_map(|it| it.strip_prefix('#')?.parse().ok());
        let (origins, mut leads) = (BTreeSet::<GroupId>::from_iter(origins), BTreeSet::new());
        for (id, conversation) in self.conversations.iter().filter(|_| !names.is_empty()) {
            let is_named = match conversation.peer() {
                Some(peer) => names.contains(peer),
                None => origins.contains(&origin(self.conversations.current(id)?.public())),
            };
            if is_named && self.is_handed_over(id) {
                leads.insert(self.lead(id)?);
            }
        }
        for lead in leads {
            let membership = self.conversations.current(lead)?.clone();
            self.record(&membership, EventKind::PreferencesChanged);
        }
        Ok(())
    }

    /// What all the account's devices call a conversation. Its id can differ between them.
    fn shared_name(&self, id: GroupId) -> Result<String, Error> {
        Ok(match self.conversations.peer(id) {
            Some(peer) => peer.to_owned(),
            None => format!("#{}", origin(self.conversations.current(id)?.public())),
        })
    }
}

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
        let lead = self.lead(id)?;
        let (own, mut names) = (own_name(lead), BTreeSet::new());
        if self.has_its_name(lead)? {
            names.insert(self.shared_name(lead)?);
        }
        // What was chosen under its own name would otherwise prevail.
        if names.is_empty() || !choices::about(&self.tx.vault, &own)?.is_empty() {
            names.insert(own);
        }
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
            for name in &names {
                self.choose(name, kind.clone())?;
            }
        }
        self.announce_preferences(&names)
    }

    /// `lead` is the part that a conversation is sent to.
    pub(super) fn preferences(&self, lead: GroupId) -> Result<Preferences, Error> {
        let mut all = Preferences::default();
        let (shared, own) = (self.shared_name(lead)?, own_name(lead));
        let mut chosen = choices::about(&self.tx.vault, &shared)?;
        if own != shared {
            chosen.extend(choices::about(&self.tx.vault, &own)?);
        }
        for choice in chosen {
            match choice.kind {
                Some(Kind::MutedUntil(time)) => {
                    all.muted_until = if time > self.tx.now() { time } else { 0 }
                }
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
            if (is_named || origins.contains(&id)) && self.is_handed_over(id) {
                leads.insert(self.lead(id)?);
            }
        }
        for lead in leads {
            let membership = self.conversations.current(lead)?.clone();
            self.record(&membership, EventKind::PreferencesChanged);
        }
        Ok(())
    }

    /// Whether a conversation may speak for all that go by its shared name, which anybody can claim.
    fn has_its_name(&self, id: GroupId) -> Result<bool, Error> {
        let conversation = self.conversations.get(id)?;
        let first = origin(self.conversations.current(id)?.public());
        let is_taken =
            conversation.peer().is_none() && self.part_of(first).is_some_and(|it| it != id);
        Ok(conversation.is_accepted() && conversation.impostor.is_none() && !is_taken)
    }

    /// What all the account's devices call a conversation. Its id can differ between them.
    fn shared_name(&self, id: GroupId) -> Result<String, Error> {
        Ok(match self.conversations.peer(id) {
            Some(peer) => peer.to_owned(),
            None => own_name(origin(self.conversations.current(id)?.public())),
        })
    }
}

/// The name that no other group can claim.
fn own_name(id: GroupId) -> String {
    format!("#{id}")
}

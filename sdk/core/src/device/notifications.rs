//! What the user has yet to be told of: unread messages, and open invitations.

use std::collections::{BTreeMap, btree_map::Entry};

use super::state::Device;
use crate::{
    Error, GroupId, GroupInfo, Message, MessageId, Notification, Notifications, Status,
    check_limit, contacts,
    history::{History, Viewer},
    records::event::{EventKind, What},
};

/// The reader under which the home keeps how far the user has been told.
const READER: &str = "catch-up";
const NOTIFICATIONS: usize = 1_000;
/// Events that one call looks at.
const EVENTS: usize = 1_024;
/// A call ends with the notification that takes it past this.
const BYTES: usize = 1 << 20;

impl Device {
    /// Fails unless `limit` is one that [`Self::take_notifications`] takes.
    pub fn check_notification_limit(limit: usize) -> Result<(), Error> {
        if limit == 0 {
            return Err(Error::Invalid("ask for at least one notification".into()));
        }
        check_limit(limit, NOTIFICATIONS, "notifications")
    }

    /// Gives up to `limit` notifications, oldest first, and never gives them again.
    pub fn take_notifications(&mut self, limit: usize) -> Result<Notifications, Error> {
        Self::check_notification_limit(limit)?;
        let mut cursor = self.open_reader(READER.into(), 0)?;
        let events = History::events(&self.tx.vault, cursor, EVENTS)?;
        let (mut viewer, mut groups) = (self.viewer(), BTreeMap::<GroupId, GroupInfo>::new());
        let (mut items, mut more) = (Vec::new(), events.len() == EVENTS);
        for (at, event) in events {
            let part = event.conversation;
            let (joined, message) = match event.what {
                What::Posted(id) => (false, self.unread(&mut viewer, part, id)?),
                What::Plain(kind) => (matches!(*kind, EventKind::Joined { .. }), None),
                _ => (false, None),
            };
            if joined || message.is_some() {
                let group = match groups.entry(part) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => unknown.insert(self.group_info(part)?),
                };
                if let Some(notification) = notification(group, message, self.me.certificate.name())
                {
                    if items.len() == limit || viewer.bytes > BYTES && !items.is_empty() {
                        more = true;
                        break;
                    }
                    items.push(notification);
                }
            }
            cursor = at;
        }
        self.advance_reader(READER.into(), cursor)?;
        Ok(Notifications {
            items,
            more,
            behind: None,
        })
    }

    /// A message, if it counts as unread and its sender is not blocked.
    fn unread(
        &self,
        viewer: &mut Viewer,
        part: GroupId,
        id: MessageId,
    ) -> Result<Option<Message>, Error> {
        let vault = &self.tx.vault;
        let activity = History::activity(vault, part)?;
        if activity.unread == 0 {
            return Ok(None);
        }
        match History::message(vault, part, id)? {
            Some(it)
                if it.position > activity.read
                    && self.history.counts(&it)
                    && !contacts::is_blocked(vault, &it.sender)? =>
            {
                viewer.message(part, it).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// Without a message, the news is that the device has joined the group.
fn notification(group: &GroupInfo, message: Option<Message>, own: &str) -> Option<Notification> {
    let is_mention = message
        .as_ref()
        .is_some_and(|it| it.mentions.iter().any(|it| it == own));
    if group.preferences.muted_until > 0 && !is_mention {
        return None;
    }
    let open = group.status == Status::Request;
    let shown = open || message.is_some() && group.status != Status::Declined;
    shown.then(|| Notification {
        group: group.id,
        title: group.title.clone(),
        direct: group.direct.is_some(),
        invited_by: group.invited_by.clone().filter(|_| open),
        message,
    })
}

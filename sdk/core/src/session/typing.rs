//! Which conversations are yet to be told that this device is typing, or has stopped.

use std::collections::BTreeMap;

use crate::GroupId;

/// Seconds between two notices that this device is typing in one conversation.
const INTERVAL: u64 = 3;

#[derive(Default)]
pub(crate) struct Typing {
    /// When each conversation was last told that this device is typing.
    since: BTreeMap<GroupId, u64>,
    news: BTreeMap<GroupId, bool>,
    /// Whether a notice is on its way to the relay.
    pub(crate) sending: bool,
}

impl Typing {
    pub(crate) fn set(&mut self, id: GroupId, typing: bool, now: u64) {
        let is_news = match self.since.get(&id) {
            Some(since) => !typing || now.abs_diff(*since) >= INTERVAL,
            None => typing,
        };
        if is_news {
            self.since.remove(&id);
            self.since.extend(typing.then_some((id, now)));
            self.news.insert(id, typing);
        }
    }

    /// Takes the news for some conversation that is `ready` for it.
    pub(crate) fn take(&mut self, ready: impl Fn(GroupId) -> bool) -> Option<(GroupId, bool)> {
        let sending = self.sending;
        self.news
            .extract_if(.., |id, _| !sending && ready(*id))
            .next()
    }
}

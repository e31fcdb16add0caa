//! Pages of the messages that fit a query.

use std::cmp::Reverse;

use super::{
    state::Device,
    timeline::{PAGE_BYTES, check_page},
};
use crate::{Error, GroupId, Matches, history::Query, records::history::StoredMessage};

impl Device {
    /// Up to `limit` messages that have every word of `query`, of one conversation or of all, before a
    /// position or else the newest.
    pub fn search(
        &self,
        group: Option<GroupId>,
        query: &str,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Matches, Error> {
        check_page(limit, "message")?;
        let (query, before) = (Query::parse(query)?, before.unwrap_or(u64::MAX));
        let parts = group.map(|it| self.conversations.parts(it)).transpose()?;
        let is_wanted =
            |part| parts.as_ref().is_none_or(|it| it.contains(&part)) && self.is_handed_over(part);

        let mut queued = Vec::new();
        for part in self.outbox.conversations().filter(|it| is_wanted(*it)) {
            let posts = self.outbox.iter(part);
            let posts = posts.filter_map(|(place, it)| self.queued_message(place, it));
            let fitting = posts.filter(|it| it.position < before && query.fits(it));
            queued.extend(fitting.map(|it| StoredMessage {
                part: Some(part),
                ..it
            }));
        }
        queued.sort_by_key(|it| Reverse(it.position));

        let (mut viewer, mut page) = (self.viewer(), Matches::default());
        let mut take = |message: StoredMessage| {
            if page.messages.len() == limit || viewer.bytes > PAGE_BYTES {
                page.older = page.messages.last().map(|it| it.position);
                return Ok(false);
            }
            let part = message.part.ok_or_else(|| Error::damaged("a message"))?;
            page.messages.push(viewer.message(part, message)?);
            Ok(true)
        };
        for message in queued {
            if !take(message)? {
                return Ok(page);
            }
        }
        self.history
            .search(&self.tx.vault, (&query, before), &is_wanted, &mut take)?;
        Ok(page)
    }
}

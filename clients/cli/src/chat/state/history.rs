//! The loaded part of the open conversation, and where the user is in it.

use std::collections::HashMap;

use sheaf_proto::daemon::{ListMessagesRequest, ListMessagesResponse, Member, Message};

use super::job::Notice;

const PAGE: u32 = 100;
/// How many messages are kept while the newest is in view.
const KEPT: usize = 500;

/// The order of entries: a message's position, and then the cursors of the notices after it.
pub(crate) type Key = (u64, u64);

#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    Message(&'a Message),
    Notice(&'a Notice),
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) group: String,
    pub(crate) members: Vec<Member>,
    /// The loaded messages by id, including older ones that replies quote.
    pub(crate) messages: HashMap<String, Message>,
    /// All messages from this position on are loaded. None before the first page.
    pub(crate) floor: Option<u64>,
    /// The last page asked for, so that one that fails is not asked for without end.
    pub(super) asked: Option<ListMessagesRequest>,
    /// The last message marked as read.
    pub(super) marked: String,
    pub(super) was_request: bool,
    pub(crate) first_unread: Option<String>,
    pub(crate) selected: Option<String>,
    pub(crate) window: Window,
}

/// The part of the conversation that is in view. Keys only record how far to scroll. Drawing does
/// the scrolling, because only it knows how many rows each entry takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Window {
    /// The lowest entry in view, and how many of its rows are below the window. With `None`, the
    /// window follows the newest entry.
    pub(crate) bottom: Option<(Key, isize)>,
    pub(crate) pages_up: isize,
    pub(crate) show_selected: bool,
    pub(crate) shows_oldest: bool,
    pub(crate) shows_newest: bool,
}

impl Entry<'_> {
    pub(crate) fn key(self) -> Key {
        match self {
            Self::Message(it) => (it.position, 0),
            Self::Notice(it) => (it.place.position, it.place.cursor),
        }
    }
}

impl History {
    /// The messages to list, oldest first.
    pub(crate) fn listed(&self) -> Vec<&Message> {
        let all = self.messages.values();
        let mut listed: Vec<_> = all.filter(|it| self.reaches(it.position)).collect();
        listed.sort_by_key(|it| it.position);
        listed
    }

    pub(crate) fn reaches(&self, position: u64) -> bool {
        self.floor.is_some_and(|floor| position >= floor)
    }

    pub(crate) fn selection(&self) -> Option<&Message> {
        self.messages.get(self.selected.as_ref()?)
    }

    /// Moving down from the newest message ends the selection.
    pub(super) fn select(&mut self, up: bool) {
        let listed = self.listed();
        let is_selected = |it: &&Message| Some(&it.id) == self.selected.as_ref();
        let in_view = |it: &&Message| self.window.bottom.is_none_or(|at| it.position <= at.0.0);
        let next = match listed.iter().position(is_selected) {
            Some(at) if up => Some(at.saturating_sub(1)),
            Some(at) => Some(at + 1),
            None if up || self.window.bottom.is_some() => listed.iter().rposition(in_view),
            None => None,
        };
        self.selected = next.and_then(|at| Some(listed.get(at)?.id.clone()));
        self.window.show_selected = true;
        if self.selected.is_none() {
            self.show_newest();
        }
    }

    pub(super) fn show_newest(&mut self) {
        (self.selected, self.window) = Default::default();
    }

    /// The page to ask for now, if any.
    pub(super) fn next_page(&mut self) -> Option<ListMessagesRequest> {
        let wanted = self
            .floor
            .is_none_or(|it| it > 0 && self.window.shows_oldest);
        let request = ListMessagesRequest {
            group: self.group.clone(),
            before: self.floor,
            limit: PAGE,
        };
        let fresh = wanted && !self.group.is_empty() && self.asked.as_ref() != Some(&request);
        fresh.then(|| self.asked.insert(request).clone())
    }

    /// Adds a page of messages, if it borders on those that are loaded.
    pub(super) fn add_page(
        &mut self,
        asked: &ListMessagesRequest,
        page: ListMessagesResponse,
        unread: u64,
    ) {
        if asked.group != self.group || asked.before != self.floor {
            return;
        }
        if self.floor.is_none() && unread > 0 {
            let newest_first = page.messages.iter().rev();
            let mut others = newest_first.filter(|it| !it.own && !it.deleted);
            self.first_unread = others.nth(unread as usize - 1).map(|it| it.id.clone());
        }
        self.floor = Some(page.older.unwrap_or(0));
        self.window.shows_oldest = false;
        let by_id = page.messages.into_iter().map(|it| (it.id.clone(), it));
        self.messages.extend(by_id);
    }

    /// Forgets old messages that nobody is looking at.
    pub(super) fn trim(&mut self) {
        if self.messages.len() < 2 * KEPT || self.window.bottom.is_some() {
            return;
        }
        if let Some(floor) = self.listed().iter().rev().nth(KEPT).map(|it| it.position) {
            self.messages.retain(|_, it| it.position >= floor);
            (self.floor, self.asked) = (Some(floor), None);
        }
    }
}

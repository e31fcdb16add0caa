//! The loaded part of the open conversation, and where the user is in it.

use std::collections::{BTreeMap, HashMap};

use sheaf_proto::daemon::{
    Event, GetTimelineRequest, GetTimelineResponse, Member, Message, MessageState,
    get_timeline_request::Anchor, timeline_row::Kind as Row,
};

use super::job::PageRequest;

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

/// An event that is shown between the messages.
pub(crate) struct Notice {
    /// That of the message before it, or of the start of its page.
    position: u64,
    pub(crate) event: Event,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) group: String,
    pub(crate) members: Vec<Member>,
    /// The loaded messages by id, including older ones that replies quote.
    pub(crate) messages: HashMap<String, Message>,
    /// The loaded notices by cursor.
    pub(super) notices: BTreeMap<u64, Notice>,
    /// All rows from this position on are loaded. None before the first page.
    floor: Option<u64>,
    /// Where the loaded rows end, if that is before the newest.
    pub(crate) ceiling: Option<u64>,
    /// Where the first page lies, if not at the end.
    start: Option<Anchor>,
    /// The position of the newest stored row that a page or an event has told of.
    tail: u64,
    /// The position after which there may be notices that are not loaded.
    news_after: Option<u64>,
    /// Counts how often a conversation has been loaded afresh.
    loading: u64,
    /// The last page asked for, so that one that fails is not asked for without end.
    pub(super) asked: Option<PageRequest>,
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
    /// Whether it is near the first, and near the last, of the loaded entries.
    pub(crate) shows_oldest: bool,
    pub(crate) shows_last: bool,
    pub(crate) shows_newest: bool,
}

impl Entry<'_> {
    pub(crate) fn key(self) -> Key {
        match self {
            Self::Message(it) => (it.position, 0),
            Self::Notice(it) => (it.position, it.event.cursor),
        }
    }
}

impl History {
    pub(super) fn switch_to(&mut self, group: String) {
        let loading = self.loading + 1;
        *self = Self {
            group,
            loading,
            ..Self::default()
        };
    }

    /// The messages to list, oldest first.
    pub(crate) fn listed(&self) -> Vec<&Message> {
        let all = self.messages.values();
        let mut listed: Vec<_> = all.filter(|it| self.reaches(it.position)).collect();
        listed.sort_by_key(|it| it.position);
        listed
    }

    pub(crate) fn reaches(&self, position: u64) -> bool {
        self.floor.is_some_and(|floor| position >= floor)
            && self.ceiling.is_none_or(|ceiling| position <= ceiling)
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
        if self.ceiling.is_some() || (self.floor.is_none() && self.start.is_some()) {
            self.load(None);
        }
        (self.selected, self.window) = Default::default();
    }

    /// Shows a message with those around it, and selects it.
    pub(super) fn go_to(&mut self, id: String) {
        self.load(Some(Anchor::Around(id.clone())));
        (self.selected, self.window) = (Some(id), Window::default());
    }

    /// Loads the rows again, and keeps the place among them.
    pub(super) fn reload(&mut self) {
        let place = self
            .window
            .bottom
            .map(|((position, _), _)| position.saturating_add(1));
        self.load(place.map(Anchor::Before));
    }

    fn load(&mut self, start: Option<Anchor>) {
        (self.start, self.floor, self.ceiling) = (start, None, None);
        self.loading += 1;
    }

    /// Notes the event of a message.
    pub(super) fn saw(&mut self, message: &Message) {
        self.tail = self.tail.max(message.position);
    }

    /// Has the notices loaded that may have come since the last message.
    pub(super) fn expect_notices(&mut self) {
        self.news_after.get_or_insert(self.tail);
    }

    /// The page to ask for now, if any.
    pub(super) fn next_page(&mut self) -> Option<PageRequest> {
        let anchor = match (self.floor, self.ceiling) {
            (None, _) => self.start.clone(),
            (_, None) if self.news_after.is_some() => {
                return self
                    .news_after
                    .take()
                    .map(|it| self.request(Some(Anchor::After(it))));
            }
            (_, Some(it)) if self.window.shows_last => Some(Anchor::After(it)),
            (Some(it @ 1..), _) if self.window.shows_oldest => Some(Anchor::Before(it)),
            _ => return None,
        };
        let request = self.request(anchor);
        let fresh = !self.group.is_empty() && self.asked.as_ref() != Some(&request);
        fresh.then(|| self.asked.insert(request).clone())
    }

    fn request(&self, anchor: Option<Anchor>) -> PageRequest {
        let timeline = GetTimelineRequest {
            group: self.group.clone(),
            anchor,
            limit: PAGE,
            with_silent: false,
        };
        PageRequest {
            loading: self.loading,
            timeline,
        }
    }

    /// Adds a page, if it borders on the rows that are loaded. Returns whether it did.
    pub(super) fn add_page(&mut self, asked: &PageRequest, page: GetTimelineResponse) -> bool {
        let mut position = page.older.unwrap_or(0);
        match &asked.timeline.anchor {
            _ if asked.loading != self.loading => return false,
            _ if self.floor.is_none() => {
                // A message that has come since is fetched after this page.
                (self.messages, self.notices) = Default::default();
                (self.floor, self.ceiling) = (Some(position), page.newer);
                self.first_unread = page.first_unread.or(self.first_unread.take());
                self.window.show_selected = true;
            }
            Some(Anchor::Before(it)) if self.floor == Some(*it) => self.floor = Some(position),
            Some(Anchor::After(it)) if self.ceiling.is_none_or(|ceiling| ceiling == *it) => {
                position = *it;
                match self.ceiling {
                    Some(_) => self.ceiling = page.newer,
                    None => self.news_after = page.newer.or(self.news_after),
                }
            }
            _ => return false,
        }
        for row in page.rows.into_iter().filter_map(|it| it.kind) {
            match row {
                Row::Message(it) => {
                    if it.state() != MessageState::Queued {
                        position = it.position;
                    }
                    self.messages.insert(it.id.clone(), it);
                }
                Row::Notice(event) => {
                    let notice = Notice { position, event };
                    self.notices.entry(notice.event.cursor).or_insert(notice);
                }
            }
        }
        self.tail = self.tail.max(position);
        self.news_after = self.news_after.map(|it| it.max(position));
        (self.window.shows_oldest, self.window.shows_last) = (false, false);
        true
    }

    /// Takes the members, and gives their messages the names that they have now.
    pub(super) fn set_members(&mut self, members: Vec<Member>) {
        let names: HashMap<_, _> = members
            .iter()
            .map(|it| (&it.account, &it.display_name))
            .collect();
        for message in self.messages.values_mut() {
            if let Some(name) = names.get(&message.account) {
                message.display_name.clone_from(name);
            }
        }
        self.members = members;
    }

    /// Forgets old messages that nobody is looking at.
    pub(super) fn trim(&mut self) {
        if self.messages.len() < 2 * KEPT || self.window.bottom.is_some() {
            return;
        }
        if let Some(floor) = self.listed().iter().rev().nth(KEPT).map(|it| it.position) {
            self.messages.retain(|_, it| it.position >= floor);
            self.notices.retain(|_, it| it.position >= floor);
            (self.floor, self.asked) = (Some(floor), None);
        }
    }
}

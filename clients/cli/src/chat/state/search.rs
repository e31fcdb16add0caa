//! What a search has found, and going to one of those messages.

use ratatui::crossterm::event::KeyCode;
use sheaf_proto::daemon::{Message, SearchMessagesResponse, event::Kind};

use super::{App, Panel};

/// How many messages a search shows.
pub(super) const HITS: u32 = 200;

pub(crate) struct Hits {
    pub(crate) query: String,
    /// Newest first.
    pub(crate) messages: Vec<Message>,
    /// Whether older ones match too.
    pub(crate) more: bool,
    pub(crate) chosen: usize,
}

impl Hits {
    pub(crate) fn new(query: String, page: SearchMessagesResponse) -> Self {
        Self {
            query,
            messages: page.messages,
            more: page.older.is_some(),
            chosen: 0,
        }
    }

    /// Keeps what an event in `group` has erased or replaced from staying on the screen.
    pub(super) fn follow(&mut self, group: &str, kind: &Kind) {
        self.messages.retain_mut(|hit| match kind {
            _ if hit.group != group => true,
            Kind::Deleted(it) => it.message != hit.id,
            Kind::Disappeared(it) => it.message != hit.id,
            Kind::HistoryChanged(it) => !it.erased.is_empty() && !it.erased.contains(&hit.id),
            Kind::Edited(it) => {
                if let Some(edited) = it.message.as_ref().filter(|it| it.id == hit.id) {
                    hit.clone_from(edited);
                }
                true
            }
            _ => true,
        });
        self.step(0);
    }

    fn step(&mut self, by: isize) {
        let last = self.messages.len().saturating_sub(1);
        self.chosen = self.chosen.saturating_add_signed(by).min(last);
    }
}

impl App {
    /// Returns whether hits are shown and the key means something there.
    pub(super) fn hits_key(&mut self, key: KeyCode) -> bool {
        let Some((Panel::Found(hits), _)) = &mut self.panel else {
            return false;
        };
        match (key, hits.messages.get(hits.chosen)) {
            (KeyCode::Up, _) => hits.step(-1),
            (KeyCode::Down, _) => hits.step(1),
            (KeyCode::PageUp, _) => hits.step(-10),
            (KeyCode::PageDown, _) => hits.step(10),
            (KeyCode::Enter, Some(hit)) => {
                let (group, id) = (hit.group.clone(), hit.id.clone());
                self.panel = None;
                self.switch_to(group);
                self.open.go_to(id);
            }
            _ => return false,
        }
        true
    }
}

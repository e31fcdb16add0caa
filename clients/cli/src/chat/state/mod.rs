//! The state of the terminal client. Key presses and updates from the daemon change it. It does no
//! I/O, and returns jobs for the caller to run.

pub(super) mod commands;
pub(super) mod editor;
pub(super) mod history;
pub(super) mod job;
mod keys;
pub(super) mod search;
mod updates;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    mem, process,
    time::Instant,
};

use anstyle::Style;
use jiff::Timestamp;
use sheaf_proto::daemon::{
    Contact, Event, Group, GroupStatus, MarkReadRequest, Message, MessageState, SendMessageRequest,
    event::{Kind, Transfer},
};

use crate::show;
use editor::{Editor, is_command};
use history::{Entry, History};
use job::{Action, Job, Read};
use search::Hits;

#[derive(Default)]
pub(super) struct App {
    pub(super) me: String,
    pub(super) link: Link,
    /// Requests first, then the most recently active. None until they are first listed.
    pub(super) groups: Option<Vec<Group>>,
    /// Its group is empty if no conversation is open.
    pub(super) open: History,
    /// The draft of each group.
    pub(super) drafts: HashMap<String, Draft>,
    /// For each group, a draft that was set aside so that a command could be typed.
    pub(super) aside: HashMap<String, Editor>,
    /// Takes the place of the draft until it is answered.
    pub(super) prompt: Option<Prompt>,
    pub(super) question: Option<(String, Action)>,
    /// The open panel, and the first of its rows that is in view.
    pub(super) panel: Option<(Panel, usize)>,
    pub(super) remark: Option<(Style, String)>,
    /// Who is typing in the open conversation, and until when that holds.
    pub(super) typing: BTreeMap<String, Instant>,
    /// The file transfers under way, by message id.
    pub(super) transfers: HashMap<String, Transfer>,
    /// What the user has asked for and the daemon has not answered, by number.
    pub(super) pending: BTreeMap<u64, Pending>,
    pub(super) repaint: bool,
    pub(super) quitting: bool,
    finished: bool,
    unfocused: bool,
    reads: VecDeque<Read>,
    reading: bool,
    jobs: Vec<Job>,
    numbered: u64,
}

#[derive(Default)]
pub(super) enum Link {
    #[default]
    Connecting,
    Online,
    Offline(String),
    NoDaemon(Option<String>),
}

#[derive(Clone, Default)]
pub(super) struct Draft {
    pub(super) editor: Editor,
    pub(super) reply_to: Option<String>,
}

#[derive(Clone)]
pub(super) struct Prompt {
    pub(super) purpose: Purpose,
    pub(super) message: Message,
    pub(super) editor: Editor,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Edit,
    React,
    Save,
}

pub(super) enum Panel {
    Help,
    Members,
    Contacts(Vec<Contact>),
    Message(String),
    Found(Hits),
}

/// What was typed, kept so that a failure can give it back.
#[derive(Default)]
pub(super) struct Pending {
    group: String,
    draft: Draft,
    prompt: Option<Prompt>,
    deletes: Option<String>,
    /// Whether it leads to another conversation.
    opens: bool,
    /// Stands in for a message until the daemon has it.
    pub(super) preview: Option<Message>,
}

impl App {
    pub(super) fn new(me: String, first: Option<String>) -> Self {
        let mut app = Self {
            me,
            ..Self::default()
        };
        app.read(Read::Groups);
        app.switch_to(first.unwrap_or_default());
        app
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished || (self.quitting && self.pending.is_empty())
    }

    pub(super) fn groups(&self) -> &[Group] {
        self.groups.as_deref().unwrap_or_default()
    }

    pub(super) fn group(&self) -> Option<&Group> {
        self.groups().iter().find(|it| it.id == self.open.group)
    }

    /// The open conversation, oldest first.
    pub(super) fn entries(&self) -> Vec<Entry<'_>> {
        let open = &self.open;
        let previews = self.pending.values().filter_map(|it| it.preview.as_ref());
        let previews = previews.filter(|it| it.group == open.group && open.ceiling.is_none());
        let peer = self.group().and_then(|it| it.direct.as_deref());
        let notices = open.notices.values();
        let notices = notices
            .filter(|it| open.reaches(Entry::Notice(it).key().0) && is_news(&it.event, peer));
        let messages = open.listed().into_iter().chain(previews);
        let messages = messages.map(Entry::Message);
        let mut entries: Vec<_> = messages.chain(notices.map(Entry::Notice)).collect();
        entries.sort_by_key(|it| it.key());
        entries
    }

    pub(super) fn take_jobs(&mut self) -> Vec<Job> {
        if let Some(page) = self.open.next_page() {
            self.read(Read::Page(page));
        }
        if !self.reading
            && let Some(read) = self.reads.pop_front()
        {
            self.reading = true;
            self.jobs.push(Job::Read(read));
        }
        mem::take(&mut self.jobs)
    }

    /// A message counts as read once it has been on the screen of a terminal that has the focus.
    pub(super) fn after_drawing(&mut self) {
        self.open.trim();
        let Some(group) = self.group() else {
            return;
        };
        let (unread, is_request) = (group.unread > 0, is_request(group));
        if self.unfocused || !self.open.window.shows_newest {
            return;
        }
        // What was read in a request gets its receipt once that is accepted.
        if mem::replace(&mut self.open.was_request, is_request) && !is_request {
            self.open.marked.clear();
        } else if !unread {
            return;
        }
        let in_log = |it: &&Message| matches!(it.state(), MessageState::Sent | MessageState::Read);
        let newest = self.open.listed().into_iter().rfind(in_log);
        if let Some(id) = newest.map(|it| it.id.clone())
            && id != self.open.marked
        {
            self.open.marked.clone_from(&id);
            self.start(Action::MarkRead(MarkReadRequest {
                group: self.open.group.clone(),
                message: Some(id),
                no_receipt: false,
            }));
        }
    }

    /// Texts that quitting would lose, each with a heading.
    pub(super) fn unsent(&self) -> Vec<(String, &str)> {
        let drafts = self
            .drafts
            .iter()
            .map(|(id, it)| (id, &it.editor, "was not"));
        let aside = self.aside.iter().map(|(id, it)| (id, it, "was not"));
        let edit = self.prompt.iter().filter(|it| it.purpose == Purpose::Edit);
        let edit = edit.map(|it| (&it.message.group, &it.editor, "was not"));
        let pending = self.pending.values().map(|it| {
            let editor = it.prompt.as_ref().map_or(&it.draft.editor, |it| &it.editor);
            (&it.group, editor, "may not have been")
        });
        let texts = pending.chain(edit).chain(aside).chain(drafts);
        texts
            .filter(|(_, it, _)| !it.text().trim().is_empty() && !is_command(it.text()))
            .map(|(id, editor, fate)| {
                let group = self.groups().iter().find(|it| it.id == *id);
                let to = group.map(|it| format!(" to {}", show::group::label(it)));
                let heading = format!("this {fate} sent{}:", to.unwrap_or_default());
                (heading, editor.text())
            })
            .collect()
    }

    fn draft(&mut self) -> &mut Draft {
        self.drafts.entry(self.open.group.clone()).or_default()
    }

    fn switch_to(&mut self, group: String) {
        if group != self.open.group {
            self.open.switch_to(group);
            self.typing.clear();
            self.reads.retain(|it| *it == Read::Groups);
            self.refresh();
        }
    }

    /// Reads again whatever is not a message.
    fn refresh(&mut self) {
        self.read(Read::Groups);
        if !self.open.group.is_empty() {
            self.open.expect_notices();
            self.read(Read::Members(self.open.group.clone()));
        }
    }

    fn read(&mut self, read: Read) {
        if !self.reads.contains(&read) {
            self.reads.push_back(read);
        }
    }

    fn say(&mut self, style: Style, text: impl Into<String>) {
        self.remark = Some((style, text.into()));
    }

    fn start(&mut self, action: Action) -> u64 {
        self.numbered += 1;
        self.jobs.push(Job::Act(self.numbered, action));
        self.numbered
    }

    /// Starts what the user has asked for.
    fn request(&mut self, action: Action, mut pending: Pending) {
        pending.group.clone_from(&self.open.group);
        pending.opens = matches!(
            action,
            Action::Find(_) | Action::Direct(_) | Action::Create(_)
        );
        if let Action::Delete(it) = &action {
            pending.deletes = Some(it.message.clone());
        }
        if let Action::Send(sent) | Action::Attach(sent, _) = &action {
            let me = self.open.members.iter().find(|it| it.name == self.me);
            pending.preview = Some(Message {
                display_name: me.map(|it| it.display_name.clone()).unwrap_or_default(),
                group: sent.group.clone(),
                sender: self.me.clone(),
                own: true,
                trusted: true,
                text: sent.text.clone(),
                reply_to: sent.reply_to.clone(),
                time: show::now(),
                // This sorts the preview after every stored message.
                position: u64::MAX / 2 + self.numbered,
                ..Message::default()
            });
            self.open.show_newest();
            self.open.first_unread = None;
        }
        let number = self.start(action);
        self.pending.insert(number, pending);
    }

    fn compose(&self, text: &str, reply_to: Option<String>) -> SendMessageRequest {
        let now = Timestamp::now().as_nanosecond();
        SendMessageRequest {
            group: self.open.group.clone(),
            text: text.into(),
            reply_to,
            custom: None,
            idempotency_key: format!("chat-{}-{now}-{}", process::id(), self.numbered),
            ..Default::default()
        }
    }
}

pub(super) fn is_request(group: &Group) -> bool {
    group.status() == GroupStatus::Request
}

/// Whether a notice is worth a row.
fn is_news(event: &Event, peer: Option<&str>) -> bool {
    match (&event.kind, peer) {
        // This shows on the message that it is about.
        (Some(Kind::Failed(failed)), _) if failed.message.is_some() => false,
        // This says only that the other person was added to a new direct conversation.
        (Some(Kind::Changed(it)), Some(peer)) if it.epoch == 1 && it.added == [peer] => false,
        _ => !show::event::notices(event).is_empty(),
    }
}

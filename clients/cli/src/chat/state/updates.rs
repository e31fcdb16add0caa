//! What the daemon's events and answers do to the state.

use std::{
    cmp::Reverse,
    mem,
    time::{Duration, Instant},
};

use sheaf_proto::daemon::{
    Event, GetMessageRequest, Message, MessageState, Reason, TrustContactRequest,
    event::{Edited, Failed, Kind},
    timeline_row::Kind as Row,
};

use super::{
    App, Link, Panel, Pending,
    editor::is_command,
    is_request,
    job::{Action, Answer, Outcome, Read, Update},
};
use crate::{
    failure::Failure,
    show,
    terminal::{GREEN, RED, YELLOW},
};

/// How long a typing notice holds.
const TYPING: Duration = Duration::from_secs(6);

impl App {
    pub(crate) fn update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.event(*event),
            Update::Lost(failure) => {
                self.link = Link::NoDaemon(failure.map(|it| it.message));
                self.transfers.clear();
            }
            Update::Read(answer) => {
                self.reading = false;
                match answer {
                    Ok(answer) => self.answer(answer),
                    Err(failure) => self.complain("Cannot read", &failure),
                }
            }
            Update::Acted(number, outcome) => {
                let pending = self.pending.remove(&number).unwrap_or_default();
                match outcome {
                    Ok(outcome) => self.succeed(outcome, pending),
                    Err(failure) => self.fail(&failure, pending),
                }
            }
        }
    }

    fn event(&mut self, event: Event) {
        let here = event.group == self.open.group;
        if let (Some((Panel::Found(hits), _)), Some(kind)) = (&mut self.panel, &event.kind) {
            hits.follow(&event.group, kind);
        }
        match event.kind {
            Some(Kind::Connection(it)) => {
                self.link = match (it.online, it.reason) {
                    (true, _) => Link::Online,
                    (false, reason) if reason.is_empty() => Link::Connecting,
                    (false, reason) => Link::Offline(reason),
                };
                self.open.asked = None;
                self.refresh();
            }
            Some(Kind::Typing(it)) if here && it.typing => {
                self.typing.insert(it.name, Instant::now() + TYPING);
            }
            Some(Kind::Typing(it)) if here => drop(self.typing.remove(&it.name)),
            Some(Kind::Typing(_)) => {}
            Some(Kind::Transfer(it)) => {
                if here && !self.open.messages.contains_key(&it.message) {
                    self.fetch(&it.message);
                }
                match it.progress {
                    Some(at) if at.done < at.total => self.transfers.insert(it.message.clone(), it),
                    _ => self.transfers.remove(&it.message),
                };
            }
            // A profile is the same in all conversations.
            Some(Kind::ProfileChanged(_) | Kind::AccountChanged(_)) => self.refresh(),
            Some(kind) if here => {
                self.read(Read::Groups);
                self.event_here(kind);
            }
            _ => self.read(Read::Groups),
        }
    }

    fn event_here(&mut self, kind: Kind) {
        match kind {
            Kind::Message(it) => {
                self.typing.remove(&it.sender);
                // A page that is on its way may be older than this.
                self.fetch(&it.id);
                self.open.saw(&it);
                self.keep(it);
            }
            Kind::Edited(Edited { message: Some(it) })
            | Kind::Failed(Failed {
                message: Some(it), ..
            }) => self.fetch(&it.id),
            Kind::Queued(it) => self.fetch(&it.message),
            Kind::Deleted(it) => self.fetch(&it.message),
            Kind::Disappeared(it) => self.fetch(&it.message),
            Kind::Reacted(it) => self.fetch(&it.message),
            // The next list lacks it, and another conversation is opened then.
            Kind::HistoryChanged(it) if it.forgotten => {}
            Kind::HistoryChanged(it) if it.erased.is_empty() => self.open.reload(),
            Kind::HistoryChanged(it) => it.erased.iter().for_each(|id| self.fetch(id)),
            Kind::Read(read) if read.by == self.me => {}
            Kind::Read(read) => {
                let up_to = self.open.messages.get(&read.message).map(|it| it.position);
                let covered = self.open.messages.values_mut();
                for it in covered.filter(|it| Some(it.position) <= up_to && it.own) {
                    if it.state() != MessageState::Failed && !it.read_by.contains(&read.by) {
                        it.set_state(MessageState::Read);
                        it.read_by.push(read.by.clone());
                    }
                }
            }
            _ => self.refresh(),
        }
    }

    fn answer(&mut self, answer: Answer) {
        match answer {
            Answer::Groups(mut groups) => {
                groups.sort_by_key(|it| (!is_request(it), Reverse(it.active_at), it.id.clone()));
                let was_listed = self.group().is_some();
                self.groups = Some(groups);
                // A conversation that was just created may be missing from a list that was
                // requested earlier.
                if self.group().is_none() && (was_listed || self.open.group.is_empty()) {
                    let accepted = self.groups().iter().find(|it| !is_request(it));
                    let first = accepted.or(self.groups().first());
                    let first = first.map(|it| it.id.clone()).unwrap_or_default();
                    // Do not switch while the user types, or the text would go to the wrong
                    // conversation.
                    if was_listed || self.draft().editor.text().is_empty() {
                        self.switch_to(first);
                    }
                }
            }
            Answer::Members(group, members) if group == self.open.group => {
                self.open.set_members(members);
            }
            Answer::Members(..) => {}
            Answer::Page(asked, page) => {
                let quoted = page.rows.iter().filter_map(|row| match &row.kind {
                    Some(Row::Message(it)) => it.reply_to.clone(),
                    _ => None,
                });
                let quoted: Vec<String> = quoted.collect();
                if self.open.add_page(&asked, page) {
                    quoted.iter().for_each(|id| self.fetch_missing(id));
                }
            }
            Answer::Message(message) => self.keep(*message),
            Answer::Gone(id) => drop(self.open.messages.remove(&id)),
        }
    }

    fn keep(&mut self, message: Message) {
        if message.group != self.open.group || message.silent {
            return;
        }
        if message.state() != MessageState::Queued && message.own {
            self.transfers
                .retain(|id, it| *id != message.id || !it.upload);
        }
        if !self.open.messages.contains_key(&message.id) && self.open.reaches(message.position) {
            // A message's event can arrive before the answer to the call that sent it.
            let same = |it: &Message| it.group == message.group && it.text == message.text;
            let mut previews = self.pending.values_mut().map(|it| &mut it.preview);
            if let Some(preview) = previews.find(|it| message.own && it.as_ref().is_some_and(same))
            {
                *preview = None;
            }
            message
                .reply_to
                .iter()
                .for_each(|it| self.fetch_missing(it));
        }
        self.open.messages.insert(message.id.clone(), message);
    }

    fn fetch_missing(&mut self, id: &str) {
        if !self.open.messages.contains_key(id) {
            self.fetch(id);
        }
    }

    fn fetch(&mut self, id: &str) {
        self.read(Read::Message(GetMessageRequest {
            group: self.open.group.clone(),
            message: id.into(),
        }));
    }

    fn succeed(&mut self, outcome: Outcome, pending: Pending) {
        let here = pending.group == self.open.group;
        match outcome {
            Outcome::Quiet => return,
            Outcome::Sent(id) if here => {
                self.fetch(&id);
                if let Some(preview) = pending.preview {
                    let slot = self.open.messages.entry(id.clone());
                    slot.or_insert(Message { id, ..preview });
                }
                return self.read(Read::Groups);
            }
            Outcome::Sent(_) => {}
            Outcome::Said(text) => self.say(GREEN, text),
            // A "y" in what is being typed must not answer the question.
            Outcome::Contacts(_, Some(_)) if !self.editor().text().is_empty() => {
                self.say(YELLOW, "Nothing was trusted, since you went on typing.");
            }
            Outcome::Found(hits) if hits.messages.is_empty() => {
                self.say(YELLOW, "No message matches.")
            }
            // An Enter that is meant for what is being typed must not go to a hit.
            Outcome::Found(_) if !self.editor().text().is_empty() || self.question.is_some() => {
                self.say(
                    YELLOW,
                    "The matches are not shown, since you went on typing.",
                );
            }
            Outcome::Found(hits) => self.panel = Some((Panel::Found(hits), 0)),
            Outcome::Contacts(keys, None) => self.panel = Some((Panel::Contacts(keys), 0)),
            Outcome::Contacts(_, Some(key)) => {
                let who = show::name(&key.name);
                let question = format!("Does {who} see this same number for you?");
                let (name, account) = (key.name.clone(), key.account.clone());
                let trust = Action::Trust(TrustContactRequest { name, account });
                self.question = Some((question, trust));
                self.panel = Some((Panel::Contacts(vec![key]), 0));
            }
            Outcome::Done {
                open,
                skipped,
                queued,
            } => {
                let waits = queued.map(|it| match it.reason() {
                    Reason::Offline => "That is queued until the relay is back.".into(),
                    _ => format!("That is queued: {}", it.message),
                });
                let notes = skipped.iter().map(show::group::not_added).chain(waits);
                let notes: Vec<String> = notes.collect();
                self.remark.take_if(|_| pending.opens);
                if !notes.is_empty() {
                    self.say(YELLOW, notes.join("; "));
                }
                if let Some(group) = open.filter(|_| here) {
                    // Text typed while waiting was meant for the conversation that is now being
                    // opened.
                    let ahead = mem::take(self.draft());
                    self.switch_to(group);
                    self.draft().editor.give_back(ahead.editor.text());
                }
                // A read mark has no pending entry, because the user did not ask for it.
                if pending.group.is_empty() {
                    return self.read(Read::Groups);
                }
            }
        }
        self.refresh();
        // A deleted message that never left the outbox is dropped without an event.
        if let Some(id) = pending.deletes.filter(|_| here) {
            self.fetch(&id);
        }
    }

    fn fail(&mut self, failure: &Failure, pending: Pending) {
        self.quitting = false;
        let (mut typed, here) = (pending.draft, pending.group == self.open.group);
        if let Some(prompt) = pending.prompt {
            if here && self.prompt.is_none() {
                self.prompt = Some(prompt);
            } else if prompt.purpose == super::Purpose::Edit {
                typed.editor = prompt.editor;
            }
        }
        let text = typed.editor.text();
        let is_message = !text.is_empty() && !is_command(text);
        let draft = self.drafts.entry(pending.group).or_default();
        if is_message || draft.editor.text().is_empty() {
            draft.editor.give_back(text);
            draft.reply_to = draft.reply_to.take().or(typed.reply_to);
        }
        let what = match (is_message, here) {
            (true, true) => "Not sent, and back in the input line",
            (true, false) => "A message in another conversation was not sent, and is a draft there",
            (false, _) => "Not done",
        };
        self.complain(what, failure);
    }

    fn complain(&mut self, what: &str, failure: &Failure) {
        let hint = match failure.reason {
            Reason::UnknownAccount => " Check the spelling; they need an account on this relay.",
            Reason::NotMember | Reason::NotAdmin => " /members lists members and admins.",
            Reason::Untrusted => " Press Esc, then type /trust.",
            Reason::AmbiguousGroup => " Tab goes through all conversations.",
            _ => "",
        };
        self.say(RED, format!("{what}: {}.{hint}", failure.message));
    }
}

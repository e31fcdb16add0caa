//! What keys and pastes do.

use std::mem;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use sheaf_proto::{
    daemon::{
        DeleteMessageRequest, EditMessageRequest, GroupStatus, Message, MessageState, ReactRequest,
        SetTypingRequest,
    },
    limits::TEXT_BYTES,
};

use super::{
    App, Link, Panel, Pending, Prompt, Purpose,
    commands::{self, REACTIONS},
    editor::{Editor, is_command},
    job::Action,
};
use crate::{
    show::message::reaction_like,
    terminal::{RED, YELLOW},
};

impl App {
    pub(crate) fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if !key.is_release() => {
                self.unfocused = false;
                self.key(key);
            }
            Event::Paste(text) if self.editor().text().len() + text.len() > TEXT_BYTES => {
                let problem = format!("Not pasted: a message has at most {TEXT_BYTES} bytes.");
                self.say(RED, problem + " /attach sends a file.");
            }
            Event::Paste(text) => {
                (self.panel, self.question, self.open.selected) = (None, None, None);
                self.editor().insert(&text);
            }
            Event::FocusGained => self.unfocused = false,
            Event::FocusLost => self.unfocused = true,
            Event::Resize(..) => self.repaint = true,
            _ => {}
        }
    }

    fn key(&mut self, key: KeyEvent) {
        use KeyCode::{BackTab, Char, Down, Enter, Esc, F, PageDown, PageUp, Tab, Up};
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        self.remark = None;
        match key.code {
            Char('c') if control => return self.quit(),
            Char('l') if control => return self.repaint = true,
            _ => self.quitting = false,
        }
        if self.hits_key(key.code) || self.panel_key(key) {
            return;
        }
        if let Some((_, action)) = self.question.take() {
            (self.panel, self.open.selected) = (None, None);
            match key.code {
                Char('y' | 'Y') => self.request(action, Pending::default()),
                _ => self.say(YELLOW, "Cancelled."),
            }
            return;
        }
        self.panel = None;
        if self.selection_key(key) {
            return;
        }
        match key.code {
            F(1) => self.panel = Some((Panel::Help, 0)),
            F(2) if self.group().is_some() => self.panel = Some((Panel::Members, 0)),
            PageUp => self.open.window.pages_up += 1,
            PageDown => self.open.window.pages_up -= 1,
            Esc if self.prompt.is_some() => self.prompt = None,
            Esc if self.group().is_none() || is_command(self.editor().text()) => {
                *self.editor() = Editor::default()
            }
            Esc if self.draft().reply_to.is_some() => self.draft().reply_to = None,
            Esc if self.open.window.bottom.is_some() => self.open.show_newest(),
            Esc => self.set_aside(),
            Enter if key.modifiers.is_empty() => match self.prompt.take() {
                Some(prompt) => self.answer_prompt(prompt),
                None => self.submit(),
            },
            _ if self.type_key(key) || self.prompt.is_some() => {}
            Tab if is_command(self.editor().text()) => self.complete(),
            Tab | BackTab => self.step(key.code == Tab),
            Char(c @ ('n' | 'p')) if control => self.step(c == 'n'),
            Up | Down => self.open.select(key.code == Up),
            _ => {}
        }
    }

    /// Quits once the requests under way are answered, or at once if it is called a second time.
    pub(super) fn quit(&mut self) {
        self.finished = mem::replace(&mut self.quitting, true);
    }

    pub(super) fn editor(&mut self) -> &mut Editor {
        match &mut self.prompt {
            Some(prompt) => &mut prompt.editor,
            None => {
                &mut self
                    .drafts
                    .entry(self.open.group.clone())
                    .or_default()
                    .editor
            }
        }
    }

    fn type_key(&mut self, key: KeyEvent) -> bool {
        let before = self.editor().text().len();
        let used = self.editor().key(key);
        let text = self.editor().text();
        let (changed, typing) = (text.len() != before, !text.is_empty());
        if changed && !is_command(text) && self.prompt.is_none() {
            self.tell_typing(typing);
        }
        used
    }

    fn tell_typing(&mut self, typing: bool) {
        let is_active = self.group().map(|it| it.status()) == Some(GroupStatus::Active);
        if is_active && matches!(self.link, Link::Online) {
            let group = self.open.group.clone();
            self.start(Action::Typing(SetTypingRequest { group, typing }));
        }
    }

    /// Frees the input line for a command or, if it is free, brings its text back.
    fn set_aside(&mut self) {
        let (typed, group) = (mem::take(self.editor()), self.open.group.clone());
        if typed.text().trim().is_empty() {
            *self.editor() = self.aside.remove(&group).unwrap_or_default();
        } else {
            self.aside.entry(group).or_default().give_back(typed.text());
        }
    }

    fn step(&mut self, forward: bool) {
        let groups = self.groups();
        let next = match groups.iter().position(|it| it.id == self.open.group) {
            Some(at) if forward => (at + 1) % groups.len(),
            Some(at) => (at + groups.len() - 1) % groups.len(),
            None => 0,
        };
        if let Some(group) = groups.get(next) {
            self.switch_to(group.id.clone());
        }
    }

    fn panel_key(&mut self, key: KeyEvent) -> bool {
        let Some((panel, top)) = &mut self.panel else {
            return false;
        };
        match (key.code, panel) {
            (KeyCode::Up, _) => *top = top.saturating_sub(1),
            (KeyCode::Down, _) => *top += 1,
            (KeyCode::PageUp, _) => *top = top.saturating_sub(10),
            (KeyCode::PageDown, _) => *top += 10,
            (KeyCode::Esc | KeyCode::Enter, _)
            | (KeyCode::F(1), Panel::Help)
            | (KeyCode::F(2), Panel::Members)
                if self.question.is_none() =>
            {
                self.panel = None;
            }
            _ => return false,
        }
        true
    }

    /// Handles a key while a message is selected. A key with no meaning there ends the selection,
    /// and is then handled as usual.
    fn selection_key(&mut self, key: KeyEvent) -> bool {
        let Some(message) = self.open.selection().cloned() else {
            return false;
        };
        if matches!(key.code, KeyCode::Up | KeyCode::Down) {
            self.open.select(key.code == KeyCode::Up);
            return true;
        }
        if key.code == KeyCode::Esc {
            self.open.show_newest();
            return true;
        }
        let offered = self.offers(&message);
        let chosen = match key.code {
            KeyCode::Enter => offered.first(),
            KeyCode::Char(_) if key.modifiers.contains(KeyModifiers::CONTROL) => None,
            KeyCode::Char(c) => offered.iter().find(|it| it.0 == c),
            _ => None,
        };
        match chosen.map(|it| it.0) {
            Some('v') => self.panel = Some((Panel::Message(message.id), 0)),
            Some('d') => {
                let (group, message) = (message.group, message.id);
                let delete = Action::Delete(DeleteMessageRequest { group, message });
                self.question = Some(("Delete this message for everybody?".into(), delete));
            }
            Some('r') => self.draft().reply_to = Some(message.id),
            Some('t') => self.draft().editor.give_back(&message.text),
            Some('+') => self.ask(Purpose::React, "", message),
            Some('e') => self.ask(Purpose::Edit, &message.text.clone(), message),
            Some('s') => self.ask(Purpose::Save, "", message),
            _ => {}
        }
        if self.panel.is_none() && self.question.is_none() {
            self.open.selected = None;
        }
        chosen.is_some()
    }

    /// The keys that apply to a message. Enter does the first.
    pub(crate) fn offers(&self, message: &Message) -> Vec<(char, &'static str)> {
        let failed = message.state() == MessageState::Failed;
        let live = !failed && !message.deleted;
        let mut members = self.open.members.iter();
        let moderates = members.any(|it| it.admin && it.name == self.me)
            && self.group().is_some_and(|it| it.direct.is_none());
        let all = [
            (failed && !message.text.is_empty(), 't', "try again"),
            (live, 'r', "reply"),
            (live, '+', "react"),
            (live && message.own, 'e', "edit"),
            (live && message.attachment.is_some(), 's', "save"),
            (
                !message.deleted && (message.own || moderates),
                'd',
                "delete",
            ),
            (true, 'v', "view"),
        ];
        let offered = all.into_iter().filter(|it| it.0);
        offered.map(|(_, key, name)| (key, name)).collect()
    }

    fn ask(&mut self, purpose: Purpose, text: &str, message: Message) {
        let editor = Editor::with(text);
        self.prompt = Some(Prompt {
            purpose,
            message,
            editor,
        });
    }

    fn answer_prompt(&mut self, prompt: Prompt) {
        let (about, text) = (&prompt.message, prompt.editor.text());
        let (group, message) = (about.group.clone(), about.id.clone());
        let action = match prompt.purpose {
            Purpose::Save => Action::Save(about.clone().into(), commands::path(text)),
            Purpose::Edit if text == about.text => return,
            Purpose::Edit => Action::Edit(EditMessageRequest {
                group,
                message,
                text: text.into(),
                custom: None,
            }),
            Purpose::React => {
                let number = match text.trim() {
                    "" => Some(1),
                    typed => typed.parse::<usize>().ok(),
                };
                let listed = number.and_then(|it| REACTIONS.get(it.checked_sub(1)?));
                let typed = listed.copied().unwrap_or(text.trim());
                let known = reaction_like(about, typed);
                let remove = known.is_some_and(|it| it.own);
                let emoji = known.map_or(typed, |it| &it.emoji).to_owned();
                Action::React(ReactRequest {
                    group,
                    message,
                    emoji,
                    remove,
                })
            }
        };
        let pending = Pending {
            prompt: Some(prompt),
            ..Pending::default()
        };
        self.request(action, pending);
    }

    fn submit(&mut self) {
        if self.editor().text().trim().is_empty() {
            return;
        }
        let mut pending = self.pending.values();
        if pending.any(|it| it.opens && it.group == self.open.group) {
            return self.say(
                YELLOW,
                "The conversation is still being opened. Press Enter once it is.",
            );
        }
        if !is_command(self.editor().text()) {
            self.tell_typing(false);
        }
        let draft = mem::take(self.draft());
        match self.interpret(&draft) {
            Ok(Some(action)) => {
                let pending = Pending {
                    draft,
                    ..Pending::default()
                };
                self.request(action, pending);
            }
            Ok(None) => {}
            Err(problem) => {
                *self.draft() = draft;
                self.say(RED, problem);
            }
        }
    }
}

//! What a line means: a message, or a command that starts with a slash.

use std::path::PathBuf;

use sheaf_proto::{
    daemon::{self as api, Distrust, Group},
    text::loose,
};

use super::{
    App, Draft, Panel,
    editor::{Editor, is_command},
    is_request,
    job::Action,
    search::HITS,
};
use crate::show::{self, group::is_over};

pub(crate) const REACTIONS: [&str; 6] = ["👍", "💜", "😂", "😮", "😢", "🎉"];

/// A name, its arguments, and what it does. Arguments that are not in brackets are needed.
pub(crate) type Command = (&'static str, &'static str, &'static str);

pub(crate) const COMMANDS: &[Command] = &[
    ("dm", "NAME", "talk to one person"),
    ("new", "TITLE [@NAME...]", "start a group"),
    ("go", "TITLE", "open a conversation"),
    ("help", "", "list all keys and commands"),
    ("search", "TEXT", "find messages in all conversations"),
    ("find", "TEXT", "find messages in this conversation"),
    ("attach", "PATH", "send a file"),
    ("save", "[PATH]", "save the newest file"),
    ("members", "", "list the members and their roles"),
    ("add", "NAME...", "add members"),
    ("remove", "NAME...", "remove members"),
    ("promote", "NAME...", "make members admins"),
    ("demote", "NAME...", "make admins ordinary members"),
    ("safety", "[NAME]", "show a safety number"),
    ("trust", "[NAME [DIGITS]]", "accept a changed key"),
    ("accept", "", "accept this request"),
    ("decline", "", "turn this request down"),
    ("block", "[NAME]", "refuse somebody's requests"),
    ("unblock", "NAME", "lift a block"),
    ("title", "TITLE", "rename the group"),
    ("describe", "TEXT", "set the group's description"),
    ("disappear", "TIME", "let messages vanish: 5m, 1d, off"),
    ("mute", "[TIME]", "let only mentions stand out"),
    ("unmute", "", "end that"),
    ("name", "TEXT", "set your display name; - removes it"),
    ("leave", "", "leave this conversation"),
    ("quit", "", "leave the program"),
];

/// The commands that a line may be the start of.
pub(crate) fn candidates(text: &str) -> Vec<&'static Command> {
    let Some(line) = text.strip_prefix('/').filter(|_| is_command(text)) else {
        return Vec::new();
    };
    let word = split(line).0.to_lowercase();
    let fits =
        |it: &&Command| it.0 == word || (line.len() == word.len() && it.0.starts_with(&word));
    COMMANDS.iter().filter(fits).collect()
}

/// Reads a path with the quotes and escapes that a shell allows, and that a terminal adds to a
/// dropped file.
pub(super) fn path(typed: &str) -> PathBuf {
    let typed = typed.trim();
    let inside = |mark| typed.strip_prefix(mark)?.strip_suffix(mark);
    let bare = inside('\'').or(inside('"'));
    match bare.map_or_else(|| typed.replace("\\ ", " "), str::to_owned) {
        path if path.is_empty() => ".".into(),
        path => path.into(),
    }
}

impl App {
    /// Completes a command's name as far as it is clear.
    pub(super) fn complete(&mut self) {
        let editor = &mut self.draft().editor;
        let fitting = candidates(editor.text());
        let Some(first) = fitting.first().filter(|_| !editor.text().contains(' ')) else {
            return;
        };
        let shared = |&length: &usize| {
            fitting
                .iter()
                .all(|it| it.0.starts_with(&first.0[..length]))
        };
        let length = (0..=first.0.len()).rfind(shared).unwrap_or(0);
        let space = if fitting.len() == 1 { " " } else { "" };
        *editor = Editor::with(&format!("/{}{space}", &first.0[..length]));
    }

    /// Gives what the daemon is to do, if anything, or else what is wrong with the line.
    pub(super) fn interpret(&mut self, draft: &Draft) -> Result<Option<Action>, String> {
        let text = draft.editor.text();
        let line = text.strip_prefix('/').unwrap_or(text);
        if !is_command(text) {
            self.needs_group()?;
            let request = self.compose(line.trim_end(), draft.reply_to.clone());
            return Ok(Some(Action::Send(request)));
        }
        let (word, rest) = split(line);
        let [&(name, arguments, _)] = candidates(text)[..] else {
            return Err(match word {
                "reply" | "react" | "edit" | "delete" => {
                    format!("To {word}, press Esc, and then ↑ to select the message.")
                }
                _ => format!("/{word} is no command. /help lists them; // sends a slash."),
            });
        };
        let needed = arguments.starts_with(char::is_alphabetic);
        if (rest.is_empty() && needed) || (!rest.is_empty() && arguments.is_empty()) {
            return Err(format!("Type it as: /{name} {arguments}"));
        }
        let action = match name {
            "help" => return Ok(self.show(Panel::Help)),
            "quit" => {
                self.quit();
                return Ok(None);
            }
            "go" => Action::Find(self.only_starting_with(rest).unwrap_or(rest).into()),
            "dm" => Action::Direct(api::OpenDirectRequest { name: rest.into() }),
            "new" => {
                let (title, members) = rest.split_once(" @").unwrap_or((rest, ""));
                if title.starts_with('@') {
                    return Err("The title comes first: /new Book club @alice @bob".into());
                }
                let (title, names) = (title.trim().into(), names(members));
                Action::Create(api::CreateGroupRequest {
                    title,
                    names,
                    ..Default::default()
                })
            }
            "name" => Action::Profile(api::UpdateProfileRequest {
                display_name: Some(if rest == "-" { "" } else { rest }.into()),
                avatar: None,
            }),
            "search" => search(String::new(), rest),
            "block" | "unblock" => Action::Block(api::SetBlockedRequest {
                name: self.person(name, rest)?,
                blocked: name == "block",
            }),
            "safety" => Action::Contacts(self.person(name, rest)?, None),
            "trust" => {
                let (who, digits) = split(rest);
                Action::Contacts(self.person(name, who)?, Some(digits.into()))
            }
            _ => return self.interpret_here(name, rest, draft),
        };
        Ok(Some(action))
    }

    /// The commands that are about the open conversation.
    fn interpret_here(
        &mut self,
        name: &str,
        rest: &str,
        draft: &Draft,
    ) -> Result<Option<Action>, String> {
        let open = self.needs_group()?;
        let (group, members) = (open.id.clone(), names(rest));
        let action = match name {
            "members" => return Ok(self.show(Panel::Members)),
            "accept" | "decline" if !is_request(open) => {
                return Err("This conversation is not a request. /leave leaves it.".into());
            }
            "accept" => Action::Accept(api::AcceptGroupRequest { group }),
            "decline" => Action::Decline(api::DeclineGroupRequest { group }),
            "find" => search(group, rest),
            "mute" | "unmute" => {
                let time = (!rest.is_empty())
                    .then(|| show::duration::parse(rest))
                    .transpose()?;
                Action::Prefer(api::SetPreferencesRequest {
                    group,
                    muted_until: Some(show::list::muted_until(name == "mute", time)),
                    ..Default::default()
                })
            }
            "attach" => Action::Attach(self.compose("", draft.reply_to.clone()), path(rest)),
            "save" => {
                let listed = self.open.listed();
                let newest = listed.into_iter().rfind(|it| it.attachment.is_some());
                let newest = newest.ok_or("There is no file among the recent messages.")?;
                Action::Save(newest.clone().into(), path(rest))
            }
            "add" => Action::Add(api::AddMembersRequest {
                group,
                names: members,
            }),
            "promote" | "demote" => Action::SetAdmin(api::SetAdminRequest {
                group,
                members,
                admin: name == "promote",
            }),
            "remove" => Action::Remove(api::RemoveMembersRequest { group, members }),
            "leave" => {
                let question = format!("Leave {}?", show::group::label(open));
                self.question = Some((question, Action::Leave(api::LeaveGroupRequest { group })));
                return Ok(None);
            }
            _ => Action::Update(api::UpdateGroupRequest {
                group,
                title: (name == "title").then(|| rest.into()),
                description: (name == "describe").then(|| rest.into()),
                disappear_after: (name == "disappear")
                    .then(|| show::duration::parse(rest))
                    .transpose()?,
                ..Default::default()
            }),
        };
        Ok(Some(action))
    }

    fn show(&mut self, panel: Panel) -> Option<Action> {
        self.panel = Some((panel, 0));
        None
    }

    /// The id of the only conversation whose title starts with `typed`. Conversations that have
    /// ended count only if no other fits, and "@name" never matches a group's title.
    fn only_starting_with(&self, typed: &str) -> Option<&str> {
        let start = Some(loose(typed.trim_start_matches('#'))).filter(|it| !it.starts_with('@'))?;
        let mut fitting = Vec::from_iter(self.groups());
        fitting.retain(|it| loose(&it.title).starts_with(&start));
        if fitting.iter().any(|it| !is_over(it)) {
            fitting.retain(|it| !is_over(it));
        }
        <[_; 1]>::try_from(fitting)
            .ok()
            .map(|[only]| only.id.as_str())
    }

    fn needs_group(&self) -> Result<&Group, &'static str> {
        self.group().ok_or(match self.groups() {
            [] => "No conversation is open. Press Esc, then type /dm NAME or /new TITLE.",
            _ => "No conversation is open. Ctrl-N opens one.",
        })
    }

    /// The name that was typed, or else the one that the open conversation suggests.
    fn person(&self, command: &str, typed: &str) -> Result<String, String> {
        if !typed.is_empty() {
            return Ok(typed.into());
        }
        let mut members = self.open.members.iter();
        let doubted =
            members.find(|it| it.distrust() != Distrust::Unspecified && command != "block");
        let other = self.group().and_then(|group| {
            let inviter = group.invited_by.clone().filter(|_| is_request(group));
            group.direct.clone().or(inviter)
        });
        let meant = doubted.map(|it| it.name.clone()).or(other);
        meant.ok_or_else(|| format!("Say whom: /{command} NAME"))
    }
}

fn search(group: String, query: &str) -> Action {
    Action::Search(api::SearchMessagesRequest {
        group,
        query: query.into(),
        before: None,
        limit: HITS,
    })
}

fn split(line: &str) -> (&str, &str) {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word, rest.trim())
}

fn names(list: &str) -> Vec<String> {
    let names = list.split(|c: char| c.is_whitespace() || c == ',');
    names.filter(|it| !it.is_empty()).map(Into::into).collect()
}

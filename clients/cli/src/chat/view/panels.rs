//! What is shown in place of the conversation.

use sheaf_proto::daemon::Message;

use crate::{
    chat::state::{
        App, Panel,
        commands::{COMMANDS, Command},
    },
    show::{self, field},
    terminal::{BOLD, CYAN, DIM, Line, PLAIN},
};

const KEYS: &[(&str, &str)] = &[
    ("Enter", "send"),
    ("Alt-Enter, Ctrl-J", "start a new line"),
    ("Tab, Shift-Tab", "next or previous conversation"),
    ("↑ ↓", "select a message: reply, react, edit, delete, save"),
    ("PgUp, PgDn", "scroll"),
    ("Esc", "cancel, go to the newest, or set your text aside"),
    ("Ctrl-W, Ctrl-U", "erase a word, or the line"),
    ("Ctrl-C", "quit"),
];

pub(super) fn lines(app: &App, panel: &Panel) -> Vec<Line> {
    match panel {
        Panel::Help => {
            let mut lines = vec![Line::styled(BOLD, "Keys")];
            lines.extend(KEYS.iter().map(|(key, what)| explained(key, what)));
            lines.extend([Line::default(), Line::styled(BOLD, "Commands")]);
            lines.extend(COMMANDS.iter().map(command));
            lines.push(Line::default());
            lines.push("✓ the relay has your message   ✓✓ somebody has read it".into());
            lines
        }
        Panel::Members => members(app),
        // These are laid out by `hits`, since they are never wrapped.
        Panel::Found(_) => Vec::new(),
        Panel::Contacts(keys) => {
            let mut lines: Vec<Line> = keys.iter().flat_map(show::contact::lines).collect();
            let advice = "Compare the number in person or on a call. If they see the same one \
                          for you, nobody is in between.";
            lines.extend([Line::default(), advice.into()]);
            lines
        }
        Panel::Message(id) => match app.open.messages.get(id) {
            Some(it) => message(it),
            None => vec!["The message has disappeared.".into()],
        },
    }
}

pub(super) fn welcome(app: &App) -> Vec<Line> {
    let me = show::name(&app.me);
    let mut lines = vec![
        Line::styled(BOLD, format!("Welcome, {me}.")),
        Line::default(),
        "To begin, type one of these and press Enter:".into(),
        Line::default(),
    ];
    let first_steps = ["dm", "new", "help"];
    let first_steps = COMMANDS.iter().filter(|it| first_steps.contains(&it.0));
    lines.extend(first_steps.map(command));
    let reach = format!("Others reach you with /dm {me}. That shows up here as a request.");
    lines.extend([Line::default(), reach.into()]);
    lines
}

pub(super) fn command((name, arguments, what): &Command) -> Line {
    explained(&format!("/{name} {arguments}"), what)
}

fn explained(term: &str, what: &str) -> Line {
    Line::styled(CYAN, format!("{term:<23}")).then(PLAIN, what)
}

fn members(app: &App) -> Vec<Line> {
    let Some(group) = app.group() else {
        return Vec::new();
    };
    let mut lines: Vec<Line> = group.description.lines().map(Line::from).collect();
    let count = show::count(group.member_count, "member");
    let (policy, advice) = match group.direct {
        Some(_) => ("", "/safety shows your safety number."),
        None => (
            show::group::policy(group.anyone_may_add),
            "/add, /remove, /promote, /demote and /safety each take a name.",
        ),
    };
    lines.push(Line::styled(BOLD, count).then(DIM, format!("  {policy}")));
    lines.push(Line::styled(DIM, advice));
    lines.extend(app.open.members.iter().flat_map(show::group::member));
    lines
}

fn message(message: &Message) -> Vec<Line> {
    let mut lines = vec![
        field("from", show::message::sender(message)),
        field("written", show::time(message.time)),
    ];
    lines.extend(
        message
            .expires
            .map(|it| field("disappears", show::time(it))),
    );
    if !message.read_by.is_empty() {
        lines.push(field("read by", show::names(&message.read_by)));
    }
    for it in &message.reactions {
        let who = format!(
            "{} from {}",
            show::message::emoji(&it.emoji),
            show::names(&it.by)
        );
        lines.push(field("reaction", who));
    }
    lines.push(Line::default());
    lines.extend(message.text.lines().map(Line::from));
    lines
}

//! `read`: a group's events, or those of all groups.

use std::{collections::BTreeMap, io, time::Duration};

use sheaf_proto::daemon::{
    Event, GetStatusRequest, ReadEventsRequest, Reason,
    event::{Connection, Kind, Typing},
};
use tokio::time::{Instant, timeout_at};

use super::inherited::{Inherited, shared_after};
use crate::{
    args::ReadArgs,
    failure::Failure,
    output::Output,
    session::{Api, Session, Wait},
    show::{self, event},
    terminal::{BOLD, DIM, Line, YELLOW, clear_status, is_screen, status},
};

/// How long a typing notice holds.
const TYPING: Duration = Duration::from_secs(6);

pub(super) async fn run(
    args: ReadArgs,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.one_or_all(args.group.as_deref()).await?;
    let now = session
        .ask(Api::get_status, GetStatusRequest {})
        .await?
        .cursor;
    let mut printer = Printer {
        output,
        past: args.after.unwrap_or(now),
        heading: group.is_empty().then_some(None),
        inherited: BTreeMap::new(),
        newest: BTreeMap::new(),
        joined: BTreeMap::new(),
        offline: false,
        typists: BTreeMap::new(),
    };
    let request = ReadEventsRequest {
        group,
        after: if args.from_now {
            now
        } else {
            args.after.unwrap_or(0)
        },
        follow: args.follow,
        from_now: false,
        reader: None,
    };
    if request.after == 0 && !args.from_now {
        printer.print_inherited(&request.group, session).await?;
    }
    tokio::select! {
        printed = printer.print_all(request, session) => printed,
        () = output.closed(), if args.follow => Ok(()),
    }
}

struct Printer<'a> {
    output: &'a Output,
    /// Messages up to this cursor are printed with their edits, reactions and senders' names already
    /// applied, so the text output skips those events.
    past: u64,
    /// When all groups are read, the id of the one that the last heading named, if any. It is empty
    /// for the account's own events.
    heading: Option<Option<String>>,
    /// For each group, the position of the last [`Inherited`] message printed.
    inherited: BTreeMap<String, u64>,
    /// For each group, the position of the last message of any kind printed.
    newest: BTreeMap<String, u64>,
    /// That position as it was when this device joined a group, until the shared messages are printed.
    joined: BTreeMap<String, u64>,
    offline: bool,
    /// Until when each name counts as typing.
    typists: BTreeMap<String, Instant>,
}

impl Printer<'_> {
    async fn print_inherited(&mut self, group: &str, session: &mut Session) -> Result<(), Failure> {
        let groups = match group {
            "" => Vec::from_iter(session.groups().await?.into_iter().map(|it| it.id)),
            id => vec![id.to_owned()],
        };
        for group in groups {
            let mut inherited = Inherited::find(&group, session).await?;
            while let Some(page) = inherited.next_page(session).await? {
                for event in page {
                    self.print(&event, session).await?;
                }
            }
        }
        Ok(())
    }

    /// Prints the events. If the daemon stops, it resumes from its cursor with the next one, so
    /// nothing is missed or printed twice.
    async fn print_all(
        mut self,
        mut request: ReadEventsRequest,
        session: &mut Session,
    ) -> Result<(), Failure> {
        loop {
            let mut events = session.ask(Api::read_events, request.clone()).await?;
            let status = loop {
                let next = match self.show_typists() {
                    Some(until) => timeout_at(until, events.message()).await,
                    None => Ok(events.message().await),
                };
                match next {
                    Ok(Ok(Some(response))) => {
                        let event = response.event.unwrap_or_default();
                        self.print_shared(&event, session).await?;
                        self.print(&event, session).await?;
                        request.after = event.cursor;
                    }
                    Ok(Ok(None)) => return Ok(()),
                    Ok(Err(status)) => break status,
                    Err(_somebody_stopped_typing) => {}
                }
            };
            session.survive(status)?;
        }
    }

    /// If the event may say that messages were shared with a joiner, prints those that are new.
    async fn print_shared(&mut self, event: &Event, session: &mut Session) -> Result<(), Failure> {
        let group = &event.group;
        match &event.kind {
            Some(Kind::Joined(_)) => {
                let newest = self.newest.get(group).copied().unwrap_or(0);
                self.joined.insert(group.clone(), newest);
            }
            Some(Kind::HistoryChanged(it)) if it.erased.is_empty() && !it.forgotten => {
                if let Some(position) = self.joined.remove(group) {
                    let cursor = event.cursor.saturating_sub(1);
                    for shared in shared_after(group, position, cursor, session).await? {
                        self.print(&shared, session).await?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn print(&mut self, event: &Event, session: &mut Session) -> Result<(), Failure> {
        if let Some(Kind::Message(message)) = &event.kind {
            // What arrives or disappears while the inherited ones are printed can cause a repeat.
            let last = self.inherited.get(&event.group);
            if last.is_some_and(|last| message.position <= *last) {
                return Ok(());
            } else if event.cursor == 0 {
                self.inherited.insert(event.group.clone(), message.position);
            }
            let newest = self.newest.entry(event.group.clone()).or_default();
            *newest = message.position.max(*newest);
        }
        if self.output.is_json() {
            return self.output.json(&event::json(event));
        }
        let lines = match &event.kind {
            Some(Kind::Connection(it)) => return self.output.lines(self.connection(it)),
            Some(Kind::Typing(it)) => Vec::from_iter(self.typing(it)),
            Some(
                Kind::Edited(_)
                | Kind::Deleted(_)
                | Kind::Disappeared(_)
                | Kind::Reacted(_)
                | Kind::Read(_)
                | Kind::ProfileChanged(_),
            ) if event.cursor <= self.past => Vec::new(),
            Some(Kind::Message(it)) => {
                self.typists.remove(&it.sender);
                event::lines(event)
            }
            _ => event::lines(event),
        };
        if let Some(named) = &mut self.heading
            && named.as_ref() != Some(&event.group)
            && !lines.is_empty()
        {
            let heading = match event.group.as_str() {
                "" => Line::styled(BOLD, "In your account:"),
                id => match session.resolve(id).await {
                    // The group has since been declined or forgotten.
                    Err(failure) if failure.reason == Reason::UnknownGroup => return Ok(()),
                    found => show::group::heading(&found?),
                },
            };
            *named = Some(event.group.clone());
            self.output.lines([heading])?;
        }
        self.output.lines(lines)
    }

    /// Gives a line when the relay is lost and when it is back, but none for the attempts in
    /// between.
    fn connection(&mut self, now: &Connection) -> Option<Line> {
        let (style, text) = match (self.offline, now.online) {
            (true, true) => (DIM, "online again".into()),
            (false, false) if !now.reason.is_empty() => {
                (YELLOW, format!("offline: {}", now.reason))
            }
            _ => return None,
        };
        self.offline = !now.online;
        Some(event::notice(show::now(), style, &text))
    }

    /// On a terminal, the last row shows who is typing. Elsewhere, a line is printed when somebody
    /// starts.
    fn typing(&mut self, notice: &Typing) -> Option<Line> {
        if !notice.typing {
            self.typists.remove(&notice.name);
            return None;
        }
        let earlier = self
            .typists
            .insert(notice.name.clone(), Instant::now() + TYPING);
        let text = format!("{} is typing", show::name(&notice.name));
        (earlier.is_none() && !has_screen()).then(|| event::notice(show::now(), DIM, &text))
    }

    /// Shows who is typing, and returns the time at which the next of those notices expires.
    fn show_typists(&mut self) -> Option<Instant> {
        self.typists.retain(|_, until| *until > Instant::now());
        let names = Vec::from_iter(self.typists.keys().cloned());
        match names.len() {
            0 => clear_status(),
            _ if !has_screen() => {}
            1 => status(&format!("{} is typing", show::names(&names))),
            _ => status(&format!("{} are typing", show::names(&names))),
        }
        self.typists.values().min().copied()
    }
}

impl Drop for Printer<'_> {
    fn drop(&mut self) {
        clear_status();
    }
}

fn has_screen() -> bool {
    is_screen(&io::stdout()) && is_screen(&io::stderr())
}

//! The calls to the daemon. Each has a session of its own, so that none waits for another.

use std::{
    cell::RefCell,
    path::{self, Path, PathBuf},
    time::Duration,
};

use sheaf_proto::{
    daemon::{ListContactsRequest, Queued, ReadEventsRequest, Reason, Skipped},
    path::expand_home,
};
use tokio::{
    sync::{Mutex, mpsc},
    time::sleep,
};

use super::state::{
    job::{Action, Answer, Job, Outcome, Read, Update},
    search::Hits,
};
use crate::{
    commands::contact::choose,
    failure::Failure,
    files::{Destination, Upload, download},
    progress::Meter,
    session::{Api, Session},
    show,
};

/// The pause before another attempt to reach a daemon.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Calls {
    /// The last session that was known to work.
    session: RefCell<Session>,
    updates: mpsc::Sender<Update>,
    /// Keeps messages, and the typing notices between them, in the order in which they were typed.
    turn: Mutex<()>,
}

impl Calls {
    pub(super) fn new(session: &Session, updates: mpsc::Sender<Update>) -> Self {
        Self {
            session: RefCell::new(session.unattended()),
            updates,
            turn: Mutex::new(()),
        }
    }

    /// Passes on every event after a cursor, from one daemon after another. It never ends.
    pub(super) async fn follow(&self, mut after: u64) {
        let mut session = self.session();
        loop {
            let failure = self.follow_one(&mut session, &mut after).await.err();
            let _ = self.updates.send(Update::Lost(failure)).await;
            sleep(RETRY).await;
        }
    }

    pub(super) async fn run(&self, job: Job) -> Update {
        let _turn = match job {
            Job::Act(
                _,
                Action::Send(_) | Action::Edit(_) | Action::React(_) | Action::Typing(_),
            ) => Some(self.turn.lock().await),
            _ => None,
        };
        let session = &mut self.session();
        match job {
            Job::Read(what) => Update::Read(read(session, what).await),
            Job::Act(number, action) => Update::Acted(number, act(session, action).await),
        }
    }

    fn session(&self) -> Session {
        self.session.borrow().unattended()
    }

    async fn follow_one(&self, session: &mut Session, after: &mut u64) -> Result<(), Failure> {
        let request = ReadEventsRequest {
            after: *after,
            follow: true,
            ..ReadEventsRequest::default()
        };
        let mut events = session.ask(Api::read_events, request).await?;
        self.session.replace(session.unattended());
        loop {
            match events.message().await {
                Ok(Some(response)) => {
                    let event = response.event.unwrap_or_default();
                    *after = event.cursor;
                    let _ = self.updates.send(Update::Event(event.into())).await;
                }
                Ok(None) => return Ok(()),
                Err(status) => return session.survive(status),
            }
        }
    }
}

async fn read(session: &mut Session, read: Read) -> Result<Answer, Failure> {
    Ok(match read {
        Read::Groups => Answer::Groups(session.groups().await?),
        Read::Members(id) => Answer::Members(id.clone(), session.group(id).await?.1),
        Read::Page(request) => {
            let page = session
                .ask(Api::get_timeline, request.timeline.clone())
                .await?;
            Answer::Page(request, page)
        }
        Read::Message(request) => match session.ask(Api::get_message, request.clone()).await {
            Ok(found) => Answer::Message(found.message.unwrap_or_default().into()),
            Err(it) if it.reason == Reason::UnknownMessage => Answer::Gone(request.message),
            Err(failure) => return Err(failure),
        },
    })
}

async fn act(session: &mut Session, action: Action) -> Result<Outcome, Failure> {
    let done = |open, skipped: Vec<Skipped>, queued: Option<Queued>| Outcome::Done {
        open,
        skipped,
        queued,
    };
    let plain = |queued| done(None, Vec::new(), queued);
    Ok(match action {
        Action::Send(it) => Outcome::Sent(session.insist(Api::send_message, it).await?.id),
        Action::Attach(it, path) => {
            let upload = Upload::open(&ordinary(&path)?, None, None)?;
            Outcome::Sent(upload.send(session, it, Meter::hidden()).await?.id)
        }
        Action::Save(message, path) => {
            let name = message.attachment.as_ref().map_or("", |it| &it.name);
            let place = Destination::choose(&ordinary(&path)?, name, false)?;
            download(session, &message, Meter::hidden(), |data| place.write(data)).await?;
            let saved = place.complete().await?;
            Outcome::Said(format!("Saved as {}", saved.display()))
        }
        Action::Edit(it) => plain(session.submit(Api::edit_message, it).await?.queued),
        Action::Delete(it) => plain(session.submit(Api::delete_message, it).await?.queued),
        Action::React(it) => plain(session.submit(Api::react, it).await?.queued),
        // The user did not ask for these two, so their failures are not reported.
        Action::MarkRead(it) => match session.ask(Api::mark_read, it).await {
            Ok(_) => plain(None),
            Err(_) => Outcome::Quiet,
        },
        Action::Typing(it) => {
            let _ = session.ask(Api::set_typing, it).await;
            Outcome::Quiet
        }
        Action::Find(query) => done(Some(session.resolve(&query).await?.id), Vec::new(), None),
        Action::Direct(it) => {
            let opened = session.ask(Api::open_direct, it).await?;
            done(Some(opened.group), Vec::new(), opened.queued)
        }
        Action::Create(it) => {
            let made = session.submit(Api::create_group, it).await?;
            done(Some(made.group), made.skipped, made.queued)
        }
        Action::Update(it) => plain(session.submit(Api::update_group, it).await?.queued),
        Action::Add(it) => {
            let added = session.submit(Api::add_members, it).await?;
            done(None, added.skipped, added.queued)
        }
        Action::Remove(it) => plain(session.submit(Api::remove_members, it).await?.queued),
        Action::SetAdmin(it) => plain(session.submit(Api::set_admin, it).await?.queued),
        Action::Leave(it) => plain(session.submit(Api::leave_group, it).await?.queued),
        Action::Accept(it) => {
            session.ask(Api::accept_group, it).await?;
            Outcome::Said("Accepted.".into())
        }
        Action::Decline(it) => {
            session.submit(Api::decline_group, it).await?;
            Outcome::Said("Declined.".into())
        }
        Action::Block(it) => {
            let (who, blocked) = (it.name.clone(), it.blocked);
            session.ask(Api::set_blocked, it).await?;
            Outcome::Said(match blocked {
                true => format!("Blocked {who}. /unblock {who} undoes that."),
                false => format!("Unblocked {who}."),
            })
        }
        Action::Contacts(name, digits) => {
            let request = ListContactsRequest { name: name.clone() };
            let keys = session.ask(Api::list_contacts, request).await?.contacts;
            if keys.is_empty() {
                let problem = format!("no key is known for {name} until you share a conversation");
                return Err(Failure::new(problem));
            }
            let chosen = digits.map(|it| choose(keys.clone(), &it)).transpose()?;
            Outcome::Contacts(keys, chosen)
        }
        Action::Trust(it) => {
            let said = format!("You now trust this key of {}.", show::name(&it.name));
            session.ask(Api::trust_contact, it).await?;
            Outcome::Said(said)
        }
        Action::Profile(it) => {
            let me = session
                .ask(Api::update_profile, it)
                .await?
                .profile
                .unwrap_or_default();
            Outcome::Said(format!(
                "You are {}.",
                show::person(&me.name, &me.display_name)
            ))
        }
        Action::Prefer(it) => {
            let said = match it.muted_until() {
                0 => "Not muted.",
                _ => "Muted: only mentions stand out. /unmute undoes that.",
            };
            session.ask(Api::set_preferences, it).await?;
            Outcome::Said(said.into())
        }
        Action::Search(it) => {
            let page = session.ask(Api::search_messages, it.clone()).await?;
            Outcome::Found(Hits::new(it.query, page))
        }
    })
}

/// Makes a path absolute, and refuses a pipe or a device. Those, like "-" for stdin, could block
/// the screen or swallow its key presses.
fn ordinary(path: &Path) -> Result<PathBuf, Failure> {
    let path = &expand_home(path).map_err(Failure::io("find", path))?;
    if path.exists() && !path.is_file() && !path.is_dir() {
        let problem = format!("{} is not a regular file", path.display());
        return Err(Failure::new(problem));
    }
    path::absolute(path).map_err(Failure::io("find", path))
}

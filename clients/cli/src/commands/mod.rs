//! The commands that work on a home.

mod account;
mod contact;
mod group;
mod message;

use serde_json::{Value, json};
use sheaf_proto::daemon::{ListGroupsRequest, Queued, Reason};

use crate::{
    Exit, Failure,
    args::HomeCommand,
    output::{Output, tell},
    session::{Api, Session, Wait},
    show::count,
};

pub(crate) async fn run(
    command: HomeCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    match command {
        HomeCommand::Group(command) => return group::run(command, session, output).await,
        HomeCommand::Send { group, text } => {
            return message::send(&group, text, session, output).await;
        }
        HomeCommand::Sync => return sync(session, output).await,
        HomeCommand::Init {
            name,
            invite,
            recover,
        } => {
            account::init(name, invite, recover, session, output).await?;
        }
        HomeCommand::Read {
            group,
            follow,
            after,
        } => {
            message::read(&group, after, follow, session, output).await?;
        }
        HomeCommand::Whoami => account::whoami(session, output).await?,
        HomeCommand::Contact(command) => contact::run(command, session, output).await?,
        HomeCommand::Device(command) => account::device(command, session, output).await?,
        HomeCommand::Account(command) => account::phrase(command, session, output).await?,
        HomeCommand::Passphrase(command) => account::passphrase(command, session, output).await?,
    }
    Ok(Exit::Success)
}

async fn sync(session: &mut Session, output: &Output) -> Result<Exit, Failure> {
    if let Some(failure) = session.catch_up(Wait::Fully).await? {
        return Err(failure);
    }
    let listed = session
        .gather(Api::list_groups, ListGroupsRequest {})
        .await?;
    let queued: u64 = listed
        .iter()
        .flat_map(|it| &it.group)
        .map(|it| it.queued_requests)
        .sum();
    let value = json!({ "queued_requests": queued });
    if queued == 0 {
        return conclude(Exit::Success, output, &value, Some("Up to date.".into()));
    }
    tell(
        "queued",
        &format!("{} cannot be carried out yet", count(queued, "request")),
    );
    tell(
        "hint",
        "`sheaf group list` shows in which groups, and `sheaf read GROUP` why",
    );
    conclude(Exit::Queued, output, &value, None)
}

/// Says that `what` waits in the outbox, if it does.
fn announce(queued: Option<&Queued>, what: &str) -> Exit {
    let Some(queued) = queued else {
        return Exit::Success;
    };
    tell(
        "queued",
        &format!("{what} is stored, but has to wait: {}", queued.message),
    );
    let when = if queued.reason() == Reason::Offline {
        "the relay is back"
    } else {
        "it can"
    };
    let hint =
        format!("do not repeat it; sheafd or any command (`sheaf sync`) sends it once {when}");
    tell("hint", &hint);
    Exit::Queued
}

/// Prints the result of a request. The exit code stands even if nobody reads it.
fn conclude(
    exit: Exit,
    output: &Output,
    value: &Value,
    line: Option<String>,
) -> Result<Exit, Failure> {
    match output.result(value, line) {
        Err(failure) if exit == Exit::Success && !failure.is_unread() => Err(failure),
        Err(failure) => {
            failure.report();
            Ok(exit)
        }
        Ok(()) => Ok(exit),
    }
}

//! The commands that work on a home.

mod account;
mod account_key;
mod archive;
pub(crate) mod contact;
mod device;
mod erase;
mod group;
mod group_settings;
mod history;
pub(crate) mod home;
mod inherited;
mod invite;
mod join;
mod link;
mod list;
mod message;
mod outcome;
mod profile;
mod read;
mod search;
mod send;
mod state;
pub(crate) mod web;

use serde_json::json;

use crate::{
    args::{DataCommand, HomeCommand},
    failure::{Exit, Failure},
    output::Output,
    session::{Session, Wait},
    show::count,
    terminal::tell,
};
use outcome::{SILENT, conclude};

pub(crate) async fn run(
    command: HomeCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    match command {
        HomeCommand::Group(command) => return group::run(command, session, output).await,
        HomeCommand::Message(command) => return message::run(command, session, output).await,
        HomeCommand::List(command) => return list::run(command, session, output).await,
        HomeCommand::Invite(command) => return invite::run(command, session, output).await,
        HomeCommand::Join(args) => return join::run(args, session, output).await,
        HomeCommand::Data(command) => data(command, session, output).await?,
        HomeCommand::Profile(command) => profile::run(command, session, output).await?,
        HomeCommand::Sync => return sync(session, output).await,
        HomeCommand::Init {
            registration,
            recover,
        } => account::init(registration, recover, session, output).await?,
        HomeCommand::Status => account::status(session, output).await?,
        HomeCommand::Whoami => account::whoami(session, output).await?,
        HomeCommand::Contact(command) => contact::run(command, session, output).await?,
        HomeCommand::Device(command) => return device::run(command, session, output).await,
        HomeCommand::Account(command) => account::run(command, session, output).await?,
        HomeCommand::Passphrase(command) => account::passphrase(command, session, output).await?,
    }
    Ok(Exit::Success)
}

async fn data(command: DataCommand, session: &mut Session, output: &Output) -> Result<(), Failure> {
    match command {
        DataCommand::Backup {
            file,
            without_files,
            force,
        } => archive::back_up(&file, without_files, force, session, output).await,
        DataCommand::Restore { file } => archive::restore(&file, session, output).await,
        DataCommand::Export {
            group,
            output: file,
            force,
        } => archive::export(group, file, force, session, output).await,
        DataCommand::Clear(args) => erase::clear(args, session, output).await,
        DataCommand::Forget(args) => erase::forget(args, session, output).await,
        DataCommand::Retention { time, yes } => erase::retention(time, yes, session, output).await,
    }
}

async fn sync(session: &mut Session, output: &Output) -> Result<Exit, Failure> {
    if let Some(failure) = session.catch_up(Wait::Fully).await? {
        return Err(failure);
    }
    let groups = session.groups().await?;
    let queued: u64 = groups.iter().map(|it| it.queued_requests).sum();
    let value = json!({ "queued_requests": queued });
    if queued == 0 {
        return conclude(Exit::Success, output, &value, ["Up to date."]);
    }
    tell(
        "queued",
        &format!("{} cannot be carried out yet", count(queued, "request")),
    );
    tell(
        "hint",
        "`sheaf group list` shows in which groups, and `sheaf read GROUP` why",
    );
    conclude(Exit::Queued, output, &value, SILENT)
}

//! Registers running daemons and puts them in a group. If it was interrupted, running it again
//! finishes the job.

use std::{process::Stdio, time::Duration};

use futures_util::TryStreamExt;
use sheaf_proto::daemon::*;
use tokio::{
    process::Command,
    time::{Instant, sleep},
};

use super::cast::{BATCH, TITLE};
use crate::{args::NamedHome, failure::Failure, session::Api};

/// How long to wait for each daemon and for the relay.
const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Cast<'a> {
    /// The founder first.
    pub(super) members: &'a [NamedHome],
    pub(super) guests: &'a [NamedHome],
    pub(super) bot: Option<&'a NamedHome>,
    /// Further members, which are registered already.
    pub(super) extras: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Invite<'a> {
    Given(&'a str),
    /// A program that prints an invite, and its arguments.
    Command(&'a [String]),
}

pub(super) async fn run(cast: &Cast<'_>, invite: Invite<'_>) -> Result<(), Failure> {
    let (mut members, mut names) = (Vec::new(), Vec::new());
    for named_home in cast.members.iter().chain(cast.bot) {
        members.push(register(named_home, invite).await?);
        names.push(named_home.name.clone());
    }
    for named_home in cast.guests {
        register(named_home, invite).await?;
    }
    let Some((founder, others)) = members.split_first_mut() else {
        return Ok(());
    };
    let Some(group) = unfinished_group(founder).await? else {
        return Ok(());
    };

    names.extend_from_slice(&cast.extras);
    for batch in names[1..].chunks(BATCH) {
        let (group, names) = (group.clone(), batch.to_vec());
        let added = founder.add_members(AddMembersRequest { group, names });
        let skipped = added.await?.into_inner().skipped;
        if let Some(it) = (skipped.iter()).find(|it| it.reason() != SkipReason::AlreadyMember) {
            let (name, reason) = (&it.name, it.reason().as_str_name());
            return Err(Failure::new(format_args!("{name} was not added: {reason}")));
        }
    }
    catch_up(founder).await?;
    for member in others {
        catch_up(member).await?;
        let group = group.clone();
        member.accept_group(AcceptGroupRequest { group }).await?;
    }
    let request = SendMessageRequest {
        group,
        text: greeting(cast),
        ..Default::default()
    };
    founder.send_message(request).await?;
    Ok(())
}

/// The greeting comes last, so a group without a message is one that an earlier run left unfinished.
async fn unfinished_group(founder: &mut Api) -> Result<Option<String>, Failure> {
    let listed = founder.list_groups(ListGroupsRequest {}).await?;
    let listed: Vec<_> = listed.into_inner().try_collect().await?;
    let groups = Vec::from_iter(listed.into_iter().flat_map(|it| it.group));
    match &groups[..] {
        [] => {
            let request = CreateGroupRequest {
                title: TITLE.into(),
                ..Default::default()
            };
            Ok(Some(
                founder.create_group(request).await?.into_inner().group,
            ))
        }
        [only] => {
            let request = ListMessagesRequest {
                group: only.id.clone(),
                ..Default::default()
            };
            let page = founder.list_messages(request).await?.into_inner();
            Ok(page.messages.is_empty().then(|| only.id.clone()))
        }
        _ => Ok(None),
    }
}

fn greeting(cast: &Cast<'_>) -> String {
    let mut text = String::from("Welcome! Rotate your keys to see what a commit costs.");
    if let Some(guest) = cast.guests.first() {
        text += &format!(" {} is waiting to be added.", guest.name);
    }
    if let Some(bot) = cast.bot {
        text += &format!(" Start a message with “{}”, and our bot answers.", bot.name);
    }
    text
}

async fn register(named_home: &NamedHome, invite: Invite<'_>) -> Result<Api, Failure> {
    let connect = async || {
        let problem = format!("no daemon answers in {}", named_home.home.display());
        let api = sheaf_daemon::connect(&named_home.home).await?;
        api.ok_or_else(|| Failure::because(Reason::Stopping, problem))
    };
    let register = async {
        let mut api = patiently(connect).await?;
        let status = api.get_status(GetStatusRequest {}).await?.into_inner();
        if status.profile.is_none() {
            let request = InitRequest {
                name: named_home.name.clone(),
                invite: invite.get().await?,
                ..Default::default()
            };
            patiently(async || Ok(api.init(request.clone()).await?)).await?;
        }
        Ok(api)
    };
    register.await.map_err(|mut failure: Failure| {
        failure.message = format!("cannot register {}: {}", named_home.name, failure.message);
        failure
    })
}

async fn catch_up(api: &mut Api) -> Result<(), Failure> {
    let sync = async || Ok(api.sync(SyncRequest::default()).await.map(drop)?);
    patiently(sync).await
}

/// Repeats what fails only because another part of the demo has yet to start.
pub(super) async fn patiently<T>(
    mut attempt: impl AsyncFnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Err(failure)
                if matches!(failure.reason, Reason::Offline | Reason::Stopping)
                    && Instant::now() < deadline => {}
            outcome => return outcome,
        }
        sleep(PAUSE).await;
    }
}

impl Invite<'_> {
    async fn get(self) -> Result<String, Failure> {
        let (program, args) = match self {
            Self::Given(invite) => return Ok(invite.into()),
            Self::Command([program, args @ ..]) => (program, args),
            Self::Command([]) => return Err(Failure::new("no command gives an invite")),
        };
        let failed = |why: String| Failure::new(format_args!("{program} gave no invite: {why}"));
        let mut command = Command::new(program);
        command.args(args).stdout(Stdio::piped()).kill_on_drop(true);
        let output = async { command.spawn()?.wait_with_output().await };
        let output = output.await.map_err(|it| failed(it.to_string()))?;
        if !output.status.success() {
            return Err(failed(output.status.to_string()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }
}

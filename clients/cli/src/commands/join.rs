//! `sheaf join`.

use std::time::Duration;

use serde_json::json;
use sheaf_proto::daemon::{
    GetStatusRequest, JoinGroupRequest, ReadEventsRequest, Reason, event::Kind,
};
use tokio::time::timeout;

use super::outcome::{SILENT, conclude};
use crate::{
    args::JoinArgs,
    failure::{Exit, Failure},
    input,
    output::Output,
    session::{Api, Session, Wait},
    show,
    terminal::{clear_status, status, tell},
};

/// Seconds in which a member that is online has let the account in.
const BRIEFLY: u64 = 3;

pub(super) async fn run(
    args: JoinArgs,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let url = input::text(args.url.concat())?;
    session.catch_up(Wait::Briefly).await?;
    let before = session
        .ask(Api::get_status, GetStatusRequest {})
        .await?
        .cursor;
    let asked = session.ask(Api::join_group, JoinGroupRequest { url }).await;
    let asked = asked.map_err(|failure| match failure.reason {
        Reason::BadInvite => {
            failure.hint("ask an admin of the group to add you, or for a new link")
        }
        _ => failure,
    })?;
    let patience = args
        .wait
        .unwrap_or(if asked.needs_approval { 0 } else { BRIEFLY });
    let mut joined = asked.joined;
    if !joined && patience > 0 {
        status("waiting to be let in");
        let welcome = welcome(&asked.group, before, session);
        let ended = timeout(Duration::from_secs(patience), welcome).await;
        clear_status();
        joined = ended.ok().transpose()?.is_some();
    }
    let value = json!({
        "group": asked.group, "joined": joined, "needs_approval": asked.needs_approval,
    });
    if joined {
        // The group's title and its shared messages may follow the welcome.
        session.catch_up(Wait::Briefly).await?;
        let title = show::group::label(&session.resolve(&asked.group).await?);
        return conclude(
            Exit::Success,
            output,
            &value,
            [format!("You are in {title}.")],
        );
    }
    let until = if asked.needs_approval {
        "an admin has approved"
    } else {
        "a member is online or runs `sheaf sync`"
    };
    tell(
        "queued",
        &format!("you have asked to join, and get in once {until}"),
    );
    tell(
        "hint",
        "the group then appears in `sheaf list`; --wait TIME waits for that",
    );
    conclude(Exit::Queued, output, &value, SILENT)
}

/// Returns once this device is in the group.
async fn welcome(group: &str, after: u64, session: &mut Session) -> Result<(), Failure> {
    let watch = async |api: &mut Api, request| {
        let mut events = api.read_events(request).await?.into_inner();
        while let Some(next) = events.message().await? {
            let event = next.event.unwrap_or_default();
            if event.group == group && matches!(event.kind, Some(Kind::Joined(_))) {
                return Ok(tonic::Response::new(true));
            }
        }
        Ok(tonic::Response::new(false))
    };
    let request = ReadEventsRequest {
        after,
        follow: true,
        ..ReadEventsRequest::default()
    };
    while !session.ask(&watch, request.clone()).await? {}
    Ok(())
}

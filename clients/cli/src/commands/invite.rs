//! `sheaf invite`: links to a group, and the requests that come by them.

use serde_json::json;
use sheaf_proto::{
    daemon::{
        AnswerJoinRequestRequest, CreateInviteLinkRequest, InviteLink, ListInviteLinksRequest,
        ListJoinRequestsRequest, Reason, RevokeInviteLinkRequest,
    },
    text,
};

use super::{
    contact::canonical,
    outcome::{announce, conclude},
};
use crate::{
    args::{InviteCommand, Names},
    failure::{Exit, Failure},
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{self, invite},
    terminal::tell,
};

const LIST: &str = "`sheaf invite list GROUP` shows the links";

pub(super) async fn run(
    command: InviteCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    match command {
        InviteCommand::Create {
            target,
            expires,
            uses,
            approval,
        } => {
            let request = CreateInviteLinkRequest {
                group: session.target(&target.group).await?.id,
                expires_after: expires,
                uses: uses.unwrap_or(0),
                needs_approval: approval,
            };
            create(request, session, output).await
        }
        InviteCommand::List(target) => list(&target.group, session, output).await,
        InviteCommand::Revoke { target, link } => {
            revoke(&target.group, input::text(link.concat())?, session, output).await
        }
        InviteCommand::Requests(target) => requests(&target.group, session, output).await,
        InviteCommand::Approve(names) => answer(names, true, session, output).await,
        InviteCommand::Decline(names) => answer(names, false, session, output).await,
    }
}

/// Stdout gets the URL alone, so that a script can take it.
async fn create(
    request: CreateInviteLinkRequest,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let group = request.group.clone();
    let made = session.submit(Api::create_invite_link, request).await?;
    let link = made.link.unwrap_or_default();
    let exit = announce(made.queued.as_ref(), "the link");
    let mut value = invite::json(&group, &link);
    value["queued"] = made.queued.is_some().into();
    let exit = conclude(exit, output, &value, &link.url)?;
    if !output.is_json() {
        tell("note", &invite::terms(&link));
        let by = if link.needs_approval {
            "`sheaf invite requests GROUP` lists them"
        } else {
            "a member's sheafd, chat or `sheaf sync` lets them in"
        };
        tell("hint", &format!("they run `sheaf join URL`, and {by}"));
    }
    Ok(exit)
}

async fn list(query: &str, session: &mut Session, output: &Output) -> Result<Exit, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.resolve(query).await?.id;
    let links = links(&group, session).await?;
    for link in &links {
        output.result(&invite::json(&group, link), invite::lines(link))?;
    }
    output.lines(links.is_empty().then_some("No links."))?;
    Ok(Exit::Success)
}

async fn revoke(
    query: &str,
    typed: String,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let group = session.target(query).await?.id;
    let start = text::bare(&typed);
    let link = if start.bytes().all(|it| it.is_ascii_hexdigit()) {
        only(links(&group, session).await?, &start)?
    } else {
        typed
    };
    let request = RevokeInviteLinkRequest {
        group: group.clone(),
        link,
    };
    let queued = session.submit(Api::revoke_invite_link, request).await;
    let queued = queued.map_err(|failure| match failure.reason {
        Reason::BadInvite | Reason::Invalid => failure.hint(LIST),
        _ => failure,
    });
    let queued = queued?.queued;
    let exit = announce(queued.as_ref(), "the revocation");
    let value = json!({ "group": group, "queued": queued.is_some() });
    conclude(
        exit,
        output,
        &value,
        queued.is_none().then_some("Revoked the link."),
    )
}

async fn links(group: &str, session: &mut Session) -> Result<Vec<InviteLink>, Failure> {
    let request = ListInviteLinksRequest {
        group: group.into(),
    };
    Ok(session.ask(Api::list_invite_links, request).await?.links)
}

/// The id of the one link that starts so.
fn only(mut links: Vec<InviteLink>, start: &str) -> Result<String, Failure> {
    links.retain(|it| !start.is_empty() && it.id.starts_with(start));
    let how_many = match &links[..] {
        [link] => return Ok(link.id.clone()),
        [] => "no",
        _ => "more than one",
    };
    let problem = format!("{how_many} link that still works has an id that starts with {start:?}");
    Err(Failure::new(problem).hint(LIST))
}

async fn requests(query: &str, session: &mut Session, output: &Output) -> Result<Exit, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.resolve(query).await?.id;
    let request = ListJoinRequestsRequest {
        group: group.clone(),
    };
    let waiting = session
        .ask(Api::list_join_requests, request)
        .await?
        .requests;
    for it in &waiting {
        output.result(
            &invite::request_json(&group, it),
            [invite::request_line(it)],
        )?;
    }
    output.lines([match waiting[..] {
        [] => "No request is waiting for your approval.",
        _ => "Answer with `sheaf invite approve|decline GROUP NAME`.",
    }])?;
    Ok(Exit::Success)
}

/// A name that is refused does not keep the others from being answered.
async fn answer(
    Names { target, names }: Names,
    approve: bool,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let group = session.target(&target.group).await?.id;
    let mut exit = Exit::Success;
    for name in names.into_iter().map(canonical) {
        let request = AnswerJoinRequestRequest {
            group: group.clone(),
            name: name.clone(),
            approve,
        };
        let queued = match session.submit(Api::answer_join_request, request).await {
            Ok(answered) => answered.queued,
            Err(failure)
                if matches!(
                    failure.reason,
                    Reason::Invalid | Reason::NotMember | Reason::UnknownAccount
                ) =>
            {
                failure
                    .hint("`sheaf invite requests GROUP` lists who waits")
                    .report();
                exit = Exit::Failure;
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let announced = announce(queued.as_ref(), "the answer");
        if exit == Exit::Success {
            exit = announced;
        }
        let value = json!({
            "group": group, "name": name, "approved": approve, "queued": queued.is_some(),
        });
        let did = if approve { "Approved" } else { "Declined" };
        let line = format!("{did} {}.", show::name(&name));
        conclude(exit, output, &value, queued.is_none().then_some(line))?;
    }
    Ok(exit)
}

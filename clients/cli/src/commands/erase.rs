//! Erasing messages for this account alone: `delete --for-me`, `clear`, `forget` and `retention`.

use serde_json::json;
use sheaf_proto::daemon::{
    ClearHistoryRequest, DeleteForMeRequest, ForgetGroupRequest, GetStatusRequest,
    SetRetentionRequest,
};

use super::outcome::OTHER_DEVICES;
use crate::{
    args::{Erasure, MessageTarget},
    failure::Failure,
    output::Output,
    session::{Api, Session},
    show::{self, duration, group::label, message::short},
};

const CONFIRM: &str = "`sheaf export` can keep a copy; add --yes if you mean it";

pub(super) async fn messages(
    target: MessageTarget,
    others: Vec<String>,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let group = session.target(&target.within.group).await?.id;
    let mut found = Vec::new();
    for typed in [target.message].iter().chain(&others) {
        found.push(session.message(&group, typed).await?);
    }
    let request = DeleteForMeRequest {
        group: group.clone(),
        messages: found.iter().map(|it| it.id.clone()).collect(),
    };
    session.ask(Api::delete_for_me, request).await?;
    session.flush(OTHER_DEVICES).await?;
    found.iter().try_for_each(|it| {
        let whose = show::message::whose(it);
        let line = format!("Erased {whose} message {} for you.", short(&it.id));
        output.result(
            &json!({ "id": it.id, "group": group, "queued": false }),
            [line],
        )
    })
}

pub(super) async fn clear(
    Erasure { target, yes }: Erasure,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let found = session.target(&target.group).await?;
    let (group, title) = (found.id.clone(), label(&found));
    if !yes {
        let problem = format!("this erases the messages of {title} on all your devices");
        return Err(Failure::new(problem).hint(CONFIRM));
    }
    session
        .submit(Api::clear_history, ClearHistoryRequest { group })
        .await?;
    session.flush(OTHER_DEVICES).await?;
    let line = format!("Cleared {title}. The other members keep its messages.");
    output.result(&json!({ "group": found.id, "cleared": true }), [line])
}

pub(super) async fn forget(
    Erasure { target, yes }: Erasure,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let found = session.target(&target.group).await?;
    let (group, title) = (found.id.clone(), label(&found));
    if !show::group::is_over(&found) {
        return Err(Failure::new(format_args!("you are still in {title}"))
            .hint("run `sheaf group leave GROUP` first, or `sheaf clear GROUP` to stay in it"));
    }
    if !yes {
        let problem = format!("this erases {title} with all its messages");
        return Err(Failure::new(problem).hint(CONFIRM));
    }
    session
        .ask(Api::forget_group, ForgetGroupRequest { group })
        .await?;
    session.flush(OTHER_DEVICES).await?;
    let value = json!({ "group": found.id, "forgotten": true });
    output.result(&value, [format!("Forgot {title}.")])
}

pub(super) async fn retention(
    seconds: Option<u64>,
    yes: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.profile().await?;
    if let Some(seconds) = seconds {
        if seconds > 0 && !yes {
            let age = duration::words(seconds);
            let problem = format!("this erases all messages older than {age}, now and from now on");
            return Err(Failure::new(problem).hint(CONFIRM));
        }
        session
            .ask(Api::set_retention, SetRetentionRequest { seconds })
            .await?;
    }
    let seconds = session
        .ask(Api::get_status, GetStatusRequest {})
        .await?
        .retention;
    let line = format!("This home {}.", keeping(seconds));
    output.result(&json!({ "retention": seconds }), [line])
}

pub(super) fn keeping(seconds: u64) -> String {
    match seconds {
        0 => "keeps messages for good".into(),
        _ => format!("erases messages after {}", duration::words(seconds)),
    }
}

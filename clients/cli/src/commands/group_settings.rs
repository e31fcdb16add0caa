//! A group's settings, image and state: `group set`, `group save-image` and `group state`.

use sheaf_proto::daemon::UpdateGroupRequest;

use super::{
    group::{Done, Say},
    profile, state,
};
use crate::{
    args::{OnOff, SavePlace, Settings, StateArgs},
    failure::{Exit, Failure},
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::group::{disappearing, label, sharing},
};

const UPDATED: Say = |title, _, _| format!("Updated {title}.");

pub(super) async fn set(
    query: &str,
    settings: Settings,
    session: &mut Session,
) -> Result<Done, Failure> {
    input::check_stdin(settings.description.as_deref(), &[&settings.image])?;
    let mut request = UpdateGroupRequest {
        title: settings.title,
        description: settings.description.map(input::text).transpose()?,
        image: input::image(settings.image.as_deref(), settings.no_image)?,
        shares_history: settings.share_history.map(|it| it == OnOff::On),
        ..Default::default()
    };
    // Setting the timer may start a direct conversation, so that it covers the first message. The
    // other settings must not start one, since they would only be refused there.
    request.group = if request == UpdateGroupRequest::default() {
        session.conversation(query).await?
    } else {
        session.target(query).await?.id
    };
    request.disappear_after = settings.disappear;
    let say: Say = match (settings.disappear, settings.share_history) {
        (Some(_), _) => {
            |title, group, _| format!("In {title}, {}.", disappearing(group.disappear_after))
        }
        (_, Some(_)) => |title, group, _| format!("In {title}, {}.", sharing(group.shares_history)),
        _ => UPDATED,
    };
    update(request, say, session).await
}

pub(super) async fn save_image(
    query: &str,
    place: &SavePlace,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let group = session.target(query).await?;
    let Some(id) = group.image.clone() else {
        return Err(Failure::new(format_args!("{} has no image", label(&group))));
    };
    profile::save_image(id, &group.title, place, session, output).await?;
    Ok(Exit::Success)
}

pub(super) async fn state(
    query: &str,
    args: StateArgs,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let Some(change) = state::change(&args)? else {
        session.catch_up_to_show(Wait::Fully).await?;
        state::print(&session.resolve(query).await?.state, args.key, output)?;
        return Ok(Exit::Success);
    };
    let request = UpdateGroupRequest {
        group: session.target(query).await?.id,
        state: [change].into(),
        ..Default::default()
    };
    let done = update(request, UPDATED, session).await?;
    done.report(session, output).await
}

async fn update(
    request: UpdateGroupRequest,
    say: Say,
    session: &mut Session,
) -> Result<Done, Failure> {
    let group = request.group.clone();
    let queued = session.submit(Api::update_group, request).await?.queued;
    Ok(Done::new(group, queued, say))
}

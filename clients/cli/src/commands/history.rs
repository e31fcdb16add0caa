//! `history`, `timeline` and `show`: messages as they are now.

use sheaf_proto::daemon::{
    GetTimelineRequest, ListMessagesRequest, get_timeline_request::Anchor, timeline_row::Kind,
};

use crate::{
    args::{MessageTarget, TimelineArgs},
    failure::Failure,
    output::Output,
    session::{Api, Session, Wait},
    show::{count, event, message},
    terminal::tell,
};

pub(super) async fn page(
    query: &str,
    limit: u32,
    before: Option<u64>,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.resolve(query).await?;
    let request = ListMessagesRequest {
        group: group.id,
        before,
        limit,
    };
    let page = session.ask(Api::list_messages, request).await?;
    for it in &page.messages {
        output.result(&message::json(it), message::lines_with_state(it))?;
    }
    if output.is_json() {
        return Ok(());
    }
    output.lines(page.messages.is_empty().then_some("No messages."))?;
    if let Some(older) = page.older {
        tell("note", &format!("--before {older} shows older messages"));
    }
    if group.unread > 0 && before.is_none() {
        let unread = count(group.unread, "unread message");
        tell(
            "note",
            &format!("{unread}; `sheaf mark-read GROUP` clears that"),
        );
    }
    Ok(())
}

pub(super) async fn timeline(
    args: TimelineArgs,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.resolve(&args.target.group).await?.id;
    let anchor = match (args.before, args.after, &args.around) {
        (Some(position), ..) => Anchor::Before(position),
        (_, Some(position), _) => Anchor::After(position),
        (.., Some(typed)) => Anchor::Around(session.message_id(&group, typed).await?),
        _ => Anchor::FirstUnread(args.unread),
    };
    let request = GetTimelineRequest {
        group,
        anchor: Some(anchor),
        limit: args.limit,
        with_silent: args.with_silent,
    };
    let page = session.ask(Api::get_timeline, request).await?;
    for row in page.rows.into_iter().filter_map(|it| it.kind) {
        match row {
            Kind::Message(it) => {
                let is_first = page.first_unread.as_ref() == Some(&it.id);
                output.lines(is_first.then_some("--- unread ---"))?;
                let mut value = message::json(&it);
                (value["type"], value["first_unread"]) = ("message".into(), is_first.into());
                output.result(&value, message::lines(&it))?;
            }
            Kind::Notice(it) => output.result(&event::json(&it), event::lines(&it))?,
        }
    }
    for (option, position, rows) in [
        ("before", page.older, "older"),
        ("after", page.newer, "newer"),
    ] {
        position.inspect(|it| tell("note", &format!("--{option} {it} shows {rows} rows")));
    }
    Ok(())
}

pub(super) async fn one(
    target: &MessageTarget,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.resolve(&target.within.group).await?.id;
    let found = session.message(&group, &target.message).await?;
    output.result(&message::json(&found), message::details(&found))
}

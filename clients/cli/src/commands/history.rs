//! `history` and `show`: messages as they are now.

use sheaf_proto::daemon::ListMessagesRequest;

use crate::{
    args::MessageTarget,
    failure::Failure,
    output::Output,
    session::{Api, Session, Wait},
    show::{count, message},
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

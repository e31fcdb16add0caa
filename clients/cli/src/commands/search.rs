//! `sheaf search`.

use sheaf_proto::daemon::SearchMessagesRequest;

use crate::{
    args::SearchArgs,
    failure::Failure,
    output::Output,
    session::{Api, Session, Wait},
    show::{group, message},
    terminal::tell,
};

pub(super) async fn run(
    args: SearchArgs,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let request = SearchMessagesRequest {
        group: session.one_or_all(args.group.as_deref()).await?,
        query: args.words.join(" "),
        before: args.before,
        limit: args.limit,
    };
    let mut named = request.group.clone();
    let page = session.ask(Api::search_messages, request).await?;
    for hit in &page.messages {
        if named != hit.group && !output.is_json() {
            output.lines([group::heading(&session.resolve(&hit.group).await?)])?;
            named.clone_from(&hit.group);
        }
        output.result(&message::json(hit), message::lines(hit))?;
    }
    if let Some(older) = page.older {
        tell("note", &format!("--before {older} shows older matches"));
    }
    output.lines(page.messages.is_empty().then_some("No message matches."))
}

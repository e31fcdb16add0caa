//! `sheaf list`, and muting, archiving, pinning and marking what it lists.

use sheaf_proto::daemon::{ListConversationsRequest, SetPreferencesRequest};

use crate::{
    args::{ListCommand, Switch},
    failure::{Exit, Failure},
    output::Output,
    session::{Api, Session, Wait},
    show::{self, list},
    terminal::tell,
};

pub(super) async fn run(
    command: ListCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let mut request = SetPreferencesRequest::default();
    let (Switch { target, .. }, choice) = match command {
        ListCommand::List {
            archived,
            limit,
            after,
        } => {
            return page(
                ListConversationsRequest {
                    archived,
                    after,
                    limit,
                },
                session,
                output,
            )
            .await;
        }
        ListCommand::Mute { switch, time } => {
            request.muted_until = Some(list::muted_until(!switch.off, time));
            (switch, "muted")
        }
        ListCommand::Archive(switch) => {
            request.archived = Some(!switch.off);
            (switch, "archived")
        }
        ListCommand::Pin(switch) => {
            request.pinned = Some(!switch.off);
            (switch, "pinned")
        }
        ListCommand::MarkUnread(switch) => {
            request.marked_unread = Some(!switch.off);
            (switch, "marked as unread")
        }
    };
    request.group = session.target(&target.group).await?.id;
    session.ask(Api::set_preferences, request.clone()).await?;
    // This also tells the account's other devices.
    session.catch_up(Wait::Briefly).await?;
    let group = session.resolve(&request.group).await?;
    let mut flags = list::flags(&group);
    let state = flags.find(|it| it.starts_with(choice));
    let state = state.unwrap_or_else(|| format!("not {choice}"));
    let words = format!("{} is {state}.", show::group::label(&group));
    output.result(&show::group::json(&group), [words])?;
    Ok(Exit::Success)
}

async fn page(
    request: ListConversationsRequest,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let page = session.ask(Api::list_conversations, request).await?;
    for it in &page.conversations {
        output.result(&list::json(it), list::lines(it))?;
    }
    output.lines(page.conversations.is_empty().then_some("No conversations."))?;
    if let Some(next) = page.next {
        tell("note", &format!("--after {next} shows more"));
    }
    Ok(Exit::Success)
}

//! Dispatches the commands about messages, and implements those that act on a single message.

use serde_json::json;
use sheaf_proto::daemon::{
    DeleteMessageRequest, EditMessageRequest, MarkReadRequest, Message, Queued, ReactRequest,
    ReportMessageRequest, SetTypingRequest,
};

use super::{
    erase, history,
    outcome::{announce, conclude},
    read, search, send,
};
use crate::{
    args::{CustomArgs, MessageCommand, MessageTarget, SavePlace},
    failure::{Exit, Failure},
    files::{Sink, download},
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{
        self,
        message::{reaction_like, short, whose},
    },
    terminal::tell,
};

pub(super) async fn run(
    command: MessageCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    match command {
        MessageCommand::Send(args) => return send::run(*args, session, output).await,
        MessageCommand::Edit {
            target,
            text,
            custom,
            ..
        } => {
            return edit(&target, text, custom, session, output).await;
        }
        MessageCommand::Forward { target, to, key } => {
            return send::forward(&target, &to, key, session, output).await;
        }
        MessageCommand::Delete {
            target,
            for_me: false,
            ..
        } => return delete(&target, session, output).await,
        MessageCommand::Delete { target, others, .. } => {
            erase::messages(target, others, session, output).await?
        }
        MessageCommand::React {
            target,
            emoji,
            remove,
        } => return react(&target, &emoji, remove, session, output).await,
        MessageCommand::Read(args) => read::run(args, session, output).await?,
        MessageCommand::History {
            target,
            limit,
            before,
        } => history::page(&target.group, limit, before, session, output).await?,
        MessageCommand::Timeline(args) => history::timeline(args, session, output).await?,
        MessageCommand::Show(target) => history::one(&target, session, output).await?,
        MessageCommand::Search(args) => search::run(args, session, output).await?,
        MessageCommand::Save { target, place } => save(&target, &place, session, output).await?,
        MessageCommand::Report { target, reason } => {
            report_to_operator(&target, reason, session, output).await?
        }
        MessageCommand::MarkRead {
            target,
            message,
            no_receipt,
        } => mark_read(&target.group, message, no_receipt, session, output).await?,
        MessageCommand::Typing { target, stop } => {
            typing(&target.group, !stop, session, output).await?
        }
    }
    Ok(Exit::Success)
}

async fn edit(
    target: &MessageTarget,
    text: Option<String>,
    custom: CustomArgs,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    input::check_stdin(text.as_deref(), &[&custom.data_file])?;
    let (text, custom) = (text.map(input::text).transpose()?, input::custom(custom)?);
    let found = find(target, session).await?;
    let request = EditMessageRequest {
        group: found.group.clone(),
        message: found.id.clone(),
        text: text.unwrap_or_else(|| found.text.clone()),
        custom,
    };
    let queued = session.submit(Api::edit_message, request).await?.queued;
    report(&found, queued, "Edited", output)
}

async fn delete(
    target: &MessageTarget,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let found = find(target, session).await?;
    let request = DeleteMessageRequest {
        group: found.group.clone(),
        message: found.id.clone(),
    };
    let queued = session.submit(Api::delete_message, request).await?.queued;
    report(&found, queued, "Deleted", output)
}

async fn react(
    target: &MessageTarget,
    typed: &str,
    remove: bool,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let found = find(target, session).await?;
    let known = reaction_like(&found, typed);
    if remove && !known.is_some_and(|it| it.own) {
        tell("note", "the message shows no such reaction of yours");
    }
    let request = ReactRequest {
        group: found.group.clone(),
        message: found.id.clone(),
        emoji: known.map_or(typed, |it| &it.emoji).into(),
        remove,
    };
    let queued = session.submit(Api::react, request).await?.queued;
    let did = if remove {
        "Took back the reaction to"
    } else {
        "Reacted to"
    };
    report(&found, queued, did, output)
}

async fn save(
    target: &MessageTarget,
    place: &SavePlace,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let found = find(target, session).await?;
    let Some(attachment) = &found.attachment else {
        let why = if found.deleted {
            "has been deleted"
        } else {
            "has no file"
        };
        return Err(Failure::new(format_args!(
            "the message {} {why}",
            short(&found.id)
        )));
    };
    let mut sink = Sink::open(&place.path, &attachment.name, place.force, output)?;
    download(session, &found, sink.meter(), |data| sink.write(data)).await?;
    sink.finish(json!({ "id": found.id })).await
}

async fn report_to_operator(
    target: &MessageTarget,
    reason: Option<String>,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let reason = input::text(reason.unwrap_or_default())?;
    let found = find(target, session).await?;
    let request = ReportMessageRequest {
        group: found.group.clone(),
        message: found.id.clone(),
        reason,
    };
    session.ask(Api::report_message, request).await?;
    let (whose, id) = (whose(&found), short(&found.id));
    let line = format!("Reported {whose} message {id}. The relay's operator can now read it.");
    output.result(&json!({ "id": found.id, "group": found.group }), [line])
}

async fn mark_read(
    query: &str,
    typed: Option<String>,
    no_receipt: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let id = session.target(query).await?.id;
    let message = match typed {
        Some(typed) => Some(session.message_id(&id, &typed).await?),
        None => None,
    };
    let request = MarkReadRequest {
        group: id.clone(),
        message,
        no_receipt,
    };
    session.ask(Api::mark_read, request).await?;
    if !no_receipt {
        session.flush("the receipt goes out later").await?;
    }
    let group = session.resolve(&id).await?;
    let unread = show::count(group.unread, "unread message");
    let line = format!("{} has {unread}.", show::group::label(&group));
    output.result(&json!({ "group": id, "unread": group.unread }), [line])
}

async fn typing(
    query: &str,
    typing: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let group = session.target(query).await?.id;
    let request = SetTypingRequest {
        group: group.clone(),
        typing,
    };
    session.ask(Api::set_typing, request).await?;
    // The notice is not stored, so it has to leave before this command's daemon stops.
    if let Some(failure) = session.catch_up(Wait::Briefly).await? {
        return Err(failure);
    }
    output.json(&json!({ "group": group, "typing": typing }))
}

pub(super) async fn find(
    target: &MessageTarget,
    session: &mut Session,
) -> Result<Message, Failure> {
    let group = session.target(&target.within.group).await?.id;
    session.message(&group, &target.message).await
}

fn report(
    message: &Message,
    queued: Option<Queued>,
    did: &str,
    output: &Output,
) -> Result<Exit, Failure> {
    let exit = announce(queued.as_ref(), "the request");
    let value = json!({ "id": message.id, "group": message.group, "queued": queued.is_some() });
    let line = format!("{did} {} message {}.", whose(message), short(&message.id));
    conclude(exit, output, &value, queued.is_none().then_some(line))
}

//! `send` and `forward`: sending a text, a file, an app's own content or a copy of a message.

use serde_json::json;
use sheaf_proto::daemon::{
    ForwardMessageRequest, ForwardMessageResponse, SendMessageRequest, SendMessageResponse,
};

use super::{
    message::find,
    outcome::{SILENT, announce, conclude},
};
use crate::{
    args::{MessageTarget, SendArgs},
    failure::{Exit, Failure},
    files::Upload,
    input,
    output::Output,
    progress::Meter,
    session::{Api, Session},
};

/// Sends a message. It reads all input before it opens the home, so a mistake in the input starts
/// no conversation.
pub(super) async fn run(
    args: SendArgs,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    input::check_stdin(args.text.as_deref(), &[&args.file, &args.custom.data_file])?;
    let open = |path| Upload::open(path, args.name, args.media_type);
    let upload = args.file.as_deref().map(open).transpose()?;
    let custom = input::custom(args.custom)?;
    let text = input::text(args.text.unwrap_or_default())?;
    if text.is_empty() && upload.is_none() && custom.is_none() {
        return Err(Failure::new("a message cannot be empty"));
    }
    let idempotency_key = idempotency_key(args.key)?;

    let (group, reply_to) = match &args.reply_to {
        Some(typed) => {
            let group = session.target(&args.target.group).await?.id;
            let answered = session.message_id(&group, typed).await?;
            (group, Some(answered))
        }
        None => (session.conversation(&args.target.group).await?, None),
    };
    let request = SendMessageRequest {
        group: group.clone(),
        text,
        reply_to,
        custom,
        idempotency_key,
        mentions: args.mentions,
        silent: args.silent,
    };
    let sent = match upload {
        Some(upload) => upload.send(session, request, Meter::new()).await?,
        None => session.insist(Api::send_message, request).await?,
    };
    report(&group, sent, output)
}

pub(super) async fn forward(
    target: &MessageTarget,
    to: &str,
    key: Option<String>,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let idempotency_key = idempotency_key(key)?;
    let original = find(target, session).await?;
    let group = session.conversation(to).await?;
    let request = ForwardMessageRequest {
        group: group.clone(),
        from_group: original.group,
        message: original.id,
        idempotency_key,
    };
    let ForwardMessageResponse { id, seq, queued } =
        session.insist(Api::forward_message, request).await?;
    report(&group, SendMessageResponse { id, seq, queued }, output)
}

fn idempotency_key(given: Option<String>) -> Result<String, Failure> {
    match given {
        // An empty key most likely comes from an unset shell variable, and would not prevent a
        // duplicate.
        Some(key) if key.is_empty() => Err(Failure::new("the --key cannot be empty")),
        Some(key) => Ok(key),
        None => Ok(hex::encode(rand::random::<[u8; 16]>())),
    }
}

fn report(group: &str, sent: SendMessageResponse, output: &Output) -> Result<Exit, Failure> {
    let exit = announce(sent.queued.as_ref(), "the message");
    let queued = sent.queued.is_some();
    let value = json!({ "id": sent.id, "group": group, "seq": sent.seq, "queued": queued });
    conclude(exit, output, &value, SILENT)
}

//! `sheaf send`: sending a text, a file or an app's own content.

use serde_json::json;
use sheaf_proto::daemon::{Custom, SendMessageRequest};

use super::outcome::{SILENT, announce, conclude};
use crate::{
    args::SendArgs,
    failure::{Exit, Failure},
    files::Upload,
    input::{self, DASH},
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
    check_stdin(&args)?;
    let open = |path| Upload::open(path, args.name, args.media_type);
    let upload = args.file.as_deref().map(open).transpose()?;
    let data = match args.data_file {
        Some(path) => input::data(&path)?,
        None => args.data.unwrap_or_default().into(),
    };
    let custom = args
        .content_type
        .map(|content_type| Custom { content_type, data });
    let text = input::text(args.text.unwrap_or_default())?;
    if text.is_empty() && upload.is_none() && custom.is_none() {
        return Err(Failure::new("a message cannot be empty"));
    }
    let idempotency_key = match args.key {
        // An empty key most likely comes from an unset shell variable, and would not prevent a
        // duplicate.
        Some(key) if key.is_empty() => return Err(Failure::new("the --key cannot be empty")),
        Some(key) => key,
        None => hex::encode(rand::random::<[u8; 16]>()),
    };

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
    let exit = announce(sent.queued.as_ref(), "the message");
    let queued = sent.queued.is_some();
    let value = json!({ "id": sent.id, "group": group, "seq": sent.seq, "queued": queued });
    conclude(exit, output, &value, SILENT)
}

fn check_stdin(args: &SendArgs) -> Result<(), Failure> {
    let paths = [&args.file, &args.data_file].into_iter().flatten();
    let readers = paths.filter(|path| *path == DASH).count()
        + usize::from(args.text.as_deref() == Some(DASH));
    if readers > 1 {
        return Err(Failure::new(
            "only one of the text, --file and --data-file can come from stdin",
        ));
    }
    Ok(())
}

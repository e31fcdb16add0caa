//! The demo's bot. It answers direct messages, and those that start with its name.

use std::{path::Path, time::Duration};

use sheaf_proto::daemon::{event::Kind, *};
use tokio::time::sleep;

use crate::{failure::Failure, session::Api, show::count, terminal::tell};

/// How much of a message it repeats.
const QUOTE_BYTES: usize = 200;

/// Waits until the daemon of `home` is registered, and answers until it stops.
pub(super) async fn run(home: &Path) -> Result<(), Failure> {
    let gone = || Failure::new("the bot's daemon has stopped");
    let mut api = sheaf_daemon::connect(home).await?.ok_or_else(gone)?;
    let name = loop {
        match api
            .get_status(GetStatusRequest {})
            .await?
            .into_inner()
            .profile
        {
            Some(profile) => break profile.name,
            None => sleep(Duration::from_millis(200)).await,
        }
    };
    // Read from the start, so that a restart loses no question. Idempotency keys prevent a second
    // answer.
    let request = ReadEventsRequest {
        follow: true,
        ..Default::default()
    };
    let mut events = api.read_events(request).await?.into_inner();
    loop {
        let event = events.message().await?.ok_or_else(gone)?.event;
        // Replies are never answered, or two bots would answer each other for ever.
        if let Some(Kind::Message(message)) = event.and_then(|it| it.kind)
            && !(message.own || message.text.is_empty() || message.reply_to.is_some())
            && let Err(failure) = answer(&mut api, &name, message).await
            // A key is reused if the earlier answer gave another count of members.
            && !matches!(failure.reason, Reason::Inactive | Reason::KeyReused)
        {
            tell("note", &format!("cannot answer: {}", failure.message));
        }
    }
}

async fn answer(api: &mut Api, name: &str, message: Message) -> Result<(), Failure> {
    let query = message.group.clone();
    let group = api.resolve_group(ResolveGroupRequest { query }).await?;
    let group = group.into_inner().group.unwrap_or_default();
    if group.direct.is_none() && !message.text.to_lowercase().starts_with(name) {
        return Ok(());
    }
    let quote = &message.text[..message.text.floor_char_boundary(QUOTE_BYTES)];
    let cut = if quote.len() < message.text.len() {
        "…"
    } else {
        ""
    };
    let request = SendMessageRequest {
        text: format!(
            "I read “{quote}{cut}”. We are {}.",
            count(group.member_count, "member"),
        ),
        group: group.id,
        idempotency_key: format!("answer to {}", message.id),
        reply_to: Some(message.id),
        custom: None,
        ..Default::default()
    };
    api.send_message(request).await?;
    Ok(())
}

//! `send` and `read`.

use serde_json::json;
use sheaf_proto::daemon::{ReadEventsRequest, SendMessageRequest};

use super::{announce, conclude};
use crate::{
    Exit, Failure, input,
    output::Output,
    session::{Api, Session, Wait},
    show::event,
};

pub(super) async fn send(
    query: &str,
    text: String,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let text = if text == "-" { input::message()? } else { text };
    let group = session.target(query).await?.id;
    let request = SendMessageRequest {
        group: group.clone(),
        text,
    };
    let sent = session.submit(Api::send_message, request).await?;
    let exit = announce(sent.queued.as_ref(), "the message");
    let queued = sent.queued.is_some();
    let value = json!({ "id": sent.id, "group": group, "seq": sent.seq, "queued": queued });
    conclude(exit, output, &value, None)
}

pub(super) async fn read(
    query: &str,
    after: u64,
    follow: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let request = ReadEventsRequest {
        group: session.resolve(query).await?.id,
        after,
        follow,
    };
    tokio::select! {
        printed = print_events(request, session, output) => printed,
        () = output.closed(), if follow => Ok(()),
    }
}

/// Goes on from its cursor with the next daemon, so nothing is missed or printed twice.
async fn print_events(
    mut request: ReadEventsRequest,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    loop {
        let mut events = session.ask(Api::read_events, request.clone()).await?;
        let status = loop {
            match events.message().await {
                Ok(Some(response)) => {
                    let next = response.event.unwrap_or_default();
                    output.result(&event::json(&next), event::lines(&next))?;
                    request.after = next.cursor;
                }
                Ok(None) => return Ok(()),
                Err(status) => break status,
            }
        };
        session.survive(status)?;
    }
}

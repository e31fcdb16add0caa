//! The messages that a device was given when it was linked, by an archive or on joining a group. The
//! daemon has no events for them, so `read` builds an event for each.

use sheaf_proto::daemon::{
    Event, GetTimelineRequest, ListMessagesRequest, Message, MessageState, ReadEventsRequest,
    Reason, event::Kind, get_timeline_request::Anchor, timeline_row::Kind as Row,
};
use tonic::Response;

use crate::{
    failure::Failure,
    session::{Api, Session},
};

/// One group's inherited messages, oldest first. Only one page is in memory at a time.
pub(super) struct Inherited {
    /// The requests for the pages that are still to come, newest first.
    pages: Vec<ListMessagesRequest>,
}

impl Inherited {
    /// Finds a group's inherited messages, which are those before the first message that has an
    /// event.
    pub(super) async fn find(group: &str, session: &mut Session) -> Result<Self, Failure> {
        let mut request = ListMessagesRequest {
            group: group.into(),
            before: first_with_event(group, session).await?,
            limit: 0,
        };
        let mut pages = Vec::new();
        loop {
            let page = session.ask(Api::list_messages, request.clone()).await?;
            // Each page is anchored at its newest message, so that it cannot shift when more
            // arrive.
            pages.extend(page.messages.last().map(|newest| ListMessagesRequest {
                before: Some(newest.position + 1),
                ..request.clone()
            }));
            request.before = page.older;
            if page.older.is_none() {
                return Ok(Self { pages });
            }
        }
    }

    pub(super) async fn next_page(
        &mut self,
        session: &mut Session,
    ) -> Result<Option<Vec<Event>>, Failure> {
        let Some(request) = self.pages.pop() else {
            return Ok(None);
        };
        let page = session.ask(Api::list_messages, request).await?.messages;
        let in_log = page.into_iter().filter(is_in_log);
        Ok(Some(in_log.map(|it| event_of(it, 0)).collect()))
    }
}

/// The messages that were shared with this account when it joined, just after `position`. Their events
/// get this `cursor`.
pub(super) async fn shared_after(
    group: &str,
    position: u64,
    cursor: u64,
    session: &mut Session,
) -> Result<Vec<Event>, Failure> {
    let (mut next, mut events) = (Some(position), Vec::new());
    while let Some(position) = next {
        let request = GetTimelineRequest {
            group: group.into(),
            anchor: Some(Anchor::After(position)),
            ..GetTimelineRequest::default()
        };
        let page = match session.ask(Api::get_timeline, request).await {
            Err(failure) if failure.reason == Reason::UnknownGroup => break,
            page => page?,
        };
        for row in page.rows {
            match row.kind {
                Some(Row::Message(it)) if it.shared => events.push(event_of(it, cursor)),
                Some(Row::Message(it)) if is_in_log(&it) => return Ok(events),
                _ => {}
            }
        }
        next = page.newer;
    }
    Ok(events)
}

fn is_in_log(message: &Message) -> bool {
    matches!(message.state(), MessageState::Sent | MessageState::Read)
}

fn event_of(message: Message, cursor: u64) -> Event {
    Event {
        cursor,
        seq: 0,
        group: message.group.clone(),
        time: message.time,
        kind: Some(Kind::Message(message)),
    }
}

async fn first_with_event(group: &str, session: &mut Session) -> Result<Option<u64>, Failure> {
    let search = async |api: &mut Api, request| {
        let mut events = api.read_events(request).await?.into_inner();
        while let Some(next) = events.message().await? {
            if let Some(Kind::Message(message)) = next.event.and_then(|it| it.kind) {
                return Ok(Response::new(Some(message.position)));
            }
        }
        Ok(Response::new(None))
    };
    let request = ReadEventsRequest {
        group: group.into(),
        ..ReadEventsRequest::default()
    };
    session.ask(search, request).await
}

//! The messages that a device was given when it was linked. The daemon has no events for them, so
//! `read` builds an event for each.

use sheaf_proto::daemon::{
    Event, ListMessagesRequest, MessageState, ReadEventsRequest, event::Kind,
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
        let in_log = page
            .into_iter()
            .filter(|it| matches!(it.state(), MessageState::Sent | MessageState::Read));
        let events = in_log.map(|message| Event {
            cursor: 0,
            seq: 0,
            group: message.group.clone(),
            time: message.time,
            kind: Some(Kind::Message(message)),
        });
        Ok(Some(events.collect()))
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

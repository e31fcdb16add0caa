//! The one stream of events, stored or not.
//!
//! It reads from the store only as fast as the caller takes events, so nothing piles up behind a
//! caller that stalls.

use std::{future::ready, pin::pin, sync::Arc};

use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use sheaf_proto::daemon::{Event, ReadEventsRequest, ReadEventsResponse};
use sheaf_sdk::{self as sdk, Client, Error as Sdk, Events, GroupId, Notice, Notices};

use crate::{
    call::{Replies, replies},
    convert,
    error::Error,
    home::Home,
    input,
};

/// What a caller has asked for, and how far it has come.
#[derive(Clone, Copy)]
struct Reading {
    /// `None` means all groups.
    group: Option<GroupId>,
    follow: bool,
    /// The cursor of the last stored event that the caller was given.
    cursor: u64,
    /// The cursor of the last event that was stored when the caller asked.
    backlog: u64,
}

pub(crate) async fn read_events(
    home: Arc<Home>,
    request: ReadEventsRequest,
) -> Result<Replies<ReadEventsResponse>, Error> {
    let client = home.client().await?;
    let group = match request.group.as_str() {
        "" => None,
        // The one cursor would pass over the events of the other groups.
        _ if request.reader.is_some() => {
            return Err(input::invalid("a reader reads all groups, so it takes no group").into());
        }
        id => Some(client.group(input::group(id)?).await?.id),
    };
    let backlog = client.last_event();
    let mut cursor = if request.from_now {
        backlog
    } else {
        request.after.min(backlog)
    };
    if let Some(name) = &request.reader {
        cursor = client.reader_after(name, cursor).await?.cursor();
    }
    let mut reading = Reading {
        group,
        follow: request.follow,
        cursor,
        backlog,
    };
    let mut events = reading.resume(client.clone());
    drop(client);
    Ok(replies(async_stream::try_stream! {
        while let Some(event) = home.until_stopping(events.next()).await? {
            if matches!(event, Err(Sdk::Closed)) {
                // Init or a suspension has replaced the client.
                events = reading.resume(home.lasting_client().await?);
                continue;
            }
            let event = event?;
            reading.cursor = event.cursor;
            yield ReadEventsResponse { event: Some(event) };
        }
    }))
}

impl Reading {
    fn resume(self, client: Client) -> BoxStream<'static, Result<Event, Sdk>> {
        if self.follow {
            self.follow(client).boxed()
        } else {
            self.catch_up(client).map_ok(convert::event).boxed()
        }
    }

    /// Gives the stored events from the cursor to the end of the backlog.
    fn catch_up(self, client: Client) -> impl Stream<Item = Result<sdk::Event, Sdk>> {
        let stored = async_stream::try_stream! {
            if let Some(group) = self.group {
                let mut page = client.group_events(group, self.cursor).await?;
                while let Some(last) = page.last().map(|it| it.cursor) {
                    for event in page {
                        yield event;
                    }
                    page = client.group_events(group, last).await?;
                }
            } else {
                let mut events = client.events(self.cursor);
                while let Some(event) = events.next_stored().await? {
                    yield event;
                }
            }
        };
        stored.try_take_while(move |it: &sdk::Event| ready(Ok(it.cursor <= self.backlog)))
    }

    fn follow(mut self, client: Client) -> impl Stream<Item = Result<Event, Sdk>> {
        // Subscribing inside the stream would miss what happens before its first poll.
        let mut notices = client.notices();
        async_stream::try_stream! {
            // The first notice is always the state of the connection.
            if let Some(event) = convert::notice(notices.next().await?, self.cursor) {
                yield event;
            }
            let mut backlog = pin!(self.catch_up(client.clone()));
            while let Some(event) = backlog.try_next().await? {
                self.cursor = event.cursor;
                yield convert::event(event);
            }

            let mut live = Live::new(client, notices, self.cursor.max(self.backlog));
            loop {
                match live.next().await? {
                    News::Stored(event) if self.covers(event.group) => {
                        self.cursor = event.cursor;
                        yield convert::event(*event);
                    }
                    News::Notice(notice) if self.wants(&notice) => {
                        if let Some(event) = convert::notice(notice, self.cursor) {
                            yield event;
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn wants(self, notice: &Notice) -> bool {
        match notice {
            Notice::Typing { group, .. }
            | Notice::Transfer { group, .. }
            | Notice::Queued { group, .. } => self.covers(*group),
            Notice::Connection(_) => true,
            _ => false,
        }
    }

    fn covers(self, group: GroupId) -> bool {
        self.group.is_none_or(|only| only == group)
    }
}

/// Merges new events with notices. A notice waits for what was stored before it, so that "online"
/// follows the messages that were fetched.
struct Live {
    client: Client,
    events: Events,
    notices: Notices,
    /// The cursor of the last event read.
    seen: u64,
    /// A notice, and the cursor of the last event before it.
    waiting: Option<(Notice, u64)>,
}

enum News {
    Stored(Box<sdk::Event>),
    Notice(Notice),
}

impl Live {
    fn new(client: Client, notices: Notices, after: u64) -> Self {
        Self {
            events: client.events(after),
            client,
            notices,
            seen: after,
            waiting: None,
        }
    }

    async fn next(&mut self) -> Result<News, Sdk> {
        let (notice, behind) = match self.waiting.take() {
            Some(waiting) => waiting,
            None => tokio::select! {
                event = self.events.next() => return Ok(self.stored(event?)),
                notice = self.notices.next() => (notice?, self.client.last_event()),
            },
        };
        if self.seen < behind
            && let Some(event) = self.events.next_stored().await?
        {
            self.waiting = Some((notice, behind));
            return Ok(self.stored(event));
        }
        Ok(News::Notice(notice))
    }

    fn stored(&mut self, event: sdk::Event) -> News {
        self.seen = event.cursor;
        News::Stored(Box::new(event))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sheaf_proto::daemon::event::Kind;
    use sheaf_relay::Server;
    use sheaf_sdk::Options;

    use super::*;
    use crate::config::Config;

    /// A test through a transport cannot hold back the stream's first poll, as a busy machine can.
    #[tokio::test]
    async fn a_followed_stream_has_what_happens_between_its_call_and_its_first_poll() {
        let folder = tempfile::tempdir().unwrap();
        let mut config = sheaf_relay::Config::new(folder.path().join("relay"));
        config.listen.set_port(0);
        let relay = Server::start(config).await.unwrap();
        let (invite, path) = (relay.invite(2).unwrap(), folder.path().join("bob"));
        let bob = Client::register(&path, "bob", &invite).await.unwrap();
        bob.close().await.unwrap();
        let home = Arc::new(Home::open(Config::new(Options::home(path))).await.unwrap());
        let bob = home.lasting_client().await.unwrap();
        let alice = Client::register(Options::in_memory(), "alice", &invite);
        let alice = alice.await.unwrap();
        let group = alice.create_group("team", &["bob"]).await.unwrap().id;
        alice.send(group, "hello").await.unwrap();
        bob.sync().await.unwrap();

        let request = ReadEventsRequest {
            follow: true,
            from_now: true,
            ..ReadEventsRequest::default()
        };
        let mut events = read_events(home, request).await.unwrap();
        let mut notices = bob.notices();
        alice.typing(group, true).await.unwrap();
        while !matches!(notices.next().await.unwrap(), Notice::Typing { .. }) {}

        let mut next = async || events.next().await.unwrap().unwrap().event.unwrap().kind;
        assert!(matches!(next().await, Some(Kind::Connection(_))));
        let typing = tokio::time::timeout(Duration::from_secs(120), next()).await;
        assert!(matches!(typing, Ok(Some(Kind::Typing(_)))));
    }
}

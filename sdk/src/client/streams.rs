//! Readers of a device's events and notices.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::{broadcast, watch};

use sheaf_core::Device;

use super::handle::Client;
use crate::{Connection, Error, Event, Notice, driver::Shared};

/// Events that a reader takes from the store at a time.
const BATCH: usize = 64;

impl Client {
    /// The events of all groups after the one with this [cursor](Event::cursor): first those that
    /// are stored, then new ones as they happen. 0 starts at the beginning.
    pub fn events(&self, after: u64) -> Events {
        Events {
            shared: self.shared.clone(),
            after,
            ready: VecDeque::new(),
        }
    }

    /// What is not stored: the state of the connection, own messages as they are queued, typing, and the progress of attachments.
    pub fn notices(&self) -> Notices {
        let mut connection = self.shared.news.connection.subscribe();
        connection.mark_changed();
        Notices {
            connection,
            others: self.shared.news.notices.subscribe(),
            shared: self.shared.clone(),
        }
    }
}

/// A reader of a device's events. It reads from the store, so a slow one misses nothing and holds
/// up nobody.
pub struct Events {
    pub(super) shared: Arc<Shared>,
    after: u64,
    ready: VecDeque<Event>,
}

impl Events {
    /// Waits for the next event. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Event, Error> {
        loop {
            if self.ready.is_empty() {
                self.shared.event_after(self.after).await;
            }
            if let Some(event) = self.next_stored().await? {
                return Ok(event);
            }
        }
    }

    /// As [`Self::next`], but gives `None` rather than wait for an event to happen.
    pub async fn next_stored(&mut self) -> Result<Option<Event>, Error> {
        if self.ready.is_empty() {
            let after = self.after;
            let read = move |it: &Device| Ok((it.events(after, BATCH)?, it.last_event()));
            let (events, last) = self.shared.read(read).await?;
            // The last ones may have disappeared with their message.
            if events.is_empty() {
                self.after = last.max(after);
            }
            self.ready = events.into();
        }
        let event = self.ready.pop_front();
        self.after = event.as_ref().map_or(self.after, |it| it.cursor);
        Ok(event)
    }
}

/// A reader of notices. One that falls 256 behind misses the oldest, but never the present state of
/// the connection, which is also the first that it gets.
pub struct Notices {
    shared: Arc<Shared>,
    connection: watch::Receiver<Connection>,
    others: broadcast::Receiver<Notice>,
}

impl Notices {
    /// Waits for the next notice. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Notice, Error> {
        loop {
            tokio::select! {
                biased;
                () = self.shared.event_after(u64::MAX) => return Err(Error::Closed),
                Ok(()) = self.connection.changed() => {
                    return Ok(Notice::Connection(self.connection.borrow_and_update().clone()));
                }
                notice = self.others.recv() => if let Ok(notice) = notice {
                    return Ok(notice);
                },
            }
        }
    }
}

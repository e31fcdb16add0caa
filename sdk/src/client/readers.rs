//! Readers of events whose cursors the home keeps.

use super::{handle::Client, streams::Events};
use crate::{Error, Event, ReaderInfo, driver::Shared};

impl Client {
    /// The events of all groups that the reader of this name has not handled yet, in this run of
    /// the program or an earlier one. A new reader starts at the beginning.
    ///
    /// A name has 1 to 255 bytes, and a home has at most 100 readers. Two that are open under one
    /// name each get every event.
    pub async fn reader(&self, name: &str) -> Result<Reader, Error> {
        self.reader_after(name, 0).await
    }

    /// As [`Self::reader`], but a new one starts behind this cursor, such as [`Self::last_event`].
    pub async fn reader_after(&self, name: &str, after: u64) -> Result<Reader, Error> {
        let owned = name.to_owned();
        let opening = self.shared.write(move |it| it.open_reader(owned, after));
        let cursor = opening.await?;
        Ok(Reader {
            events: self.events(cursor),
            name: name.to_owned(),
            given: cursor,
            handled: cursor,
        })
    }

    /// Records that a reader has handled the events up to and including the one with this cursor,
    /// which [`Reader::next`] does by itself. A cursor never moves back.
    pub async fn advance_reader(&self, name: &str, cursor: u64) -> Result<(), Error> {
        advance(&self.shared, name, cursor).await
    }

    /// The home's readers, by name.
    pub async fn readers(&self) -> Result<Vec<ReaderInfo>, Error> {
        self.shared.read(|it| it.readers()).await
    }

    /// Forgets a reader if there is one, so that the next of this name is new. One that is still
    /// open fails when it next moves its cursor.
    pub async fn forget_reader(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.shared.write(move |it| it.forget_reader(&name)).await
    }
}

/// A reader of events that misses none, however its program ends.
///
/// An event counts as handled once the next is asked for. One that was being handled when the
/// program returned, panicked or was killed comes again, so give what is sent in answer an
/// [idempotency key](crate::Draft::idempotency_key).
pub struct Reader {
    events: Events,
    name: String,
    /// The cursor of the last event given.
    given: u64,
    handled: u64,
}

impl Reader {
    /// Records that the last event has been handled, and waits for the next. Dropping the future
    /// loses nothing.
    pub async fn next(&mut self) -> Result<Event, Error> {
        self.mark_handled().await?;
        let event = self.events.next().await?;
        self.given = event.cursor;
        Ok(event)
    }

    /// As [`Self::next`], but gives `None` rather than wait for an event to happen.
    pub async fn next_stored(&mut self) -> Result<Option<Event>, Error> {
        self.mark_handled().await?;
        let event = self.events.next_stored().await?;
        self.given = event.as_ref().map_or(self.given, |it| it.cursor);
        Ok(event)
    }

    /// Records that the last event has been handled, for a loop that ends with it.
    pub async fn mark_handled(&mut self) -> Result<(), Error> {
        if self.handled < self.given {
            advance(&self.events.shared, &self.name, self.given).await?;
            self.handled = self.given;
        }
        Ok(())
    }

    /// The cursor of the last event that has been handled.
    pub fn cursor(&self) -> u64 {
        self.handled
    }
}

async fn advance(shared: &Shared, name: &str, cursor: u64) -> Result<(), Error> {
    let name = name.to_owned();
    shared
        .write(move |it| it.advance_reader(name, cursor))
        .await
}

//! The client's calls about the history as a whole: searching it, and erasing from it.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use sheaf_core::{Device, attachments::Scope};

use super::handle::Client;
use crate::{Error, GroupId, Matches, MessageId, driver::transfers::clean_home};

impl Client {
    /// Up to `limit` messages whose text or file name has every word of `query`, or the start of each,
    /// in any letter case and with or without accents. They are those of one group or of all, before a
    /// [position](crate::Message::position) or else the newest. This needs no relay.
    pub async fn search(
        &self,
        group: Option<GroupId>,
        query: &str,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Matches, Error> {
        let query = query.to_owned();
        self.shared
            .read(move |it| it.search(group, &query, before, limit))
            .await
    }

    /// Erases up to 1,000 messages on this account's devices, with their files. The other members keep
    /// them. It does not wait for the relay.
    pub async fn delete_for_me(&self, group: GroupId, messages: &[MessageId]) -> Result<(), Error> {
        let messages = messages.to_vec();
        self.erase(move |it| it.delete_for_me(group, &messages))
            .await
    }

    /// Does that to all of a group's messages and notices so far, except the messages that are queued.
    pub async fn clear_history(&self, group: GroupId) -> Result<(), Error> {
        self.erase(move |it| it.clear_history(group)).await
    }

    /// Erases a group that this account has left or was removed from, on all its devices. The group is
    /// then unknown, until the account is invited again.
    pub async fn forget_group(&self, group: GroupId) -> Result<(), Error> {
        self.erase(move |it| it.forget_group(group)).await
    }

    /// How long this home keeps a message after its arrival, if not for good.
    pub fn retention(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.retention.load(Relaxed))).filter(|it| !it.is_zero())
    }

    /// Changes that, in whole seconds, rounded up, to at most 100 years. `None` or zero keeps messages for good. Those that are
    /// too old are erased at once, on this device alone.
    pub async fn set_retention(&self, time: Option<Duration>) -> Result<(), Error> {
        let (time, known) = (time.unwrap_or_default(), self.retention.clone());
        let seconds = time
            .as_secs()
            .saturating_add((time.subsec_nanos() > 0).into());
        let stored = self.shared.write(move |it| it.set_retention(seconds)).await;
        // Another call may have come in between, and a write that has failed may have happened.
        let noted = self.shared.read(move |it| {
            known.store(it.retention(), Relaxed);
            Ok(())
        });
        stored.and(noted.await)?;
        clean_home(&self.shared, Scope::All).await
    }

    async fn erase(
        &self,
        work: impl FnOnce(&mut Device) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        self.shared.queue(work).await?;
        // Any job first erases what has been cleared. This one also fails if the store cannot do that.
        self.shared.write(Device::expire).await?;
        clean_home(&self.shared, Scope::All).await
    }
}

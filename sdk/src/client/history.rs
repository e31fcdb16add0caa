//! The client's calls about the history as a whole: searching it, and erasing from it.

use super::handle::Client;
use crate::{Error, GroupId, Matches};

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
}

//! The reads that are the same on every store.

use sheaf_proto::{Cursor, DeviceId, GroupId};

use super::{
    error::{StorageError, Stored},
    records::*,
    store::Storage,
};

impl dyn Storage {
    pub(crate) async fn device(&self, id: DeviceId) -> Stored<Option<Device>> {
        Ok(self.devices(vec![id]).await?.pop().flatten())
    }

    pub(crate) async fn stock(&self, id: DeviceId) -> Stored<Option<Stock>> {
        Ok(self.stocks(vec![id]).await?.pop().flatten())
    }

    pub(crate) async fn head(&self, group: GroupId) -> Stored<Option<Head>> {
        Ok(self.status(group, Vec::new()).await?.head)
    }

    /// One page of the entries that follow `after`, with no seq left out.
    ///
    /// Only expired messages have no row, so each gap in the seqs becomes one
    /// [`Content::Expired`] entry. If 5 to 8 have expired, the page after 3 is 4, `Expired` at 8, 9.
    pub(crate) async fn entries(&self, group: GroupId, after: u64) -> Stored<Page> {
        let scan = self.scan_log(group, after).await?;
        let (mut entries, mut last) = (Vec::with_capacity(scan.entries.len()), after);
        for entry in scan.entries {
            if entry.place.seq > last + 1 {
                entries.push(self.expired_through(group, entry.place.seq - 1).await?);
            }
            last = entry.place.seq;
            entries.push(entry);
        }
        if scan.through > last {
            entries.push(self.expired_through(group, scan.through).await?);
        }
        Ok(Page {
            entries,
            end: scan.end,
        })
    }

    async fn expired_through(&self, group: GroupId, seq: u64) -> Stored<Entry> {
        let chain = self.chain(group, seq).await?;
        let chain = chain.ok_or_else(|| StorageError::damaged("an entry is missing"))?;
        Ok(Entry {
            place: Cursor { seq, chain },
            content: Content::Expired,
        })
    }
}

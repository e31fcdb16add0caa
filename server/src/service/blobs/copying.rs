//! Copying a blob, so that a file is forwarded without a second upload.

use std::sync::Arc;

use sheaf_proto::{AccountId, Certificate, GroupId, Refusal, wire};

use super::{blob_id, gone};
use crate::{
    core::{
        Core,
        failure::{Outcome, invalid, limit_text, retrying},
    },
    storage::{Blob, BlobId},
};

/// A well-formed `CopyBlob`.
struct Order {
    from: BlobId,
    id: BlobId,
    owner: AccountId,
    lifetime: u64,
    group: GroupId,
}

impl Core {
    /// Returns once the copy is whole. It goes on if its caller gives up, and a repeated call carries
    /// on from what is stored.
    pub(crate) async fn copy_blob(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::CopyBlobRequest,
    ) -> Outcome<()> {
        let order = Order {
            from: blob_id(&request.from)?,
            id: blob_id(&request.id)?,
            owner: caller.account(),
            lifetime: request.lifetime,
            group: GroupId::from_slice(&request.group)?,
        };
        if order.from == order.id {
            return Err(invalid("a copy needs an id of its own"));
        }
        let (core, share) = (self.clone(), self.blobs.admit(caller.device())?);
        let copy = async move {
            let _share = share;
            while !retrying(|| core.copy_step(&order)).await? {}
            Ok(())
        };
        self.tasks.complete(copy).await?
    }

    /// Takes the copy one step on, and says whether it was whole already.
    async fn copy_step(&self, order: &Order) -> Outcome<bool> {
        let Order { from, id, .. } = *order;
        let begun = match self.own_blob(id, order.owner).await? {
            Some(blob) if blob.copy_of != from => {
                return Err(invalid("this id has a blob that is no copy of that one"));
            }
            // This comes first, so that a retry succeeds whatever has become of the source.
            Some(blob) if blob.is_whole() => {
                return self.grant(id, blob, Some(order.group)).await.map(|_| true);
            }
            begun => begun,
        };
        let source = self.readable_blob(from, order.owner).await?;
        // Once a blob is deleted, its id can be used for another.
        let is_same = |source: &Blob| {
            (begun.as_ref()).is_none_or(|it| it.size == source.size && it.touched >= source.touched)
        };
        let is_there = match (source.filter(is_same), begun) {
            (Some(source), Some(old)) => {
                let now = self.now().max(old.touched);
                self.storage.copy_blob((from, source), id, old, now).await?
            }
            (Some(source), None) => self.begin_copy(order, &source).await.map(|()| true)?,
            (None, _) => false,
        };
        if !is_there {
            self.try_delete(id, order.owner).await?;
            return Err(gone());
        }
        Ok(false)
    }

    async fn begin_copy(&self, order: &Order, source: &Blob) -> Outcome<()> {
        let (limit, what) = (self.limits.copies_per_hour, "copies an hour per account");
        let busy = |wait| Refusal::busy(limit_text(limit, what, "copies_per_hour"), wait);
        self.blobs.copies.take(order.owner).map_err(busy)?;
        let blob = Blob {
            owner: order.owner.to_vec(),
            size: source.size,
            lifetime: order.lifetime,
            // The clock of the relay that took the source may be ahead.
            touched: self.now().max(source.touched),
            groups: vec![order.group.to_vec()],
            copy_of: order.from.to_vec(),
            ..Blob::default()
        };
        self.reserve(order.id, blob).await.map(drop)
    }
}

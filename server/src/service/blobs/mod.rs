//! Blobs: bytes that an account uploads piece by piece, for the members of the groups that it names.

mod copying;

use std::{sync::Arc, time::Duration};

use prost::bytes::Bytes;
use sheaf_proto::{AccountId, Certificate, GroupId, Reason, Violation, fixed, limits, wire};
use tokio::time::{Instant, timeout_at};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, invalid, over_limit, refuse, retrying},
    },
    storage::{Account, Allowance, Blob, BlobId, Expiry, Full, StorageError},
};

/// How long a piece that has come early waits for the blob to grow.
const EARLIER_PIECE_TIMEOUT: Duration = Duration::from_secs(10);

const GROUPS_PER_BLOB: usize = 16;

/// A well-formed `PutBlob`.
struct Put {
    id: BlobId,
    owner: AccountId,
    size: u64,
    lifetime: u64,
    offset: u64,
    piece: Bytes,
    /// The owner need not be in it, since an upload can begin before its group's founding commit
    /// arrives. That is safe: the owner gives away only its own bytes, and learns nothing of the group.
    group: Option<GroupId>,
    lasting: bool,
}

impl Core {
    /// Gives the bytes of the blob that are durable.
    pub(crate) async fn put_blob(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::PutBlobRequest,
    ) -> Outcome<u64> {
        let (waits, put) = (request.wait, Put::parse(caller.account(), request)?);
        let (core, share) = (self.clone(), self.blobs.admit(caller.device())?);
        if waits {
            self.await_earlier_pieces(&put).await?;
        }
        let write = async move {
            let _share = share;
            let stored = retrying(|| core.try_put(&put)).await;
            core.blobs.growth(&put.id).notify_waiters();
            stored
        };
        self.tasks.complete(write).await?
    }

    /// Returns once the blob has reached the piece's offset, or has stopped growing.
    async fn await_earlier_pieces(&self, put: &Put) -> Outcome<()> {
        let (mut known, mut deadline) = (0, Instant::now() + EARLIER_PIECE_TIMEOUT);
        loop {
            let grown = self.blobs.growth(&put.id).notified();
            let stored = self.storage.blob(put.id).await?.map_or(0, |it| it.stored);
            if std::mem::replace(&mut known, stored) < stored {
                deadline = Instant::now() + EARLIER_PIECE_TIMEOUT;
            }
            if stored >= put.offset || timeout_at(deadline, grown).await.is_err() {
                return Ok(());
            }
        }
    }

    pub(crate) async fn get_blob(
        &self,
        caller: &Certificate,
        request: wire::GetBlobRequest,
    ) -> Outcome<Vec<u8>> {
        let (id, offset) = (blob_id(&request.id)?, request.offset);
        let blob = self.readable_blob(id, caller.account()).await?;
        let blob = blob.ok_or_else(gone)?;
        match blob.size.checked_sub(offset) {
            None => Err(refuse(Reason::Invalid, "the offset is past the blob's end")),
            Some(0) => Ok(Vec::new()),
            Some(left) => {
                let bytes = left.min(limits::PIECE_BYTES as u64) as usize;
                self.storage
                    .blob_piece(id, offset, bytes)
                    .await?
                    .ok_or_else(gone)
            }
        }
    }

    /// The blob with this id, if it is whole and `account` may fetch it.
    async fn readable_blob(&self, id: BlobId, account: AccountId) -> Outcome<Option<Blob>> {
        let blob = self.storage.blob(id).await?;
        match blob.filter(|blob| blob.is_whole() && !self.blob_expiry().covers(blob)) {
            Some(blob) if self.may_fetch(account, &blob).await? => Ok(Some(blob)),
            _ => Ok(None),
        }
    }

    /// It goes by account, so that a new device can fetch its history's files before it has a leaf.
    async fn may_fetch(&self, account: AccountId, blob: &Blob) -> Outcome<bool> {
        if blob.groups.is_empty() || blob.owner == account.as_bytes() {
            return Ok(true);
        }
        for group in &blob.groups {
            let group = GroupId::from_slice(group).map_err(StorageError::damaged)?;
            let state = self.present_state(group).await?;
            if state.is_some_and(|it| it.is_member(account)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) async fn delete_blob(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::DeleteBlobRequest,
    ) -> Outcome<()> {
        let (id, owner) = (blob_id(&request.id)?, caller.account());
        let (core, share) = (self.clone(), self.blobs.admit(caller.device())?);
        let delete = async move {
            let _share = share;
            retrying(|| core.try_delete(id, owner)).await
        };
        self.tasks.complete(delete).await?
    }

    pub(crate) fn blob_expiry(&self) -> Expiry {
        Expiry {
            now: self.now(),
            whole: u64::from(self.limits.retention_days) * 24 * 60 * 60,
            stalled: u64::from(self.limits.stalled_upload_hours) * 60 * 60,
        }
    }

    async fn try_put(&self, put: &Put) -> Outcome<u64> {
        let old = match self.own_blob(put.id, put.owner).await? {
            Some(blob) => put.check_same(blob)?,
            None if put.is_first() => self.reserve(put.id, put.blob(self.now())).await?,
            None => return self.check_blob_size(put.size).map(|()| 0),
        };
        let old = self.grant(put.id, old, put.group).await?;
        if put.offset != old.stored || put.piece.is_empty() {
            return Ok(old.stored);
        }
        let stored = old.stored + put.piece.len() as u64;
        let new = Blob {
            stored,
            touched: self.now(),
            ..old.clone()
        };
        let extended = self
            .storage
            .extend_blob(put.id, old, new, put.piece.clone());
        match extended.await {
            // The storage has given the upload up. It begins again, or its sender learns why not.
            Err(StorageError::Conflict) if self.storage.blob(put.id).await?.is_none() => {
                self.reserve(put.id, put.blob(self.now())).await?;
                Err(StorageError::Conflict.into())
            }
            extended => Ok(extended.map(|()| stored)?),
        }
    }

    /// Adds a group to the blob's, and gives the blob as it then is.
    async fn grant(&self, id: BlobId, old: Blob, group: Option<GroupId>) -> Outcome<Blob> {
        // Such a blob was sent to groups that the relay does not know, which a first would shut out.
        let stays_open = old.is_whole() && old.groups.is_empty();
        let group = group.map(|it| it.to_vec());
        let Some(group) = group.filter(|it| !stays_open && !old.groups.contains(it)) else {
            return Ok(old);
        };
        Violation::check_limit(old.groups.len() + 1, GROUPS_PER_BLOB, "groups for a blob")?;
        let mut new = old.clone();
        new.groups.push(group);
        let groups = new.groups.clone();
        self.storage.set_blob_groups(id, old, groups).await?;
        Ok(new)
    }

    async fn try_delete(&self, id: BlobId, owner: AccountId) -> Outcome<()> {
        if let Some(blob) = self.own_blob(id, owner).await? {
            self.storage.delete_blob(id, blob).await?;
        }
        Ok(())
    }

    /// Refuses another account's blob, and deletes one that only waits for a retention pass.
    async fn own_blob(&self, id: BlobId, owner: AccountId) -> Outcome<Option<Blob>> {
        match self.storage.blob(id).await? {
            Some(blob) if self.blob_expiry().covers(&blob) => {
                self.storage.delete_blob(id, blob).await?;
                Ok(None)
            }
            Some(blob) if blob.owner != owner.as_bytes() => Err(refuse(
                Reason::Invalid,
                "this blob belongs to another account",
            )),
            blob => Ok(blob),
        }
    }

    fn check_blob_size(&self, size: u64) -> Outcome<()> {
        match self.limits.blob_bytes {
            limit if size > limit => Err(over_limit(limit, "bytes in a blob", "blob_bytes")),
            _ => Ok(()),
        }
    }

    async fn reserve(&self, id: BlobId, blob: Blob) -> Outcome<Blob> {
        self.check_blob_size(blob.size)?;
        let allowance = Allowance {
            account_bytes: self.limits.blob_bytes_per_account,
            account_blobs: self.limits.blobs_per_account,
            total_bytes: self.limits.stored_blob_bytes,
        };
        let outcome = self.storage.reserve_blob(id, blob.clone(), allowance);
        outcome.await?.map_err(|full| no_room(&full, allowance))?;
        if blob.lasting {
            // The account's deletion may have swept its blobs since the call began, and nothing
            // else would ever delete this one.
            let owner = AccountId::from_slice(&blob.owner)?;
            let account = self.storage.account(owner).await?;
            if let Some(account) = account.filter(Account::is_deleted) {
                self.storage.delete_blobs_of(owner).await?;
                account.status().check()?;
            }
        }
        Ok(blob)
    }
}

impl Put {
    fn parse(owner: AccountId, request: wire::PutBlobRequest) -> Outcome<Self> {
        let (id, bytes) = (blob_id(&request.id)?, request.piece.len());
        Violation::check_limit(bytes, limits::PIECE_BYTES, "bytes in a piece of a blob")?;
        let end = request.offset.checked_add(bytes as u64);
        if end.is_none_or(|end| end > request.size) {
            return Err(refuse(
                Reason::Invalid,
                "the piece goes past the blob's size",
            ));
        }
        if request.lasting && request.size > limits::LASTING_BLOB_BYTES {
            let (what, limit) = (
                "bytes in a lasting blob",
                limits::LASTING_BLOB_BYTES as usize,
            );
            return Err(Violation::Limit { what, limit }.into());
        }
        let group = match &request.group[..] {
            [] => None,
            group => Some(GroupId::from_slice(group)?),
        };
        Ok(Self {
            group,
            id,
            owner,
            size: request.size,
            lifetime: request.lifetime,
            offset: request.offset,
            piece: request.piece,
            lasting: request.lasting,
        })
    }

    /// The blob that it begins.
    fn blob(&self, now: u64) -> Blob {
        Blob {
            owner: self.owner.to_vec(),
            size: self.size,
            lifetime: self.lifetime,
            touched: now,
            groups: Vec::from_iter(self.group.map(|it| it.to_vec())),
            lasting: self.lasting,
            ..Blob::default()
        }
    }

    /// Checks that it goes on with the blob that was begun under its id.
    fn check_same(&self, blob: Blob) -> Outcome<Blob> {
        let how = if blob.size != self.size {
            format!("with a size of {} bytes", blob.size)
        } else if blob.lasting != self.lasting {
            format!("with `lasting` set to {}", blob.lasting)
        } else if !blob.copy_of.is_empty() && !self.piece.is_empty() && blob.stored < blob.size {
            "as a copy, which takes no pieces".into()
        } else {
            return Ok(blob);
        };
        Err(invalid(format!("this blob was begun {how}")))
    }

    /// An empty piece only asks, unless it is all that the blob has.
    fn is_first(&self) -> bool {
        self.offset == 0 && (!self.piece.is_empty() || self.size == 0)
    }
}

fn blob_id(id: &[u8]) -> Result<BlobId, Violation> {
    fixed(id, "blob id")
}

fn gone() -> Failure {
    refuse(
        Reason::Gone,
        "there is no such blob: it has expired, was deleted, is not whole or is for groups that \
         this account is not in",
    )
}

fn no_room(full: &Full, allowance: Allowance) -> Failure {
    match full {
        Full::AccountBytes => over_limit(
            allowance.account_bytes,
            "bytes of blobs per account",
            "blob_bytes_per_account",
        ),
        Full::AccountBlobs => over_limit(
            allowance.account_blobs,
            "blobs per account",
            "blobs_per_account",
        ),
        Full::TotalBytes => over_limit(
            allowance.total_bytes,
            "bytes of blobs in all",
            "stored_blob_bytes",
        ),
        Full::Disk(room) => {
            tracing::warn!(
                room,
                "a blob was refused, to leave the disk's room to messages"
            );
            let message = format!("the relay's disk has room for only {room} more bytes of blobs");
            refuse(Reason::Limit, message)
        }
    }
}

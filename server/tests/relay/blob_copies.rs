//! Blobs that never expire, and copies of blobs.

use std::{fs, os::unix::fs::MetadataExt, sync::Arc};

use sheaf_proto::{
    Reason,
    limits::{LASTING_BLOB_BYTES, PIECE_BYTES},
    wire,
};

use crate::{
    backups::run,
    blobs::{Blob, bytes_in},
    connect::Served,
    deletion::delete,
    local::{Faulty, Write, start, unknown},
    support::{Answer, Api, DAY, Device, call, past, random_id, refused},
};

impl Blob {
    pub(crate) fn lasting(size: usize) -> Self {
        let mut blob = Self::new(size);
        blob.lasting = true;
        blob
    }

    /// The same bytes under a new id.
    pub(crate) fn twin(&self) -> Self {
        let mut twin = self.naming(&[]);
        (twin.id, twin.lasting) = (Self::new(0).id, false);
        twin
    }

    pub(crate) async fn copy(&self, by: &Device, from: &Self, group: &[u8]) -> Answer<()> {
        let request = wire::CopyBlobRequest {
            from: from.id.clone(),
            id: self.id.clone(),
            lifetime: self.lifetime,
            group: group.into(),
        };
        call!(by, copy_blob, request).await.map(drop)
    }
}

#[tokio::test(start_paused = true)]
async fn a_lasting_blob_is_small_outlives_retention_and_goes_with_its_account() {
    const SIZE: usize = LASTING_BLOB_BYTES as usize;
    let store = Arc::default();
    let (relay, api) = start(&store).await;
    let (alice, bob) = (api.user("alice").await, api.user("bob").await);
    refused(Blob::lasting(SIZE + 1).upload(&alice).await, Reason::Limit);
    let [mut avatar, old, stalled] = [SIZE; 3].map(Blob::lasting);
    avatar.lifetime = 1;
    avatar.upload(&alice).await.unwrap();
    old.upload(&alice).await.unwrap();
    stalled.put(&alice, 0, SIZE - 1).await.unwrap();
    let mut ordinary = stalled.clone();
    ordinary.lasting = false;
    refused(ordinary.upload(&alice).await, Reason::Invalid);
    let mut copy = avatar.twin();
    copy.lifetime = DAY;
    copy.copy(&bob, &avatar, &random_id()).await.unwrap();

    store.skip(2 * DAY);
    refused(copy.fetch(&bob.on(&api).await).await, Reason::Gone);
    store.skip(10_000 * DAY);
    relay.expire().await;
    assert_eq!(bytes_in(&store) / SIZE, 2);
    let (alice, bob) = (alice.on(&api).await, bob.on(&api).await);
    avatar.fetch(&bob).await.unwrap();
    old.delete(&alice).await.unwrap();
    refused(old.fetch(&bob).await, Reason::Gone);
    delete(&alice, &alice, &[&alice]).await.unwrap();
    assert_eq!(bytes_in(&store) / SIZE, 0);
}

pub(crate) async fn forward(api: &Api) {
    let (ann, ben, cat) = (
        api.user("ann").await,
        api.user("ben").await,
        api.user("cat").await,
    );
    let (first, second) = (ann.gather(&[&ben]).await, ben.gather(&[&cat]).await);
    let source = Blob::new(2 * PIECE_BYTES + 1).naming(&first.id);
    let (copy, spare) = (source.twin(), source.twin());
    source.put(&ann, 0, 1).await.unwrap();
    refused(copy.copy(&ben, &source, &second.id).await, Reason::Gone);
    source.upload(&ann).await.unwrap();
    let hidden = refused(copy.copy(&cat, &source, &second.id).await, Reason::Gone);
    assert_eq!(hidden, refused(copy.fetch(&cat).await, Reason::Gone));
    refused(copy.copy(&ben, &source, &[]).await, Reason::Invalid);
    refused(source.copy(&ann, &source, &first.id).await, Reason::Invalid);

    let twice = [(); 2].map(|()| copy.copy(&ben, &source, &second.id));
    futures_util::future::try_join_all(twice).await.unwrap();
    refused(copy.fetch(&ann).await, Reason::Gone);
    refused(copy.delete(&ann).await, Reason::Invalid);
    spare.copy(&ben, &source, &second.id).await.unwrap();
    refused(spare.copy(&ben, &copy, &second.id).await, Reason::Invalid);
    // A sender that gives its file to a successor does not know that the blob is a copy.
    let spare = spare.naming(&first.id);
    assert_eq!(spare.put(&ben, 0, 1).await.unwrap(), 2 * PIECE_BYTES + 1);
    spare.fetch(&ann).await.unwrap();
    spare.delete(&ben).await.unwrap();
    source.fetch(&ben).await.unwrap();
    source.delete(&ann).await.unwrap();
    copy.copy(&ben, &source, &second.id).await.unwrap();
    copy.fetch(&cat).await.unwrap();
    refused(spare.copy(&ben, &source, &second.id).await, Reason::Gone);

    let empty = Blob::new(0);
    let copy = empty.twin();
    empty.upload(&ann).await.unwrap();
    copy.copy(&ben, &empty, &second.id).await.unwrap();
    copy.fetch(&cat).await.unwrap();
}

#[tokio::test]
async fn a_reader_gets_a_copy_of_its_own_for_another_group() {
    let (served, local) = (Served::operated(|_| {}).await, start(&Arc::default()).await);
    forward(&served.api).await;
    forward(&local.1).await;
    let (sound, said) = run("check", served.folder.path(), &[]).await;
    assert!(sound, "{said}");
}

#[tokio::test]
async fn copies_and_lasting_blobs_count_against_their_own_account() {
    let relay = Served::with(|it| (it.blob_bytes_per_account, it.copies_per_hour) = (150, 3)).await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let (source, group, key) = (Blob::lasting(100), random_id(), "blob_bytes_per_account");
    source.upload(&alice).await.unwrap();
    let copy = source.twin();
    past(
        copy.copy(&alice, &source, &group).await,
        Reason::Limit,
        150,
        key,
    );
    for _ in 0..3 {
        for _repeat in 0..2 {
            copy.copy(&bob, &source, &group).await.unwrap();
        }
        past(
            Blob::lasting(51).upload(&bob).await,
            Reason::Limit,
            150,
            key,
        );
        copy.delete(&bob).await.unwrap();
    }
    past(
        copy.copy(&bob, &source, &group).await,
        Reason::Busy,
        3,
        "copies_per_hour",
    );
}

#[tokio::test]
async fn a_copy_is_a_link_through_which_nobody_can_write() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let (source, mut other, folder) = (Blob::new(100), Blob::new(50), relay.folder.path());
    let copy = source.twin();
    source.upload(&alice).await.unwrap();
    copy.copy(&bob, &source, &random_id()).await.unwrap();
    assert_eq!(fs::metadata(copy.file(folder)).unwrap().nlink(), 2);
    copy.delete(&bob).await.unwrap();
    // A crash, or a backup that is under way, leaves the link of a deleted copy like this.
    fs::hard_link(source.file(folder), copy.file(folder)).unwrap();
    other.id = copy.id;
    other.upload(&bob).await.unwrap();
    other.fetch(&bob).await.unwrap();
    source.fetch(&alice).await.unwrap();

    fs::remove_file(source.file(folder)).unwrap();
    let copy = source.twin();
    refused(copy.copy(&bob, &source, &random_id()).await, Reason::Gone);
    assert_eq!(copy.put(&alice, 0, 100).await.unwrap(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_is_cut_short_is_finished_or_leaves_nothing() {
    let store = Arc::<Faulty>::default();
    let (_relay, api) = start(&store).await;
    let (alice, group) = (api.user("alice").await, random_id());
    let source = Blob::new(2 * PIECE_BYTES);
    let (finished, orphan) = (source.twin(), source.twin());
    source.upload(&alice).await.unwrap();
    for copy in [&finished, &orphan] {
        *store.next.lock() = [Write::Succeeds, Write::Succeeds, Write::Fails].into();
        unknown(copy.copy(&alice, &source, &group).await);
        refused(copy.fetch(&alice).await, Reason::Gone);
    }
    finished.copy(&alice, &source, &group).await.unwrap();
    source.delete(&alice).await.unwrap();
    refused(orphan.copy(&alice, &source, &group).await, Reason::Gone);
    finished.fetch(&alice).await.unwrap();
    assert_eq!(bytes_in(&store) / PIECE_BYTES, 2);
}

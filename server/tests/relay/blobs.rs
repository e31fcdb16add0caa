//! Blobs, in files and in memory.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::join_all;
use sheaf_disk::{KeyRange, Order, Store};
use sheaf_proto::{Reason, limits::PIECE_BYTES, wire};

use crate::{
    binary::{invite, serve},
    connect::{Served, connect},
    local::{Faulty, Write, start, unknown},
    support::{Answer, Api, DAY, Device, call, eventually, past, refused},
};

#[derive(Clone)]
pub(crate) struct Blob {
    pub(crate) id: Vec<u8>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) lifetime: u64,
    group: Vec<u8>,
    pub(crate) lasting: bool,
}

impl Blob {
    pub(crate) fn new(size: usize) -> Self {
        let mut bytes = rand::random::<[u8; 251]>().repeat(size / 251 + 1);
        bytes.truncate(size);
        Self {
            id: rand::random::<[u8; 32]>().into(),
            bytes,
            lifetime: 0,
            group: Vec::new(),
            lasting: false,
        }
    }

    /// The same blob, whose calls name `group`.
    pub(crate) fn naming(&self, group: &[u8]) -> Self {
        Self {
            group: group.into(),
            ..self.clone()
        }
    }

    fn request(&self, from: usize, to: usize) -> wire::PutBlobRequest {
        wire::PutBlobRequest {
            id: self.id.clone(),
            size: self.bytes.len() as u64,
            lifetime: self.lifetime,
            offset: from as u64,
            piece: self.bytes[from..to].to_vec().into(),
            wait: false,
            group: self.group.clone(),
            lasting: self.lasting,
        }
    }

    pub(crate) async fn put(&self, by: &Device, from: usize, to: usize) -> Answer<usize> {
        Ok(call!(by, put_blob, self.request(from, to)).await?.stored as usize)
    }

    /// Goes on from wherever the relay is.
    pub(crate) async fn upload(&self, by: &Device) -> Answer<()> {
        let mut stored = self.put(by, 0, 0).await?;
        while stored < self.bytes.len() {
            stored = self
                .put(by, stored, self.bytes.len().min(stored + PIECE_BYTES))
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn get(&self, by: &Device, offset: usize) -> Answer<Vec<u8>> {
        let (id, offset) = (self.id.clone(), offset as u64);
        Ok(call!(by, get_blob, wire::GetBlobRequest { id, offset })
            .await?
            .piece)
    }

    /// Downloads it, and checks what comes.
    pub(crate) async fn fetch(&self, by: &Device) -> Answer<()> {
        for (index, piece) in self.bytes.chunks(PIECE_BYTES).enumerate() {
            assert!(self.get(by, index * PIECE_BYTES).await? == piece);
        }
        assert!(self.get(by, self.bytes.len()).await?.is_empty());
        Ok(())
    }

    pub(crate) async fn delete(&self, by: &Device) -> Answer<()> {
        let id = self.id.clone();
        call!(by, delete_blob, wire::DeleteBlobRequest { id })
            .await
            .map(drop)
    }

    pub(crate) fn file(&self, folder: &Path) -> PathBuf {
        folder.join("blobs").join(hex::encode(&self.id))
    }
}

fn files(folder: &Path) -> usize {
    fs::read_dir(folder.join("blobs")).unwrap().count()
}

pub(crate) fn bytes_in(store: &Faulty) -> usize {
    let rows = store.scan(&KeyRange::default(), Order::Ascending, usize::MAX);
    rows.unwrap().iter().map(|(_, row)| row.len()).sum()
}

#[tokio::test]
async fn an_account_uploads_and_deletes_and_anybody_with_the_id_reads() {
    let (served, local) = (Served::new().await, start(&Arc::default()).await);
    for api in [&served.api, &local.1] {
        let (alice, bob) = (api.user("alice").await, api.user("bob").await);
        let (phone, blob) = (
            alice.sibling().enrol().await,
            Blob::new(2 * PIECE_BYTES + 7),
        );
        assert_eq!(blob.put(&alice, 5, 10).await.unwrap(), 0);
        for (from, to) in [(0, 100), (0, 100), (50, 200), (101, 200), (100, 100)] {
            assert_eq!(blob.put(&alice, from, to).await.unwrap(), 100);
        }
        refused(blob.fetch(&alice).await, Reason::Gone);
        refused(blob.put(&bob, 100, 200).await, Reason::Invalid);
        refused(blob.delete(&bob).await, Reason::Invalid);
        blob.upload(&phone).await.unwrap();

        let other = Blob {
            id: blob.id.clone(),
            ..Blob::new(blob.bytes.len())
        };
        assert_eq!(other.put(&alice, 0, 9).await.unwrap(), blob.bytes.len());
        blob.fetch(&bob).await.unwrap();
        assert!(blob.get(&bob, 33).await.unwrap() == blob.bytes[33..][..PIECE_BYTES]);
        for by in [&phone, &alice] {
            blob.delete(by).await.unwrap();
            refused(blob.fetch(&bob).await, Reason::Gone);
        }
        let empty = Blob::new(0);
        empty.upload(&alice).await.unwrap();
        empty.fetch(&bob).await.unwrap();
    }
    assert_eq!(files(served.folder.path()), 0);
}

#[tokio::test]
async fn of_racing_pieces_one_is_taken_whole() {
    let relay = Served::with(|limits| limits.blobs_per_account = 1).await;
    let (alice, id) = (relay.api.user("alice").await, Blob::new(0).id);
    let rivals: Vec<_> = (0..20)
        .map(|_| Blob {
            id: id.clone(),
            ..Blob::new(50_000)
        })
        .collect();
    for answer in join_all(rivals.iter().map(|it| it.put(&alice, 0, 50_000))).await {
        assert_eq!(answer.unwrap(), 50_000);
    }
    let taken = rivals[0].get(&alice, 0).await.unwrap();
    assert!(rivals.iter().any(|it| it.bytes == taken));
}

#[tokio::test]
async fn bad_requests_are_refused_and_store_nothing() {
    let relay = Served::new().await;
    let (alice, blob) = (relay.api.user("alice").await, Blob::new(PIECE_BYTES + 1));
    for id in [&b""[..], b"../realm.toml", &[1; 33]] {
        let bad = Blob {
            id: id.into(),
            ..Blob::new(1)
        };
        for answer in [
            bad.upload(&alice).await,
            bad.fetch(&alice).await,
            bad.delete(&alice).await,
        ] {
            refused(answer, Reason::Invalid);
        }
    }
    refused(blob.put(&alice, 0, PIECE_BYTES + 1).await, Reason::Limit);
    for (size, offset) in [(9, 0), (u64::MAX, u64::MAX)] {
        let request = wire::PutBlobRequest {
            size,
            offset,
            ..blob.request(0, 10)
        };
        refused(call!(alice, put_blob, request).await, Reason::Invalid);
    }
    assert_eq!(files(relay.folder.path()), 0);

    blob.upload(&alice).await.unwrap();
    let resized = wire::PutBlobRequest {
        size: 10,
        ..blob.request(0, 10)
    };
    refused(call!(alice, put_blob, resized).await, Reason::Invalid);
    for offset in [PIECE_BYTES + 2, usize::MAX] {
        refused(blob.get(&alice, offset).await, Reason::Invalid);
    }
    blob.fetch(&alice).await.unwrap();
}

#[tokio::test]
async fn each_limit_counts_from_the_first_piece_and_across_restarts() {
    let small = |limits: &mut sheaf_relay::Limits| {
        (limits.blob_bytes, limits.blobs_per_account) = (100, 2);
        (limits.blob_bytes_per_account, limits.stored_blob_bytes) = (150, 200);
    };
    let relay = Served::with(small).await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let (first, upload) = (Blob::new(100), async |size, by: &Device| {
        Blob::new(size).upload(by).await
    });
    past(
        upload(101, &alice).await,
        Reason::Limit,
        100,
        "(blob_bytes)",
    );
    first.put(&alice, 0, 1).await.unwrap();

    let relay = Served::start(relay.stop().await, small).await;
    let (alice, bob) = (alice.on(&relay.api).await, bob.on(&relay.api).await);
    past(
        upload(51, &alice).await,
        Reason::Limit,
        150,
        "blob_bytes_per_account",
    );
    upload(40, &alice).await.unwrap();
    past(
        upload(1, &alice).await,
        Reason::Limit,
        2,
        "blobs_per_account",
    );
    past(
        upload(61, &bob).await,
        Reason::Limit,
        200,
        "stored_blob_bytes",
    );
    upload(60, &bob).await.unwrap();
    first.upload(&alice).await.unwrap();
    alice
        .submit(&alice.found().await.message(1_000))
        .await
        .unwrap();
    first.delete(&alice).await.unwrap();
    upload(100, &alice).await.unwrap();
}

#[tokio::test]
async fn an_upload_goes_on_after_a_kill_and_orphans_are_swept() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path();
    let (mut child, address) = serve(folder, &[]).await;
    let api = Api::new(connect(address, folder).await, invite(folder).await.token()).await;
    let alice = api.user("alice").await;
    let [torn, short, lost, orphan] = [(); 4].map(|()| Blob::new(3_000));
    for blob in [&torn, &short] {
        blob.put(&alice, 0, 1_000).await.unwrap();
    }
    lost.upload(&alice).await.unwrap();
    child.kill().await.unwrap();

    // What crashes at other moments, or a backup that is incomplete, would leave.
    fs::write(
        torn.file(folder),
        [&torn.bytes[..1_000], &[0; 5_000]].concat(),
    )
    .unwrap();
    fs::write(short.file(folder), &short.bytes[..999]).unwrap();
    fs::rename(lost.file(folder), orphan.file(folder)).unwrap();
    fs::write(folder.join("blobs/notes"), "the operator's").unwrap();

    let (_child, address) = serve(folder, &[]).await;
    let alice = alice
        .on(&Api::new(connect(address, folder).await, &[]).await)
        .await;
    for (blob, stored) in [(&torn, 2_000), (&short, 0)] {
        assert_eq!(blob.put(&alice, 1_000, 2_000).await.unwrap(), stored);
        blob.upload(&alice).await.unwrap();
        blob.fetch(&alice).await.unwrap();
        let file = fs::metadata(blob.file(folder)).unwrap();
        assert_eq!((file.len(), file.permissions().mode() & 0o077), (3_000, 0));
    }
    refused(lost.fetch(&alice).await, Reason::Gone);
    eventually(async || !orphan.file(folder).exists()).await;
    assert_eq!(files(folder), 3);
}

#[tokio::test]
async fn the_file_of_an_expired_blob_is_deleted() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let (brief, kept) = (
        Blob {
            lifetime: 1,
            ..Blob::new(10)
        },
        Blob::new(10),
    );
    for blob in [&brief, &kept] {
        blob.put(&alice, 0, 10).await.unwrap();
    }
    eventually(async || brief.fetch(&alice).await.is_err()).await;
    let relay = Served::start(relay.stop().await, |_| {}).await;
    eventually(async || files(relay.folder.path()) == 1).await;
    kept.fetch(&alice.on(&relay.api).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn blobs_expire_by_lifetime_retention_or_stalling() {
    const SIZE: usize = 100_000;
    let store = Arc::default();
    let (relay, api) = start(&store).await;
    let alice = api.user("alice").await;
    let [stalled, slow, brief, plain, greedy] =
        [0, 3 * DAY, 2 * DAY, 0, u64::MAX].map(|lifetime| Blob {
            lifetime,
            ..Blob::new(SIZE)
        });
    stalled.put(&alice, 0, SIZE - 1).await.unwrap();
    slow.put(&alice, 0, 1).await.unwrap();
    for blob in [&brief, &plain, &greedy] {
        blob.upload(&alice).await.unwrap();
    }
    let pass = async |hours: u64| {
        store.skip(hours * 60 * 60);
        relay.expire().await;
        (bytes_in(&store) / SIZE, alice.on(&api).await)
    };
    let (held, alice) = pass(23).await;
    assert_eq!((held, slow.put(&alice, 1, 2).await.unwrap()), (4, 2));
    let (held, alice) = pass(2).await;
    assert_eq!(
        (held, stalled.put(&alice, SIZE - 1, SIZE).await.unwrap()),
        (3, 0)
    );
    assert_eq!(slow.put(&alice, 2, SIZE).await.unwrap(), SIZE);
    let (held, alice) = pass(71).await;
    refused(brief.fetch(&alice).await, Reason::Gone);
    slow.fetch(&alice).await.unwrap();
    assert_eq!([held, pass(85 * 24).await.0, pass(25).await.0], [3, 2, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_is_neither_lost_nor_doubled() {
    let store = Arc::default();
    let (alice, blob) = (start(&store).await.1.user("alice").await, Blob::new(30));
    store
        .next
        .lock()
        .extend([Write::FailsButHappens, Write::Fails, Write::FailsButHappens]);
    for stored in [0, 0, 10] {
        unknown(blob.put(&alice, 0, 10).await);
        assert_eq!(blob.put(&alice, 0, 0).await.unwrap(), stored);
    }
    let alice = alice.on(&start(&store).await.1).await;
    assert_eq!(blob.put(&alice, 10, 30).await.unwrap(), 30);
    blob.fetch(&alice).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_default_limits_take_a_gigabyte_s_calls_at_once() {
    let alice = start(&Arc::default()).await.1.user("alice").await;
    let request = wire::PutBlobRequest {
        size: 1 << 30,
        ..Blob::new(1).request(0, 1)
    };
    // The clock stands still, so these all come in the same instant.
    for offset in 0..2 * 1_024 {
        let piece = wire::PutBlobRequest {
            offset,
            ..request.clone()
        };
        assert_eq!(
            call!(alice, put_blob, piece).await.unwrap().stored,
            offset + 1
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_piece_that_comes_early_waits_for_the_others_but_not_for_ever() {
    let (_relay, api) = start(&Arc::default()).await;
    let (alice, blob) = (api.user("alice").await, Blob::new(400));
    let early = async |from| {
        let request = wire::PutBlobRequest {
            wait: true,
            ..blob.request(from, from + 100)
        };
        call!(alice, put_blob, request).await.unwrap().stored
    };
    let began = tokio::time::Instant::now();
    assert_eq!(early(100).await, 0);
    assert_eq!(began.elapsed().as_secs(), 10);

    let first = async {
        tokio::time::sleep(std::time::Duration::from_secs(9)).await;
        blob.put(&alice, 0, 100).await.unwrap()
    };
    let stored = tokio::join!(early(300), early(100), early(200), first);
    assert_eq!(stored, (400, 200, 300, 100));
    blob.fetch(&alice).await.unwrap();
}

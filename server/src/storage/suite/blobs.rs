//! Attachments.

use futures_util::future::join_all;

use super::{Handle, Handles, conflicts, race};
use crate::storage::*;

const ALLOWANCE: Allowance = Allowance {
    account_bytes: 100_000,
    account_blobs: 3,
    total_bytes: 150_000,
};

fn blob(owner: u8, size: u64) -> Blob {
    Blob {
        owner: vec![owner; 32],
        size,
        ..Blob::default()
    }
}

async fn reserve(storage: &Handle, id: u8, blob: Blob) -> Result<(), Full> {
    storage
        .reserve_blob([id; 32], blob, ALLOWANCE)
        .await
        .unwrap()
}

pub(super) async fn pieces_read_back_at_any_offset(handles: Handles) {
    let data = Vec::from_iter((0..30_000).map(|_| rand::random::<u8>()));
    let ([storage, other], id, mut old) = (&handles, [1; 32], blob(1, 30_000));
    reserve(storage, 1, old.clone()).await.unwrap();
    conflicts(other.reserve_blob(id, old.clone(), ALLOWANCE).await);
    for end in [1, 100, 9_000, 9_001, 20_000, 30_000] {
        let new = Blob {
            stored: end,
            touched: end,
            ..old.clone()
        };
        let piece = &data[old.stored as usize..end as usize];
        race(&handles, async |it, _| {
            it.extend_blob(id, old.clone(), new.clone(), piece.to_vec().into())
                .await
        })
        .await;
        old = new;
    }
    assert_eq!(other.blob(id).await.unwrap(), Some(old));
    for (from, to) in [
        (0, 30_000),
        (0, 1),
        (50, 9_000),
        (8_999, 9_002),
        (9_000, 25_000),
        (29_999, 30_000),
    ] {
        let piece = other.blob_piece(id, from as u64, to - from).await.unwrap();
        assert!(piece.as_deref() == Some(&data[from..to]), "{from}..{to}");
    }
    assert_eq!(other.blob_piece(id, 29_999, 2).await.unwrap(), None);
}

pub(super) async fn racing_reservations_keep_within_the_allowance(handles: Handles) {
    let cases = [
        (1, 1, 3, Full::AccountBlobs),
        (2, 40_000, 2, Full::AccountBytes),
        (3, 40_000, 1, Full::TotalBytes),
    ];
    for (owner, size, fitting, bound) in cases {
        let racers = (0..8).map(|it| {
            reserve(
                &handles[usize::from(it % 2)],
                8 * owner + it,
                blob(owner, size),
            )
        });
        let refusals = Vec::from_iter(join_all(racers).await.into_iter().filter_map(Result::err));
        assert_eq!(refusals, vec![bound; 8 - fitting]);
    }
}

pub(super) async fn groups_change_by_one_writer_and_outlast_pieces(handles: Handles) {
    let ([storage, other], id) = (&handles, [1; 32]);
    let mut old = blob(1, 1);
    old.groups.push(vec![9; 16]);
    reserve(storage, 1, old.clone()).await.unwrap();
    let groups = |number| vec![vec![9; 16], vec![number; 16]];
    let winner = race(&handles, async |it, number| {
        it.set_blob_groups(id, old.clone(), groups(number)).await
    });
    old.groups = groups(winner.await);
    let new = Blob {
        stored: 1,
        ..old.clone()
    };
    let extended = storage.extend_blob(id, old, new.clone(), vec![7].into());
    extended.await.unwrap();
    assert_eq!(other.blob(id).await.unwrap(), Some(new));
}

pub(super) async fn deleting_and_expiry_free_the_room([storage, other]: Handles) {
    let whole = Blob {
        stored: 1,
        ..blob(2, 1)
    };
    for (id, blob) in (1..).zip([
        blob(1, 50_000),
        blob(1, 50_000),
        blob(2, 1),
        blob(2, 1),
        blob(2, 49_998),
    ]) {
        reserve(&storage, id, blob).await.unwrap();
    }
    for id in [3, 4] {
        storage
            .extend_blob([id; 32], blob(2, 1), whole.clone(), vec![id].into())
            .await
            .unwrap();
    }
    assert_eq!(reserve(&other, 9, blob(3, 1)).await, Err(Full::TotalBytes));
    let left = async || {
        let blobs = join_all((1..=5).map(|id| other.blob([id; 32]))).await;
        Vec::from_iter(
            (1..)
                .zip(blobs)
                .filter_map(|(id, it)| it.unwrap().map(|_| id)),
        )
    };

    conflicts(storage.delete_blob([3; 32], blob(2, 1)).await);
    storage.delete_blob([3; 32], whole).await.unwrap();
    assert_eq!(other.blob_piece([3; 32], 0, 1).await.unwrap(), None);
    storage.delete_blobs_of([1; 32].into()).await.unwrap();
    assert_eq!(left().await, [4, 5]);
    for (now, expected) in [(10, &[4, 5][..]), (11, &[4]), (21, &[])] {
        storage
            .expire_blobs(Expiry {
                now,
                whole: 20,
                stalled: 10,
            })
            .await
            .unwrap();
        assert_eq!(left().await, expected);
    }
    reserve(&other, 1, blob(1, 100_000)).await.unwrap();
    reserve(&other, 2, blob(2, 50_000)).await.unwrap();
}

pub(super) async fn a_copy_has_the_bytes_and_outlasts_its_source(handles: Handles) {
    // More than PostgreSQL copies at once.
    let data = rand::random::<[u8; 251]>().repeat(40_000);
    let ([storage, other], [from, id], size) = (&handles, [[1; 32], [2; 32]], data.len() as u64);
    let allowance = Allowance {
        account_bytes: size,
        total_bytes: 2 * size,
        ..ALLOWANCE
    };
    let (mut source, mut copy) = (blob(1, size), blob(2, size));
    (source.lasting, copy.copy_of) = (true, from.to_vec());
    for (id, blob) in [(from, source.clone()), (id, copy.clone())] {
        storage
            .reserve_blob(id, blob, allowance)
            .await
            .unwrap()
            .unwrap();
    }
    for piece in data.chunks(1_000_003) {
        let old = source.clone();
        source.stored += piece.len() as u64;
        let extended = storage.extend_blob(from, old, source.clone(), piece.to_vec().into());
        extended.await.unwrap();
    }
    let replaced = Blob {
        touched: 1,
        ..source.clone()
    };
    conflicts(
        storage
            .copy_blob((from, replaced), id, copy.clone(), 5)
            .await,
    );
    while !copy.is_whole() {
        let step = async |it: &Handle, _| {
            let copied = it.copy_blob((from, source.clone()), id, copy.clone(), 5);
            copied.await.map(|is_there| assert!(is_there))
        };
        race(&handles, step).await;
        copy = other.blob(id).await.unwrap().unwrap();
    }
    assert_eq!((copy.touched, copy.copy_of), (5, from.to_vec()));
    assert_eq!(other.blob(from).await.unwrap().as_ref(), Some(&source));
    storage.delete_blob(from, source).await.unwrap();
    assert!(other.blob_piece(id, 0, data.len()).await.unwrap() == Some(data));
}

//! Appends that race, and what a commit changes beside its log.

use sheaf_proto::{DeviceId, wire};

use super::{
    Handles, conflicts,
    logs::{Log, commit, message, place},
    race,
};
use crate::storage::*;

pub(super) async fn racing_appends_have_one_winner(handles: Handles) {
    let mut log = Log::new(handles[0].clone());
    for seq in 1..=20 {
        let winner = race(&handles, async |storage, number| {
            let mut racer = Log {
                head: log.head,
                ..Log::new(storage.clone())
            };
            let repair_key = vec![number];
            if seq % 2 == 0 {
                return racer.push(message(number.into()), None).await;
            }
            racer
                .push(
                    Content::Commit,
                    Some(NewCommit {
                        repair_key,
                        ..commit(vec![])
                    }),
                )
                .await
        });
        let winner = winner.await;
        let [entry] = log.page(seq - 1).await.try_into().unwrap();
        if seq % 2 == 0 {
            assert_eq!(entry.content, message(winner.into()));
        } else {
            let keys = log.storage.keys(log.group, Vec::new()).await.unwrap();
            assert_eq!(keys.repair, Some(vec![winner]));
        }
        log.head = handles[1].head(log.group).await.unwrap();
        assert_eq!(log.head.unwrap().end, place(seq));
    }
}

pub(super) async fn a_commit_fails_whole_if_a_device_has_changed([storage, other]: Handles) {
    let (mut log, id) = (Log::new(storage), DeviceId::from([1; 32]));
    let record = |groups| Device {
        groups,
        ..Device::default()
    };
    let devices = vec![Swap::new(id, None, record(1))];
    other
        .update(Update {
            devices,
            ..Update::default()
        })
        .await
        .unwrap();
    let adding = |groups| NewCommit {
        joined: vec![(id, Membership::default())],
        devices: vec![Swap::new(id, Some(record(groups)), record(groups + 1))],
        ..commit(vec![])
    };
    conflicts(log.push(Content::Commit, Some(adding(0))).await);
    assert_eq!(other.head(log.group).await.unwrap(), None);
    assert_eq!(other.groups_of(id).await.unwrap(), []);

    log.commit(adding(1)).await;
    assert_eq!(other.device(id).await.unwrap(), Some(record(2)));
    let present = async || {
        other
            .present_groups(vec![[2; 32].into(), id])
            .await
            .unwrap()
    };
    assert_eq!(present().await, [vec![], vec![log.group]]);
    let end = other
        .status(log.group, vec![])
        .await
        .unwrap()
        .head
        .unwrap()
        .end;
    assert_eq!(other.present_ends(id).await.unwrap(), [(log.group, end)]);
    log.commit(NewCommit {
        removed: vec![(id, 0)],
        ..commit(vec![])
    })
    .await;
    assert_eq!(present().await, [[], []]);
}

pub(super) async fn requests_stay_open_until_a_commit_closes_them([storage, other]: Handles) {
    let (mut log, device) = (Log::new(storage), DeviceId::from([1; 32]));
    let actions = [Action::Leave(1), Action::Stranded(1), Action::Revoked];
    let entries = (1..).zip(actions).map(|(seq, action)| NewEntry {
        entry: Entry {
            place: place(seq),
            content: Content::Request(wire::Request::default()),
        },
        receipts: vec![(device, action)],
        opens: seq != 2,
        expiring: 0,
    });
    let after = Head {
        end: place(3),
        epoch: 0,
        fence: 3,
        written: 30,
        ..Head::default()
    };
    let (group, entries) = (log.group, entries.collect());
    let append = Append {
        group,
        before: None,
        after,
        time: 0,
        entries,
        commit: None,
        renewal: None,
    };
    log.storage.append(append).await.unwrap();
    log.head = Some(after);
    let open = async || {
        Vec::from_iter(
            other
                .open_requests(group)
                .await
                .unwrap()
                .iter()
                .map(|it| it.0),
        )
    };

    log.expire(u64::MAX, u64::MAX).await;
    assert_eq!(open().await, [1, 3]);
    let asked = [
        Action::Revoked,
        Action::Leave(2),
        Action::Stranded(1),
        Action::Leave(1),
    ];
    let status = other
        .status(group, asked.map(|it| (device, it)).into())
        .await
        .unwrap();
    assert_eq!(status.head, Some(after));
    assert_eq!(status.receipts, [Some(3), None, Some(2), Some(1)]);
    log.commit(NewCommit {
        closed: vec![1],
        ..commit(vec![])
    })
    .await;
    assert_eq!(open().await, [3]);
    assert_eq!(log.page(0).await.len(), 4);
}

//! The rows of a log. Storage checks no signature, so the entries here are made up.

use std::sync::Arc;

use sheaf_proto::{Cursor, DeviceId, GroupId, Position, Slot, wire};

use super::{Handle, Handles};
use crate::storage::*;

pub(super) struct Log {
    pub(super) storage: Handle,
    pub(super) group: GroupId,
    pub(super) head: Option<Head>,
}

pub(super) fn place(seq: u64) -> Cursor {
    Cursor {
        seq,
        chain: [seq as u8; 32],
    }
}

fn receipt(seq: u64) -> Receipt {
    (DeviceId::from([0; 32]), Action::Submission([seq as u8; 16]))
}

pub(super) fn message(bytes: usize) -> Content {
    Content::Message(wire::SealedMessage {
        ciphertext: vec![1; bytes],
        ..Default::default()
    })
}

fn node(epoch: u64) -> wire::StatePart {
    let node = wire::Node {
        epoch,
        ..Default::default()
    };
    wire::StatePart {
        kind: Some(wire::state_part::Kind::Node(node)),
    }
}

pub(super) fn commit(parts: Vec<(Slot, Option<wire::StatePart>)>) -> NewCommit {
    let ciphertexts = Some(Ciphertexts::default());
    NewCommit {
        commit: Arc::new(Commit {
            public: CommitHeader::default(),
            ciphertexts,
        }),
        state: StateChange {
            parts,
            keys: Vec::new(),
        },
        repair_key: Vec::new(),
        closed: Vec::new(),
        joined: Vec::new(),
        removed: Vec::new(),
        devices: Vec::new(),
    }
}

impl Log {
    pub(super) fn new(storage: Handle) -> Self {
        Self {
            storage,
            group: GroupId::from([0xff; 16]),
            head: None,
        }
    }

    /// Each entry's time is its seq, and it takes 10 bytes, of which 9 expire.
    pub(super) async fn push(&mut self, content: Content, commit: Option<NewCommit>) -> Stored<()> {
        self.append(content, commit, None).await
    }

    async fn append(
        &mut self,
        content: Content,
        commit: Option<NewCommit>,
        renewal: Option<NewRenewal>,
    ) -> Stored<()> {
        let mut after = self.head.unwrap_or_default();
        after.renewals += u32::from(renewal.is_some());
        after.renewal_bytes = 7 * u64::from(after.renewals);
        after.end = place(after.end.seq + 1);
        after.epoch += u64::from(commit.is_some() && self.head.is_some());
        after.written += 10;
        let (entry, time) = (
            Entry {
                place: after.end,
                content,
            },
            after.end.seq,
        );
        let entries = vec![NewEntry {
            entry,
            receipts: vec![receipt(time)],
            opens: false,
            expiring: 9,
        }];
        let (group, before) = (self.group, self.head);
        self.storage
            .append(Append {
                group,
                before,
                after,
                time,
                entries,
                commit,
                renewal,
            })
            .await?;
        self.head = Some(after);
        Ok(())
    }

    pub(super) async fn commit(&mut self, commit: NewCommit) {
        self.push(Content::Commit, Some(commit)).await.unwrap();
    }

    pub(super) async fn expire(&self, messages: u64, ciphertexts: u64) {
        let cutoffs = Cutoffs {
            messages,
            ciphertexts,
        };
        self.storage.expire_log(self.group, cutoffs).await.unwrap();
        self.storage.recount().await.unwrap();
    }

    pub(super) async fn page(&self, after: u64) -> Vec<Entry> {
        self.storage
            .entries(self.group, after)
            .await
            .unwrap()
            .entries
    }
}

pub(super) async fn an_append_on_an_old_head_writes_nothing([storage, _]: Handles) {
    let mut log = Log::new(storage);
    log.push(message(1), None).await.unwrap();
    log.head = None;
    assert!(matches!(
        log.push(message(2), None).await,
        Err(StorageError::Conflict)
    ));
    assert_eq!(
        log.page(0).await,
        [Entry {
            place: place(1),
            content: message(1)
        }]
    );
}

pub(super) async fn every_epochs_state_can_be_read_until_it_is_forgotten([storage, _]: Handles) {
    let mut log = Log::new(storage);
    let [a, b] = [0, 7].map(|index| Slot::Tree(Position::from(index)));
    log.commit(commit(vec![
        (a, Some(node(10))),
        (Slot::Head, Some(node(0))),
    ]))
    .await;
    log.commit(commit(vec![
        (b, Some(node(21))),
        (Slot::Head, Some(node(1))),
    ]))
    .await;
    log.commit(commit(vec![(a, None), (Slot::Head, Some(node(2)))]))
        .await;
    log.commit(commit(vec![
        (a, Some(node(13))),
        (b, None),
        (Slot::Head, Some(node(3))),
    ]))
    .await;
    let (storage, group) = (&log.storage, log.group);
    for (forgotten, oldest) in [(0, 0), (1, 1), (2, 2), (1, 2), (3, 3)] {
        storage.forget_states(group, forgotten).await.unwrap();
        assert_eq!(storage.oldest_state(group).await.unwrap(), oldest);
        for (epoch, expected) in (0..).zip([&[10, 0][..], &[10, 21, 1], &[21, 2], &[13, 3]]) {
            let expected: Vec<_> = expected.iter().copied().map(node).collect();
            let is_whole = storage.state(group, epoch).await.unwrap() == expected;
            assert_eq!(is_whole, epoch >= oldest, "{epoch} after {forgotten}");
        }
    }
}

pub(super) async fn a_removal_ends_one_membership_and_deletes_the_key([storage, _]: Handles) {
    let mut log = Log::new(storage);
    let (device, position) = (DeviceId::from([1; 32]), Position::from(3));
    let membership = |epoch| Membership {
        leaf: 3,
        epoch,
        from: epoch + 1,
        to: None,
    };
    let keys = vec![(position, vec![9])];
    log.commit(NewCommit {
        joined: vec![(device, membership(0))],
        state: StateChange {
            parts: Vec::new(),
            keys,
        },
        ..commit(vec![])
    })
    .await;
    assert_eq!(
        log.storage
            .keys(log.group, vec![position])
            .await
            .unwrap()
            .tree,
        [Some(vec![9])]
    );
    let blank = commit(vec![(Slot::Tree(position), None)]);
    log.commit(NewCommit {
        removed: vec![(device, 0)],
        ..blank
    })
    .await;
    assert_eq!(
        log.storage
            .keys(log.group, vec![position])
            .await
            .unwrap()
            .tree,
        [None]
    );
    log.commit(NewCommit {
        joined: vec![(device, membership(2))],
        ..commit(vec![])
    })
    .await;

    let memberships = log.storage.memberships(device, log.group).await.unwrap();
    assert_eq!(
        memberships,
        [
            Membership {
                to: Some(2),
                ..membership(0)
            },
            membership(2)
        ]
    );
    assert_eq!(log.storage.groups_of(device).await.unwrap(), [log.group]);
}

pub(super) async fn a_renewal_replaces_its_siblings_and_lasts_as_long_as_its_commit(
    [storage, other]: Handles,
) {
    let (mut log, position) = (Log::new(storage), Position::from(1 << 24));
    let (group, slot) = (log.group, Slot::Tree(position));
    let renew = async |log: &mut Log, epoch| {
        let seq = log.head.unwrap().end.seq + 1;
        let renewal = NewRenewal {
            id: (epoch, position),
            ciphertext: RenewalCiphertext {
                seq,
                ..Default::default()
            },
            state: StateChange {
                parts: vec![(slot, Some(node(seq)))],
                keys: vec![(position, vec![seq as u8])],
            },
        };
        let content = Content::Renewal(wire::Renewal {
            delay: seq,
            ..Default::default()
        });
        log.append(content.clone(), None, Some(renewal))
            .await
            .unwrap();
        assert_eq!(log.page(seq - 1).await[0].content, content);
    };
    let kept = async |epoch| {
        other
            .renewal(group, (epoch, position))
            .await
            .unwrap()
            .map(|it| it.seq)
    };

    log.commit(commit(vec![(slot, Some(node(1)))])).await;
    renew(&mut log, 1).await;
    renew(&mut log, 1).await;
    assert_eq!(other.head(group).await.unwrap(), log.head);
    assert_eq!(other.state(group, 0).await.unwrap(), [node(1)]);
    assert_eq!(other.state(group, 1).await.unwrap(), [node(3)]);
    assert_eq!(
        other.keys(group, vec![position]).await.unwrap().tree,
        [Some(vec![3])]
    );
    log.commit(commit(vec![(slot, Some(node(4)))])).await;
    assert_eq!(other.state(group, 1).await.unwrap(), [node(4)]);
    renew(&mut log, 2).await;

    log.expire(4, 4).await;
    assert_eq!([kept(1).await, kept(2).await], [Some(3), Some(5)]);
    // No commit has covered the last one, so it stays however old it is.
    log.expire(99, 99).await;
    assert_eq!([kept(1).await, kept(2).await], [None, Some(5)]);
    assert_eq!(log.page(0).await.len(), 5);
}

pub(super) async fn pages_are_bounded_and_skip_nothing([storage, _]: Handles) {
    let mut log = Log::new(storage);
    let sizes: Vec<_> = (0..400)
        .map(|n| if n < 200 || n % 9 > 0 { n } else { 100_000 })
        .collect();
    for &size in &sizes {
        log.push(message(size), None).await.unwrap();
    }
    let mut read = Vec::new();
    while read.len() < sizes.len() {
        let page = log.page(read.len() as u64).await;
        let bytes: usize = sizes[read.len()..][..page.len()].iter().sum();
        assert!(!page.is_empty() && bytes <= PAGE_BYTES + 100_000);
        read.extend(page.into_iter().map(|entry| entry.content));
    }
    assert!(read.into_iter().eq(sizes.into_iter().map(message)));
}

pub(super) async fn retention_leaves_one_entry_per_run_and_every_chain([storage, _]: Handles) {
    let mut log = Log::new(storage);
    for seq in 1..=204 {
        match seq {
            1 | 201 => log.commit(commit(vec![])).await,
            _ => log.push(message(seq * 20), None).await.unwrap(),
        }
    }
    let entry = |seq, content| Entry {
        place: place(seq),
        content,
    };
    log.expire(204, 204).await;
    let expected = [
        entry(1, Content::Commit),
        entry(200, Content::Expired),
        entry(201, Content::Commit),
        entry(203, Content::Expired),
        entry(204, message(204 * 20)),
    ];
    assert_eq!(log.page(0).await, expected);
    assert_eq!(log.page(77).await, expected[1..]);
    assert!(
        log.storage
            .commit(log.group, 201)
            .await
            .unwrap()
            .ciphertexts
            .is_none()
    );
    for seq in 0..=205 {
        let expected = (1..=204).contains(&seq).then_some(place(seq).chain);
        assert_eq!(log.storage.chain(log.group, seq).await.unwrap(), expected);
    }
    let status = log
        .storage
        .status(log.group, [1, 203, 204].map(receipt).into())
        .await
        .unwrap();
    assert_eq!(status.receipts, [None, None, Some(204)]);
    assert_eq!((status.group_bytes, status.total_bytes), (213, 213));

    log.expire(205, 205).await;
    assert_eq!(log.page(201).await, [entry(204, Content::Expired)]);
    assert_eq!(log.page(204).await, []);
}

pub(super) async fn ciphertexts_can_outlast_messages([storage, other]: Handles) {
    let mut log = Log::new(storage);
    let header = |seq: u64| wire::Header {
        core: seq.to_be_bytes().into(),
        ..Default::default()
    };
    let commits = Vec::from_iter([1, 4].into_iter().chain(11..=150));
    for seq in 1..=160 {
        if commits.contains(&seq) {
            let mut new = commit(vec![]);
            Arc::get_mut(&mut new.commit).unwrap().public.header = header(seq);
            log.commit(new).await;
        } else {
            log.push(message(1), None).await.unwrap();
        }
    }
    let group = log.group;
    for time in 0..=162 {
        let expected = commits.iter().rfind(|&&seq| seq < time);
        let found = other.header_before(group, time).await.unwrap();
        assert_eq!(found, expected.copied().map(header), "{time}");
    }
    // The cutoffs, the first commit that has its ciphertexts after them, and the entries freed.
    let steps = [
        (9, 0, 1, 6),
        (9, 4, 4, 7),
        (9, 99, 11, 8),
        (155, 150, 150, 153),
    ];
    for (messages, ciphertexts, first, freed) in steps {
        log.expire(messages, ciphertexts).await;
        for &seq in &commits {
            let kept = other.commit(group, seq).await.unwrap().ciphertexts;
            assert_eq!(kept.is_some(), seq >= first, "{seq}");
        }
        let (bytes, oldest) = (1_600 - 9 * freed, Some(messages));
        let expected = KeptLog {
            group,
            bytes,
            oldest,
        };
        assert_eq!(other.logs_after(None).await.unwrap(), [expected]);
        assert_eq!(other.recount().await.unwrap(), bytes);
    }
}

pub(super) async fn racing_passes_free_each_byte_once(handles: Handles) {
    let mut log = Log::new(handles[0].clone());
    for _ in 0..70 {
        log.commit(commit(vec![])).await;
        log.push(message(1), None).await.unwrap();
    }
    let cutoffs = Cutoffs {
        messages: u64::MAX,
        ciphertexts: u64::MAX,
    };
    let [first, second] = handles
        .each_ref()
        .map(|it| it.expire_log(log.group, cutoffs));
    tokio::try_join!(first, second).unwrap();
    assert_eq!(log.storage.recount().await.unwrap(), 140);
}

pub(super) async fn every_log_is_listed_once([storage, other]: Handles) {
    let groups = [0, 1, 0xff].map(|byte| GroupId::from([byte; 16]));
    for group in groups {
        let mut log = Log::new(storage.clone());
        log.group = group;
        log.commit(commit(vec![])).await;
    }
    let afters = [None].into_iter().chain(groups.map(Some));
    for (skipped, after) in afters.enumerate() {
        let logs = other.logs_after(after).await.unwrap();
        let listed = Vec::from_iter(logs.iter().map(|it| it.group));
        assert_eq!(listed, groups[skipped..]);
    }
}

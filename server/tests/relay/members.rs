//! Commits that add and remove. The relay opens no ciphertext, so these have zeros.

use prost::Message;
use sheaf_crypto::suite::{BlockShape, MultiPke};
use sheaf_proto::{
    Cursor, Draft, KeyKind, header_message,
    wire::{self, entry, follow_response::Kind, operation},
};

use crate::support::{Device, Group, random_id, sealed};

impl Device {
    /// A new group with these devices beside this one.
    pub(crate) async fn gather(&self, others: &[&Self]) -> Group {
        let mut group = self.found().await;
        self.add(&mut group, others).await;
        group
    }

    pub(crate) async fn add(&self, group: &mut Group, others: &[&Self]) {
        let bundles = others.iter().map(|it| it.bundle(30, false)).collect();
        self.add_bundles(group, bundles).await;
    }

    pub(crate) async fn add_bundles(&self, group: &mut Group, bundles: Vec<wire::KeyBundle>) {
        let add = |it: wire::KeyBundle| (operation::Kind::Add(it.package.unwrap()), it.leaf_key);
        let (operations, keys) = bundles.into_iter().map(add).unzip();
        self.change(group, operations, keys).await;
    }

    pub(crate) async fn remove(&self, group: &mut Group, other: &Self) {
        let remove = operation::Kind::Remove(other.certificate.account().to_vec());
        self.change(group, vec![remove], vec![]).await;
    }

    pub(crate) fn leaf(&self, group: &Group) -> u32 {
        let (account, device) = (self.certificate.account(), self.certificate.device());
        group.state.find_device(account, device).unwrap().index()
    }

    /// The entries after the group's last commit.
    pub(crate) async fn later_entries(&self, group: &Group) -> Vec<entry::Kind> {
        let mut stream = self.follow(group.at(group.start)).await.unwrap();
        let mut entries = Vec::new();
        loop {
            let response = stream.response().await.unwrap();
            match response.kind.unwrap() {
                Kind::CaughtUp(_) => return entries,
                Kind::Entry(entry) if response.group == group.id => entries.extend(entry.kind),
                _ => {}
            }
        }
    }

    /// The place after the first `count` of [`Self::later_entries`], or after all of them.
    async fn cursor_after(&self, group: &Group, count: usize) -> Cursor {
        let realm = &self.api.realm;
        let advance = |cursor: Cursor, entry: &entry::Kind| match entry {
            entry::Kind::Commit(it) => cursor.after_commit(realm, it.header.as_ref().unwrap()),
            entry::Kind::Message(it) => cursor.after_message(realm, it),
            entry::Kind::Request(it) => cursor.after_request(realm, it),
            entry::Kind::Renewals(_) => panic!("nobody here renews"),
            entry::Kind::Expired(_) => panic!("an entry has expired"),
        };
        self.later_entries(group)
            .await
            .iter()
            .take(count)
            .fold(group.start, advance)
    }

    /// Reads what has followed the last commit, commits, and moves `group` on to that. It turns on
    /// the features that the operations need.
    pub(crate) async fn change(
        &self,
        group: &mut Group,
        operations: Vec<operation::Kind>,
        added_keys: Vec<Vec<u8>>,
    ) {
        let time = group.state.time();
        self.change_at(time, group, operations, added_keys).await;
    }

    pub(crate) async fn change_at(
        &self,
        time: u64,
        group: &mut Group,
        operations: Vec<operation::Kind>,
        added_keys: Vec<Vec<u8>>,
    ) {
        let realm = &self.api.realm;
        let needed = operations.iter().fold(0, |all, it| all | it.feature());
        let features = needed | group.state.features();
        let operations = operations
            .into_iter()
            .map(|it| wire::Operation { kind: Some(it) });
        let mut core = wire::Core {
            group: group.id.clone(),
            epoch: group.state.epoch() + 1,
            time,
            sender: self.leaf(group),
            operations: operations.collect(),
            features: needed & !group.state.features(),
            ..Default::default()
        };
        let mut draft = Draft::new(&group.state, &core).unwrap();
        let mut body = wire::Body {
            repair_key: self.api.public_key(KeyKind::Repair),
            welcome: zeros(realm.suite().welcome(), [added_keys.len()]),
            welcome_length: 32,
            added_keys,
            ..Default::default()
        };
        if draft.needs_path() {
            let keys = (0..draft.tree().depth()).map(|_| self.api.public_key(KeyKind::Tree));
            body.path_keys = keys.collect();
            let hash = |key: &Vec<u8>| realm.key_hash(KeyKind::Tree, key);
            let hashes: Vec<_> = body.path_keys.iter().map(hash).collect();
            let path = core.path.insert(wire::Path {
                key_hashes: hashes.concat(),
                features,
                ..Default::default()
            });
            let sign = |message: &[u8]| {
                path.leaf_signature = self.key.sign(message);
                path.leaf_signature.clone()
            };
            draft.set_path(&hashes, features, sign).unwrap();
            body.ciphertext = zeros(
                realm.suite().path(),
                draft.recipients().iter().map(Vec::len),
            );
        }
        let mut header = wire::Header {
            state_hash: draft.hashes(&core.encode_to_vec()).unwrap().0.into(),
            core: core.encode_to_vec(),
            tag: realm.key_hash(KeyKind::Repair, &body.repair_key).into(),
            signature: vec![],
        };
        header.signature = self
            .key
            .sign(&header_message(realm, &self.certificate, &header));
        let state = group.state.verify(&header).unwrap().state().clone();
        let submission = wire::CommitSubmission {
            renewal: None,
            id: random_id(),
            commit: Some(wire::Commit {
                header: Some(header),
                body: Some(body),
            }),
            seen: Some(self.cursor_after(group, usize::MAX).await.to_wire()),
        };
        let count = self.commit(&submission).await.unwrap() - group.start.seq;
        group.start = self.cursor_after(group, count as usize).await;
        group.state = state;
    }
}

fn zeros(scheme: &dyn MultiPke, blocks: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let block = |recipients| BlockShape {
        recipients,
        message_len: 32,
    };
    let shape: Vec<_> = blocks
        .into_iter()
        .filter(|&count| count > 0)
        .map(block)
        .collect();
    match &shape[..] {
        [] => Vec::new(),
        shape => vec![0; scheme.batch_len(shape).unwrap()],
    }
}

impl Group {
    pub(crate) fn message_from(&self, device: &Device, bytes: usize) -> wire::SubmitRequest {
        let (epoch, sender) = (self.state.epoch(), device.leaf(self));
        let message = wire::SealedMessage {
            epoch,
            sender,
            ..sealed(bytes)
        };
        self.submission(wire::submit_request::Kind::Message(message))
    }
}

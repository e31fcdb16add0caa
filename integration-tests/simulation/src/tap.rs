//! What passes on one device's wire: what it submits, and what the relay hands to it.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use sheaf_proto::{
    Certificate, DeviceId, GroupId, Hash, KeyKind, MessageId, Revocation,
    wire::{self, content, follow_response, operation, submit_request},
};
use sheaf_sdk::{Client, testing::post_id};

use crate::{
    calls::Text,
    ledger::Said,
    world::{Moment, World},
};

#[derive(Default)]
pub(crate) struct Tap {
    /// Known once it has tried to register.
    pub(crate) id: Option<DeviceId>,
    /// The ledger's entries that it was handed, and when that first happened.
    pub(crate) handed: BTreeMap<usize, Moment>,
    /// Those among them that retention had passed over by then.
    pub(crate) handed_expired: BTreeSet<usize>,
    /// The groups whose logs, the relay said, do not continue what it had read.
    pub(crate) rolled_back: BTreeSet<GroupId>,
    /// When it first offered each of its key packages.
    pub(crate) published: BTreeMap<Hash, Moment>,
    /// When the relay first told it that it had taken some.
    pub(crate) stocked: Option<Moment>,
    /// Whether its last call about key packages offered any.
    offering: bool,
    /// When it asked for other devices' key packages.
    pub(crate) claims: Vec<Moment>,
    /// When it first submitted each of its messages.
    pub(crate) submitted: BTreeMap<MessageId, tokio::time::Instant>,
    /// Whether it has posted its own revocation.
    pub(crate) revoked_itself: bool,
}

impl Tap {
    /// Notes a request whose body is complete.
    pub(crate) fn request(&mut self, world: &World, method: &str, body: &[u8]) {
        match method {
            "Register" => {
                let proof = only::<wire::RegisterRequest>(body).proof;
                let certificate = proof.and_then(|it| it.certificate).unwrap_or_default();
                let certificate = Certificate::verify(&world.realm, &certificate);
                self.id = certificate.ok().map(|it| it.device());
            }
            "StockKeyPackages" => {
                let publish = only::<wire::StockKeyPackagesRequest>(body).publish;
                self.offering = !publish.is_empty();
                for bundle in publish {
                    let hash = world.realm.key_hash(KeyKind::Tree, &bundle.leaf_key);
                    self.published.entry(hash).or_insert(world.moment());
                }
            }
            "ClaimKeyPackages" => self.claims.push(world.moment()),
            "Revoke" => {
                let revocation = only::<wire::RevokeRequest>(body).revocation;
                let device = revocation.map(|it| Revocation::device_named(&world.realm, &it));
                self.revoked_itself |= device == self.id;
            }
            // A device that is still registering says nothing of its user's, and cannot be overheard.
            "Submit" => {
                for sealed in sealed(body) {
                    world
                        .ledger
                        .lock()
                        .note_submission(world.moment(), &sealed.ciphertext, None);
                }
            }
            "SubmitCommit" => {
                let commit = submission(body);
                let renewal = commit.renewal.and_then(|it| it.header);
                let tag = commit.commit.and_then(|it| it.header).map(|it| it.tag);
                let key = tag
                    .or(renewal.map(|it| it.leaf_signature))
                    .expect("a commit or a renewal");
                world
                    .ledger
                    .lock()
                    .note_submission(world.moment(), &key, None);
            }
            _ => {}
        }
    }

    /// Notes that a call has succeeded. A device has one call about key packages under way at a time.
    pub(crate) fn success(&mut self, world: &World, method: &str) {
        if method == "StockKeyPackages" && self.offering {
            self.stocked.get_or_insert(world.moment());
        }
    }

    /// Notes what a frame of the `Follow` stream delivers.
    pub(crate) fn frame(&mut self, world: &World, data: &[u8]) {
        for delivery in messages::<wire::FollowResponse>(data) {
            let Ok(group) = GroupId::from_slice(&delivery.group) else {
                continue;
            };
            let seq = match delivery.kind {
                Some(follow_response::Kind::Entry(entry)) => entry.seq,
                Some(follow_response::Kind::Welcome(it)) => it.cursor.unwrap_or_default().seq,
                Some(follow_response::Kind::RolledBack(_)) => {
                    self.rolled_back.insert(group);
                    continue;
                }
                _ => continue,
            };
            let ledger = world.ledger.lock();
            let entry = ledger.at(group, seq).expect("the relay has what it gives");
            self.handed.entry(entry.index).or_insert(world.moment());
            if entry.expired {
                self.handed_expired.insert(entry.index);
            }
        }
    }
}

/// Opens the messages in a `Submit` request with a copy of their sender's keys, so that the ledger
/// knows what was really sent. Returns their ids.
pub(crate) async fn overhear(world: &World, sender: &Client, body: &[u8]) -> Vec<MessageId> {
    let (all, mut ids) = (sealed(body), Vec::new());
    for group in sender.groups().await.unwrap_or_default() {
        let Ok(mut machine) = sender.machine(group.id).await else {
            break;
        };
        for sealed in &all {
            if let Ok(opened) = machine.open(sealed)
                && let Some(said) = said(&opened.content)
            {
                world
                    .ledger
                    .lock()
                    .note_submission(world.moment(), &sealed.ciphertext, Some(said));
                ids.push(post_id(opened.sender.device(), opened.id));
            }
        }
        if !ids.is_empty() {
            break;
        }
    }
    ids
}

/// The same for the profile in a `SubmitCommit` request.
pub(crate) async fn overhear_title(world: &World, sender: &Client, body: &[u8]) -> Option<()> {
    let header = submission(body).commit?.header?;
    let core = wire::Core::decode(&header.core[..]).expect("a core");
    let is_update = |it: &wire::Operation| matches!(&it.kind, Some(operation::Kind::Profile(it)) if !it.sealed.is_empty());
    core.operations.iter().find(|it| is_update(it))?;
    for group in sender.groups().await.ok()? {
        let keys = sender.machine(group.id).await.ok()?.profile_keys();
        if let Some(profile) = keys.and_then(|it| it.open(&core)) {
            let (mut ledger, said) = (world.ledger.lock(), Said::Title(profile.title));
            ledger.note_submission(world.moment(), &header.tag, Some(said));
        }
    }
    Some(())
}

fn submission(body: &[u8]) -> wire::CommitSubmission {
    let pieces = messages::<wire::SubmitCommitRequest>(body);
    let bytes = Vec::from_iter(pieces.flat_map(|it| it.piece));
    wire::CommitSubmission::decode(&bytes[..]).expect("a whole commit")
}

fn said(content: &[u8]) -> Option<Said> {
    let text = |text: &str| Text::parse(text).expect("a text that a user wrote");
    Some(
        match wire::Content::decode(content).expect("a content").kind {
            Some(content::Kind::Post(post)) => Said::Post(text(&post.text)),
            Some(content::Kind::Edit(edit)) => Said::Edit(text(&edit.text)),
            Some(content::Kind::Deletion(id)) => Said::Deletion(MessageId::from_slice(&id).ok()?),
            Some(content::Kind::Update(update)) => Said::Title(update.title?),
            Some(content::Kind::Profile(profile)) => Said::Profile(profile.title),
            Some(content::Kind::Resent(_)) => Said::Backlog,
            Some(content::Kind::Missed(it)) => Said::Missed(it.first..=it.last),
            _ => Said::Other,
        },
    )
}

fn sealed(body: &[u8]) -> Vec<wire::SealedMessage> {
    let wire::SubmitRequest { kind, more, .. } = only(body);
    let Some(submit_request::Kind::Message(first)) = kind else {
        return Vec::new();
    };
    [first]
        .into_iter()
        .chain(more.into_iter().flat_map(|it| it.message))
        .collect()
}

fn only<T: Message + Default>(body: &[u8]) -> T {
    messages(body).next().expect("a request has a message")
}

/// gRPC messages, each a flag, a length and the bytes.
fn messages<T: Message + Default>(mut rest: &[u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let ([_, length @ ..], tail) = rest.split_first_chunk::<5>()?;
        let message;
        (message, rest) = tail.split_at(u32::from_be_bytes(*length) as usize);
        Some(T::decode(message).expect("a frame has whole messages"))
    })
}

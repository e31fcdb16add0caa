//! Everything that clients submit, as the relay sees it.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use prost::Message;
use sheaf_proto::{
    Cursor, GroupId, PublicState, Realm, Verified,
    wire::{self, submit_request::Kind},
};

#[derive(Default)]
pub(crate) struct Wiretap(Mutex<Recording>);

#[derive(Default)]
struct Recording {
    /// Also those that never got into a log.
    submitted: Vec<(GroupId, Submission)>,
    logs: BTreeMap<GroupId, BTreeMap<u64, Submission>>,
}

#[derive(Clone)]
pub(crate) enum Submission {
    Commit(Box<wire::Commit>),
    Renewal(Box<wire::RenewalSubmission>),
    Message(wire::SealedMessage),
    Request(wire::Request),
}

/// The end of a group's log.
pub(crate) struct Head {
    pub(crate) state: PublicState,
    pub(crate) cursor: Cursor,
    /// For each repair so far, whether it used the previous epoch's key.
    pub(crate) repairs: Vec<bool>,
}

impl Wiretap {
    pub(crate) fn submitted(&self) -> Vec<(GroupId, Submission)> {
        self.recording().submitted.clone()
    }

    /// Replays a group's log, to which the relay must not have added a request of its own.
    pub(crate) fn head(&self, realm: &Realm, group: GroupId) -> Head {
        let (mut state, mut cursor, mut repairs) = (None::<PublicState>, Cursor::default(), vec![]);
        for (&seq, submission) in &self.recording().logs[&group] {
            cursor = match submission {
                Submission::Commit(commit) => {
                    let header = commit.header.as_ref().unwrap();
                    let verified = match &state {
                        Some(state) => state.verify(header).unwrap(),
                        None => Verified::founding(realm, header).unwrap(),
                    };
                    repairs.extend(verified.core().repair.as_ref().map(|repair| repair.blanks));
                    state = Some(verified.state().clone());
                    cursor.after_commit(realm, header)
                }
                Submission::Renewal(renewal) => {
                    let header = renewal.header.as_ref().unwrap();
                    state = state.map(|it| it.verify_renewal(header).unwrap().state().clone());
                    cursor.after_renewal(realm, header)
                }
                Submission::Message(message) => cursor.after_message(realm, message),
                Submission::Request(request) => cursor.after_request(realm, request),
            };
            assert_eq!(cursor.seq, seq);
        }
        Head {
            state: state.unwrap(),
            cursor,
            repairs,
        }
    }

    pub(super) fn overhear(&self, method: &str, request: &[u8]) {
        self.recording().submitted.extend(parse(method, request));
    }

    pub(super) fn note_accepted(&self, method: &str, request: &[u8], answer: &[u8]) {
        for (more, (group, submission)) in (0..).zip(parse(method, request)) {
            // Both calls have an answer of this form.
            let answer = wire::SubmitResponse::decode(answer).unwrap();
            if more <= answer.more {
                let mut recording = self.recording();
                let log = recording.logs.entry(group).or_default();
                log.entry(answer.seq + u64::from(more))
                    .or_insert(submission);
            }
        }
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap()
    }
}

fn parse(method: &str, request: &[u8]) -> Vec<(GroupId, Submission)> {
    let (group, submissions) = match method {
        "SubmitCommit" => {
            let upload = wire::CommitSubmission::decode(request).unwrap();
            if let Some(renewal) = upload.renewal {
                let group = GroupId::from_slice(&renewal.group).unwrap();
                return vec![(group, Submission::Renewal(renewal.into()))];
            }
            let commit = upload.commit.unwrap();
            let core = wire::Core::decode(&commit.header.as_ref().unwrap().core[..]).unwrap();
            (core.group, vec![Submission::Commit(commit.into())])
        }
        "Submit" => {
            let request = wire::SubmitRequest::decode(request).unwrap();
            let first = match request.kind.unwrap() {
                Kind::Message(message) => Submission::Message(message),
                Kind::Request(notice) => Submission::Request(notice),
            };
            let more = request
                .more
                .into_iter()
                .flat_map(|it| it.message)
                .map(Submission::Message);
            (request.group, [first].into_iter().chain(more).collect())
        }
        _ => return Vec::new(),
    };
    let group = GroupId::from_slice(&group).unwrap();
    submissions.into_iter().map(|it| (group, it)).collect()
}

//! Submissions: what can be checked of them without their group.

use std::{sync::Arc, time::Duration};

use prost::Message;
use sheaf_proto::{
    AccountId, Certificate, Cursor, DeviceId, GroupId, Reason, Refusal, Violation, count_fields,
    decode_core, fixed, limits, wire,
    wire::{operation, request, submit_request},
};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, over_limit, refuse},
        queues::{
            Payload, Submission, UnverifiedCommit, UnverifiedRenewal, WAITING_BYTES,
            WAITING_BYTES_EACH,
        },
    },
    storage::{Action, Receipt},
    support::throttle::{Exceeded, Share},
};

/// The pieces of a commit or a renewal so far.
pub(crate) struct Upload {
    bytes: Vec<u8>,
    room: Share<DeviceId>,
}

/// What a waiting call costs beside its contents.
const CALL_BYTES: usize = 4 << 10;
/// So many messages of one call count as one call towards a device's rate. So does each
/// further one with an annex.
const MESSAGES_PER_CALL: usize = 16;

impl Core {
    pub(crate) async fn submit(
        self: &Arc<Self>,
        caller: Certificate,
        request: wire::SubmitRequest,
    ) -> Outcome<wire::SubmitResponse> {
        let (device, bytes) = (caller.device(), request.encoded_len());
        let group = GroupId::from_slice(&request.group)?;
        let mut receipts = vec![(device, submission_id(&request.id)?)];
        let payload = match request.kind.ok_or(Violation::Malformed("submission"))? {
            submit_request::Kind::Message(message) => {
                self.check_message(&message)?;
                Payload::Message {
                    caller,
                    seen: seen(request.seen)?,
                    message,
                    more: self.check_more(device, request.more)?,
                }
            }
            submit_request::Kind::Request(request) => {
                let (leaf, action) = match &request.kind {
                    Some(request::Kind::Leave(it)) => (it.leaf, Action::Leave(it.joined)),
                    Some(request::Kind::Stranded(it)) => (it.leaf, Action::Stranded(it.joined)),
                    Some(request::Kind::Moved(it)) => (it.leaf, Action::Moved(it.joined)),
                    _ => return Err(refuse(Reason::Invalid, NOTICES_ONLY)),
                };
                receipts.push((device, action));
                Payload::Notice {
                    caller,
                    leaf,
                    request,
                }
            }
        };
        let room = self.waiting_room(device, bytes)?;
        self.append_all(
            group,
            Submission {
                receipts,
                payload,
                bytes,
                _room: Some(room),
            },
        )
        .await
    }

    /// Counts a call with `bytes` among those that wait to be written.
    pub(super) fn waiting_room(&self, device: DeviceId, bytes: usize) -> Outcome<Share<DeviceId>> {
        let room = self.groups.waiting.take(device, CALL_BYTES + bytes);
        room.map_err(no_room)
    }

    pub(crate) fn begin_upload(&self, device: DeviceId) -> Outcome<Upload> {
        Ok(Upload {
            bytes: Vec::new(),
            room: self.waiting_room(device, 0)?,
        })
    }

    pub(crate) fn extend_upload(&self, upload: &mut Upload, piece: &[u8]) -> Outcome<()> {
        let total = upload.bytes.len() + piece.len();
        Violation::check_limit(total, limits::COMMIT_BYTES, "bytes in a commit")?;
        self.groups
            .waiting
            .grow(&mut upload.room, piece.len())
            .map_err(no_room)?;
        upload.bytes.extend_from_slice(piece);
        Ok(())
    }

    pub(crate) async fn submit_commit(
        self: &Arc<Self>,
        device: DeviceId,
        Upload {
            bytes: encoded,
            room,
        }: Upload,
    ) -> Outcome<u64> {
        // An upload can take minutes, in which the device may have been revoked.
        let (caller, bytes) = (self.registered(device).await?, encoded.len());
        let decode = move || decode_upload(caller, &encoded);
        let (group, id, payload) = self.compute.run(decode).await??;
        let joined = match &payload {
            Payload::Commit(it) if it.epoch == 0 || !it.body.added_keys.is_empty() => {
                Some(it.epoch)
            }
            _ => None,
        };
        let submission = Submission {
            receipts: vec![(device, id)],
            payload,
            bytes,
            _room: Some(room),
        };
        let Some(epoch) = joined else {
            return self.append(group, submission).await;
        };
        let core = self.clone();
        let add = async move {
            let outcome = core.append(group, submission).await;
            // Even a failed write may have happened.
            if !matches!(outcome, Err(Failure::Refused(_))) {
                core.notice_left_out(group, epoch).await;
            }
            outcome
        };
        self.tasks.complete(add).await?
    }

    /// Keeps the further messages of a call up to the first that is refused or over the caller's rate.
    /// That one learns why when it comes first in a later call.
    fn check_more(
        &self,
        device: DeviceId,
        more: Vec<wire::NextMessage>,
    ) -> Outcome<Vec<(Receipt, wire::SealedMessage)>> {
        Violation::check_limit(
            more.len() + 1,
            limits::BATCH_MESSAGES,
            "messages in one call",
        )?;
        let bytes = more
            .iter()
            .flat_map(|it| &it.message)
            .map(|it| it.ciphertext.len() + it.annex.len())
            .sum();
        Violation::check_limit(bytes, limits::BATCH_BYTES, "bytes of further messages")?;
        let checked = |(next, number): (wire::NextMessage, usize)| {
            let message = next.message.filter(|it| self.check_message(it).is_ok())?;
            let is_free = number % MESSAGES_PER_CALL != 0 && message.annex.is_empty();
            let admitted = is_free || self.admit_device(device).is_ok();
            admitted.then_some(((device, submission_id(&next.id).ok()?), message))
        };
        Ok(more.into_iter().zip(1..).map_while(checked).collect())
    }

    fn check_message(&self, message: &wire::SealedMessage) -> Outcome<()> {
        fixed::<16>(&message.id, "message id")?;
        let (count, most) = (message.generation.saturating_add(1), limits::GENERATIONS);
        Violation::check_limit(
            count as usize,
            most as usize,
            "messages from a device in an epoch",
        )?;
        check_annex(message)?;
        match (message.ciphertext.len(), self.limits.message_bytes) {
            (0, _) => Err(Violation::Malformed("message's ciphertext").into()),
            (bytes, limit) if bytes > limit => {
                Err(over_limit(limit, "bytes in a message", "message_bytes"))
            }
            _ => Ok(()),
        }
    }
}

fn check_annex(message: &wire::SealedMessage) -> Result<(), Violation> {
    let (annex, leaves) = (&message.annex, &message.annex_leaves);
    Violation::check_limit(annex.len(), limits::ANNEX_BYTES, "bytes in an annex")?;
    Violation::check_limit(leaves.len(), limits::ANNEX_LEAVES, "leaves for an annex")?;
    let fits = annex.is_empty() == leaves.is_empty() && leaves.is_sorted_by(|a, b| a < b);
    fits.then_some(()).ok_or(Violation::AnnexLeaves)
}

const NOTICES_ONLY: &str = "only a leave request or a stranded or moved notice can be submitted";

fn decode_upload(
    caller: Certificate,
    encoded: &[u8],
) -> Result<(GroupId, Action, Payload), Violation> {
    let malformed = Violation::Malformed;
    // Empty keys take far more memory than bytes. These paths lead to the two kinds of body.
    for body in [[2, 2], [4, 5]] {
        if count_fields(encoded, &body).ok_or(malformed("commit"))? > 2 * limits::OPERATIONS {
            let (what, limit) = ("keys in a commit", limits::OPERATIONS);
            return Err(Violation::Limit { what, limit });
        }
    }
    let upload = wire::CommitSubmission::decode(encoded).map_err(|_| malformed("commit"))?;
    let id = submission_id(&upload.id)?;
    match (upload.commit, upload.renewal) {
        (Some(commit), None) => {
            let commit = UnverifiedCommit::new(caller, commit, upload.seen)?;
            Ok((commit.group, id, Payload::Commit(Arc::new(commit))))
        }
        (None, Some(it)) => {
            let renewal = UnverifiedRenewal {
                caller,
                seen: seen(upload.seen)?,
                epoch: it.epoch,
                renewals: it.renewals,
                header: it.header.ok_or(malformed("renewal's header"))?,
                body: it.body.ok_or(malformed("renewal's body"))?,
            };
            Ok((
                GroupId::from_slice(&it.group)?,
                id,
                Payload::Renewal(Arc::new(renewal)),
            ))
        }
        _ => Err(malformed("commit")),
    }
}

impl UnverifiedCommit {
    fn new(
        caller: Certificate,
        commit: wire::Commit,
        cursor: Option<wire::Cursor>,
    ) -> Result<Self, Violation> {
        let header = commit
            .header
            .ok_or(Violation::Malformed("commit's header"))?;
        let body = commit.body.ok_or(Violation::Malformed("commit's body"))?;
        let core = decode_core(&header)?;
        let removed = |operation: wire::Operation| match operation.kind? {
            operation::Kind::Remove(account) => AccountId::from_slice(&account).ok(),
            _ => None,
        };
        Ok(Self {
            caller,
            group: GroupId::from_slice(&core.group)?,
            seen: (core.epoch > 0).then(|| seen(cursor)).transpose()?,
            epoch: core.epoch,
            renewals: core.renewals,
            sender: core.sender,
            time: core.time,
            removes: core.operations.into_iter().filter_map(removed).collect(),
            header,
            body,
        })
    }
}

fn submission_id(id: &[u8]) -> Result<Action, Violation> {
    fixed(id, "submission id").map(Action::Submission)
}

fn seen(cursor: Option<wire::Cursor>) -> Result<Cursor, Violation> {
    Cursor::parse(&cursor.ok_or(Violation::Malformed("cursor"))?)
}

fn no_room(exceeded: Exceeded) -> Failure {
    let (limit, whose) = match exceeded {
        Exceeded::Each => (WAITING_BYTES_EACH, "one device"),
        Exceeded::Total => (WAITING_BYTES, "all devices"),
    };
    let message = format!("at most {limit} bytes from {whose} can wait to be written");
    Refusal::busy(message, Duration::from_millis(500)).into()
}

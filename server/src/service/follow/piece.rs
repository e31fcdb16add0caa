//! What a stream hands to the transport. Messages stay in their shared page until the moment that
//! they are encoded, since copying many ahead for every follower costs more than sending them.

use std::{ops::Range, sync::Arc};

use prost::Message;
use sheaf_proto::{
    GroupId, wire,
    wire::{FollowResponse, entry, follow_response::Kind},
};

use crate::{core::pages::SharedPage, storage::Content};

/// Pieces go to the transport together until they pass this size, which is also where frames are
/// cut.
pub(super) const BATCH_BYTES: usize = 32 << 10;

/// One response, or a run of messages.
pub(super) struct Piece {
    group: Option<GroupId>,
    /// About how many bytes it takes on the wire.
    pub(super) bytes: usize,
    source: Source,
}

enum Source {
    One(Option<Kind>),
    Messages(Arc<SharedPage>, Range<usize>),
}

impl Piece {
    pub(super) fn one(kind: Kind) -> Self {
        Self {
            group: None,
            bytes: kind.encoded_len(),
            source: Source::One(Some(kind)),
        }
    }

    /// An empty run that starts at this index of the page.
    pub(super) fn run(page: &Arc<SharedPage>, start: usize) -> Self {
        Self {
            group: None,
            bytes: 0,
            source: Source::Messages(page.clone(), start..start),
        }
    }

    /// Takes the message at this index of the page, if it is the next of this run and has room.
    pub(super) fn take_next(&mut self, from: &Arc<SharedPage>, index: usize, bytes: usize) -> bool {
        let Source::Messages(page, range) = &mut self.source else {
            return false;
        };
        let fits = Arc::ptr_eq(page, from) && range.end == index && self.bytes < BATCH_BYTES;
        if fits {
            range.end += 1;
            self.bytes += bytes;
        }
        fits
    }

    /// Takes the renewals of the entry that follows, if this has renewals too and has room. They then
    /// share one response, whose framing is a sixth of a renewal.
    pub(super) fn take_renewals(&mut self, next: &mut wire::Entry) -> bool {
        if let Source::One(Some(Kind::Entry(last))) = &mut self.source
            && let Some(entry::Kind::Renewals(run)) = &mut last.kind
            && let Some(entry::Kind::Renewals(more)) = &mut next.kind
            && self.bytes < BATCH_BYTES
        {
            self.bytes += more.encoded_len();
            run.renewals.append(&mut more.renewals);
            last.seq = next.seq;
            return true;
        }
        false
    }

    pub(super) fn of(self, group: GroupId) -> Self {
        let group = Some(group);
        Self { group, ..self }
    }
}

impl Iterator for Piece {
    type Item = FollowResponse;

    fn next(&mut self) -> Option<FollowResponse> {
        let kind = match &mut self.source {
            Source::One(kind) => kind.take()?,
            Source::Messages(page, range) => {
                let entry = &page.entries[range.next()?];
                let Content::Message(message) = &entry.content else {
                    unreachable!("a run has only messages");
                };
                Kind::Entry(wire::Entry {
                    seq: entry.place.seq,
                    kind: Some(entry::Kind::Message(message.clone())),
                })
            }
        };
        Some(FollowResponse {
            group: self.group.map(GroupId::to_vec).unwrap_or_default(),
            kind: Some(kind),
        })
    }
}

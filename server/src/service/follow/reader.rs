//! One device's way through one group's log. This decides what a device may see.

use std::{collections::VecDeque, sync::Arc, vec};

use prost::Message;
use sheaf_proto::{
    Cursor, DeviceId, GroupId, PublicState, Renewers, Slot, wire,
    wire::{entry, follow_response::Kind},
};

use super::piece::Piece;
use crate::{
    core::{
        Core,
        failure::Outcome,
        pages::{Goal, SharedPage},
    },
    storage::{Content, Entry, Membership, PAGE_BYTES, StorageError},
};

#[derive(Clone, Copy)]
pub(super) enum Reader {
    /// The device says that it has read this far, which has not been checked yet.
    Unchecked(Cursor),
    /// Everything up to this seq is delivered. The device's next membership says what follows.
    After(u64),
    /// Everything up to this seq is delivered, and the device was still a member after it.
    Within(u64, Membership),
    /// The caller has been told of a rollback, and of this stay.
    RolledBack(Option<wire::Stay>),
    /// The caller wants nothing.
    Muted,
}

/// What a [`Reader`] delivers in one turn, in order.
#[derive(Default)]
pub(super) struct Turn {
    /// A joiner's public state. It can be megabytes, so it is cut into messages only as they are
    /// sent.
    state: Option<(PublicState, vec::IntoIter<Slot>)>,
    deliveries: VecDeque<Piece>,
    /// Whether another turn may have more without the log growing.
    pub(super) more: bool,
}

impl Reader {
    /// Whether it can have anything to deliver without the device being added again.
    pub(super) fn is_active(self) -> bool {
        matches!(self, Self::Within(..))
    }

    /// Where it has read up to, if that is `end`. The device must be in the group.
    pub(super) fn at_end(self, end: Cursor) -> Option<Self> {
        match self {
            Self::Unchecked(cursor) if cursor == end => Some(Self::After(end.seq)),
            Self::After(seq) | Self::Within(seq, _) if seq == end.seq => Some(self),
            _ => None,
        }
    }

    pub(super) fn has_reached(self, target: u64) -> bool {
        matches!(self, Self::After(seq) | Self::Within(seq, _) if seq >= target)
    }

    /// Reads towards `goal`, and perhaps past it.
    pub(super) async fn turn(
        &mut self,
        core: &Core,
        device: DeviceId,
        group: GroupId,
        goal: Goal,
    ) -> Outcome<Turn> {
        let log = Log {
            core,
            device,
            group,
            goal,
        };
        let (seq, memberships) = match *self {
            Self::Muted => return Ok(Turn::default()),
            Self::RolledBack(told) => {
                let stay = present_stay(&log.memberships().await?);
                return Ok(match stay.is_some() && stay != told {
                    true => self.roll_back(stay),
                    false => Turn::default(),
                });
            }
            Self::Within(seq, membership) => return self.read(log, seq, membership).await,
            Self::After(seq) => (seq, log.memberships().await?),
            Self::Unchecked(Cursor { seq, chain }) => {
                // The memberships come second, so that they know of any removal before the cursor.
                let found = core.storage.chain(group, seq).await?;
                let memberships = log.memberships().await?;
                let holds = |membership: &Membership| {
                    membership.from <= seq && membership.to.is_none_or(|to| seq <= to)
                };
                if !memberships.iter().any(holds) || found != Some(chain) {
                    return Ok(self.roll_back(present_stay(&memberships)));
                }
                (seq, memberships)
            }
        };
        match memberships
            .into_iter()
            .find(|membership| membership.to.is_none_or(|to| seq < to))
        {
            Some(membership) if seq < membership.from => self.join(log, membership).await,
            Some(membership) => self.read(log, seq, membership).await,
            None => {
                *self = Self::After(seq);
                Ok(Turn::default())
            }
        }
    }

    fn roll_back(&mut self, stay: Option<wire::Stay>) -> Turn {
        *self = Self::RolledBack(stay);
        Turn::only(Kind::RolledBack(wire::RolledBack { stay }))
    }

    async fn join(
        &mut self,
        Log { core, group, .. }: Log<'_>,
        membership: Membership,
    ) -> Outcome<Turn> {
        let state = core.state(group, membership.epoch).await?;
        let commit = core.commit(group, membership.from).await?;
        let chain = core.storage.chain(group, membership.from).await?;
        let chain = chain.ok_or_else(|| StorageError::damaged("a commit's entry is missing"))?;
        let share = (commit.ciphertexts.as_ref()).and_then(|it| {
            let share = it
                .routing
                .welcome_share(&core.realm, &it.welcome, membership.leaf);
            share.inspect(|share| count_saving(core, &it.welcome, share))
        });
        let welcome = wire::Welcome {
            cursor: Some(
                Cursor {
                    seq: membership.from,
                    chain,
                }
                .to_wire(),
            ),
            commit: Some(commit_share(&commit.public.header, share)),
            pending: commit.public.pending.clone(),
        };
        *self = Self::Within(membership.from, membership);
        let slots = state.changed_slots(None).into_iter();
        let deliveries = [Piece::one(Kind::Welcome(welcome))].into();
        Ok(Turn {
            state: Some((state, slots)),
            deliveries,
            more: true,
        })
    }

    async fn read(
        &mut self,
        log: Log<'_>,
        mut seq: u64,
        mut membership: Membership,
    ) -> Outcome<Turn> {
        let (mut turn, mut bytes) = (Turn::default(), 0);
        let mut next = Some(log.core.page(log.group, seq, log.goal).await?);
        turn.more = true;
        'pages: while let Some(page) = next {
            // Only a commit ends a membership, and in the same write. So a membership that is read
            // after the page shows any removal in it.
            if membership.to.is_none() && page.may_remove {
                let now = log
                    .memberships()
                    .await?
                    .into_iter()
                    .find(|it| it.from == membership.from);
                membership = now.ok_or_else(|| StorageError::damaged("a membership is missing"))?;
            }
            // A slow reader must not keep a large page alive.
            let shared = page.bytes() <= 2 * PAGE_BYTES;
            for (index, entry) in page.entries.iter().enumerate() {
                if bytes >= PAGE_BYTES {
                    break 'pages;
                }
                seq = entry.place.seq;
                if shared
                    && let Content::Message(message) = &entry.content
                    && message.annex.is_empty()
                {
                    bytes += turn.push_message(&page, index, message);
                    continue;
                }
                let entry = log.deliver(entry, membership).await?;
                bytes += entry.encoded_len();
                turn.push_entry(entry);
                if membership.to == Some(seq) {
                    *self = Self::After(seq);
                    return Ok(turn);
                }
            }
            if page.reaches(log.goal) {
                turn.more = false;
                break;
            }
            next = log.core.cached_page(log.group, seq);
        }
        *self = Self::Within(seq, membership);
        Ok(turn)
    }
}

#[derive(Clone, Copy)]
struct Log<'a> {
    core: &'a Core,
    device: DeviceId,
    group: GroupId,
    goal: Goal,
}

impl Log<'_> {
    async fn memberships(self) -> Outcome<Vec<Membership>> {
        Ok(self
            .core
            .storage
            .memberships(self.device, self.group)
            .await?)
    }

    async fn deliver(
        self,
        Entry { place, content }: &Entry,
        membership: Membership,
    ) -> Outcome<wire::Entry> {
        let kind = match content {
            Content::Message(message) => {
                entry::Kind::Message(message_for(message, membership.leaf))
            }
            Content::Request(request) => entry::Kind::Request(request.clone()),
            Content::Renewal(renewal) => entry::Kind::Renewals(wire::Renewals {
                renewals: vec![renewal.clone()],
            }),
            Content::Expired => entry::Kind::Expired(wire::Expired {
                chain: place.chain.to_vec(),
            }),
            Content::Commit => {
                let commit = self.core.commit(self.group, place.seq).await?;
                let share = (commit.ciphertexts.as_ref())
                    .filter(|_| membership.to != Some(place.seq))
                    .and_then(|it| {
                        let share = it
                            .routing
                            .share(&self.core.realm, &it.path, membership.leaf);
                        share.inspect(|share| count_saving(self.core, &it.path, share))
                    });
                let mut delivery = commit_share(&commit.public.header, share);
                if let Some(renewers) = commit
                    .ciphertexts
                    .iter()
                    .find_map(|it| it.renewers.as_ref())
                {
                    delivery.renewal_shares =
                        self.renewal_shares(renewers, membership.leaf).await?;
                }
                entry::Kind::Commit(delivery)
            }
        };
        Ok(wire::Entry {
            seq: place.seq,
            kind: Some(kind),
        })
    }

    /// They end early if retention has just deleted one.
    async fn renewal_shares(self, renewers: &Renewers, leaf: u32) -> Outcome<Vec<Vec<u8>>> {
        let (realm, mut shares) = (&self.core.realm, Vec::new());
        for setter in renewers.above(realm, leaf) {
            let id = (renewers.epoch(), Renewers::lowest_node(realm, setter));
            let Some(renewal) = self.core.renewal(self.group, id).await? else {
                break;
            };
            let share = renewal.routing.share(realm, &renewal.path, leaf);
            shares.extend(share.inspect(|share| count_saving(self.core, &renewal.path, share)));
        }
        Ok(shares)
    }
}

/// A message as the device at `leaf` gets it. That device has held the leaf since before the message.
fn message_for(message: &wire::SealedMessage, leaf: u32) -> wire::SealedMessage {
    let (annex, annex_leaves) = match message.annex_leaves.binary_search(&leaf) {
        Ok(_) => (message.annex.clone(), vec![leaf]),
        Err(_) => Default::default(),
    };
    wire::SealedMessage {
        id: message.id.clone(),
        ciphertext: message.ciphertext.clone(),
        annex,
        annex_leaves,
        ..*message
    }
}

fn present_stay(memberships: &[Membership]) -> Option<wire::Stay> {
    let present = memberships.iter().find(|it| it.to.is_none())?;
    Some(wire::Stay {
        leaf: present.leaf,
        joined: present.epoch,
    })
}

fn count_saving(core: &Core, ciphertext: &[u8], share: &[u8]) {
    let saved = ciphertext.len().saturating_sub(share.len());
    core.metrics.saved_bytes.inc_by(saved as u64);
}

fn commit_share(header: &wire::Header, share: Option<Vec<u8>>) -> wire::CommitShare {
    wire::CommitShare {
        header: Some(header.clone()),
        share: share.unwrap_or_default(),
        renewal_shares: Vec::new(),
    }
}

impl Turn {
    /// Adds the message at this index of the page, and gives about its size on the wire.
    fn push_message(
        &mut self,
        page: &Arc<SharedPage>,
        index: usize,
        message: &wire::SealedMessage,
    ) -> usize {
        let bytes = message.ciphertext.len() + 64;
        let extend = |run: &mut Piece| run.take_next(page, index, bytes);
        if !self.deliveries.back_mut().is_some_and(extend) {
            let mut run = Piece::run(page, index);
            extend(&mut run);
            self.deliveries.push_back(run);
        }
        bytes
    }

    fn push_entry(&mut self, mut entry: wire::Entry) {
        if !self
            .deliveries
            .back_mut()
            .is_some_and(|last| last.take_renewals(&mut entry))
        {
            self.deliveries.push_back(Piece::one(Kind::Entry(entry)));
        }
    }

    pub(super) fn only(delivery: Kind) -> Self {
        Self {
            deliveries: [Piece::one(delivery)].into(),
            ..Self::default()
        }
    }
}

impl Iterator for Turn {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        if let Some((state, slots)) = &mut self.state {
            let (mut parts, mut bytes) = (Vec::new(), 0);
            while bytes < PAGE_BYTES
                && let Some(part) = slots.find_map(|slot| state.part(slot))
            {
                bytes += part.encoded_len();
                parts.push(part);
            }
            if !parts.is_empty() {
                return Some(Piece::one(Kind::State(wire::StateParts { parts })));
            }
            self.state = None;
        }
        self.deliveries.pop_front()
    }
}

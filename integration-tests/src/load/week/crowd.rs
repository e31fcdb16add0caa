//! The members that are not metered.
//!
//! Each signs and submits under its own identity, and the relay checks that like anybody's. But they
//! share one view of the group, that of a whole device, whose rules also say when each updates and how.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use prost::Message;
use sheaf_load::raw::Raw;
use sheaf_proto::{Reason, Refusal, wire};
use sheaf_sdk::{
    Client, GroupId, MessageId,
    testing::{CommitError, Identity, KeyChange, Proposal, PublicKeys, StandIn, text},
};
use tonic::{Status, metadata::BinaryMetadataValue};

use super::clock::{Clock, HOUR};

pub(super) const TEXT: &str = "Good morning";
/// Seconds for which a token is used. The relay takes one for a day.
const TOKEN_USE: u64 = 23 * HOUR;

pub(super) struct Crowd {
    guide: Client,
    id: GroupId,
    clock: Clock,
    /// By leaf.
    members: BTreeMap<usize, Member>,
    keys: PublicKeys,
    /// The epoch for which the members' times hold, and whether it had a renewal then.
    asked_in: Option<(u64, bool)>,
    /// The place of a commit that the whole devices may not have yet.
    commit: Option<u64>,
}

struct Member {
    /// All share one connection.
    raw: Raw,
    logged_in: u64,
    /// When it next updates unasked.
    due: u64,
}

impl Crowd {
    pub(super) async fn new(
        guide: Client,
        id: GroupId,
        clock: &Clock,
        identities: BTreeMap<usize, Arc<Identity>>,
    ) -> Result<Self> {
        let channel = guide.dial().await?;
        let member = |identity| Member {
            raw: Raw {
                channel: channel.clone(),
                token: None,
                identity,
            },
            logged_in: 0,
            due: 0,
        };
        let members = identities.into_iter().map(|it| (it.0, member(it.1)));
        let mut crowd = Self {
            members: members.collect(),
            guide,
            id,
            clock: clock.clone(),
            keys: PublicKeys::default(),
            asked_in: None,
            commit: None,
        };
        crowd.catch_up().await.map(|()| crowd)
    }

    pub(super) fn next_due(&self) -> Option<u64> {
        self.members.values().map(|it| it.due).min()
    }

    pub(super) fn take_commit(&mut self) -> Option<u64> {
        self.commit.take()
    }

    /// Has one member whose time has come update, and says which.
    pub(super) async fn update_one(&mut self) -> Result<Option<usize>> {
        let now = self.clock.now();
        while let Some((&leaf, _)) = self.members.iter().find(|it| it.1.due <= now) {
            if let Some(change) = self.ask(leaf).await?.unasked {
                return self.update(leaf, change).await.map(|()| Some(leaf));
            }
        }
        Ok(None)
    }

    /// Sends a message. Says whether an update came first, and gives the message's place.
    pub(super) async fn speak(&mut self, leaf: usize) -> Result<(bool, u64)> {
        let change = self.ask(leaf).await?.before_posting;
        if let Some(change) = change {
            self.update(leaf, change).await?;
        }
        let (member, raw) = (self.ask(leaf).await?, self.log_in(leaf).await?);
        let id = MessageId::from(rand::random::<[u8; 16]>());
        let content = text(self.clock.now(), TEXT);
        let sealed = member
            .group
            .seal(&raw.identity, id, &content, &mut rand::rng());
        let request = raw.request(wire::SubmitRequest {
            id: id.to_vec(),
            group: self.id.to_vec(),
            seen: Some(member.cursor.to_wire()),
            kind: sealed.map(wire::submit_request::Kind::Message),
            more: Vec::new(),
        });
        let seq = raw.relay().submit(request).await?.into_inner().seq;
        Ok((change.is_some(), seq))
    }

    /// Reads the log to its end. Only a commit, or an epoch's first renewal, moves other members' times.
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        self.guide.sync().await?;
        let machine = self.guide.machine(self.id).await?;
        let state = Some((machine.public().epoch(), machine.public().renewals() > 0));
        if std::mem::replace(&mut self.asked_in, state) != state {
            for leaf in Vec::from_iter(self.members.keys().copied()) {
                self.ask(leaf).await?;
            }
        }
        Ok(())
    }

    async fn ask(&mut self, leaf: usize) -> Result<StandIn> {
        let answer = self.guide.stand_in(self.id, leaf as u32).await?;
        self.member(leaf)?.due = answer.due;
        Ok(answer)
    }

    async fn update(&mut self, leaf: usize, change: KeyChange) -> Result<()> {
        let seq = loop {
            let error = match self.try_update(leaf, change).await {
                Ok(seq) => break seq,
                Err(error) => error,
            };
            // The relay keeps a turn for a whole device that has lost a race.
            match error
                .downcast_ref::<Status>()
                .and_then(Refusal::from_status)
            {
                Some(it) if it.reason == Reason::Busy => tokio::time::sleep(it.retry_after).await,
                _ => return Err(error),
            }
        };
        self.commit = matches!(change, KeyChange::Commit).then_some(seq);
        self.catch_up().await?;
        self.ask(leaf).await.map(drop)
    }

    async fn try_update(&mut self, leaf: usize, change: KeyChange) -> Result<u64> {
        let (mut member, raw) = (self.ask(leaf).await?, self.log_in(leaf).await?);
        let (me, now) = (&raw.identity, self.clock.now());
        let mut submission = wire::CommitSubmission {
            id: rand::random::<[u8; 16]>().to_vec(),
            seen: Some(member.cursor.to_wire()),
            ..Default::default()
        };
        loop {
            let (group, keys) = (&mut member.group, &self.keys);
            let made = match change {
                KeyChange::Commit => group
                    .commit(me, &Proposal::default(), keys, now, &mut rand::rng())
                    .map(|it| submission.commit = Some(it)),
                KeyChange::Renewal => group
                    .renew(me, keys, now, &mut rand::rng())
                    .map(|it| submission.renewal = Some(it)),
            };
            let mut needed = match made {
                Err(CommitError::NeedKeys(needed)) => needed,
                made => break made?,
            };
            needed.tree.truncate(sheaf_proto::limits::FETCH_KEYS);
            let request = raw.request(wire::FetchKeysRequest {
                group: self.id.to_vec(),
                epoch: group.public().epoch(),
                renewals: group.public().renewals(),
                positions: needed.tree.iter().map(|it| it.0.into()).collect(),
                repair_key: false,
                for_renewal: matches!(change, KeyChange::Renewal),
            });
            let fetched = raw.relay().fetch_keys(request).await?.into_inner();
            self.keys.supply(&me.realm, &needed, fetched)?;
        }
        self.keys.trim();
        let bytes = submission.encode_to_vec();
        let pieces = bytes.chunks(sheaf_proto::limits::PIECE_BYTES);
        let pieces = pieces.map(|it| wire::SubmitCommitRequest { piece: it.to_vec() });
        let request = raw.request(tokio_stream::iter(Vec::from_iter(pieces)));
        Ok(raw.relay().submit_commit(request).await?.into_inner().seq)
    }

    async fn log_in(&mut self, leaf: usize) -> Result<Raw> {
        let now = self.clock.now();
        let Member { raw, logged_in, .. } = self.member(leaf)?;
        if now - *logged_in >= TOKEN_USE {
            let proof = raw.proof().await;
            let login = raw.relay().login(wire::LoginRequest { proof }).await?;
            raw.token = Some(BinaryMetadataValue::from_bytes(&login.into_inner().token));
            *logged_in = now;
        }
        Ok(raw.clone())
    }

    fn member(&mut self, leaf: usize) -> Result<&mut Member> {
        self.members.get_mut(&leaf).context("the leaf is empty")
    }
}

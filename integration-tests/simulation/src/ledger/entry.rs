//! One entry of a log.

use std::fmt;

use prost::Message;
use sheaf_proto::{
    Certificate, DeviceId, GroupId, Leaf, MessageId, PublicState, Request, Verified, wire,
};
use sheaf_sdk::testing::post_id;

use super::Ledger;
use crate::{
    calls::Text,
    setting::{Moment, Setting, short},
};

pub(crate) struct Entry {
    /// Its place in the ledger.
    pub(crate) index: usize,
    /// That of the entry before it in its log.
    pub(super) parent: Option<usize>,
    pub(crate) seq: u64,
    /// When it left its device.
    pub(crate) submitted: Moment,
    /// When it was written.
    pub(crate) moment: Moment,
    /// The same by the relay's clock.
    pub(crate) time: u64,
    /// The group after this entry.
    pub(crate) state: PublicState,
    pub(crate) kind: Kind,
    /// What a commit has sealed.
    sealed: Option<Said>,
    /// Undone by a restored backup.
    pub(crate) lost: bool,
    /// Retention has deleted the message, or the commit's ciphertexts.
    pub(crate) expired: bool,
}

pub(crate) enum Kind {
    Message(Sealed),
    Commit(Box<Verified>),
    Renewal(Certificate),
    Request(Request),
}

pub(crate) struct Sealed {
    pub(crate) by: Certificate,
    pub(crate) id: MessageId,
    /// Its place in its sender's chain of the epoch.
    pub(crate) counter: u32,
    pub(crate) said: Said,
}

/// What is in a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Said {
    Post(Text),
    Edit(Text),
    Deletion(MessageId),
    Title(String),
    /// Restates this title, or asks for it if it is empty.
    Profile(String),
    /// Earlier messages, for the devices that may lack them.
    Backlog,
    /// Asks for the messages at these places.
    Missed(std::ops::RangeInclusive<u64>),
    /// Something else that devices say by themselves.
    Other,
}

/// The fields of the relay's rows that are needed here.
#[derive(Message)]
pub(super) struct EntryRow {
    #[prost(uint64, tag = "2")]
    time: u64,
    #[prost(message, optional, tag = "5")]
    pub(super) message: Option<wire::SealedMessage>,
    #[prost(message, optional, tag = "7")]
    request: Option<wire::Request>,
    #[prost(message, optional, tag = "9")]
    renewal: Option<wire::Renewal>,
}

#[derive(Message)]
struct HeaderRow {
    #[prost(message, required, tag = "1")]
    header: wire::Header,
}

impl Entry {
    /// Whether it is in the group of one account's devices, which is no conversation.
    pub(crate) fn is_private(&self) -> bool {
        sheaf_sdk::testing::is_own_group(self.group())
    }

    pub(super) fn new(
        setting: &Setting,
        ledger: &Ledger,
        row: EntryRow,
        header: Option<Vec<u8>>,
        before: Option<&Self>,
    ) -> Self {
        let moment = setting.moment();
        let submission =
            |key: Vec<u8>| ledger.submissions.get(&key).expect("a device submitted it");
        let mut sealed = None;
        let (kind, state, submitted) = if let Some(header) = header {
            let HeaderRow { header } = Message::decode(&header[..]).expect("a header's row");
            let commit = match before {
                Some(before) => before.state.verify(&header),
                None => Verified::founding(&setting.realm, &header),
            };
            let commit = commit.expect("the relay writes only valid commits");
            let (state, submission) = (commit.state().clone(), submission(header.tag));
            sealed.clone_from(&submission.said);
            (Kind::Commit(Box::new(commit)), state, submission.moment)
        } else {
            let state = before.expect("a log starts with a commit").state.clone();
            if let Some(header) = row.renewal {
                let renewed = state.verify_renewal(&header);
                let renewed = renewed.expect("the relay writes only valid renewals");
                let submitted = submission(header.leaf_signature).moment;
                let by = renewed.leaf().certificate().clone();
                (Kind::Renewal(by), renewed.state().clone(), submitted)
            } else if let Some(request) = row.request {
                let request = Request::verify(&state, &request);
                let request = request.expect("the relay writes only valid requests");
                (Kind::Request(request), state, moment)
            } else {
                let message = row.message.expect("an entry of a known kind");
                assert_eq!(message.epoch, state.epoch(), "a message of an old epoch");
                let sender = state.tree().leaf(message.sender).expect("a member sent it");
                let id = MessageId::from_slice(&message.id).expect("a message id");
                let (by, submission) = (sender.certificate(), submission(message.ciphertext));
                let sealed = Sealed {
                    by: by.clone(),
                    id: post_id(by.device(), id),
                    counter: message.generation,
                    said: submission.said.clone().unwrap_or(Said::Other),
                };
                (Kind::Message(sealed), state, submission.moment)
            }
        };
        Self {
            index: ledger.entries.len(),
            parent: before.map(|it| it.index),
            seq: before.map_or(1, |it| it.seq + 1),
            submitted,
            moment,
            time: row.time,
            state,
            kind,
            sealed,
            lost: false,
            expired: false,
        }
    }

    pub(crate) fn group(&self) -> GroupId {
        self.state.group()
    }

    pub(crate) fn origin(&self) -> GroupId {
        self.state.lineage().map_or(self.group(), |it| it.origin)
    }

    /// Whether `device` has a leaf after this entry.
    pub(crate) fn seats(&self, device: DeviceId) -> bool {
        let mut leaves = self.state.tree().leaves();
        leaves.any(|leaf| leaf.certificate().device() == device)
    }

    pub(crate) fn message(&self) -> Option<&Sealed> {
        match &self.kind {
            Kind::Message(sealed) => Some(sealed),
            _ => None,
        }
    }

    pub(crate) fn said(&self) -> Option<&Said> {
        self.message().map(|it| &it.said).or(self.sealed.as_ref())
    }

    pub(crate) fn commit(&self) -> Option<&Verified> {
        match &self.kind {
            Kind::Commit(commit) => Some(commit),
            _ => None,
        }
    }

    /// Whether it is a commit or a renewal.
    pub(crate) fn changes_state(&self) -> bool {
        matches!(self.kind, Kind::Commit(_) | Kind::Renewal(_))
    }

    /// The device that signed the message, the commit or the renewal.
    pub(crate) fn author(&self) -> Option<DeviceId> {
        match &self.kind {
            Kind::Message(Sealed { by, .. }) | Kind::Renewal(by) => Some(by.device()),
            Kind::Commit(commit) => Some(commit.sender().device()),
            Kind::Request(_) => None,
        }
    }

    /// The leaf that this entry gives to `device`.
    pub(crate) fn adds(&self, device: DeviceId) -> Option<&Leaf> {
        let mut added = self.commit()?.changes().added.iter();
        added.find(|leaf| leaf.certificate().device() == device)
    }

    pub(crate) fn removes(&self, device: DeviceId) -> bool {
        let mut removed = self
            .commit()
            .into_iter()
            .flat_map(|it| &it.changes().removed);
        removed.any(|leaf| leaf.certificate().device() == device)
    }

    pub(crate) fn evicts(&self, device: DeviceId) -> bool {
        let mut evicted = (self.commit().into_iter()).flat_map(|it| &it.changes().evicted);
        evicted.any(|leaf| leaf.certificate().device() == device)
    }

    /// Whether it asks for `device` to be removed as revoked.
    pub(crate) fn revokes(&self, device: DeviceId) -> bool {
        matches!(&self.kind, Kind::Request(Request::Revocation(it)) if it.device() == device)
    }

    pub(super) fn category(&self) -> &'static str {
        match &self.kind {
            Kind::Message(sealed) => match sealed.said {
                Said::Post(_) => "post",
                Said::Edit(_) => "edit",
                Said::Deletion(_) => "deletion",
                Said::Title(_) => "title",
                Said::Profile(_) => "profile",
                Said::Backlog => "backlog",
                Said::Missed(_) => "request for missed messages",
                Said::Other => "other message",
            },
            Kind::Renewal(_) => "renewal",
            Kind::Request(Request::Leave(..)) => "leave request",
            Kind::Request(Request::Revocation(_)) => "revocation",
            Kind::Request(Request::Arrival(_)) => "arrival",
            Kind::Request(Request::Moved(..)) => "moved notice",
            Kind::Request(Request::Stranded(..)) => "stranded notice",
            Kind::Request(Request::Replacement(_)) => "new account key",
            Kind::Request(_) => "deleted account",
            Kind::Commit(commit) => match (commit.core(), commit.changes()) {
                _ if self.seq == 1 && self.state.lineage().is_some() => "successor",
                _ if self.seq == 1 => "founding",
                _ if self.sealed.is_some() => "commit of a title",
                (core, _) if core.repair.is_some() => "repair",
                (_, changes) if !changes.added.is_empty() => "add",
                (_, changes) if !changes.evicted.is_empty() => "eviction",
                (_, changes) if !changes.removed.is_empty() => "removal",
                (core, _) if core.path.is_some() => "update",
                _ => "change of roles",
            },
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |it: &Certificate| format!("{}/{}", it.name(), short(it.device()));
        write!(
            f,
            "{}#{} {}",
            short(self.group()),
            self.seq,
            self.category()
        )?;
        match &self.kind {
            Kind::Message(Sealed { by, id, said, .. }) => {
                match said {
                    Said::Post(text) | Said::Edit(text) => write!(f, " {text}")?,
                    Said::Deletion(post) => write!(f, " of {}", short(post))?,
                    Said::Title(title) | Said::Profile(title) => write!(f, " {title:?}")?,
                    Said::Missed(gap) => write!(f, " {gap:?}")?,
                    Said::Backlog | Said::Other => {}
                }
                write!(f, " ({}) by {}", short(id), name(by))
            }
            Kind::Renewal(by)
            | Kind::Request(
                Request::Leave(by, _)
                | Request::Moved(by, _)
                | Request::Stranded(by, _)
                | Request::Arrival(by),
            ) => write!(f, " of {}", name(by)),
            Kind::Request(Request::Revocation(it)) => write!(f, " of {}", short(it.device())),
            Kind::Request(_) => Ok(()),
            Kind::Commit(commit) => {
                let (epoch, by) = (self.state.epoch(), name(commit.sender()));
                write!(f, " by {by}, epoch {epoch}:")?;
                for member in self.state.tree().leaves().map(Leaf::certificate) {
                    let admin = self.state.is_admin(member.account());
                    write!(f, " {}{}", name(member), if admin { "*" } else { "" })?;
                }
                for (account, absent) in self.state.absent() {
                    let admin = self.state.is_admin(account);
                    write!(f, " ({}{})", absent.name, if admin { "*" } else { "" })?;
                }
                match self.state.lineage().filter(|_| self.seq == 1) {
                    Some(it) => write!(f, " (after {} at {})", short(it.predecessor), it.epoch),
                    None => Ok(()),
                }
            }
        }
    }
}

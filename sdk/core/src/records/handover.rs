//! The history that a device hands to one that it links, as it travels.
//!
//! The format is the one that version 1 sends, with further optional fields, so devices of both
//! releases can link each other. Most items are JSON, and their names must never change.

use prost::Message as _;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sheaf_proto::{AccountId, GroupId, MessageId, wire};

use super::{
    account::Pin,
    conversation::{Carried, Consent, Conversation, Settings},
    history::{Activity, Cleared, MessageIndex, Reactions, Receipt, StoredMessage},
    wire::Wire,
};
use crate::api::status::Distrust;

/// The highest version of a page that this release reads.
pub(crate) const VERSION: u32 = 1;

#[derive(prost::Message)]
pub(crate) struct Page {
    #[prost(message, repeated, tag = "1")]
    pub(crate) items: Vec<Frame>,
    /// The sender's own time, by which its messages disappear.
    #[prost(uint64, optional, tag = "2")]
    pub(crate) time: Option<u64>,
    /// Version 1 leaves it out.
    #[prost(uint32, tag = "3")]
    pub(crate) version: u32,
}

/// An encoded [`Item`].
#[derive(prost::Message)]
pub(crate) struct Frame {
    #[prost(uint32, tag = "1")]
    pub(crate) kind: u32,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) key: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) data: Vec<u8>,
}

/// Items come in the order of these variants. The group in each is a conversation's id.
pub(crate) enum Item {
    Pins(Vec<Pin>),
    Blocked(String),
    /// One that has gone into those pins and blocks.
    Choice(wire::Choice),
    Expelled(GroupId, AccountId),
    /// With the rest of its row's key.
    StateHash(GroupId, Vec<u8>, Vec<u8>),
    Conversation(GroupId, Box<Conversation>),
    Activity(GroupId, Activity),
    Cleared(GroupId, Cleared),
    /// What keeps a message that is gone from coming back.
    Gone(GroupId, MessageId, MessageIndex),
    Message(GroupId, Box<StoredMessage>),
    Reactions(GroupId, MessageId, AccountId, Reactions),
    Receipt(GroupId, AccountId, Receipt),
    /// The id of a device or an account.
    Departed(GroupId, [u8; 32]),
    Deposed(GroupId, AccountId),
    /// The account, the group in which it accepted, and an encoded `wire::Acceptance`.
    Acceptance(GroupId, AccountId, GroupId, Vec<u8>),
    /// A group that the account is no longer in, a slot of its last public state, and the part there.
    StateRow(GroupId, Vec<u8>, Vec<u8>),
    /// Such a group, and whether the account has left it or was removed.
    Ended(GroupId, bool),
    /// Something that only a later release knows.
    Unknown,
}

#[derive(prost::Message)]
pub(crate) struct MessageData {
    #[prost(string, tag = "1")]
    sender: String,
    #[prost(bytes = "vec", tag = "2")]
    account: Vec<u8>,
    #[prost(bool, tag = "3")]
    trusted: bool,
    #[prost(uint64, tag = "4")]
    time: u64,
    #[prost(uint64, tag = "5")]
    position: u64,
    #[prost(string, optional, tag = "6")]
    failure: Option<String>,
    #[prost(bool, tag = "7")]
    edited: bool,
    #[prost(uint64, optional, tag = "8")]
    expires: Option<u64>,
    #[prost(message, optional, tag = "9")]
    post: Option<wire::Post>,
    #[prost(bool, tag = "11")]
    resent: bool,
    #[prost(uint64, optional, tag = "40")]
    received: Option<u64>,
    #[prost(bool, tag = "12")]
    shared: bool,
    /// As it is stored.
    #[prost(bytes = "vec", optional, tag = "13")]
    evidence: Option<Vec<u8>>,
}

impl Item {
    pub(crate) fn encode(self) -> Frame {
        let text = |value: Value| value.to_string().into_bytes();
        let (kind, key, data) = match self {
            Self::Pins(pins) => (0, vec![], text(pins.into_iter().map(pin_json).collect())),
            Self::Blocked(name) => (1, vec![], text(name.into())),
            Self::Conversation(id, it) => (2, vec![id.to_vec()], text(conversation_json(*it))),
            Self::Activity(id, it) => (
                3,
                vec![id.to_vec()],
                text(json!({ "read": it.read, "unread": it.unread, "at": it.at })),
            ),
            Self::Message(id, it) => {
                let data = MessageData {
                    sender: it.sender,
                    account: it.account.to_vec(),
                    trusted: it.trusted,
                    time: it.time,
                    position: it.position,
                    failure: it.failure,
                    edited: it.edited,
                    expires: it.expires,
                    post: it.post.map(|post| post.0),
                    resent: it.resent,
                    received: it.received,
                    shared: it.shared,
                    evidence: it.evidence.and_then(|it| minicbor::to_vec(it).ok()),
                };
                (4, vec![id.to_vec(), it.id.to_vec()], data.encode_to_vec())
            }
            Self::Reactions(id, message, account, it) => {
                let data = text(json!({ "name": it.name, "emojis": it.emojis }));
                (
                    5,
                    vec![id.to_vec(), message.to_vec(), account.to_vec()],
                    data,
                )
            }
            Self::Receipt(id, account, it) => {
                let data = text(json!({ "name": it.name, "position": it.position }));
                (6, vec![id.to_vec(), account.to_vec()], data)
            }
            Self::Departed(id, who) => (7, vec![id.to_vec(), who.to_vec()], vec![]),
            Self::Deposed(id, account) => (8, vec![id.to_vec(), account.to_vec()], vec![]),
            Self::Acceptance(id, account, group, data) => {
                (9, vec![id.to_vec(), account.to_vec(), group.to_vec()], data)
            }
            Self::Choice(it) => (10, vec![], it.encode_to_vec()),
            Self::StateRow(group, slot, part) => (11, vec![group.to_vec(), slot], part),
            Self::Ended(group, left) => (12, vec![group.to_vec()], text(left.into())),
            Self::StateHash(id, epoch, hash) => (21, vec![id.to_vec(), epoch], hash),
            Self::Expelled(id, account) => (20, vec![id.to_vec(), account.to_vec()], vec![]),
            Self::Cleared(id, it) => (40, vec![id.to_vec()], cbor(it)),
            Self::Gone(id, message, it) => (41, vec![id.to_vec(), message.to_vec()], cbor(it)),
            Self::Unknown => (u32::MAX, vec![], vec![]),
        };
        Frame {
            kind,
            key: key.concat(),
            data,
        }
    }

    /// `None` if the frame is malformed.
    pub(crate) fn decode(Frame { kind, key, data }: Frame) -> Option<Self> {
        let (key, json) = (&mut key.as_slice(), || Json::parse(&data));
        Some(match kind {
            0 => Self::Pins(json()?.each(pin).filter(|pins| !pins.is_empty())?),
            1 => Self::Blocked(json()?.read()?),
            2 => Self::Conversation(take(key)?, conversation(&json()?)?.into()),
            3 => {
                let it = json()?;
                Self::Activity(
                    take(key)?,
                    Activity {
                        read: it.get("read")?,
                        unread: it.get("unread")?,
                        at: it.get("at")?,
                        mentions: 0,
                    },
                )
            }
            4 => {
                let (conversation, it) = (take(key)?, MessageData::decode(&data[..]).ok()?);
                let message = StoredMessage {
                    id: take(key)?,
                    sender: it.sender,
                    account: AccountId::from_slice(&it.account).ok()?,
                    trusted: it.trusted,
                    time: it.time,
                    edited: it.edited,
                    resent: it.resent,
                    post: it.post.map(Wire),
                    event: None,
                    shared: it.shared,
                    evidence: it.evidence.and_then(|it| minicbor::decode(&it).ok()),
                    expires: it.expires,
                    failure: it.failure,
                    part: None,
                    received: it.received,
                    received_own: None,
                    position: it.position,
                };
                Self::Message(conversation, Box::new(message))
            }
            5 => {
                let it = json()?;
                let reactions = Reactions {
                    name: it.get("name")?,
                    emojis: it.get("emojis")?,
                };
                Self::Reactions(take(key)?, take(key)?, take(key)?, reactions)
            }
            6 => {
                let it = json()?;
                let receipt = Receipt {
                    name: it.get("name")?,
                    position: it.get("position")?,
                };
                Self::Receipt(take(key)?, take(key)?, receipt)
            }
            7 => Self::Departed(take(key)?, take::<32, _>(key)?),
            8 => Self::Deposed(take(key)?, take(key)?),
            9 => Self::Acceptance(take(key)?, take(key)?, take(key)?, data),
            21 => Self::StateHash(take(key)?, key.to_vec(), data),
            20 => Self::Expelled(take(key)?, take(key)?),
            10 => Self::Choice(wire::Choice::decode(&data[..]).ok()?),
            11 => Self::StateRow(take(key)?, key.to_vec(), data),
            12 => Self::Ended(take(key)?, json()?.read()?),
            40 => Self::Cleared(take(key)?, minicbor::decode(&data).ok()?),
            41 => Self::Gone(take(key)?, take(key)?, minicbor::decode(&data).ok()?),
            _ => Self::Unknown,
        })
    }
}

fn cbor(it: impl minicbor::Encode<()>) -> Vec<u8> {
    minicbor::to_vec(it).expect("writing to a vector cannot fail")
}

/// Version 1 knows only some reasons for distrust, so the others have a field of their own.
fn pin_json(it: Pin) -> Value {
    let reason = it.distrust.map(Distrust::from);
    let older = reason.map(|it| match it {
        Distrust::DeceptiveName => it,
        _ => Distrust::KeyChanged,
    });
    json!({ "name": it.name, "account": it.key, "distrust": older, "reason": reason,
    "earlier": it.earlier, "devices": it.devices, "verified": it.verified,
    "first_met": it.first_met, "met": it.met })
}

fn pin(it: Json) -> Option<Pin> {
    let distrust = it
        .get::<Option<Distrust>>("reason")?
        .or(it.get("distrust")?);
    Some(Pin {
        earlier: it.get::<Option<_>>("earlier")?.unwrap_or_default(),
        devices: it.get::<Option<_>>("devices")?.unwrap_or_default(),
        verified: it.get::<Option<_>>("verified")?.unwrap_or_default(),
        first_met: it.get("first_met")?,
        met: it.get::<Option<_>>("met")?.unwrap_or_default(),
        ..Pin::new(
            &it.get::<String>("name")?,
            it.get("account")?,
            distrust.map(Into::into),
        )
    })
}

fn conversation_json(it: Conversation) -> Value {
    let settings = it.settings.map(|it| {
        json!({ "title": it.title, "description": it.description, "lifetime": it.lifetime,
        "peer": it.peer, "revision": it.revision })
    });
    let straggler = |it: Carried| json!({ "name": it.name, "account": it.account, "admin": it.admin, "until": it.until, "key": it.key });
    json!({
        "current": it.current,
        "settings": settings,
        "accepted": it.consent == Consent::Accepted,
        "declined": matches!(it.consent, Consent::Declining | Consent::Declined),
        "invited_by": it.invited_by,
        "merged_into": it.merged_into,
        "impostor": it.impostor,
        "stragglers": Vec::from_iter(it.stragglers.into_iter().map(straggler)),
    })
}

pub(crate) fn conversation(it: &Json) -> Option<Conversation> {
    let settings = |it: Json| {
        Some(Settings {
            title: it.get("title")?,
            description: it.get("description")?,
            lifetime: it.get("lifetime")?,
            peer: it.get("peer")?,
            revision: it.get("revision")?,
            // A group that has not ended brings them in its welcome.
            extras: Default::default(),
        })
    };
    let straggler = |it: Json| {
        Some(Carried {
            name: it.get("name")?,
            account: it.get("account")?,
            admin: it.get("admin")?,
            until: it.get("until")?,
            key: it.get("key")?,
        })
    };
    Some(Conversation {
        settings: it.field("settings").optional(settings)?,
        consent: match (it.get("declined")?, it.get("accepted")?) {
            (true, _) => Consent::Declined,
            (false, true) => Consent::Accepted,
            (false, false) => Consent::Pending,
        },
        invited_by: it.get("invited_by")?,
        merged_into: it.get("merged_into")?,
        impostor: it.get("impostor")?,
        stragglers: it
            .field("stragglers")
            .optional(|all| all.each(straggler))?
            .unwrap_or_default(),
        ..Conversation::new(it.get("current")?)
    })
}

/// Takes an id off the front of a key.
pub(crate) fn take<const N: usize, Id: From<[u8; N]>>(key: &mut &[u8]) -> Option<Id> {
    let (id, rest) = key.split_first_chunk()?;
    *key = rest;
    Some((*id).into())
}

/// A JSON value whose fields are read by name. Each reading gives `None` for a value of the wrong
/// type, and a field that is missing counts as `null`.
pub(crate) struct Json(Value);

impl Json {
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().map(Self)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.0).ok()
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(&self.0[name]).ok()
    }

    pub(crate) fn field(&self, name: &str) -> Self {
        Self(self.0[name].clone())
    }

    pub(crate) fn each<T>(self, read: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        let Value::Array(all) = self.0 else {
            return None;
        };
        all.into_iter().map(Self).map(read).collect()
    }

    pub(crate) fn optional<T>(self, read: impl FnOnce(Self) -> Option<T>) -> Option<Option<T>> {
        if self.0.is_null() {
            Some(None)
        } else {
            read(self).map(Some)
        }
    }
}

//! Places in a group's log.

use crate::{
    ids::{Hash, fixed},
    realm::{Encoder, Realm},
    violation::Violation,
    wire,
};

/// A place in a group's log, with a hash of everything up to it.
///
/// The relay and each member compute the hash for themselves, so entries need not carry it. If a
/// relay loses entries and appends others, its hash no longer matches a member's cursor, and the
/// member notices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The number of entries so far.
    pub seq: u64,
    /// The hash of those entries, without their members' shares.
    pub chain: Hash,
}

impl Cursor {
    /// Checks a cursor from the wire.
    pub fn parse(wire: &wire::Cursor) -> Result<Self, Violation> {
        Ok(Self {
            seq: wire.seq,
            chain: fixed(&wire.chain, "cursor")?,
        })
    }

    /// The cursor as a protobuf message.
    pub fn to_wire(self) -> wire::Cursor {
        wire::Cursor {
            seq: self.seq,
            chain: self.chain.to_vec(),
        }
    }

    /// The cursor after this commit is appended.
    #[must_use]
    pub fn after_commit(self, realm: &Realm, header: &wire::Header) -> Self {
        self.after(
            realm
                .encode("log-commit")
                .bytes(&header.state_hash)
                .bytes(&header.signature),
        )
    }

    /// The cursor after this renewal is appended.
    #[must_use]
    pub fn after_renewal(self, realm: &Realm, renewal: &wire::Renewal) -> Self {
        let encoder = realm.encode("log-renewal");
        self.after(encoder.bytes(&renewal.leaf_signature))
    }

    /// The cursor after this message is appended.
    #[must_use]
    pub fn after_message(self, realm: &Realm, message: &wire::SealedMessage) -> Self {
        self.after(
            realm
                .encode("log-message")
                .bytes(&message.id)
                .bytes(&message.ciphertext),
        )
    }

    /// The cursor after this request is appended.
    #[must_use]
    pub fn after_request(self, realm: &Realm, request: &wire::Request) -> Self {
        use wire::request::Kind;
        let signature: &[u8] = match &request.kind {
            Some(Kind::Leave(notice) | Kind::Stranded(notice) | Kind::Moved(notice)) => {
                &notice.signature
            }
            Some(Kind::Revocation(it)) if it.signature.is_empty() => &it.device_signature,
            Some(Kind::Revocation(revocation)) => &revocation.signature,
            Some(Kind::Deletion(deletion)) => &deletion.signature,
            Some(Kind::Arrival(certificate)) => &certificate.signature,
            Some(Kind::Deleted(account)) => account,
            Some(Kind::Knock(knock)) => &knock.signature,
            Some(Kind::Replacement(it)) => it.replacements.last().map_or(&[], |it| &it.signature),
            None => &[],
        };
        self.after(realm.encode("log-request").bytes(signature))
    }

    fn after(self, entry: Encoder) -> Self {
        let seq = self.seq.saturating_add(1);
        Self {
            seq,
            chain: entry.number(seq).array(&self.chain).hash(),
        }
    }
}

//! What a message's signature covers, and how somebody checks it who lacks the message's epoch.

use crate::{
    identity::Certificate,
    ids::{GroupId, Hash, MessageId, fixed},
    limits,
    realm::Realm,
    state::{PublicState, context},
    violation::{Violation, ensure, required},
    wire,
};

/// A message that a device has signed for a group. Nothing here shows that the group's log has it,
/// or that the device was a member.
#[derive(Clone, Debug)]
pub struct Evidence {
    sender: Certificate,
    group: GroupId,
    id: MessageId,
    content: Vec<u8>,
    hash: Hash,
}

impl Evidence {
    /// Puts together the evidence of a message that was opened in `state`.
    pub fn gather(
        state: &PublicState,
        sender: &Certificate,
        sealed: &wire::SealedMessage,
        signed: wire::SignedContent,
    ) -> wire::Evidence {
        wire::Evidence {
            sender: Some(sender.as_wire().clone()),
            group: state.group().to_vec(),
            epoch: state.epoch(),
            state_hash: state.state_hash().to_vec(),
            leaf: sealed.sender,
            generation: sealed.generation,
            id: sealed.id.clone(),
            signed: Some(signed),
        }
    }

    /// Checks the sender's certificate and its signature of the message.
    pub fn verify(realm: &Realm, wire: &wire::Evidence) -> Result<Self, Violation> {
        let signed = required(&wire.signed, "evidence's message")?;
        let (bytes, most) = (signed.content.len(), limits::MESSAGE_BYTES);
        Violation::check_limit(bytes, most, "bytes in a message")?;
        let group = GroupId::from_slice(&wire.group)?;
        let id = MessageId::from_slice(&wire.id)?;
        let state_hash = fixed(&wire.state_hash, "state hash")?;
        let sender = Certificate::verify(realm, required(&wire.sender, "evidence's sender")?)?;
        let context = context(realm, group, wire.epoch, &state_hash);
        let envelope = encode_envelope(realm, &context, [wire.leaf, wire.generation], &wire.id);
        let message = signed_message(realm, &sender, &envelope, signed);
        let holds = sender.signed(realm, &message, &signed.signature);
        ensure(holds, Violation::MessageSignature)?;
        let named = realm.encode("evidence").array(sender.hash());
        let hash = (named.array(group.as_bytes()).array(id.as_bytes()))
            .bytes(&signed.content)
            .hash();
        Ok(Self {
            sender,
            group,
            id,
            content: signed.content.clone(),
            hash,
        })
    }

    /// The device that signed it.
    pub fn sender(&self) -> &Certificate {
        &self.sender
    }

    /// The group that it was signed for.
    pub fn group(&self) -> GroupId {
        self.group
    }

    /// The id that the sender gave it.
    pub fn id(&self) -> MessageId {
        self.id
    }

    /// An encoded [`wire::Content`], if the sender is honest.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// Names the message. It covers the content, since a sender can give two messages one id.
    pub fn hash(&self) -> &Hash {
        &self.hash
    }
}

/// The associated data of a message of the epoch that `state` is in.
pub fn envelope(state: &PublicState, sealed: &wire::SealedMessage) -> Vec<u8> {
    let place = [sealed.sender, sealed.generation];
    encode_envelope(state.realm(), &state.context(), place, &sealed.id)
}

/// The bytes that a message's sender signs. `signed.signature` is not read.
pub fn signed_message(
    realm: &Realm,
    sender: &Certificate,
    envelope: &[u8],
    signed: &wire::SignedContent,
) -> Vec<u8> {
    let encoder = realm.encode("message").array(sender.hash()).bytes(envelope);
    let encoder = encoder.number(signed.counter).number(signed.previous_epoch);
    encoder.bytes(&signed.content).finish()
}

fn encode_envelope(
    realm: &Realm,
    context: &[u8],
    [leaf, generation]: [u32; 2],
    id: &[u8],
) -> Vec<u8> {
    let encoder = realm.encode("envelope").bytes(context);
    encoder.number(leaf).number(generation).bytes(id).finish()
}

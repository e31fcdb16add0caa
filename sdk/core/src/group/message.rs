//! Sealing and opening application messages.

use prost::Message;
use sheaf_crypto::{SecretBytes, aead, rand_core::CryptoRng};
use sheaf_proto::{Certificate, Leaf, MessageId, limits, wire};

use super::{Group, Identity};
use crate::records::group::Counter;

/// An authentic message.
#[derive(Debug)]
pub struct Opened {
    /// The device that signed it.
    pub sender: Certificate,
    /// The id that the sender gave it.
    pub id: MessageId,
    /// An encoded [`wire::Content`].
    pub content: Vec<u8>,
    /// How many of the sender's messages right before it were not read.
    pub skipped: u64,
    /// Whether its sender has used its counter before, as a restored backup or a copy does.
    pub repeated: bool,
}

/// A message that is malformed, forged, replayed, or not of an epoch that is open to this device.
#[derive(Debug, PartialEq, Eq)]
pub struct Unreadable;

impl Group {
    /// Whether this device has keys left to send with in this epoch.
    pub fn can_seal(&self) -> bool {
        self.is_open() && self.chains.generation(self.leaf) < limits::GENERATIONS
    }

    /// Seals a message under this device's next key. `None` unless [`Self::can_seal`].
    pub fn seal(
        &self,
        me: &Identity,
        id: MessageId,
        content: &wire::Content,
        rng: &mut dyn CryptoRng,
    ) -> Option<wire::SealedMessage> {
        self.seal_all(me, [(id, content)], rng).pop()
    }

    /// Seals messages under this device's next keys, for as long as the epoch has any left.
    ///
    /// A key is spent only when the device reads its message back from the log, as every other
    /// member spends it. So a message that the relay refuses leaves no hole in the chain, as long as
    /// the relay takes none of those after it. The nonce is random, so sealing again is safe.
    pub fn seal_all<'a>(
        &self,
        me: &Identity,
        messages: impl IntoIterator<Item = (MessageId, &'a wire::Content)>,
        rng: &mut dyn CryptoRng,
    ) -> Vec<wire::SealedMessage> {
        let (epoch, sender) = (self.public.epoch(), self.leaf);
        let mut keys = self.chains.unused(sender);
        let mut sent = self.counters.get(&sender).copied().unwrap_or_default();
        let generations = self.chains.generation(sender)..limits::GENERATIONS;
        let seal = |((id, content), generation): ((MessageId, &wire::Content), u32)| {
            let key = keys.next().filter(|_| self.is_open())?;
            let mut sealed = wire::SealedMessage {
                epoch,
                sender,
                generation,
                id: id.to_vec(),
                ciphertext: vec![],
            };
            let aad = self.associated_data(&sealed);
            let mut signed = wire::SignedContent {
                counter: sent.next,
                previous_epoch: sent.epoch,
                content: content.encode_to_vec(),
                signature: Vec::new(),
            };
            signed.signature = me
                .signer
                .sign(&self.signed_message(&me.certificate, &aad, &signed));
            sealed.ciphertext = aead::seal(&key, &aad, pad(&signed).expose(), rng);
            (sent.next, sent.epoch) = (sent.next.saturating_add(1), epoch);
            Some(sealed)
        };
        messages
            .into_iter()
            .zip(generations)
            .map_while(seal)
            .collect()
    }

    /// Opens the next message of the log and erases its key. A failure changes nothing.
    pub fn open(&mut self, sealed: &wire::SealedMessage) -> Result<Opened, Unreadable> {
        self.open_by(None, sealed)
    }

    /// [`Self::open`], but faster for a message that `me` has just sealed.
    pub fn open_as(
        &mut self,
        me: &Identity,
        sealed: &wire::SealedMessage,
    ) -> Result<Opened, Unreadable> {
        self.open_by(Some(me), sealed)
    }

    fn open_by(
        &mut self,
        me: Option<&Identity>,
        sealed: &wire::SealedMessage,
    ) -> Result<Opened, Unreadable> {
        let in_bounds = sealed.generation < limits::GENERATIONS
            && sealed.ciphertext.len() <= limits::MESSAGE_BYTES;
        if sealed.epoch != self.public.epoch() || !in_bounds {
            return Err(Unreadable);
        }
        let id = MessageId::from_slice(&sealed.id).map_err(|_| Unreadable)?;
        let leaf = self.public.tree().leaf(sealed.sender).ok_or(Unreadable)?;
        let (key, erasure) = (self.chains)
            .find(sealed.sender, sealed.generation)
            .ok_or(Unreadable)?;
        let aad = self.associated_data(sealed);
        let padded = aead::open(&key, &aad, &sealed.ciphertext).map_err(|_| Unreadable)?;
        let signed = wire::SignedContent::decode_length_delimited(padded.expose())
            .map_err(|_| Unreadable)?;
        let sender = leaf.certificate().clone();
        let message = self.signed_message(&sender, &aad, &signed);
        // Every member can derive this device's keys, so its own messages need a signature too.
        let own = me.filter(|me| me.signer.public_key() == sender.as_wire().device_key);
        let recognised = own.is_some_and(|me| me.signer.recognises(&message, &signed.signature));
        if !recognised && !sender.signed(self.public.realm(), &message, &signed.signature) {
            return Err(Unreadable);
        }

        let in_epoch = u64::from(sealed.generation - self.chains.generation(sealed.sender));
        let overall = self.missed(leaf, &signed);
        let known = self.counters.get(&sealed.sender);
        let repeated = known.is_some_and(|it| signed.counter < it.next);
        self.chains.erase(erasure);
        // A sender that was restored from a backup counts on from an earlier number.
        let (next, epoch) = (signed.counter.saturating_add(1), sealed.epoch);
        self.counters.insert(sealed.sender, Counter { next, epoch });
        Ok(Opened {
            sender,
            id,
            content: signed.content,
            skipped: in_epoch.max(overall),
            repeated,
        })
    }

    /// Counts a message that the relay says it has and that this device could not read back, so
    /// that readers who did not get it see the gap.
    pub fn count_unseen_message(&mut self) {
        let counter = self.counters.entry(self.leaf).or_default();
        counter.next = counter.next.saturating_add(1);
    }

    /// The last epoch in which a leaf's device has joined, or signed a message or a commit with a
    /// path. With that signature it has acknowledged all earlier epochs.
    pub fn acknowledged_by(&self, leaf: &Leaf) -> u64 {
        let sent = self.counters.get(&leaf.index()).map_or(0, |it| it.epoch);
        leaf.signed_in().max(sent)
    }

    /// How many of the sender's messages before this one were meant for this device and not read.
    fn missed(&self, sender: &Leaf, signed: &wire::SignedContent) -> u64 {
        let joined = self.leaf().map_or(u64::MAX, Leaf::joined);
        match self.counters.get(&sender.index()) {
            Some(counter) => signed.counter.saturating_sub(counter.next),
            None if joined <= sender.joined() => signed.counter,
            // How many came before this device joined is unknown, so this is the least.
            None => (signed.previous_epoch >= joined).into(),
        }
    }

    fn associated_data(&self, sealed: &wire::SealedMessage) -> Vec<u8> {
        let encoder = self
            .public
            .realm()
            .encode("envelope")
            .bytes(&self.public.context());
        encoder
            .number(sealed.sender)
            .number(sealed.generation)
            .bytes(&sealed.id)
            .finish()
    }

    fn signed_message(
        &self,
        by: &Certificate,
        aad: &[u8],
        signed: &wire::SignedContent,
    ) -> Vec<u8> {
        let encoder = self
            .public
            .realm()
            .encode("message")
            .array(by.hash())
            .bytes(aad);
        encoder
            .number(signed.counter)
            .number(signed.previous_epoch)
            .bytes(&signed.content)
            .finish()
    }
}

/// Encodes `message` after its length, and fills up with zeros: to a multiple of 32 bytes, and
/// of the largest power of two that is at most a sixteenth of the length.
pub(super) fn pad(message: &impl Message) -> SecretBytes {
    let mut bytes = message.encode_length_delimited_to_vec();
    let step = 1 << bytes.len().ilog2().saturating_sub(4).max(5);
    bytes.resize(bytes.len().next_multiple_of(step), 0);
    bytes.into()
}

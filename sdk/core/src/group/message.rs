//! Sealing and opening application messages.

use prost::Message;
use sheaf_crypto::{SecretBytes, aead, rand_core::CryptoRng, suite::Signed};
use sheaf_proto::{Certificate, Evidence, Leaf, MessageId, envelope, limits, signed_message, wire};

use super::{
    Group, Identity,
    chains::{Chains, Erasure},
};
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
    /// The rest of what shows others who sent it.
    pub evidence: wire::Evidence,
    /// How many of the sender's messages right before it were not read.
    pub skipped: u64,
    /// Whether its sender has used its counter before, as a restored backup or a copy does.
    pub repeated: bool,
    /// The epoch of the last message that this device has read from the sender, or 0.
    pub previous_epoch: u64,
}

/// A message that is malformed, forged, replayed, or not of an epoch that is open to this device.
#[derive(Debug, PartialEq, Eq)]
pub struct Unreadable;

/// A message whose signature holds, and whose key has yet to be erased.
pub(crate) struct Authentic(Decrypted);

/// A message that some member has sealed.
struct Decrypted {
    sender: Leaf,
    id: MessageId,
    generation: u32,
    signed: wire::SignedContent,
    /// What the signature should cover.
    message: Vec<u8>,
    erasure: Erasure,
}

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
        let (mut keys, mut nonces) = (self.chains.unused(sender), aead::Nonces::new(rng));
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
                quiet: !content.is_for_people(),
                ..Default::default()
            };
            let aad = envelope(&self.public, &sealed);
            let mut signed = wire::SignedContent {
                counter: sent.next,
                previous_epoch: sent.epoch,
                content: content.encode_to_vec(),
                signature: Vec::new(),
            };
            signed.signature = me.signer.sign(&signed_message(
                self.public.realm(),
                &me.certificate,
                &aad,
                &signed,
            ));
            sealed.ciphertext = nonces.seal(&key, &aad, pad(&signed).expose());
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

    /// Checks the next messages of the log, up to the first that does not open. It changes nothing,
    /// so [`Self::spend`] must follow for each, in order.
    pub(crate) fn authenticate(
        &self,
        me: &Identity,
        messages: &[wire::SealedMessage],
    ) -> Vec<Authentic> {
        let mut chains = self.chains.clone();
        let decrypt = |sealed| {
            let decrypted = self.decrypt(&chains, sealed).ok()?;
            chains.erase(decrypted.erasure.clone());
            Some(decrypted)
        };
        self.verify(Some(me), messages.iter().map_while(decrypt).collect())
    }

    /// Erases a message's key, and counts the message.
    pub(crate) fn spend(&mut self, Authentic(it): Authentic) -> Opened {
        let (sender, mut signed) = (it.sender.index(), it.signed);
        let in_epoch = u64::from(it.generation - self.chains.generation(sender));
        let overall = self.missed(&it.sender, &signed);
        let known = self.counters.get(&sender);
        let repeated = known.is_some_and(|it| signed.counter < it.next);
        let previous_epoch = known.map_or(0, |it| it.epoch);
        self.chains.erase(it.erasure);
        // A sender that was restored from a backup counts on from an earlier number.
        let (next, epoch) = (signed.counter.saturating_add(1), self.public.epoch());
        self.counters.insert(sender, Counter { next, epoch });
        let content = std::mem::take(&mut signed.content);
        let place = wire::SealedMessage {
            sender,
            generation: it.generation,
            id: it.id.to_vec(),
            ..Default::default()
        };
        Opened {
            evidence: Evidence::gather(&self.public, it.sender.certificate(), &place, signed),
            sender: it.sender.certificate().clone(),
            id: it.id,
            content,
            skipped: in_epoch.max(overall),
            repeated,
            previous_epoch,
        }
    }

    fn open_by(
        &mut self,
        me: Option<&Identity>,
        sealed: &wire::SealedMessage,
    ) -> Result<Opened, Unreadable> {
        let decrypted = self.decrypt(&self.chains, sealed)?;
        let authentic = self.verify(me, vec![decrypted]).pop().ok_or(Unreadable)?;
        Ok(self.spend(authentic))
    }

    fn decrypt(
        &self,
        chains: &Chains,
        sealed: &wire::SealedMessage,
    ) -> Result<Decrypted, Unreadable> {
        let in_bounds = sealed.generation < limits::GENERATIONS
            && sealed.ciphertext.len() <= limits::MESSAGE_BYTES;
        if sealed.epoch != self.public.epoch() || !in_bounds {
            return Err(Unreadable);
        }
        let id = MessageId::from_slice(&sealed.id).map_err(|_| Unreadable)?;
        let leaf = self.public.tree().leaf(sealed.sender).ok_or(Unreadable)?;
        let (key, erasure) = chains
            .find(sealed.sender, sealed.generation)
            .ok_or(Unreadable)?;
        let aad = envelope(&self.public, sealed);
        let padded = aead::open_vartime(&key, &aad, &sealed.ciphertext).map_err(|_| Unreadable)?;
        let signed = wire::SignedContent::decode_length_delimited(padded.expose())
            .map_err(|_| Unreadable)?;
        Ok(Decrypted {
            message: signed_message(self.public.realm(), leaf.certificate(), &aad, &signed),
            sender: leaf.clone(),
            generation: sealed.generation,
            id,
            signed,
            erasure,
        })
    }

    /// Those before the first whose signature fails.
    fn verify(&self, me: Option<&Identity>, mut messages: Vec<Decrypted>) -> Vec<Authentic> {
        // Every member can derive this device's keys, so its own messages need a signature too.
        let is_recognised = |it: &Signed<'_>| {
            let own = me.filter(|me| me.signer.public_key() == it.key);
            own.is_some_and(|me| me.signer.recognises(it.message, it.signature))
        };
        let signed = messages.iter().map(|it| Signed {
            key: &it.sender.certificate().as_wire().device_key,
            message: &it.message,
            signature: &it.signed.signature,
        });
        let (places, signed): (Vec<_>, Vec<_>) = signed
            .enumerate()
            .filter(|it| !is_recognised(&it.1))
            .unzip();
        let scheme = self.public.realm().suite().signatures();
        if let Some(at) = scheme.first_invalid(&signed) {
            messages.truncate(places[at]);
        }
        messages.into_iter().map(Authentic).collect()
    }

    /// Counts a message that the relay says it has and that this device could not read back, so
    /// that readers who did not get it see the gap.
    pub fn count_unseen_message(&mut self) {
        let counter = self.counters.entry(self.leaf).or_default();
        counter.next = counter.next.saturating_add(1);
    }

    /// The last epoch in which a leaf's device has joined, or signed a message or an update.
    /// With that signature it has acknowledged all earlier epochs.
    pub fn acknowledged_by(&self, leaf: &Leaf) -> u64 {
        let sent = self.counters.get(&leaf.index()).map_or(0, |it| it.epoch);
        leaf.first_unread_epoch().max(sent)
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
}

/// Encodes `message` after its length, and fills up with zeros: to a multiple of 32 bytes, and
/// of the largest power of two that is at most a sixteenth of the length.
pub(super) fn pad(message: &impl Message) -> SecretBytes {
    let mut bytes = message.encode_length_delimited_to_vec();
    let step = 1 << bytes.len().ilog2().saturating_sub(4).max(5);
    bytes.resize(bytes.len().next_multiple_of(step), 0);
    bytes.into()
}

//! What an epoch's exporter secret gives: secrets for apps, and the key of signals.

use prost::Message;
use sheaf_crypto::{Secret, aead, kdf, rand_core::CryptoRng};
use sheaf_proto::{Certificate, limits, wire};

use super::{Group, Identity, message::pad};

impl Group {
    /// A secret that all members share in this epoch. `None` unless [`Self::is_open`].
    pub fn export(&self, label: &[u8]) -> Option<Secret> {
        let exporter = self.secrets.epoch.as_ref()?.exporter.expose();
        Some(kdf(exporter, "export", label))
    }

    /// Seals a typing notice. It is in no log, so it cannot use up a key of the sender's chain.
    pub fn seal_typing(
        &self,
        me: &Identity,
        time: u64,
        typing: bool,
        rng: &mut dyn CryptoRng,
    ) -> Option<wire::Signal> {
        let content = wire::SignalContent {
            time,
            typing: Some(typing),
            signature: me
                .signer
                .sign(&self.typing_message(&me.certificate, time, typing)),
        };
        Some(wire::Signal {
            epoch: self.public.epoch(),
            sender: self.leaf,
            ciphertext: aead::seal(&self.signal_key()?, &[], pad(&content).expose(), rng),
        })
    }

    /// The sender, its time and whether it is typing, if that is an authentic notice of this epoch.
    pub fn open_typing(&self, signal: &wire::Signal) -> Option<(&Certificate, u64, bool)> {
        if signal.ciphertext.len() > limits::SIGNAL_BYTES {
            return None;
        }
        let sender = self.public.tree().leaf(signal.sender)?.certificate();
        let padded = aead::open(&self.signal_key()?, &[], &signal.ciphertext).ok()?;
        let content = wire::SignalContent::decode_length_delimited(padded.expose()).ok()?;
        let (time, typing) = (content.time, content.typing?);
        let message = self.typing_message(sender, time, typing);
        sender
            .signed(self.public.realm(), &message, &content.signature)
            .then_some((sender, time, typing))
    }

    fn signal_key(&self) -> Option<Secret> {
        let exporter = self.secrets.epoch.as_ref()?.exporter.expose();
        Some(kdf(exporter, "signal", &[]))
    }

    fn typing_message(&self, by: &Certificate, time: u64, typing: bool) -> Vec<u8> {
        let encoder = self.public.realm().encode("typing").array(by.hash());
        encoder
            .bytes(&self.public.context())
            .number(time)
            .number(typing)
            .finish()
    }
}

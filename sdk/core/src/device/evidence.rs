//! Keeping a message's signature, so that an operator or a joiner can be shown who sent it.

use prost::Message as _;
use sheaf_proto::{
    Certificate, Evidence, Verified, limits,
    wire::{self, content::Kind},
};

use super::state::Device;
use crate::{
    DeviceId, Error, GroupId, MessageId, check_limit,
    records::{
        history::{KeptEvidence, StoredMessage},
        wire::Wire,
    },
    store::{Key, Table},
};

impl KeptEvidence {
    /// `bytes` is what was signed, and `content` what it decodes to. `None` unless that is a post or an edit.
    pub(super) fn new(
        by: &Certificate,
        mut evidence: wire::Evidence,
        bytes: &[u8],
        content: &wire::Content,
    ) -> Option<Box<Self>> {
        let mut hollow = content.clone();
        let (text, custom) = words(&mut hollow)?;
        text.clear();
        custom.into_iter().for_each(|it| it.data.clear());
        // A sender can encode it in another way, or with fields that this release does not know.
        let is_hollow = content.encode_to_vec() == bytes;
        evidence.sender = None;
        evidence.signed.as_mut()?.content = match is_hollow {
            true => hollow.encode_to_vec(),
            false => bytes.to_vec(),
        };
        Some(Box::new(Self {
            device: by.device(),
            rest: Wire(evidence),
            is_hollow,
            post: None,
        }))
    }

    /// Makes it that of an edit of the post that `earlier` was kept for.
    pub(super) fn in_place_of(mut self: Box<Self>, earlier: Option<&Self>) -> Box<Self> {
        let own = |it: &Self| Some((it.device, MessageId::from_slice(&it.rest.0.id).ok()?));
        self.post = earlier.and_then(|it| it.post.or(own(it)));
        self
    }
}

impl StoredMessage {
    /// `signer` is the certificate of the device that the kept evidence names.
    pub(super) fn evidence_by(&self, signer: &wire::Certificate) -> Option<wire::Evidence> {
        let (kept, post) = (self.evidence.as_ref()?, self.post()?);
        let mut evidence = kept.rest.0.clone();
        evidence.sender = Some(signer.clone());
        if kept.is_hollow {
            let signed = evidence.signed.as_mut()?;
            let mut content = wire::Content::decode(&signed.content[..]).ok()?;
            let (text, custom) = words(&mut content)?;
            text.clone_from(&post.text);
            if let Some((custom, whole)) = custom.zip(post.custom.as_ref()) {
                custom.data.clone_from(&whole.data);
            }
            signed.content = content.encode_to_vec();
        }
        Some(evidence)
    }
}

impl Device {
    /// What shows a message of another account to the relay's operator.
    pub fn report(
        &self,
        group: GroupId,
        id: MessageId,
        reason: &str,
    ) -> Result<wire::ReportRequest, Error> {
        let reason = reason.trim().to_owned();
        check_limit(reason.len(), limits::REASON_BYTES, "bytes of reason")?;
        let part = self.part_with(group, id)?;
        let message = self.find_message(part, id)?;
        message.post().ok_or(Error::UnknownMessage(id))?;
        if message.account == self.me.certificate.account() {
            return Err(Error::Invalid(
                "an account cannot report its own message".into(),
            ));
        }
        let signer = match &message.evidence {
            Some(kept) => self.certificate(part, &message, kept.device)?,
            None => None,
        };
        let evidence = signer.and_then(|it| message.evidence_by(&it));
        let evidence = evidence.filter(|it| Evidence::verify(&self.me.realm, it).is_ok());
        if evidence.is_none() {
            return Err(Error::Invalid(
                "this device has no proof of who sent the message, since it was sent again, restored or stored by an older release".into(),
            ));
        }
        Ok(wire::ReportRequest { evidence, reason })
    }

    /// Leaving a group must not put a device's messages beyond reporting.
    pub(super) fn keep_certificates(&mut self, id: GroupId, commit: &Verified) {
        for gone in commit.changes().removed.iter().map(|it| it.certificate()) {
            self.tx
                .vault
                .save(key(id, gone.device()), &Wire(gone.as_wire().clone()));
        }
    }

    fn certificate(
        &self,
        id: GroupId,
        message: &StoredMessage,
        device: DeviceId,
    ) -> Result<Option<wire::Certificate>, Error> {
        let mut groups = self.conversations.memberships();
        if let Some(leaf) = groups.find_map(|it| it.public().find_device(message.account, device)) {
            return Ok(Some(leaf.certificate().as_wire().clone()));
        }
        Ok(self.tx.vault.load(&key(id, device))?.map(|Wire(it)| it))
    }
}

fn words(content: &mut wire::Content) -> Option<(&mut String, Option<&mut wire::Custom>)> {
    match content.kind.as_mut()? {
        Kind::Post(wire::Post { text, custom, .. })
        | Kind::Edit(wire::Edit { text, custom, .. }) => Some((text, custom.as_mut())),
        _ => None,
    }
}

fn key(id: GroupId, device: DeviceId) -> Key {
    Table::Certificates.key(&[id.as_bytes(), device.as_bytes()])
}

//! Keeping a message's signature, so that an operator or a joiner can be shown who sent it.
//!
//! A message's row has only what is its own. The epoch's state hash and the certificate of a device
//! that has left are kept once.

use prost::Message as _;
use sheaf_proto::{
    Certificate, Evidence, PublicState, Verified, envelope, limits, signed_message,
    wire::{self, content::Kind},
};

use super::state::Device;
use crate::{
    AccountId, Error, GroupId, MessageId, check_limit,
    history::post_id,
    records::{
        history::{KeptEvidence, KeptSignature, StoredMessage},
        wire::Wire,
    },
    store::{Key, Record, Table, number},
};

impl StoredMessage {
    /// Whether its evidence is of this device.
    pub(super) fn is_signed_by(&self, by: &Certificate) -> bool {
        self.evidence
            .as_ref()
            .is_some_and(|kept| match kept.editor {
                Some(editor) => editor == by.device(),
                None => post_id(by.device(), kept.id) == self.id,
            })
    }

    /// Takes the evidence of an edit in place of what it had.
    pub(super) fn take_evidence(
        &mut self,
        public: &PublicState,
        mut edit: Option<Box<KeptEvidence>>,
    ) {
        if let Some((edit, earlier)) = edit.as_mut().zip(self.evidence.as_ref()) {
            let mut devices = public
                .leaves_of(self.account)
                .map(|it| it.certificate().device());
            let author = devices.find(|it| post_id(*it, earlier.id) == self.id);
            edit.post = earlier.post.or(author.map(|it| (it, earlier.id)));
        }
        self.evidence = edit;
    }
}

impl Device {
    /// `bytes` is what was signed, and `content` what it decodes to. `None` unless that is a post or an edit.
    pub(super) fn keep_evidence(
        &mut self,
        id: GroupId,
        (by, evidence): (&Certificate, wire::Evidence),
        (bytes, content): (&[u8], &wire::Content),
    ) -> Result<Option<Box<KeptEvidence>>, Error> {
        let parts = (
            hollow(content),
            MessageId::from_slice(&evidence.id),
            GroupId::from_slice(&evidence.group),
            evidence.signed,
        );
        let (Some(hollow), Ok(on_the_wire), Ok(group), Some(signed)) = parts else {
            return Ok(None);
        };
        let mut kept = KeptEvidence {
            id: on_the_wire,
            signed: None,
            editor: content.amended().map(|_| by.device()),
            post: None,
        };
        if *by != self.me.certificate {
            let key = epoch_key(id, group, evidence.epoch);
            if !self.tx.vault.contains(&key)? {
                self.tx.vault.put(key, Record::plain(evidence.state_hash));
            }
            // A sender can encode it in another way, or with fields that this release does not know.
            let is_hollow = content.encode_to_vec() == bytes;
            kept.signed = Some(KeptSignature {
                signature: signed.signature,
                epoch: evidence.epoch,
                leaf: evidence.leaf,
                generation: evidence.generation,
                counter: signed.counter,
                previous_epoch: signed.previous_epoch,
                content: if is_hollow {
                    hollow.encode_to_vec()
                } else {
                    bytes.to_vec()
                },
                is_hollow,
                group: Some(group).filter(|it| *it != id),
            });
        }
        Ok(Some(Box::new(kept)))
    }

    /// `by` is the device that [has signed](StoredMessage::is_signed_by) the message.
    pub(super) fn evidence(
        &self,
        id: GroupId,
        message: &StoredMessage,
        by: &Certificate,
    ) -> Result<Option<wire::Evidence>, Error> {
        let Some((kept, post)) = message.evidence.as_ref().zip(message.post()) else {
            return Ok(None);
        };
        let Some(it) = &kept.signed else {
            let public = self.conversations.current(id)?.public();
            return Ok((*by == self.me.certificate)
                .then(|| self.sign_again(public, message, (kept, post))));
        };
        let group = it.group.unwrap_or(id);
        let state_hash = self.tx.vault.get(&epoch_key(id, group, it.epoch))?;
        let content = if it.is_hollow {
            filled(&it.content, post)
        } else {
            Some(it.content.clone())
        };
        Ok(state_hash
            .zip(content)
            .map(|(state_hash, content)| wire::Evidence {
                sender: Some(by.as_wire().clone()),
                group: group.to_vec(),
                epoch: it.epoch,
                state_hash: state_hash.data,
                leaf: it.leaf,
                generation: it.generation,
                id: kept.id.to_vec(),
                signed: Some(wire::SignedContent {
                    counter: it.counter,
                    content,
                    signature: it.signature.clone(),
                    previous_epoch: it.previous_epoch,
                }),
            }))
    }

    /// It names a place that no leaf has, so no member can put it in the log.
    fn sign_again(
        &self,
        public: &PublicState,
        message: &StoredMessage,
        (kept, post): (&KeptEvidence, &wire::Post),
    ) -> wire::Evidence {
        let kind = match (kept.editor, post.clone()) {
            (None, post) => Kind::Post(post),
            (
                Some(_),
                wire::Post {
                    text,
                    custom,
                    attachment,
                    ..
                },
            ) => Kind::Edit(wire::Edit {
                post: message.id.to_vec(),
                text,
                custom,
                attachment,
            }),
        };
        let content = wire::Content::new(message.time, kind).encode_to_vec();
        let mut signed = wire::SignedContent {
            content,
            ..Default::default()
        };
        let place = wire::SealedMessage {
            sender: u32::MAX,
            id: kept.id.to_vec(),
            ..Default::default()
        };
        let (own, envelope) = (&self.me.certificate, envelope(public, &place));
        signed.signature =
            self.me
                .signer
                .sign(&signed_message(public.realm(), own, &envelope, &signed));
        Evidence::gather(public, own, &place, signed)
    }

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
        let signer = self
            .known_devices(part, message.account)?
            .into_iter()
            .find(|it| message.is_signed_by(it));
        let evidence = signer
            .map(|it| self.evidence(part, &message, &it))
            .transpose()?
            .flatten();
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
            let key = former_devices(id, gone.account()).join(gone.device().as_bytes());
            self.tx.vault.save(key, &Wire(gone.as_wire().clone()));
        }
    }

    /// Those of an account that are in any group, or have left this conversation.
    fn known_devices(&self, id: GroupId, account: AccountId) -> Result<Vec<Certificate>, Error> {
        let leaves = self
            .conversations
            .memberships()
            .flat_map(|it| it.public().leaves_of(account));
        let mut all = Vec::from_iter(leaves.map(|it| it.certificate().clone()));
        for (_, record) in self.tx.vault.scan(&former_devices(id, account))? {
            let Wire(wire) = record.parse()?;
            all.extend(Certificate::verify(&self.me.realm, &wire));
        }
        Ok(all)
    }
}

/// A post or an edit without what the stored post will have. A reader may shorten the lifetime.
fn hollow(content: &wire::Content) -> Option<wire::Content> {
    let kind = match content.kind.as_ref()? {
        Kind::Post(it) => Kind::Post(wire::Post {
            lifetime: it.lifetime,
            ..Default::default()
        }),
        Kind::Edit(it) => Kind::Edit(wire::Edit {
            text: String::new(),
            custom: it.custom.as_ref().map(|_| wire::Custom::default()),
            ..it.clone()
        }),
        _ => return None,
    };
    Some(wire::Content {
        kind: Some(kind),
        acceptance: content.acceptance.clone(),
        head: content.head.clone(),
        ..*content
    })
}

/// The reverse of [`hollow`].
fn filled(hollow: &[u8], post: &wire::Post) -> Option<Vec<u8>> {
    let mut content = wire::Content::decode(hollow).ok()?;
    match content.kind.as_mut()? {
        Kind::Post(it) => {
            *it = wire::Post {
                lifetime: it.lifetime,
                ..post.clone()
            }
        }
        Kind::Edit(it) => {
            (it.text, it.custom) = (post.text.clone(), it.custom.take().and(post.custom.clone()))
        }
        _ => return None,
    }
    Some(content.encode_to_vec())
}

fn epoch_key(id: GroupId, group: GroupId, epoch: u64) -> Key {
    Table::StateHashes.key(&[id.as_bytes(), group.as_bytes(), &number(epoch)])
}

fn former_devices(id: GroupId, account: AccountId) -> Key {
    Table::Certificates.key(&[id.as_bytes(), account.as_bytes()])
}

//! Sealing queued messages, as many in one call as can go together.

use prost::Message as _;
use sheaf_proto::{
    NoticeKind, limits,
    wire::{self, content::Kind, submit_request},
};

use crate::{
    Call, Effect, Error, GroupId, MessageId,
    clock::HOUR,
    conversations::acceptances,
    device::state::Device,
    membership::Membership,
    records::outbox::{Action, Intent},
    session::Task,
};

impl Device {
    /// The call for the message at `place`, and for those behind it that are ready too.
    pub(super) fn submit_messages(
        &mut self,
        membership: &Membership,
        place: u64,
        intent: Intent,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let (id, now) = (task.conversation, self.tx.now());
        if let Err(error) = self.check_content(membership, place, &intent.action) {
            return self.give_up(task, error).map(|()| None);
        }
        let mut annex = None;
        let first = match &intent.action {
            Action::Send {
                content, copy_of, ..
            } if upload_is_old(&intent.action, now) => {
                let action = Action::Send {
                    content: content.clone(),
                    uploaded: None,
                    copy_of: copy_of.clone(),
                };
                self.outbox
                    .edit(&mut self.tx, id, place, |it| it.action = action);
                self.tx.emit(Effect::AttachmentTask);
                return Ok(None);
            }
            Action::Send { content, .. } => wire::Content {
                acceptance: match membership.progress.acceptance_shown {
                    true => Vec::new(),
                    false => acceptances::sign(&self.me, membership.public()),
                },
                head: self.head_for(membership),
                ..self.with_attachment_restated(id, &content.0)?
            },
            Action::Resend(backlog) => {
                match self.pack_backlog(membership, place, backlog.clone())? {
                    None => return Ok(None),
                    Some(Err(error)) => return self.fetch_or_give_up(membership, error, task),
                    Some(Ok(resent)) => wire::Content::new(now, Kind::Resent(resent)),
                }
            }
            Action::Brief(brief) => {
                annex = self.pack_briefing(membership, brief)?;
                // An attempt may yet reach the log, under the key that the next message would get.
                if annex.is_none() && !self.attempted_here(membership).any(|it| it.0 == place) {
                    self.finish(id, place, membership.progress.seq);
                    return Ok(None);
                }
                let briefing = annex.as_ref().map(|it| it.briefing.clone());
                wire::Content::new(now, Kind::Briefing(briefing.unwrap_or_default()))
            }
            Action::AskAgain(missed) => wire::Content::new(now, Kind::Missed(missed.0.clone())),
            Action::AskProfile => wire::Content::new(now, Kind::Profile(Default::default())),
            _ => wire::Content::new(
                now,
                Kind::Profile(self.profile_of(membership)?.unwrap_or_default()),
            ),
        };

        let followers = self.followers(membership, place, now).into_iter();
        let followers = Vec::from_iter(
            followers.filter_map(|place| Some((place, self.outbox.get(id, place)?))),
        );
        let contents = followers
            .iter()
            .filter_map(|(_, it)| Some((it.id, it.action.content()?)));
        let contents = [(intent.id, &first)].into_iter().chain(contents);
        let mut sealed = membership
            .group
            .seal_all(&self.me, contents, &mut self.tx.env.rng)
            .into_iter();
        let Some(mut message) = sealed.next() else {
            return self
                .give_up(task, Error::damaged("a group's message keys"))
                .map(|()| None);
        };
        if let Some(annex) = annex {
            (message.annex, message.annex_leaves) = (annex.sealed, annex.leaves);
        }
        let more = followers
            .iter()
            .zip(sealed)
            .map(|((place, intent), message)| {
                task.intents.push((*place, intent.submission));
                wire::NextMessage {
                    id: intent.submission.to_vec(),
                    message: Some(message),
                }
            });
        let request = wire::SubmitRequest {
            id: intent.submission.to_vec(),
            group: membership.id().to_vec(),
            seen: Some(membership.cursor().to_wire()),
            kind: Some(submit_request::Kind::Message(message)),
            more: more.collect(),
        };
        let here = Some((membership.id(), membership.public().epoch()));
        for &(place, _) in &task.intents {
            if self
                .outbox
                .get(id, place)
                .is_some_and(|it| it.attempt != here)
            {
                self.outbox
                    .edit(&mut self.tx, id, place, |it| it.attempt = here);
            }
        }
        Ok(Some(Call::Submit(Box::new(request))))
    }

    /// See [`wire::Edit::attachment`].
    fn with_attachment_restated(
        &self,
        id: GroupId,
        content: &wire::Content,
    ) -> Result<wire::Content, Error> {
        let mut restated = content.clone();
        if let Some(Kind::Edit(edit)) = &mut restated.kind {
            edit.attachment = self.attachment_to_restate(id, content)?;
        }
        Ok(restated)
    }

    fn attachment_to_restate(
        &self,
        id: GroupId,
        content: &wire::Content,
    ) -> Result<Option<wire::Attachment>, Error> {
        let edited = content
            .amended()
            .filter(|_| matches!(content.kind, Some(Kind::Edit(_))));
        let post = edited.map(|it| self.look_up(id, it)).transpose()?.flatten();
        Ok(post.and_then(|it| it.attachment().cloned()))
    }

    /// The places of the messages that can go in one call with the one at `first`.
    fn followers(&self, membership: &Membership, first: u64, now: u64) -> Vec<u64> {
        let mut bytes = 0;
        let mut is_ready = |(place, intent): &(u64, &Intent)| {
            let (action, Some(content)) = (&intent.action, intent.action.content()) else {
                return false;
            };
            // This is more than padding and the longest signature add.
            bytes += content.encoded_len() * 9 / 8
                + membership
                    .public()
                    .realm()
                    .suite()
                    .signatures()
                    .signature_len()
                + 256;
            bytes <= limits::BATCH_BYTES
                && action.upload().is_none()
                && self.attachment_to_restate(membership.conversation(), content) == Ok(None)
                && self.update_to_commit(membership, action).is_none()
                && !upload_is_old(action, now)
                && self.update_before(membership, action, now).is_none()
                && self.check_content(membership, *place, action).is_ok()
        };
        // A second attempt has only the messages of the first, so that each gets the same key again.
        let repeats = self.attempted_here(membership).next().is_some();
        let fresh = self
            .outbox
            .iter(membership.conversation())
            .take_while(|_| !repeats);
        let queue = self
            .attempted_here(membership)
            .chain(fresh)
            .skip_while(|it| it.0 <= first);
        let most = if self.session.relay.pipelining {
            limits::BATCH_MESSAGES - 1
        } else {
            0
        };
        queue
            .take(most)
            .take_while(&mut is_ready)
            .map(|(place, _)| place)
            .collect()
    }

    pub(super) fn notice(
        &self,
        membership: &Membership,
        kind: NoticeKind,
        submission: MessageId,
    ) -> Option<Call> {
        let (public, signer) = (membership.public(), &*self.me.signer);
        let request = match membership.progress.stay_at_relay {
            // The relay's word counts only for saying what is true in any stay.
            Some((leaf, joined)) if kind == NoticeKind::Stranded => {
                let stay = wire::Stay { leaf, joined };
                kind.sign_for(public, (&self.me.certificate, stay), signer)
            }
            _ => kind.sign(public, membership.group.leaf()?, signer),
        };
        Some(Call::Submit(Box::new(wire::SubmitRequest {
            id: submission.to_vec(),
            group: membership.id().to_vec(),
            kind: Some(submit_request::Kind::Request(request)),
            ..Default::default()
        })))
    }
}

/// Whether a post's blob may have expired at the relay while the post was held up.
fn upload_is_old(action: &Action, now: u64) -> bool {
    matches!(action, Action::Send { uploaded: Some(at), .. } if now.abs_diff(*at) >= HOUR)
}

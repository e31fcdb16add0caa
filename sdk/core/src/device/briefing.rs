//! What an inviter tells the devices that it has added: the members' cards and, if the group shares
//! them, its recent posts.
//!
//! All that is in an *annex*, which the relay gives to those devices alone. Each part has its author's
//! signature, so an inviter can leave something out but make nothing up.

use prost::Message as _;
use sheaf_crypto::{Secret, aead, hash};
use sheaf_proto::{
    Certificate, Evidence, INVITE_LINKS, Leaf, PublicState, Verified, limits,
    wire::{self, content::Kind},
};

use super::{cards::profile_changed, state::Device};
use crate::{
    DeviceId, Error, EventKind, MessageId,
    api::message::check_post,
    history::{History, post_id},
    membership::Membership,
    outbox::Priority,
    records::{
        history::{KeptEvidence, StoredMessage},
        outbox::{Action, Brief},
    },
};

/// The posts that a joiner gets at most.
const SHARED_POSTS: usize = 100;
/// What is left of an annex once it is sealed.
const ROOM: usize = limits::ANNEX_BYTES - aead::OVERHEAD;
/// The most that a card takes beside its signature.
const CARD_BYTES: usize = 320;

pub(super) struct SealedAnnex {
    pub(super) briefing: wire::Briefing,
    pub(super) sealed: Vec<u8>,
    pub(super) leaves: Vec<u32>,
}

/// The inviter's side.
impl Device {
    /// For a commit of this device's.
    pub(super) fn brief_joiners(
        &mut self,
        membership: &Membership,
        before: &PublicState,
        commit: &Verified,
    ) -> Result<(), Error> {
        let added = || commit.changes().added.iter().map(Leaf::certificate);
        if added().next().is_none() {
            return Ok(());
        }
        self.brief(membership, added())?;
        let is_new =
            |it: &&Certificate| !before.is_member(it.account()) && !commit.core().carried_over;
        if self.shares_history(membership) {
            let history_before = Some(self.history.last_position() + 1);
            self.queue_brief(
                membership,
                added().filter(is_new),
                Vec::new(),
                history_before,
            );
        }
        Ok(())
    }

    /// Gives devices the members' cards.
    pub(super) fn brief<'a>(
        &mut self,
        membership: &Membership,
        devices: impl IntoIterator<Item = &'a Certificate>,
    ) -> Result<(), Error> {
        let devices = Vec::from_iter(devices);
        let shown = self.shown_cards(membership.conversation())?;
        let each = CARD_BYTES + self.me.realm.suite().signatures().signature_len();
        for cards in shown.chunks(ROOM / each) {
            let cards = cards.iter().map(|it| it.0).collect();
            self.queue_brief(membership, devices.iter().copied(), cards, None);
        }
        Ok(())
    }

    fn queue_brief<'a>(
        &mut self,
        membership: &Membership,
        devices: impl Iterator<Item = &'a Certificate>,
        cards: Vec<crate::AccountId>,
        history_before: Option<u64>,
    ) {
        let devices = Vec::from_iter(devices.map(|it| (it.account(), it.device())));
        if !devices.is_empty() && membership.is_member() {
            let brief = Brief {
                devices,
                cards,
                history_before,
            };
            self.enqueue(
                membership.conversation(),
                Priority::Urgent,
                Action::Brief(brief),
            );
        }
    }

    /// `None` if there is nothing to tell, nobody to tell it to, or no relay that takes it.
    pub(super) fn pack_briefing(
        &mut self,
        membership: &Membership,
        brief: &Brief,
    ) -> Result<Option<SealedAnnex>, Error> {
        let (public, mut annex) = (membership.public(), wire::Annex::default());
        let present = brief
            .devices
            .iter()
            .filter_map(|it| public.find_device(it.0, it.1));
        let mut leaves = Vec::from_iter(present.map(Leaf::index));
        leaves.sort_unstable();
        for (account, shown) in self.shown_cards(membership.conversation())? {
            if brief.cards.binary_search(&account).is_ok()
                && let Some(leaf) = public.find_device(account, shown.device)
            {
                annex.cards.push(wire::SignedCard {
                    leaf: leaf.index(),
                    ..shown.signed.0
                });
            }
        }
        if let Some(before) = brief
            .history_before
            .filter(|_| self.shares_history(membership))
        {
            annex.history = self.recent_posts(membership, self.history.lifted(before))?;
        }
        if leaves.is_empty()
            || annex.encoded_len() == 0
            || self.session.relay.features & INVITE_LINKS == 0
        {
            return Ok(None);
        }
        let key = Secret::random(&mut self.tx.env.rng);
        let sealed = aead::seal(&key, &[], &annex.encode_to_vec(), &mut self.tx.env.rng);
        let (key, digest) = (key.expose().to_vec(), digest(&sealed));
        let briefing = wire::Briefing { key, digest };
        Ok(Some(SealedAnnex {
            briefing,
            sealed,
            leaves,
        }))
    }

    /// Those that a joiner can check, and that do not disappear. Oldest first.
    fn recent_posts(
        &self,
        membership: &Membership,
        before: u64,
    ) -> Result<Vec<wire::SharedPost>, Error> {
        let (vault, public) = (&self.tx.vault, membership.public());
        let (mut posts, mut room) = (Vec::new(), ROOM);
        for position in
            History::positions_before(vault, membership.conversation(), before, SHARED_POSTS)?
        {
            let message = History::message_at(vault, position)?;
            let mut devices = public.leaves_of(message.account).map(Leaf::certificate);
            let lasts = message.trusted && message.expires.is_none();
            if let Some(by) = devices.find(|it| lasts && message.is_signed_by(it))
                && let Some(evidence) = self.evidence(membership.conversation(), &message, by)?
            {
                let (device, id) = message
                    .evidence
                    .and_then(|it| it.post)
                    .map(|it| (it.0.to_vec(), it.1.to_vec()))
                    .unwrap_or_default();
                let post = wire::SharedPost {
                    evidence: evidence.encode_to_vec(),
                    device,
                    id,
                };
                let Some(left) = room.checked_sub(post.encoded_len() + 4) else {
                    break;
                };
                room = left;
                posts.push(post);
            }
        }
        posts.reverse();
        Ok(posts)
    }

    fn shares_history(&self, membership: &Membership) -> bool {
        let known = self.conversations.get(membership.conversation());
        known.is_ok_and(|it| {
            it.settings
                .as_ref()
                .is_some_and(|it| it.extras.0.shares_history)
        })
    }
}

/// The joiner's side.
impl Device {
    /// Keeps positions free, so that the shared posts come before the join and all that follows it.
    pub(super) fn expect_history(&mut self, membership: &mut Membership) {
        let last = self.history.last_position();
        membership.progress.history_room = Some(last + 1);
        self.history
            .reserve_position(&mut self.tx.vault, last + SHARED_POSTS as u64);
    }

    /// An edit or a deletion can overtake the briefing that has its post as it was.
    pub(super) fn outdate_shared(
        &mut self,
        membership: &Membership,
        content: &wire::Content,
    ) -> Result<(), Error> {
        let (id, progress) = (membership.conversation(), &membership.progress);
        if progress.history_room.is_some()
            && let (Some(Kind::Edit(_) | Kind::Deletion(_)), Some(post)) =
                (&content.kind, content.amended())
        {
            History::note_outdated(&mut self.tx.vault, id, post)?;
        }
        Ok(())
    }

    pub(super) fn take_briefing(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        briefing: &wire::Briefing,
        sealed: &[u8],
    ) -> Result<(), Error> {
        let open = || {
            let key = Secret::from_slice(&briefing.key).ok()?;
            let opened = aead::open_vartime(&key, &[], sealed).ok()?;
            wire::Annex::decode(opened.expose()).ok()
        };
        let is_for_it = !sealed.is_empty() && digest(sealed) == briefing.digest;
        let wanted = is_for_it && !self.is_shut(membership.conversation())?;
        let Some(annex) = wanted.then(open).flatten() else {
            return Ok(());
        };
        let (public, mut changed) = (membership.public().clone(), Vec::new());
        for card in annex.cards.into_iter().take(public.tree().size() as usize) {
            if let Some(owner) = public.tree().leaf(card.leaf).map(Leaf::certificate)
                && self.take_card(membership, owner, card)?
            {
                changed.push(owner.name());
            }
        }
        match changed[..] {
            [] => {}
            [only] => self.record(membership, profile_changed(only)),
            _ => self.record(membership, profile_changed("")),
        }
        if !annex.history.is_empty()
            && membership.progress.inviter == Some(by.account())
            && let Some(first) = membership.progress.history_room.take()
        {
            self.take_shared(membership, self.history.lifted(first), &annex.history)?;
        }
        Ok(())
    }

    fn take_shared(
        &mut self,
        membership: &Membership,
        first: u64,
        posts: &[wire::SharedPost],
    ) -> Result<(), Error> {
        let (id, mut position) = (membership.conversation(), first);
        // An edit does not say whether its post was to disappear.
        let takes_edits = self.conversations.lifetime(id)? == 0;
        for post in posts.iter().take(SHARED_POSTS) {
            if let Some(message) = self
                .checked_post(membership, post)?
                .filter(|it| takes_edits || !it.edited)
                && History::is_unknown(&self.tx.vault, id, message.id)?
                && !self.refuse_erased(membership, &message)?
            {
                self.history.insert(
                    &mut self.tx,
                    id,
                    StoredMessage {
                        position,
                        ..message
                    },
                )?;
                position += 1;
            }
        }
        if position > first {
            let (erased, forgotten) = (Vec::new(), false);
            self.record(membership, EventKind::HistoryChanged { erased, forgotten });
        }
        Ok(())
    }
}

/// A post from an annex, and what shows who sent it.
struct SharedPost {
    message: StoredMessage,
    /// As in [`KeptEvidence::post`].
    origin: Option<(DeviceId, MessageId)>,
    wire: wire::Evidence,
    evidence: Evidence,
    content: wire::Content,
}

impl Device {
    /// The message with its evidence, so that this device can share it in turn.
    fn checked_post(
        &mut self,
        membership: &Membership,
        shared: &wire::SharedPost,
    ) -> Result<Option<StoredMessage>, Error> {
        let Some(it) = shared_post(membership, shared) else {
            return Ok(None);
        };
        let (by, signed) = (it.evidence.sender(), (it.evidence.content(), &it.content));
        let kept = self.keep_evidence(membership.conversation(), (by, it.wire), signed)?;
        let evidence = kept.map(|kept| {
            Box::new(KeptEvidence {
                post: it.origin,
                ..*kept
            })
        });
        Ok(Some(StoredMessage {
            evidence,
            ..it.message
        }))
    }
}

/// `None` unless a device that is in the group has signed it for this group. Of any other
/// device, nothing would show that its name is its own.
fn shared_post(membership: &Membership, shared: &wire::SharedPost) -> Option<SharedPost> {
    let (public, wire) = (
        membership.public(),
        wire::Evidence::decode(&shared.evidence[..]).ok()?,
    );
    let evidence = Evidence::verify(public.realm(), &wire).ok()?;
    let (by, content) = (
        evidence.sender(),
        wire::Content::decode(evidence.content()).ok()?,
    );
    let leaf = public.find_device(by.account(), by.device())?;
    let (id, post, origin) = match content.kind.clone()? {
        Kind::Post(post) => (post_id(by.device(), evidence.id()), post, None),
        Kind::Edit(edit) => {
            let origin = (
                DeviceId::from_slice(&shared.device).ok()?,
                MessageId::from_slice(&shared.id).ok()?,
            );
            let id = Some(post_id(origin.0, origin.1)).filter(|it| it.to_vec() == edit.post)?;
            public.find_device(by.account(), origin.0)?;
            let mut post = wire::Post {
                attachment: edit.attachment.clone(),
                ..Default::default()
            };
            edit.apply_to(&mut post);
            (id, post, Some(origin))
        }
        _ => return None,
    };
    let is_valid = leaf.certificate() == by
        && evidence.group() == membership.id()
        && post.lifetime == 0
        && check_post(&post).is_ok();
    let message = StoredMessage {
        edited: origin.is_some(),
        shared: true,
        trusted: !membership.is_blocked_by(by.account()),
        ..StoredMessage::new(id, by, content.time, post)
    };
    is_valid.then_some(SharedPost {
        message,
        origin,
        wire,
        evidence,
        content,
    })
}

fn digest(sealed: &[u8]) -> Vec<u8> {
    hash("annex", &[sealed]).to_vec()
}

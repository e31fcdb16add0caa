//! Showing this account's card in its conversations, and taking those of others.
//!
//! The card is a [choice](crate::choices), so the account's devices agree on it. Each shows it in every
//! accepted conversation in which none of them has yet. Later joiners get it in a [briefing](super::briefing).

use prost::Message as _;
use sheaf_proto::{
    Certificate, Request, Verified,
    wire::{self, choice},
};

use super::state::Device;
use crate::{
    AccountId, Card, Error, EventKind, GroupId, choices,
    conversations::is_own_group,
    membership::Membership,
    outbox::Priority,
    people,
    records::{outbox::Action, people::ShownCard, wire::Wire},
    store::{Key, Table},
};

/// Seconds by which another account's stamp counts as ahead of the clock at most.
const SKEW: u64 = 60;

/// This account's card.
impl Device {
    /// How this account wants to be shown.
    pub fn card(&self) -> Card {
        let own = self.me.certificate.account();
        Card {
            display_name: self
                .people
                .card(own)
                .map(|it| it.display_name.clone())
                .unwrap_or_default(),
            avatar: self.people.avatar(own),
        }
    }

    /// Fails if an account cannot have this display name.
    pub fn check_display_name(typed: &str) -> Result<(), Error> {
        people::display_name(typed).map(drop)
    }

    /// Changes what is given of this account's card.
    pub fn set_card(
        &mut self,
        display_name: Option<&str>,
        avatar: Option<Option<wire::Attachment>>,
    ) -> Result<(), Error> {
        let old = self.people.card(self.me.certificate.account());
        let old = wire::Card {
            stamp: 0,
            ..old.cloned().unwrap_or_default()
        };
        let mut card = old.clone();
        if let Some(typed) = display_name {
            card.display_name = people::display_name(typed)?;
        }
        card.avatar = avatar.unwrap_or(card.avatar);
        if card != old {
            let stamp = self.choose("", choice::Kind::Card(card.clone()))?;
            self.take_own_card(wire::Card { stamp, ..card });
        }
        Ok(())
    }

    /// For a card that another of the account's devices has made.
    pub(super) fn merge_own_card(&mut self, card: wire::Card) -> Result<(), Error> {
        let kind = Some(choice::Kind::Card(wire::Card {
            stamp: 0,
            ..card.clone()
        }));
        let choice = wire::Choice {
            stamp: card.stamp,
            name: String::new(),
            kind,
        };
        if choices::merge(&mut self.tx, &choice)? {
            self.take_own_card(card);
        }
        Ok(())
    }

    /// For a card that has won among the account's choices.
    fn take_own_card(&mut self, card: wire::Card) {
        let own = self.me.certificate.clone();
        let old = self
            .people
            .card(own.account())
            .and_then(|it| it.avatar.clone());
        if let Some(old) = old.filter(|it| Some(it) != card.avatar.as_ref()) {
            self.drop_image(None, &old);
        }
        self.people
            .set(&mut self.tx.vault, (own.account(), own.name()), card);
        self.session
            .agenda
            .wake(self.conversations.iter().map(|it| it.0));
        self.announce_account(Vec::new());
    }

    /// Whether a group has yet to be shown the card as it is now.
    pub(super) fn owes_card(&self, membership: &Membership) -> bool {
        let (id, own) = (membership.conversation(), self.me.certificate.account());
        self.people
            .card(own)
            .is_some_and(|it| it.stamp > membership.progress.card_shown)
            && !is_own_group(id)
            && self.conversations.get(id).is_ok_and(|it| it.is_accepted())
    }

    pub(super) fn queue_card(&mut self, mut membership: Membership) {
        let (id, own) = (membership.conversation(), &self.me.certificate);
        let card = self.people.card(own.account()).cloned().unwrap_or_default();
        membership.progress.card_shown = card.stamp;
        let card = card.encode_to_vec();
        let signature = self.me.signer.sign(&self.card_statement(own, &card));
        let signed = wire::SignedCard {
            card,
            signature,
            leaf: 0,
        };
        let action = Action::send(self.tx.now(), wire::content::Kind::Card(signed));
        self.outbox.drop_unsent(&mut self.tx, id, Action::is_card);
        self.enqueue(id, Priority::Urgent, action);
        self.save(membership);
    }
}

/// The members' cards.
impl Device {
    /// Returns whether the conversation's members have anything new to see.
    pub(super) fn take_card(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        signed: wire::SignedCard,
    ) -> Result<bool, Error> {
        let is_valid = |it: &wire::Card| {
            it.encoded_len() == signed.card.len()
                && people::is_well_formed(it)
                && choices::is_in_bounds(&self.tx, it.stamp)
                && by.signed(
                    &self.me.realm,
                    &self.card_statement(by, &signed.card),
                    &signed.signature,
                )
        };
        let Some(card) = wire::Card::decode(&signed.card[..]).ok().filter(is_valid) else {
            return Ok(false);
        };
        let (account, stamp) = (by.account(), card.stamp);
        let revokes =
            |it: &Request| matches!(it, Request::Revocation(it) if it.device() == by.device());
        if self.account.has_revoked(by.device()) || membership.requests.iter().any(revokes) {
            return Ok(false);
        }
        let key = card_key(membership.conversation(), account);
        let before = self.tx.vault.load::<ShownCard>(&key)?.map(|it| it.stamp);
        if before <= Some(stamp) {
            let (device, signed) = (by.device(), Wire(signed));
            self.tx.vault.save(
                key,
                &ShownCard {
                    device,
                    stamp,
                    signed,
                },
            );
        }
        let known = self.people.card(account).cloned();
        if account == self.me.certificate.account() {
            // A device that has been recovered learns its account's card in this way.
            membership.progress.card_shown = membership.progress.card_shown.max(stamp);
            self.merge_own_card(card)?;
        } else if known.as_ref().is_none_or(|it| choices::beats(&card, it)) {
            if let Some(old) = known
                .and_then(|it| it.avatar)
                .filter(|it| Some(it) != card.avatar.as_ref())
            {
                self.uncache_image(&old);
            }
            // A thief's card, with a stamp far ahead, must not outlast its owner's next.
            let stamp = stamp.min(self.tx.now().saturating_add(SKEW));
            self.people.set(
                &mut self.tx.vault,
                (account, by.name()),
                wire::Card { stamp, ..card },
            );
        }
        Ok(before < Some(stamp))
    }

    /// The cards that members have shown in a conversation, by account.
    pub(super) fn shown_cards(&self, id: GroupId) -> Result<Vec<(AccountId, ShownCard)>, Error> {
        let rows = self.tx.vault.scan(&Table::Cards.key(&[id.as_bytes()]))?;
        let parse = |(key, record): (Vec<u8>, crate::Record)| {
            let account = AccountId::from_slice(&key).map_err(|_| Error::damaged("an id"))?;
            Ok((account, record.parse()?))
        };
        rows.into_iter().map(parse).collect()
    }

    /// A joiner can check a card only against a leaf. So one whose signer has gone is dropped, and
    /// the account's other devices show it again.
    pub(super) fn drop_orphaned_cards(
        &mut self,
        membership: &mut Membership,
        commit: &Verified,
    ) -> Result<(), Error> {
        for gone in commit.changes().removed.iter().map(|it| it.certificate()) {
            let key = card_key(membership.conversation(), gone.account());
            let shown = self.tx.vault.load::<ShownCard>(&key)?;
            if shown.is_some_and(|it| it.device == gone.device()) {
                self.tx.vault.delete(key);
            }
            if gone.account() == self.me.certificate.account() {
                membership.progress.card_shown = 0;
            }
        }
        Ok(())
    }

    /// What to call an account.
    pub(super) fn label(&self, account: AccountId, name: &str) -> String {
        self.people.label(&self.conversations, account, name)
    }

    fn card_statement(&self, by: &Certificate, card: &[u8]) -> Vec<u8> {
        self.me
            .realm
            .encode("card")
            .array(by.hash())
            .bytes(card)
            .finish()
    }
}

pub(super) fn profile_changed(name: &str) -> EventKind {
    EventKind::ProfileChanged {
        name: name.to_owned(),
    }
}

fn card_key(id: GroupId, account: AccountId) -> Key {
    Table::Cards.key(&[id.as_bytes(), account.as_bytes()])
}

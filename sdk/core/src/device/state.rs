//! The parts of a device, and its transactions.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    AccountId, Effect, Environment, Error, EventKind, GroupId, Protection,
    account::Account,
    contacts::{Contacts, Verdict},
    conversations::{Conversations, is_own_group},
    group::Identity,
    history::History,
    key_log::KeyLog,
    membership::Membership,
    outbox::{Outbox, Priority},
    people::People,
    records::{
        conversation::Conversation,
        event::{StoredEvent, What},
        outbox::Action,
    },
    recovery::Deferred,
    session::Session,
    store::{Backing, Vault},
    transaction::Transaction,
};

/// One device of one account.
///
/// After an error of the store, or any error that has moved [`Self::revision`] on, what is in memory
/// may be ahead of what is stored. Drop the device then, and load it again.
pub struct Device {
    pub(super) tx: Transaction,
    pub(super) me: Arc<Identity>,
    pub(super) account: Account,
    pub(super) contacts: Contacts,
    /// The accounts whose trust has changed, and whose leaves are yet to be checked again.
    pub(super) unscreened: BTreeSet<(AccountId, Verdict)>,
    pub(super) people: People,
    pub(super) key_log: KeyLog,
    pub(super) conversations: Conversations,
    pub(super) history: History,
    pub(super) outbox: Outbox,
    pub(super) session: Session,
    pub(super) deferred: Deferred,
    /// The last place in the outbox whose upload a flush waits for. Those are the uploads that an
    /// earlier run has left, and that nobody else waits for.
    pub(super) inherited: u64,
}

impl Device {
    /// Fails with [`Error::NotRegistered`] if the store has no identity.
    pub fn load(vault: Vault, env: Environment) -> Result<Self, Error> {
        Self::resume(Transaction::begin(vault, env)?)
    }

    pub(crate) fn resume(tx: Transaction) -> Result<Self, Error> {
        let account = Account::load(&tx)?.ok_or(Error::NotRegistered)?;
        let me = account.me.clone();
        let outbox = Outbox::load(&tx.vault, me.certificate.device())?;
        let mut this = Self {
            contacts: Contacts::new(me.clone()),
            unscreened: BTreeSet::new(),
            people: People::load(&tx.vault)?,
            key_log: KeyLog::load(&tx.vault, me.clone())?,
            conversations: Conversations::load(&tx.vault, &me.realm)?,
            history: History::load(&tx.vault, me.certificate.account(), me.certificate.name())?,
            inherited: outbox.end(),
            session: Session::disconnected(),
            deferred: Deferred::default(),
            tx,
            me,
            account,
            outbox,
        };
        this.replay_undecoded().map(|()| this)
    }

    /// Where its state is, for loading it again.
    pub fn backing(&self) -> &Backing {
        self.tx.vault.backing()
    }

    /// A number that rises with every change.
    pub fn revision(&self) -> u64 {
        self.tx.vault.revision()
    }

    /// The effects since this was last called. Pass them on only after [`Self::commit`].
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.tx.effects)
    }

    /// Writes all changes since the last commit at once: cursors, groups, messages and outbox together.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.rescreen()?;
        self.tx.commit()
    }

    /// Makes the secrets and the texts that earlier commits have given up unrecoverable. Then it
    /// stores the search indexes that have become due.
    pub fn erase(&mut self) -> Result<(), Error> {
        self.tx.vault.erase(&mut self.tx.env.rng)?;
        self.history.store_indexes(&mut self.tx)
    }

    /// What the home is locked with.
    pub fn protected_by(&self) -> crate::ProtectedBy {
        self.tx.vault.protected_by()
    }

    /// Locks the home with something else, or with nothing.
    pub fn relock(&mut self, protection: Option<&Protection>) -> Result<(), Error> {
        self.tx.vault.relock(protection, &mut self.tx.env.rng)
    }

    /// Gives the store its first key, which ends a migration.
    pub(crate) fn seal_store(mut self) -> Result<(), Error> {
        self.history.store_indexes(&mut self.tx)?;
        self.tx.vault.rekey(&mut self.tx.env.rng)
    }

    /// A copy of the group that a conversation is sent to.
    #[cfg(feature = "testing")]
    pub fn group(&self, id: GroupId) -> Result<crate::group::Group, Error> {
        Ok(self.conversations.current(self.lead(id)?)?.group.clone())
    }

    /// How many intents wait in a conversation, with those that the user did not ask for.
    #[cfg(feature = "testing")]
    pub fn outbox_len(&self, id: GroupId) -> Result<usize, Error> {
        Ok(self.outbox.iter(self.lead(id)?).count())
    }

    /// Every secret that the device holds.
    #[cfg(feature = "testing")]
    pub fn secrets(&self) -> Result<Vec<sheaf_crypto::Secret>, Error> {
        let roots = self.tx.vault.get(&crate::store::Table::RootKeys.key(&[]))?;
        let others = self.tx.vault.secret_rows()?.into_iter().map(|it| it.1);
        Ok(others.chain(roots).flat_map(|it| it.secrets).collect())
    }

    pub(super) fn save(&mut self, membership: Membership) {
        self.conversations.save(&mut self.tx.vault, membership);
    }

    pub(super) fn edit_membership(&mut self, group: GroupId, edit: impl FnOnce(&mut Membership)) {
        if let Some(mut membership) = self.conversations.membership(group).cloned() {
            edit(&mut membership);
            self.save(membership);
        }
    }

    pub(super) fn edit_conversation(&mut self, id: GroupId, edit: impl FnOnce(&mut Conversation)) {
        self.conversations.edit(&mut self.tx.vault, id, edit);
    }

    pub(super) fn enqueue(&mut self, id: GroupId, priority: Priority, action: Action) {
        self.outbox.push(&mut self.tx, id, priority, action);
    }

    /// Adds an event at the membership's cursor and the present time.
    pub(super) fn record(&mut self, membership: &Membership, kind: EventKind) {
        self.record_at(
            membership.conversation(),
            membership.progress.seq,
            self.tx.now(),
            kind.into(),
        );
    }

    pub(super) fn record_at(&mut self, conversation: GroupId, seq: u64, time: u64, what: What) {
        if !is_own_group(conversation)
            && !self
                .conversations
                .get(conversation)
                .is_ok_and(|it| it.is_closed())
        {
            self.history.push_event(
                &mut self.tx.vault,
                &StoredEvent {
                    conversation,
                    seq,
                    time,
                    what,
                },
            );
        }
    }
}

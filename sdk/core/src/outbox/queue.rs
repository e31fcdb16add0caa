//! Each conversation's queue of intents. An intent's *place* gives its turn, in all queues alike.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message as _;

use crate::{
    Completion, DeviceId, Effect, Error, GroupId, MessageId, check_limit,
    history::post_id,
    records::{
        handover::take,
        outbox::{Action, Intent},
    },
    store::{Key, Table, Vault, number, split_number},
    transaction::Transaction,
};

/// Requests that may wait in one conversation, and the bytes of their content.
const QUEUED_REQUESTS: usize = 10_000;
const QUEUED_BYTES: usize = 64 << 20;

/// It is added to an intent's number to give its place.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Priority {
    /// For what must come before the user's requests, such as bringing members into a successor.
    Urgent = 0,
    Ordinary = 1 << 62,
}

pub(crate) struct Outbox {
    device: DeviceId,
    /// Only those that are not empty.
    queues: BTreeMap<GroupId, Queue>,
    /// The number of the last intent.
    last: u64,
    /// The conversations whose queues have changed since [`Self::take_changed`].
    changed: BTreeSet<GroupId>,
}

/// Everything but `intents` is derived from them, so that a long queue is as quick as a short one.
#[derive(Default)]
struct Queue {
    intents: BTreeMap<u64, Intent>,
    /// The places of posts, by the id that apps see.
    posts: BTreeMap<MessageId, u64>,
    /// The places of the intents that are no [`Action::Send`], or an update, which may become a commit.
    others: BTreeSet<u64>,
    /// The places of the messages that have been submitted.
    attempted: BTreeSet<u64>,
    bytes: usize,
    quiet: usize,
}

impl Outbox {
    pub(crate) fn load(vault: &Vault, device: DeviceId) -> Result<Self, Error> {
        let last = vault.load_or_default(&Table::LastIntent.key(&[]))?;
        let mut this = Self {
            device,
            queues: BTreeMap::new(),
            last,
            changed: BTreeSet::new(),
        };
        for (key, record) in vault.scan(&Table::Outbox.key(&[]))? {
            let key = &mut key.as_slice();
            let id = take(key).ok_or_else(|| Error::damaged("the outbox"))?;
            this.insert(id, split_number(key)?.0, record.parse()?);
        }
        Ok(this)
    }

    /// No intent so far has a later place.
    pub(crate) fn end(&self) -> u64 {
        Priority::Ordinary as u64 + self.last
    }

    pub(crate) fn is_empty(&self, id: GroupId) -> bool {
        !self.queues.contains_key(&id)
    }

    /// How many of a conversation's intents its user has asked for.
    pub(crate) fn requested(&self, id: GroupId) -> usize {
        self.queues
            .get(&id)
            .map_or(0, |it| it.intents.len() - it.quiet)
    }

    pub(crate) fn get(&self, id: GroupId, place: u64) -> Option<&Intent> {
        self.queues.get(&id)?.intents.get(&place)
    }

    /// A conversation's intents with their places, in order.
    pub(crate) fn iter(&self, id: GroupId) -> impl DoubleEndedIterator<Item = (u64, &Intent)> {
        let intents = self.queues.get(&id).into_iter().flat_map(|it| &it.intents);
        intents.map(|(place, intent)| (*place, intent))
    }

    /// As [`Self::iter`], without those that are always a message with a user's content.
    pub(crate) fn others(&self, id: GroupId) -> impl Iterator<Item = (u64, &Intent)> {
        self.at(id, |queue| &queue.others)
    }

    /// As [`Self::iter`], for the messages that have been submitted.
    pub(crate) fn attempted(&self, id: GroupId) -> impl Iterator<Item = (u64, &Intent)> {
        self.at(id, |queue| &queue.attempted)
    }

    /// The place of the first of [`Self::others`] that is `wanted`.
    pub(crate) fn find(&self, id: GroupId, wanted: impl Fn(&Action) -> bool) -> Option<u64> {
        self.others(id)
            .find(|(_, it)| wanted(&it.action))
            .map(|(place, _)| place)
    }

    /// The queued post that apps know by this id, with its place.
    pub(crate) fn post(&self, id: GroupId, message: MessageId) -> Option<(u64, &Intent)> {
        let place = *self.queues.get(&id)?.posts.get(&message)?;
        Some((place, self.get(id, place)?))
    }

    /// The conversations that have any intent.
    pub(crate) fn conversations(&self) -> impl Iterator<Item = GroupId> {
        self.queues.keys().copied()
    }

    pub(crate) fn take_changed(&mut self) -> BTreeSet<GroupId> {
        std::mem::take(&mut self.changed)
    }

    pub(crate) fn check_room(&self, id: GroupId, action: &Action) -> Result<(), Error> {
        let (count, bytes) = self
            .queues
            .get(&id)
            .map_or((0, 0), |it| (it.intents.len(), it.bytes));
        check_limit(count + 1, QUEUED_REQUESTS, "queued requests")?;
        check_limit(bytes + content_bytes(action), QUEUED_BYTES, "queued bytes")
    }

    pub(crate) fn push(
        &mut self,
        tx: &mut Transaction,
        id: GroupId,
        priority: Priority,
        action: Action,
    ) {
        let intent = tx.random_id();
        self.push_as(tx, id, (priority, intent), action);
    }

    /// As [`Self::push`], with the id that the intent is to have.
    pub(crate) fn push_as(
        &mut self,
        tx: &mut Transaction,
        id: GroupId,
        (priority, intent): (Priority, MessageId),
        action: Action,
    ) {
        self.last += 1;
        tx.vault.save(Table::LastIntent.key(&[]), &self.last);
        if !action.is_quiet() {
            tx.emit(Effect::Stored(id, intent));
        }
        let intent = Intent {
            id: intent,
            submission: tx.random_id(),
            action,
            attempt: None,
            edited: false,
        };
        self.put(tx, id, priority as u64 + self.last, intent);
    }

    pub(crate) fn put(&mut self, tx: &mut Transaction, id: GroupId, place: u64, intent: Intent) {
        tx.vault.save(key(id, place), &intent);
        self.insert(id, place, intent);
    }

    pub(crate) fn edit(
        &mut self,
        tx: &mut Transaction,
        id: GroupId,
        place: u64,
        edit: impl FnOnce(&mut Intent),
    ) {
        if let Some(mut intent) = self.remove(id, place) {
            edit(&mut intent);
            self.put(tx, id, place, intent);
        }
    }

    pub(crate) fn take(&mut self, tx: &mut Transaction, id: GroupId, place: u64) -> Option<Intent> {
        self.remove(id, place)
            .inspect(|_| tx.vault.delete(key(id, place)))
    }

    /// Takes out all of [`Self::others`] that are `unwanted`, and tells nobody.
    pub(crate) fn discard(
        &mut self,
        tx: &mut Transaction,
        id: GroupId,
        unwanted: impl Fn(&Action) -> bool,
    ) {
        while let Some(place) = self.find(id, &unwanted) {
            self.take(tx, id, place);
        }
    }

    /// Drops the messages that are `needless`, and gives those who wait for them `outcome`. One that
    /// has been submitted stays: were it to reach the log late, it would spend the next message's key.
    pub(crate) fn withdraw(
        &mut self,
        tx: &mut Transaction,
        id: GroupId,
        needless: impl Fn(&Intent) -> bool,
        outcome: &Result<Completion, Error>,
    ) {
        let unsent = self
            .iter(id)
            .filter(|(_, it)| it.is_unsent() && needless(it));
        for (place, intent) in Vec::from_iter(unsent.map(|(place, it)| (place, it.id))) {
            self.take(tx, id, place);
            tx.emit(Effect::Finished(intent, outcome.clone()));
        }
    }

    /// As [`Self::withdraw`], for messages that nobody waits for.
    pub(crate) fn drop_unsent(
        &mut self,
        tx: &mut Transaction,
        id: GroupId,
        needless: impl Fn(&Action) -> bool,
    ) {
        let done = Ok(Completion {
            seq: 0,
            skipped: Vec::new(),
        });
        self.withdraw(tx, id, |it| needless(&it.action), &done);
    }

    /// Has every queued attachment uploaded again. A new connection may be to a relay that was
    /// restored and has lost them. Nothing is stored, since every connection begins with this.
    pub(crate) fn doubt_uploads(&mut self, tx: &mut Transaction) {
        for intent in self
            .queues
            .values_mut()
            .flat_map(|it| it.intents.values_mut())
        {
            if let Action::Send { uploaded, .. } = &mut intent.action
                && uploaded.take().is_some()
            {
                tx.emit(Effect::AttachmentTask);
            }
        }
    }

    fn at(
        &self,
        id: GroupId,
        index: fn(&Queue) -> &BTreeSet<u64>,
    ) -> impl Iterator<Item = (u64, &Intent)> {
        let queue = self.queues.get(&id).into_iter();
        queue.flat_map(move |queue| {
            index(queue)
                .iter()
                .map(|place| (*place, &queue.intents[place]))
        })
    }

    fn insert(&mut self, id: GroupId, place: u64, intent: Intent) {
        self.remove(id, place);
        let (queue, action) = (self.queues.entry(id).or_default(), &intent.action);
        queue.posts.extend(
            action
                .post()
                .map(|_| (post_id(self.device, intent.id), place)),
        );
        let is_other = action.content().is_none() || action.is_update();
        queue.others.extend(is_other.then_some(place));
        queue.attempted.extend(intent.attempt.map(|_| place));
        queue.bytes += content_bytes(action);
        queue.quiet += usize::from(action.is_quiet());
        queue.intents.insert(place, intent);
    }

    fn remove(&mut self, id: GroupId, place: u64) -> Option<Intent> {
        self.changed.insert(id);
        let queue = self.queues.get_mut(&id)?;
        let intent = queue.intents.remove(&place)?;
        queue.posts.remove(&post_id(self.device, intent.id));
        queue.others.remove(&place);
        queue.attempted.remove(&place);
        queue.bytes -= content_bytes(&intent.action);
        queue.quiet -= usize::from(intent.action.is_quiet());
        if queue.intents.is_empty() {
            self.queues.remove(&id);
        }
        Some(intent)
    }
}

fn content_bytes(action: &Action) -> usize {
    action.content().map_or(0, |it| it.encoded_len())
}

fn key(id: GroupId, place: u64) -> Key {
    Table::Outbox.key(&[id.as_bytes(), &number(place)])
}

#[cfg(test)]
mod tests {
    use sheaf_proto::wire::content::Kind;

    use super::*;
    use crate::Draft;

    #[test]
    fn a_queue_is_the_same_after_a_restart_and_keeps_what_has_been_submitted() {
        let tx = &mut Transaction::in_memory(Default::default());
        let (device, id) = (DeviceId::from([1; 32]), GroupId::from([2; 16]));
        let mut outbox = Outbox::load(&tx.vault, device).unwrap();
        for number in 1..=3 {
            let post = Action::send(0, Kind::Post(Draft::text("hello").post));
            outbox.push_as(tx, id, (Priority::Ordinary, [number; 16].into()), post);
        }
        outbox.push(tx, id, Priority::Urgent, Action::AskProfile);
        let second = post_id(device, [2; 16].into());
        let place = outbox.post(id, second).unwrap().0;
        outbox.edit(tx, id, place, |it| it.attempt = Some((id, 0)));
        outbox.drop_unsent(tx, id, |it| it.post().is_some());
        tx.commit().unwrap();

        for outbox in [outbox, Outbox::load(&tx.vault, device).unwrap()] {
            assert_eq!(Vec::from_iter(outbox.iter(id).map(|it| it.0)), [4, place]);
            assert_eq!(Vec::from_iter(outbox.attempted(id).map(|it| it.0)), [place]);
            assert_eq!(
                (outbox.requested(id), outbox.find(id, |_| true)),
                (1, Some(4))
            );
            assert!(
                outbox.post(id, second).is_some()
                    && outbox.post(id, post_id(device, [1; 16].into())).is_none()
            );
        }
    }
}

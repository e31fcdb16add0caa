//! The log of keys in memory: every head, with its whole tree. Trees share all that a head has not
//! changed.

use sheaf_proto::{
    Realm,
    directory::{Head, Listings},
};

use super::{SignedHead, StorageError, Stored};

#[derive(Default)]
pub(crate) struct Chain {
    /// From the first.
    pub(crate) heads: Vec<(Head, Listings)>,
    /// When the last head was signed, or was found to be as good as a new one.
    pub(crate) compared_at: u64,
    /// Whether the store has no further head, unless another relay has written one.
    pub(crate) is_loaded: bool,
}

impl Chain {
    /// The tree of the last head.
    pub(crate) fn listings(&self) -> Listings {
        (self.heads.last().map(|it| it.1.clone())).unwrap_or_default()
    }

    pub(crate) fn era(&self) -> u64 {
        self.heads.last().map_or(0, |it| it.0.era())
    }

    pub(crate) fn has(&self, head: &Head) -> bool {
        let at = usize::try_from(head.number())
            .ok()
            .and_then(|it| it.checked_sub(1));
        (at.and_then(|at| self.heads.get(at))).is_some_and(|it| it.0.hash() == head.hash())
    }

    /// Takes a stored head, unless it is known.
    pub(crate) fn push(&mut self, realm: &Realm, stored: SignedHead) -> Stored<()> {
        let head = Head::unverified(realm, stored.head);
        if head.number() <= self.heads.len() as u64 {
            return Ok(());
        }
        let damaged = || StorageError::damaged("the log of keys does not match its heads");
        let mut places = std::collections::BTreeSet::new();
        if !(stored.changes.iter()).all(|it| it.place.len() == 32 && places.insert(&it.place)) {
            return Err(damaged());
        }
        let listings = self.listings().with(realm, stored.changes);
        let follows = self
            .heads
            .last()
            .map_or(head.number() == 1, |it| head.follows(&it.0));
        if !follows || head.as_wire().root != listings.root() {
            return Err(damaged());
        }
        self.heads.push((head, listings));
        self.compared_at = stored.time;
        Ok(())
    }
}

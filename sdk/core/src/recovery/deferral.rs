//! Putting a successor's welcome off until the groups before it have been read to their end.
//!
//! The relay delivers groups in no order. The predecessor's log may yet show that a member of the
//! successor was removed, or that its founder has become an admin or is no longer one.

use std::collections::BTreeMap;

use sheaf_proto::Lineage;

use crate::GroupId;

/// How often a welcome waits for that of an earlier successor, which may never come.
const ROUNDS: u32 = 4;

/// The welcomes that have been put off, by group. The next connection delivers them again.
#[derive(Default)]
pub(crate) struct Deferred {
    welcomes: BTreeMap<GroupId, Welcome>,
    /// Those that are ready once the device has caught up.
    catching_up: Vec<GroupId>,
}

struct Welcome {
    origin: GroupId,
    /// Whether the device has caught up since the welcome was last put off.
    ready: bool,
    /// How often it has been ready.
    rounds: u32,
}

impl Deferred {
    /// Whether the welcome to the successor `id` must wait. `unsettled` says whether what the device
    /// knows of that line may still change.
    pub(crate) fn defers(&mut self, id: GroupId, lineage: &Lineage, unsettled: bool) -> bool {
        let behind = lineage.predecessor != id && self.welcomes.contains_key(&lineage.predecessor);
        let known = self.welcomes.remove(&id);
        let waits = match &known {
            Some(welcome) => !welcome.ready || behind && welcome.rounds < ROUNDS,
            None => unsettled || behind,
        };
        if waits {
            let rounds = known.map_or(0, |it| it.rounds);
            self.welcomes.insert(
                id,
                Welcome {
                    origin: lineage.origin,
                    ready: false,
                    rounds,
                },
            );
        } else {
            // This group's own log is still to come, and later successors wait for that.
            let line = self
                .welcomes
                .values_mut()
                .filter(|it| it.origin == lineage.origin);
            line.filter(|it| it.rounds < ROUNDS)
                .for_each(|later| later.ready = false);
        }
        waits
    }

    /// Whether the device must catch up for a welcome. If so, ask again only once it has.
    pub(crate) fn needs_catching_up(&mut self) -> bool {
        for id in std::mem::take(&mut self.catching_up) {
            if let Some(welcome) = self.welcomes.get_mut(&id) {
                (welcome.ready, welcome.rounds) = (true, welcome.rounds + 1);
            }
        }
        let waiting = self.welcomes.iter().filter(|(_, it)| !it.ready);
        self.catching_up = waiting.map(|(id, _)| *id).collect();
        !self.catching_up.is_empty()
    }

    /// The connection was lost before the device had caught up.
    pub(crate) fn interrupt(&mut self) {
        self.catching_up.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn successors_are_joined_in_the_order_of_their_line_with_a_catching_up_before_each() {
        let [origin, first, second] = [0, 1, 2].map(|it| GroupId::from([it; 16]));
        let of = |predecessor| Lineage {
            origin,
            generation: 1,
            predecessor,
            epoch: 0,
        };
        let (mut deferred, mut joined) = (Deferred::default(), Vec::new());
        for connection in 0..3 {
            for (id, lineage) in [(second, of(first)), (first, of(origin))] {
                if joined.iter().all(|(_, it)| *it != id) && !deferred.defers(id, &lineage, true) {
                    joined.push((connection, id));
                }
            }
            while deferred.needs_catching_up() {}
        }
        assert_eq!(joined, [(1, first), (2, second)]);
    }
}

//! Putting a successor's welcome off until the groups before it have been read to their end.
//!
//! The relay delivers groups in no order. The predecessor's log may yet show that a member of the
//! successor was removed, or that its founder has become an admin or is no longer one.

use std::collections::BTreeMap;

use sheaf_proto::PublicState;

use super::origin;
use crate::{
    GroupId,
    device::{Device, Next},
};

/// How often a welcome waits for that of an earlier successor, which may never come.
const ROUNDS: u32 = 4;

/// The welcomes that have been put off, by group. The next connection delivers them again.
#[derive(Default)]
pub(in crate::device) struct Deferred(BTreeMap<GroupId, Welcome>);

struct Welcome {
    origin: GroupId,
    /// Whether the device has caught up since the welcome was last put off.
    ready: bool,
    /// How often it has been ready.
    rounds: u32,
}

impl Device {
    /// Whether the welcome to `state` must wait. `placed` says whether its conversation is known.
    pub(in crate::device) fn defer_welcome(&mut self, state: &PublicState, placed: bool) -> bool {
        let Some(lineage) = state.lineage() else {
            return false;
        };
        let (id, deferred) = (state.group(), &mut self.deferred.0);
        let behind = lineage.predecessor != id && deferred.contains_key(&lineage.predecessor);
        let waits = match deferred.get(&id) {
            Some(welcome) => !welcome.ready || behind && welcome.rounds < ROUNDS,
            None => {
                let mut line = (self.seats.values())
                    .filter(|it| it.id() != id && origin(it.state()) == lineage.origin);
                !placed || behind || line.any(|seat| seat.is_followed())
            }
        };
        if waits {
            let welcome = Welcome {
                origin: lineage.origin,
                ready: false,
                rounds: deferred.get(&id).map_or(0, |it| it.rounds),
            };
            deferred.insert(id, welcome);
            self.session.ignore(id, 0);
            return true;
        }
        deferred.remove(&id);
        // This group's own log is still to come, and later successors wait for that.
        let line = deferred.values_mut();
        for later in line.filter(|it| it.origin == lineage.origin && it.rounds < ROUNDS) {
            later.ready = false;
        }
        false
    }

    /// Has the client catch up once for the welcomes that wait for that.
    pub(in crate::device) fn read_predecessors(&mut self) -> Option<Next> {
        for id in std::mem::take(&mut self.session.draining) {
            if let Some(welcome) = self.deferred.0.get_mut(&id) {
                (welcome.ready, welcome.rounds) = (true, welcome.rounds + 1);
            }
        }
        let waiting = self.deferred.0.iter().filter(|(_, it)| !it.ready);
        self.session.draining = waiting.map(|(id, _)| *id).collect();
        (!self.session.draining.is_empty()).then_some(Next::CatchUp)
    }
}

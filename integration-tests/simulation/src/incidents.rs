//! When each machine was in trouble. A failed call must point to an incident in its own span.

use std::{ops::Range, sync::Arc};

use crate::world::{Moment, World};

/// Stands for every machine.
pub(crate) const ALL: &str = "all";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trouble {
    /// A call or a stream of the machine is lost, late or unanswered.
    Network,
    /// Its writes fail.
    Disk,
    /// Its process is not running.
    Off,
    /// Its clock leaps.
    Leap,
}

struct Incident {
    who: String,
    trouble: Trouble,
    span: Range<Moment>,
}

#[derive(Default)]
pub(crate) struct Incidents(Vec<Incident>);

/// An incident that lasts until this is dropped.
pub(crate) struct Ongoing(Arc<World>, usize);

impl World {
    pub(crate) fn incident(self: &Arc<Self>, who: &str, trouble: Trouble) -> Ongoing {
        let incidents = &mut self.incidents.lock().0;
        incidents.push(Incident {
            who: who.to_owned(),
            trouble,
            span: self.moment()..Moment::MAX,
        });
        Ongoing(self.clone(), incidents.len() - 1)
    }

    /// Whether `who` had this trouble at some moment of `span`.
    pub(crate) fn had(&self, who: &str, trouble: Trouble, span: &Range<Moment>) -> bool {
        self.incidents.lock().0.iter().any(|it| {
            (it.who == who || it.who == ALL) && it.trouble == trouble && overlap(&it.span, span)
        })
    }

    /// Whether a late request still travels, or a device still waits for an answer that never comes.
    pub(crate) fn network_is_troubled(&self) -> bool {
        let open = |it: &Incident| it.trouble == Trouble::Network && it.span.end == Moment::MAX;
        self.incidents.lock().0.iter().any(open)
    }
}

impl Drop for Ongoing {
    fn drop(&mut self) {
        self.0.incidents.lock().0[self.1].span.end = self.0.moment();
    }
}

pub(crate) fn overlap(a: &Range<Moment>, b: &Range<Moment>) -> bool {
    a.start < b.end && b.start < a.end
}

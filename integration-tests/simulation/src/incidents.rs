//! When each machine was in trouble. A failed call must point to an incident in its own span.

use std::ops::Range;

use crate::setting::Moment;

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

impl Incidents {
    /// Gives the new incident's number.
    pub(crate) fn begin(&mut self, who: &str, trouble: Trouble, now: Moment) -> usize {
        self.0.push(Incident {
            who: who.to_owned(),
            trouble,
            span: now..Moment::MAX,
        });
        self.0.len() - 1
    }

    pub(crate) fn end(&mut self, number: usize, now: Moment) {
        self.0[number].span.end = now;
    }

    /// Whether `who` had this trouble at some moment of `span`.
    pub(crate) fn had(&self, who: &str, trouble: Trouble, span: &Range<Moment>) -> bool {
        self.0.iter().any(|it| {
            (it.who == who || it.who == ALL) && it.trouble == trouble && overlap(&it.span, span)
        })
    }

    /// Whether a late request still travels, or a device still waits for an answer that never comes.
    pub(crate) fn network_is_troubled(&self) -> bool {
        let open = |it: &Incident| it.trouble == Trouble::Network && it.span.end == Moment::MAX;
        self.0.iter().any(open)
    }
}

pub(crate) fn overlap(a: &Range<Moment>, b: &Range<Moment>) -> bool {
    a.start < b.end && b.start < a.end
}

//! Counting the messages that a device could not read, so that each is reported once.

use crate::{Gap, GapCause, records::membership::Missed};

impl Missed {
    pub(crate) fn is_in_gap(&self) -> bool {
        self.gap.is_some()
    }

    /// The entries after `seq` cannot be read.
    pub(crate) fn begin_gap(&mut self, seq: u64) {
        self.gap = Some((seq.saturating_add(1), 0));
    }

    /// Counts a message if it is in a gap, and returns whether it is.
    pub(crate) fn count_message(&mut self) -> bool {
        self.gap
            .as_mut()
            .map(|(_, messages)| *messages += 1)
            .is_some()
    }

    /// Ends the gap at `seq`, and gives it unless no message was in it.
    pub(crate) fn end_gap(&mut self, seq: u64) -> Option<Gap> {
        let (first, messages) = self.gap.take().filter(|it| it.1 > 0)?;
        Some(self.report(first, seq, messages, GapCause::Closed))
    }

    /// The relay has deleted the messages after `from`, up to and including `to`.
    pub(crate) fn expired(&mut self, from: u64, to: u64) -> Gap {
        self.report(from + 1, to, to - from, GapCause::Expired)
    }

    /// A sender's counter has skipped so many messages. Gives how many of those are news.
    pub(crate) fn skipped(&mut self, messages: u64) -> u64 {
        let known = messages.min(self.reported);
        self.reported -= known;
        messages - known
    }

    fn report(&mut self, first: u64, last: u64, messages: u64, cause: GapCause) -> Gap {
        self.reported = self.reported.saturating_add(messages);
        Gap {
            first,
            last,
            messages,
            cause,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_was_reported_in_a_gap_is_not_reported_again_as_skipped() {
        let mut missed = Missed::default();
        assert!(!missed.count_message());
        missed.begin_gap(4);
        assert!(missed.count_message() && missed.count_message());
        let gap = missed.end_gap(7).unwrap();
        assert_eq!((gap.first, gap.last, gap.messages), (5, 7, 2));
        assert_eq!([missed.skipped(1), missed.skipped(3)], [0, 2]);
        missed.begin_gap(9);
        assert_eq!(missed.end_gap(10), None);
    }
}

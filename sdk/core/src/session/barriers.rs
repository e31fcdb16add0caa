//! Catching up. The relay echoes a *barrier* once it has delivered all that it had when it got it.

/// The first request of a connection carries the barrier 1.
pub(crate) struct Barriers {
    wanted: u64,
    sent: u64,
    echoed: u64,
}

impl Barriers {
    pub(super) fn new() -> Self {
        Self {
            wanted: 1,
            sent: 1,
            echoed: 0,
        }
    }

    /// Gives a barrier that will be sent after this moment. All who ask before that share it.
    pub(crate) fn ask(&mut self) -> u64 {
        self.wanted = self.sent + 1;
        self.wanted
    }

    pub(crate) fn take_unsent(&mut self) -> Option<u64> {
        (std::mem::replace(&mut self.sent, self.wanted) < self.wanted).then_some(self.wanted)
    }

    pub(crate) fn take_echo(&mut self, barrier: u64) {
        if (self.echoed..=self.sent).contains(&barrier) {
            self.echoed = barrier;
        }
    }

    pub(crate) fn has_passed(&self, barrier: u64) -> bool {
        self.echoed >= barrier
    }

    pub(crate) fn expects_echo(&self) -> bool {
        self.echoed < self.wanted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_echo_of_a_barrier_that_was_sent_after_asking_counts() {
        let mut barriers = Barriers::new();
        let [first, shared] = [barriers.ask(), barriers.ask()];
        barriers.take_echo(first);
        assert!(!barriers.has_passed(1));
        assert_eq!(
            [barriers.take_unsent(), barriers.take_unsent()],
            [Some(shared), None]
        );
        let later = barriers.ask();
        barriers.take_echo(first);
        assert!(
            barriers.has_passed(first) && !barriers.has_passed(later) && barriers.expects_echo()
        );
    }
}

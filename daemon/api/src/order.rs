//! Starts the calls of one queue in the order in which their caller made them.
//!
//! Calls that are in flight together reach their handlers in any order. So the caller numbers them,
//! and names in each the last earlier one that it is still waiting for. If it sends 7, then 8 after
//! 7, and 8 gets here first, then 8 waits until 7 has passed the turn on.
//!
//! A call never overtakes the one that it names. If that one does not come, the call is refused and
//! the caller makes it again, naming whatever is unanswered then. So nothing here has to be stored,
//! and forgetting a queue can only cost time.

use std::{
    collections::HashMap,
    str::FromStr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sheaf_sdk::runtime::timeout;
use tokio::sync::watch;

use crate::{error::Error, input};

/// The name of the gRPC metadata that gives a call its place, as `QUEUE NUMBER AFTER`.
pub const ORDER_METADATA: &str = "sheaf-order";

/// How long a call waits for its predecessor.
const PATIENCE: Duration = Duration::from_secs(1);
/// When there are this many queues, those without a call under way are forgotten.
const QUEUES: usize = 4_096;
const NAME_BYTES: usize = 64;

/// The highest number in a queue that has passed the turn on.
type Queue = Arc<watch::Sender<u64>>;

#[derive(Default)]
pub(crate) struct Order(Mutex<HashMap<String, Queue>>);

/// A call's place in a queue.
pub(crate) struct Position {
    queue: String,
    number: u64,
    /// The number of its predecessor, or 0 if it has none.
    after: u64,
}

/// The right to start a call. If it is dropped without being passed on, the successor keeps waiting.
pub(crate) struct Turn {
    position: Position,
    queue: Queue,
}

impl Order {
    pub(crate) async fn turn(&self, position: Position) -> Result<Turn, Error> {
        let queue = self.queue(&position.queue);
        let mut passed = queue.subscribe();
        let waited = timeout(PATIENCE, passed.wait_for(|it| *it >= position.after)).await;
        waited.map(drop).map_err(|_| Error::OutOfOrder)?;
        Ok(Turn { position, queue })
    }

    /// Forgets which calls have started. This is for when the SDK's client is replaced: calls that
    /// the old one refuses will be made again, and must still come before their successors.
    pub(crate) fn reset(&self) {
        for (_, queue) in self.queues().drain() {
            // Those that wait here are refused by `confirm` at once, and not only after their second.
            queue.send_replace(u64::MAX);
        }
    }

    /// Fails if there has been a [reset](Self::reset) since the turn was asked for.
    pub(crate) fn confirm(&self, turn: &Turn) -> Result<(), Error> {
        match self.queues().get(&turn.position.queue) {
            Some(queue) if Arc::ptr_eq(queue, &turn.queue) => Ok(()),
            _ => Err(Error::OutOfOrder),
        }
    }

    fn queue(&self, name: &str) -> Queue {
        let mut queues = self.queues();
        if queues.len() >= QUEUES && !queues.contains_key(name) {
            queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        queues.entry(name.to_owned()).or_default().clone()
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<String, Queue>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    pub(crate) fn pass(&self) {
        let number = self.position.number;
        self.queue
            .send_modify(|passed| *passed = number.max(*passed));
    }
}

impl FromStr for Position {
    type Err = sheaf_sdk::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (queue, numbers) = text.split_once(' ')?;
            let (number, after) = numbers.split_once(' ')?;
            let (number, after) = (number.parse().ok()?, after.parse().ok()?);
            ((1..=NAME_BYTES).contains(&queue.len()) && after < number).then(|| Self {
                queue: queue.into(),
                number,
                after,
            })
        };
        parse().ok_or_else(|| {
            input::invalid(format_args!(
                "{ORDER_METADATA} must be a name of 1 to {NAME_BYTES} bytes, a number and a lower \
                 number, with one space between them"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    fn turn(order: &Order, text: &str) -> impl Future<Output = Result<Turn, Error>> {
        order.turn(text.parse().unwrap())
    }

    #[tokio::test]
    async fn a_call_waits_until_its_predecessor_passes_the_turn() {
        let order = Order::default();
        let mut second = pin!(turn(&order, "a 5 2"));
        turn(&order, "b 9 0").await.unwrap().pass();
        drop(turn(&order, "a 2 0").await.unwrap());
        assert!(second.as_mut().now_or_never().is_none());

        turn(&order, "a 2 0").await.unwrap().pass();
        second.await.unwrap().pass();
        // A repeated call does not take the queue back.
        turn(&order, "a 2 0").await.unwrap().pass();
        assert!(turn(&order, "a 6 5").await.is_ok());
    }

    #[tokio::test]
    async fn what_started_before_a_reset_does_not_count() {
        let order = Order::default();
        turn(&order, "a 1 0").await.unwrap().pass();
        let second = turn(&order, "a 2 1").await.unwrap();
        assert!(order.confirm(&second).is_ok());
        order.reset();
        second.pass();
        assert!(turn(&order, "a 3 2").now_or_never().is_none());
        assert!(matches!(order.confirm(&second), Err(Error::OutOfOrder)));
    }

    #[tokio::test]
    async fn a_reset_ends_the_wait_for_a_predecessor() {
        let order = Order::default();
        let mut waiting = pin!(turn(&order, "a 2 1"));
        assert!(waiting.as_mut().now_or_never().is_none());
        order.reset();
        let void = waiting.now_or_never().unwrap().unwrap();
        assert!(matches!(order.confirm(&void), Err(Error::OutOfOrder)));
    }

    #[tokio::test]
    async fn only_idle_queues_are_forgotten() {
        let order = Order::default();
        let busy = turn(&order, "busy 1 0").await.unwrap();
        for name in 0..2 * QUEUES {
            turn(&order, &format!("{name} 1 0")).await.unwrap().pass();
            assert!(order.queues().len() <= QUEUES);
        }
        assert!(order.confirm(&busy).is_ok());
    }

    #[test]
    fn a_malformed_position_is_refused() {
        let long = format!("{} 1 0", "a".repeat(NAME_BYTES + 1));
        for text in [
            "", "a 1", " 1 0", "a 1 1", "a 0 0", "a -1 0", "a 2 1 0", &long,
        ] {
            assert!(text.parse::<Position>().is_err(), "{text:?}");
        }
    }
}

//! When a connection is pinged: seldom, unless somebody needs to know that its peer is still there.
//!
//! hyper has no call that sends a ping. It pings when a sleep of its timer ends, so this is that timer.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use hyper::rt::{self, Timer};
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep_until};

/// Devices probe far more often, which is what keeps the way through a NAT open.
pub(crate) const INTERVAL: Duration = Duration::from_secs(600);
pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);
/// All who ask within this time share one ping.
const SOON: Duration = Duration::from_secs(15);

/// The timer of one connection.
#[derive(Clone, Default)]
pub(crate) struct Keepalive(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// When the wait for the next ping is to end at the latest.
    hurried: Option<Instant>,
    sleeper: Option<Waker>,
}

impl Keepalive {
    /// Has the connection closed within 55 seconds, unless the peer is heard from.
    pub(crate) fn hurry(&self) {
        let mut state = self.0.lock();
        if state.hurried.is_none() {
            state.hurried = Some(Instant::now() + SOON);
            state.sleeper.iter().for_each(Waker::wake_by_ref);
        }
    }
}

impl Timer for Keepalive {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        self.sleep_until(self.now() + duration)
    }

    /// A short sleep waits for the answer to a ping, or for a ping that is about to be due anyway. A
    /// long one stays hurried, since hyper starts one anew if it has read anything during the last.
    fn sleep_until(&self, deadline: std::time::Instant) -> Pin<Box<dyn rt::Sleep>> {
        let is_long = deadline > self.now() + TIMEOUT;
        if !is_long {
            self.0.lock().hurried = None;
        }
        Box::pin(Wait {
            sleep: Box::pin(sleep_until(deadline.into())),
            keepalive: is_long.then(|| self.clone()),
        })
    }

    fn now(&self) -> std::time::Instant {
        Instant::now().into()
    }
}

struct Wait {
    sleep: Pin<Box<Sleep>>,
    /// Present if it can be hurried.
    keepalive: Option<Keepalive>,
}

impl rt::Sleep for Wait {}

impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<()> {
        let hurried = self.keepalive.as_ref().and_then(|it| {
            let mut state = it.0.lock();
            state.sleeper = Some(task.waker().clone());
            state.hurried
        });
        if let Some(sooner) = hurried.filter(|it| *it < self.sleep.deadline()) {
            self.sleep.as_mut().reset(sooner);
        }
        self.sleep.as_mut().poll(task)
    }
}

/// Each peer's latest connection. A peer that makes another has most likely lost the last.
pub(crate) struct Latest<K>(Mutex<HashMap<K, Keepalive>>);

/// Keeps a connection in [`Latest`] until it is dropped.
pub(crate) struct Listed<K: Copy + Eq + Hash> {
    all: Arc<Latest<K>>,
    peer: K,
    keepalive: Keepalive,
}

impl<K: Copy + Eq + Hash> Latest<K> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Hurries the connection that this one follows.
    pub(crate) fn replace(self: &Arc<Self>, peer: K, keepalive: &Keepalive) -> Listed<K> {
        let last = self.0.lock().insert(peer, keepalive.clone());
        last.iter().for_each(Keepalive::hurry);
        Listed {
            all: self.clone(),
            peer,
            keepalive: keepalive.clone(),
        }
    }
}

impl<K: Copy + Eq + Hash> Drop for Listed<K> {
    fn drop(&mut self) {
        if let Entry::Occupied(latest) = self.all.0.lock().entry(self.peer)
            && Arc::ptr_eq(&latest.get().0, &self.keepalive.0)
        {
            latest.remove();
        }
    }
}

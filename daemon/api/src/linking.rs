//! The one link that a daemon has under way, and its user's answer to the code.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    time::Duration,
};

use sheaf_proto::text::digit_groups;
use sheaf_sdk::{Error, Pairing, runtime::timeout};
use tokio::sync::{self, OwnedMutexGuard, watch};

/// How long a code waits for its answer.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(crate) struct Links {
    latest: Mutex<Weak<Attempt>>,
    turn: Arc<sync::Mutex<()>>,
}

/// The sole right to run a link or to register the home. Only one of those may be under way.
pub(crate) struct Turn {
    attempt: Arc<Attempt>,
    _held: OwnedMutexGuard<()>,
}

#[derive(Default)]
struct Attempt {
    code: OnceLock<String>,
    verdict: watch::Sender<Verdict>,
}

/// A verdict gives way only to one that is listed after it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    #[default]
    Open,
    Confirmed,
    Replaced,
    Denied,
}

impl Links {
    /// Gives up the link that is under way, and waits until it has let go of everything.
    pub(crate) async fn take_turn(&self) -> Turn {
        let attempt = Arc::<Attempt>::default();
        let earlier = mem::replace(&mut *self.latest(), Arc::downgrade(&attempt));
        if let Some(earlier) = earlier.upgrade() {
            earlier.decide(Verdict::Replaced);
        }
        Turn {
            attempt,
            _held: self.turn.clone().lock_owned().await,
        }
    }

    /// Takes the turn only if nobody has it.
    pub(crate) fn free_turn(&self) -> Option<Turn> {
        Some(Turn {
            attempt: Arc::default(),
            _held: self.turn.clone().try_lock_owned().ok()?,
        })
    }

    pub(crate) fn answer(&self, typed: &str, matches: bool) -> Result<(), Error> {
        let attempt = self.latest().upgrade();
        let waiting = attempt.as_ref().and_then(|it| Some((it, it.code.get()?)));
        let (attempt, code) = waiting.ok_or_else(|| link("no code is waiting for an answer"))?;
        if digit_groups(typed).concat() != digit_groups(code).concat() {
            return Err(link("that is not the code of the link that is under way"));
        }
        attempt.decide(if matches {
            Verdict::Confirmed
        } else {
            Verdict::Denied
        });
        Ok(())
    }

    fn latest(&self) -> MutexGuard<'_, Weak<Attempt>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    /// Shows the code, and carries on once the user has confirmed it.
    pub(crate) async fn confirm<T: Send + 'static>(
        &self,
        mut pairing: Pairing<T>,
        show: impl FnOnce(String),
    ) -> Result<T, Error> {
        show(
            self.attempt
                .code
                .get_or_init(|| pairing.code().to_owned())
                .clone(),
        );
        let answer = timeout(PATIENCE, self.attempt.reaches(Verdict::Confirmed));
        let answer = tokio::select! {
            biased;
            answer = answer => answer,
            error = pairing.broken_off() => return Err(error),
        };
        match answer {
            Ok(Verdict::Confirmed) => pairing.confirm().await,
            Ok(_) => Err(self.given_up().await),
            Err(_) => Err(link("the code was not confirmed within 10 minutes")),
        }
    }

    /// Ends when the user denies the code or starts something else.
    pub(crate) async fn given_up(&self) -> Error {
        link(match self.attempt.reaches(Verdict::Replaced).await {
            Verdict::Denied => "the codes differ, so nothing was linked",
            _ => "this link was given up for a later call",
        })
    }
}

impl Attempt {
    fn decide(&self, verdict: Verdict) {
        self.verdict.send_modify(|it| *it = verdict.max(*it));
    }

    async fn reaches(&self, least: Verdict) -> Verdict {
        // The sender lives as long as `self`.
        let _ = self.verdict.subscribe().wait_for(|it| *it >= least).await;
        *self.verdict.borrow()
    }
}

fn link(problem: &str) -> Error {
    Error::Link(problem.into())
}

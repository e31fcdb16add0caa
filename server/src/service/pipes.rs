//! Pipes: a stream each way between a device and whoever it has given the pipe's id.
//!
//! Nothing is read from one end until the other has room for it, so HTTP/2 holds a fast sender back.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::pending};
use sheaf_proto::{Certificate, DeviceId, Hash, Refusal};
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, over_limit},
        pipe_end::{End, Frames, Requests, broken},
        pipes::{JOINING, JOINING_EACH, Listing, gone},
    },
    support::throttle::Exceeded,
};

const JOIN_TIMEOUT: Duration = Duration::from_mins(10);
const IDLE_TIMEOUT: Duration = Duration::from_mins(10);

impl Core {
    pub(crate) fn open_pipe(
        self: &Arc<Self>,
        caller: &Certificate,
        requests: Requests,
    ) -> Outcome<Frames<Vec<u8>>> {
        let too_many = |exceeded| match exceeded {
            Exceeded::Each => over_limit(
                self.limits.pipes_per_account,
                "pipes per account",
                "pipes_per_account",
            ),
            Exceeded::Total => over_limit(self.limits.pipes, "pipes in all", "pipes"),
        };
        let share = self
            .pipes
            .opened
            .take(caller.account(), 1)
            .map_err(too_many)?;
        let (core, device) = (self.clone(), caller.device());
        let (mut opener, responses) = End::new(requests);
        self.tasks.background(async move {
            let Err(refusal) = core.run_pipe(device, &mut opener).await;
            drop(share);
            opener.sink.end(Err(refusal));
        });
        Ok(responses)
    }

    pub(crate) fn join_pipe(
        self: &Arc<Self>,
        address: Option<IpAddr>,
        requests: Requests,
    ) -> Outcome<Frames<Vec<u8>>> {
        let share = self.pipes.joining.take(address, 1).map_err(|_| {
            let message = format!(
                "at most {JOINING_EACH} calls from an address, and {JOINING} in all, \
                 can be about to join a pipe"
            );
            Refusal::busy(message, Duration::from_secs(1))
        })?;
        let (core, (mut joiner, responses)) = (self.clone(), End::new(requests));
        self.tasks.background(async move {
            let key = joiner.source.id().await.map(|id| core.pipe_key(&id));
            drop(share);
            let key = match key {
                Ok(key) => key,
                Err(refusal) => return joiner.sink.end(Err(refusal)),
            };
            match core.pipes.take_vacancy(&key) {
                // If the opener has just gone, dropping this end says so.
                Ok(vacancy) => drop(vacancy.send(joiner)),
                Err(refusal) => core.join_elsewhere(key, joiner, refusal).await,
            }
        });
        Ok(responses)
    }

    /// Gives `refusal` to the joiner unless another relay has the pipe.
    async fn join_elsewhere(&self, key: Hash, mut joiner: End, refusal: Refusal) {
        let opener = match &self.peers {
            Some(peers) => peers.join_pipe(key).await,
            None => Ok(None),
        };
        match opener {
            Ok(Some(mut opener)) => {
                let refusal = connect(&mut opener, joiner).await;
                opener.sink.end(Err(refusal));
            }
            Ok(None) => joiner.sink.end(Err(refusal)),
            Err(_) => joiner.sink.end(Err(broken())),
        }
    }

    /// Runs a pipe to its end. It gives the refusal for the opener, should its responses still be
    /// open.
    async fn run_pipe(&self, device: DeviceId, opener: &mut End) -> Result<Infallible, Refusal> {
        let key = self.pipe_key(&opener.source.id().await?);
        let ((vacancy, joined), recheck) = (oneshot::channel(), Arc::new(Notify::new()));
        let listing = Listing {
            opener: device,
            recheck: recheck.clone(),
            vacancy: Some(vacancy),
        };
        let _listed = self.pipes.list(key, listing)?;
        let run = async {
            let joined_elsewhere = match &self.peers {
                Some(peers) => peers.list_pipe(key).await?,
                None => pending().boxed(),
            };
            opener.sink.send(Vec::new()).await;
            let joiner = tokio::select! {
                biased;
                joiner = joined => joiner.map_err(|_| broken())?,
                joiner = joined_elsewhere => joiner?,
                () = opener.source.hung_up() => return Err(broken()),
                () = sleep(JOIN_TIMEOUT) => return Err(timed_out("joined", JOIN_TIMEOUT)),
            };
            Err(connect(opener, joiner).await)
        };
        tokio::select! {
            biased;
            refusal = self.until_revoked(device, &recheck) => Err(refusal),
            outcome = run => outcome,
        }
    }

    /// Returns when the opener is shut out. It also checks at once, since that may have happened
    /// before the pipe was listed.
    async fn until_revoked(&self, device: DeviceId, recheck: &Notify) -> Refusal {
        loop {
            match self.registered(device).await {
                Ok(_) => recheck.notified().await,
                Err(Failure::Refused(refusal)) => return refusal,
                Err(_) => return broken(),
            }
        }
    }

    fn pipe_key(&self, id: &[u8; 32]) -> Hash {
        self.realm.encode("relay-pipe").array(id).hash()
    }
}

/// Runs both directions to their ends, and gives the opener's refusal. A caller whose responses are
/// still open then gets the cause if it is at fault, and otherwise that the pipe is gone.
async fn connect(opener: &mut End, mut joiner: End) -> Refusal {
    let moved = Notify::new();
    let out = async {
        let outcome = opener.source.forward(&mut joiner.sink, &moved).await;
        outcome.map_err(|fault| (fault, broken()))
    };
    let back = async {
        let outcome = joiner.source.forward(&mut opener.sink, &moved).await;
        outcome.map_err(|fault| (broken(), fault))
    };
    let idle = async {
        while timeout(IDLE_TIMEOUT, moved.notified()).await.is_ok() {}
        timed_out("used", IDLE_TIMEOUT)
    };
    let (for_opener, for_joiner) = tokio::select! {
        biased;
        outcome = futures_util::future::try_join(out, back) => outcome.err().unwrap_or_else(|| (broken(), broken())),
        refusal = idle => (refusal.clone(), refusal),
    };
    joiner.sink.end(Err(for_joiner));
    for_opener
}

fn timed_out(done: &str, limit: Duration) -> Refusal {
    gone(format!(
        "nobody has {done} the pipe for {} minutes",
        limit.as_secs() / 60
    ))
}

//! One connection: handing the device what the relay delivers, and making the calls that it plans.

use std::time::Duration;

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, maybe_done},
    stream::FuturesUnordered,
};
use prost::Message;
use sheaf_core::{Call, Error, Lane, Plan, Reply};
use sheaf_proto::wire;
use tokio::sync::mpsc;

use super::{backoff::Backoff, shared::Shared};
use crate::{
    Connection,
    net::{
        grpc::Responses,
        rpc::{Failure, Rpc},
    },
    runtime::{Instant, sleep_until},
};

/// Deliveries that are stored in one transaction, and their bytes.
const BATCH: usize = 2_048;
const BATCH_BYTES: usize = 4 << 20;
/// How long a connection that adds nothing to a log must last to end the backoff.
const PROVEN_AFTER: Duration = Duration::from_secs(1);
/// How long the relay may owe an answer before apps are no longer told that the client is online.
const DOUBTED_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Session<'a> {
    shared: &'a Shared,
    rpc: Rpc,
    barriers: mpsc::UnboundedSender<wire::FollowRequest>,
    deliveries: Responses<wire::FollowResponse>,
    plans: mpsc::UnboundedReceiver<Result<Plan, Error>>,
    calls: FuturesUnordered<BoxFuture<'static, (Lane, Result<Reply, Error>)>>,
    /// The lanes whose call is a `Submit`, which a working relay answers at once.
    submitting: Vec<Lane>,
    /// The deliveries that are being stored. No more are read meanwhile.
    storing: FuturesUnordered<BoxFuture<'static, Result<(), Error>>>,
    expects_delivery: bool,
    /// For as long as a delivery is expected, this finds out whether the connection is dead.
    watching: FuturesUnordered<BoxFuture<'static, Failure>>,
    opened: Instant,
    /// When the relay was last heard from, or last owed nothing.
    heard: Instant,
    doubted: bool,
    /// When the device wants to plan again.
    wake: Option<Instant>,
}

impl<'a> Session<'a> {
    pub(super) async fn open(shared: &'a Shared) -> Result<Self, Error> {
        let opening = shared.worker.alone(|state| {
            state
                .device()
                .and_then(|it| Ok((it.follow_request(), it.token()?, it.key_history())))
        });
        let (first, old_token, history) = opening.await?;
        let (rpc, (barriers, deliveries)) = shared
            .dialer
            .follow((&shared.me, history.as_ref()), old_token.clone(), first)
            .await?;
        let (token, relay, (sender, plans)) = (
            rpc.token_bytes()
                .filter(|it| Some(it) != old_token.as_ref()),
            rpc.relay,
            mpsc::unbounded_channel(),
        );
        let connected = shared.worker.alone(move |state| {
            if let Some(token) = token {
                // If this fails, the next connection only has to log in again.
                let _ = state.alone(|device| {
                    device.keep_token(token);
                    device.commit()
                });
            }
            state.device()?.connect(relay);
            state.session = Some(sender);
            Ok(())
        });
        connected.await?;
        shared.links.publish(Ok(rpc.clone()));
        Ok(Self {
            shared,
            rpc,
            barriers,
            deliveries,
            plans,
            calls: FuturesUnordered::new(),
            submitting: Vec::new(),
            storing: FuturesUnordered::new(),
            expects_delivery: true,
            watching: FuturesUnordered::new(),
            opened: Instant::now(),
            heard: Instant::now(),
            doubted: false,
            wake: None,
        })
    }

    /// Runs until the connection fails, or the device wants a new one.
    pub(super) async fn serve(mut self, backoff: &mut Backoff) -> Result<(), Error> {
        loop {
            let (alarm, wake) = (self.alarm(), self.wake);
            tokio::select! {
                biased;
                plan = self.plans.recv() => {
                    let plan = plan.ok_or(Error::Closed)??;
                    if plan.reconnect {
                        return Ok(());
                    }
                    // A relay that drops each connection as soon as it is idle meets the backoff too.
                    let is_idle = !plan.expects_delivery && plan.calls.is_empty() && self.calls.is_empty();
                    if plan.progressed || is_idle && self.opened.elapsed() >= PROVEN_AFTER {
                        backoff.failures = 0;
                    }
                    self.carry_out(plan);
                }
                Some((lane, reply)) = self.calls.next() => {
                    let reply = reply?;
                    self.submitting.retain(|it| *it != lane);
                    self.hear();
                    // A job that fails reaches the session in place of a plan.
                    drop(self.shared.write(move |device| device.take_reply(lane, reply)));
                }
                Some(stored) = self.storing.next() => stored.map(|()| self.hear())?,
                delivery = self.deliveries.message(), if self.storing.is_empty() => self.store(delivery)?,
                Some(failure) = self.watching.next() => return Err(failure.into()),
                // With a connection, any transaction plans the calls that it needs.
                () = self.shared.wanted.notified() => {}
                () = sleep_until(wake.unwrap_or(self.opened)), if wake.is_some() => {
                    self.wake = None;
                    drop(self.shared.write(|_| Ok(())));
                }
                () = sleep_until(alarm.unwrap_or(self.opened)), if alarm.is_some() => self.note_silence()?,
            }
        }
    }

    fn carry_out(&mut self, plan: Plan) {
        if !self.is_owed() {
            self.heard = Instant::now();
        }
        self.expects_delivery = plan.expects_delivery;
        if !plan.expects_delivery {
            self.watching.clear();
        } else if self.watching.is_empty() {
            let rpc = self.rpc.clone();
            self.watching.push(async move { rpc.dead().await }.boxed());
        }
        self.wake = Some(Instant::now() + Duration::from_secs(plan.wake_in));
        if let Some(barrier) = plan.barrier {
            // If the stream has ended, reading it gives the reason.
            let _ = self.barriers.send(wire::FollowRequest {
                cursors: Vec::new(),
                barrier,
            });
        }
        for (lane, call) in plan.calls {
            self.submitting
                .extend(matches!(call, Call::Submit(_)).then_some(lane));
            // The device has recorded the attempt, so it is made even if the session ends in this turn.
            let mut call = Box::pin(maybe_done(make(self.rpc.clone(), call)));
            call.as_mut().now_or_never();
            self.calls.push(Box::pin(async move {
                call.as_mut().await;
                let reply = call.as_mut().take_output();
                (lane, reply.unwrap_or(Err(Error::Closed)))
            }));
        }
    }

    /// Has a delivery stored, with those that have already arrived behind it.
    fn store(
        &mut self,
        first: Result<Option<wire::FollowResponse>, tonic::Status>,
    ) -> Result<(), Error> {
        let (mut batch, mut bytes, mut next, mut end) = (Vec::new(), 0, Some(first), Ok(()));
        while let Some(delivery) = next.take() {
            match delivery {
                Ok(Some(delivery)) => {
                    bytes += delivery.encoded_len();
                    batch.push(delivery);
                    if batch.len() < BATCH && bytes < BATCH_BYTES {
                        next = self.deliveries.message().now_or_never();
                    }
                }
                Ok(None) => end = Err(Error::Offline("it closed the stream".into())),
                Err(status) => end = Err(Failure::from(status).into()),
            }
        }
        if !batch.is_empty() {
            let ended = end.is_err();
            let stored = self.shared.write(move |device| {
                device.deliver(batch)?;
                if ended {
                    // Otherwise it would plan calls that nobody makes.
                    device.disconnect();
                }
                Ok(())
            });
            self.storing.push(stored.boxed());
        }
        end
    }

    fn is_owed(&self) -> bool {
        self.expects_delivery || !self.submitting.is_empty()
    }

    /// When the relay's silence next has a consequence. A call has its own timeout.
    fn alarm(&self) -> Option<Instant> {
        let doubt = (self.is_owed()
            && !self.doubted
            && *self.shared.news.connection.borrow() == Connection::Online)
            .then_some(DOUBTED_AFTER);
        let end = self.expects_delivery.then(|| self.rpc.patience(0));
        doubt
            .into_iter()
            .chain(end)
            .min()
            .filter(|_| self.storing.is_empty())
            .map(|it| self.heard + it)
    }

    fn note_silence(&mut self) -> Result<(), Error> {
        if self.expects_delivery && self.heard.elapsed() >= self.rpc.patience(0) {
            return Err(Failure::timed_out().into());
        }
        self.doubted = true;
        self.shared.news.set_connection(Connection::Connecting);
        Ok(())
    }

    fn hear(&mut self) {
        self.heard = Instant::now();
        if std::mem::take(&mut self.doubted) {
            self.shared.news.set_connection(Connection::Online);
        }
    }
}

/// An error ends the connection.
async fn make(rpc: Rpc, call: Call) -> Result<Reply, Error> {
    let answer = match call {
        Call::StockKeyPackages(request) => {
            rpc.stock_key_packages(request).await.map(Reply::Stocked)
        }
        Call::GetAccount(request) => rpc.get_account(request).await.map(Reply::Account),
        Call::Revoke(request) => rpc.revoke(request).await.map(|_| Reply::Done),
        Call::ReplaceKey(request) => rpc.replace_key(request).await.map(|_| Reply::Done),
        Call::LookUp(request) => rpc.look_up(request).await.map(Reply::LookedUp),
        Call::ClaimKeyPackages(request) => {
            rpc.claim_key_packages(request).await.map(Reply::Claimed)
        }
        Call::FetchKeys(request) => rpc.fetch_keys(request).await.map(Reply::Keys),
        Call::SubmitCommit(turn, commit) => rpc
            .submit_commit(turn, &commit)
            .await
            .map(|it| Reply::Accepted(it.seq, 0)),
        Call::Submit(request) => rpc
            .submit(*request)
            .await
            .map(|it| Reply::Accepted(it.seq, it.more)),
        Call::SendSignal(request) => rpc.send_signal(request).await.map(|_| Reply::Done),
    };
    answer.or_else(|failure| failure.into_refusal().map(Reply::Refused))
}

//! One connection: reading what the relay delivers, and making the calls that the device asks for.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use prost::Message;
use sheaf_proto::{
    Reason, decode_core,
    wire::{self, follow_response::Kind},
};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};
use tonic::Streaming;

use super::{
    rpc::{Failure, Rpc},
    shared::{Shared, SyncWaiter},
};
use crate::{
    Connection, Error,
    device::{Call, Device, Next, Reply},
};

/// Deliveries that are stored in one transaction, and their bytes.
const BATCH: usize = 256;
const BATCH_BYTES: usize = 4 << 20;

/// How long a connection that adds nothing to a log must last to end the backoff.
const PROVEN_AFTER: Duration = Duration::from_secs(1);

/// The answer to a call, unless the deliveries that were read meanwhile ended the connection.
type Answered<T> = Result<Result<T, Failure>, Error>;

/// What outlasts a connection.
#[derive(Default)]
pub(super) struct Progress {
    /// Connections that have failed since one last got something done.
    pub(super) failures: u32,
    /// Those who wait for the present flush.
    pub(super) syncs: Vec<SyncWaiter>,
}

pub(super) struct Session<'a> {
    shared: &'a Arc<Shared>,
    link: Rpc,
    requests: mpsc::Sender<wire::FollowRequest>,
    deliveries: Streaming<wire::FollowResponse>,
    /// The last barrier sent, and the last that came back.
    barriers: (u64, u64),
    opened: Instant,
    /// Whether the last call lost a race, so that a commit must first wait for its turn.
    lost: bool,
}

impl<'a> Session<'a> {
    pub(super) async fn open(shared: &'a Arc<Shared>) -> Result<Self, Error> {
        let mut link = Rpc::log_in(shared).await?;
        let relay = link.relay;
        let cursors = shared.with(move |it| Ok(it.begin_session(relay))).await?;
        let (requests, deliveries) = link.follow(cursors).await?;
        Ok(Self {
            shared,
            link,
            requests,
            deliveries,
            barriers: (0, 0),
            opened: Instant::now(),
            lost: false,
        })
    }

    /// Runs until the connection fails, or the device wants a new one.
    pub(super) async fn serve(mut self, progress: &mut Progress) -> Result<(), Error> {
        let mut fresh = true;
        loop {
            let syncs = self.shared.take_syncs();
            if std::mem::take(&mut fresh) || !syncs.is_empty() {
                progress.syncs.extend(syncs);
                self.catch_up().await?;
                self.shared.set_connection(Connection::Online);
                if !progress.syncs.is_empty() {
                    self.shared.with(Device::flush).await?;
                }
            }
            match self.shared.with(Device::next_call).await? {
                Next::Call(call) => {
                    if self.call(*call).await? {
                        progress.failures = 0;
                    }
                }
                Next::CatchUp => self.catch_up().await?,
                Next::Reconnect => return Ok(()),
                Next::Flushed => progress
                    .syncs
                    .drain(..)
                    .for_each(|it| drop(it.send(Ok(())))),
                Next::Idle(seconds) => self.idle(seconds, progress).await?,
            }
        }
    }

    async fn idle(&mut self, seconds: u64, progress: &mut Progress) -> Result<(), Error> {
        tokio::select! {
            biased;
            delivery = self.deliveries.message() => self.take(delivery).await?,
            () = self.shared.woken() => {}
            () = sleep(Duration::from_secs(seconds)) => {}
        }
        // Only now: a relay that drops each connection once it is idle must meet the backoff too.
        if self.opened.elapsed() >= PROVEN_AFTER {
            progress.failures = 0;
        }
        Ok(())
    }

    /// Returns whether something has been added to a log.
    async fn call(&mut self, call: Call) -> Result<bool, Error> {
        let (link, lost) = (&mut self.link, std::mem::take(&mut self.lost));
        let answer = match call {
            Call::Stock(request) => link.stock_key_packages(request).await.map(Reply::Stocked),
            Call::GetAccount(request) => link.get_account(request).await.map(Reply::Account),
            Call::Revoke(request) => link.revoke(request).await.map(|_| Reply::Noted),
            Call::Claim(request) => link.claim_key_packages(request).await.map(Reply::Claimed),
            Call::FetchKeys(request) => self.fetch_keys(request).await?.map(Reply::Keys),
            Call::Commit(commit) => self.commit(&commit, lost).await?.map(Reply::Accepted),
            Call::Submit(request) => link.submit(request).await.map(|it| Reply::Accepted(it.seq)),
            Call::Signal(request) => match link.send_signal(request).await {
                Ok(_) | Err(Failure::Refused(_)) => Ok(Reply::Noted),
                Err(failure) => Err(failure),
            },
        };
        let reply = match answer {
            Ok(reply) => reply,
            Err(Failure::Refused(refusal))
                if !matches!(
                    refusal.reason,
                    Reason::Login
                        | Reason::UnknownDevice
                        | Reason::Revoked
                        | Reason::Suspended
                        | Reason::Deleted
                ) =>
            {
                self.lost = refusal.reason == Reason::Stale;
                self.catch_up().await?;
                Reply::Refused(refusal)
            }
            Err(failure) => return Err(failure.into()),
        };
        let accepted = if let Reply::Accepted(seq) = reply {
            Some(seq)
        } else {
            None
        };
        while let Some(seq) = accepted
            && self
                .shared
                .with(move |device| Ok(device.awaits(seq)))
                .await?
        {
            self.receive().await?;
        }
        self.shared.with(|device| device.take_reply(reply)).await?;
        Ok(accepted.is_some())
    }

    /// After a lost race it first asks for its turn, by a fetch of no keys. That is refused if
    /// another commit has won meanwhile, which saves the upload.
    async fn commit(&mut self, commit: &wire::CommitSubmission, lost: bool) -> Answered<u64> {
        let header = commit.commit.iter().find_map(|it| it.header.as_ref());
        if lost
            && let Some(Ok(core)) = header.map(decode_core)
            && let Some(epoch) = core.epoch.checked_sub(1)
        {
            let request = wire::FetchKeysRequest {
                group: core.group,
                epoch,
                ..Default::default()
            };
            if let Err(failure) = self.fetch_keys(request).await? {
                return Ok(Err(failure));
            }
        }
        Ok(self.link.submit_commit(commit).await.map(|it| it.seq))
    }

    /// The relay answers the loser of a race only when its turn has come, so this goes on reading.
    async fn fetch_keys(
        &mut self,
        request: wire::FetchKeysRequest,
    ) -> Answered<wire::FetchKeysResponse> {
        let mut link = self.link.clone();
        let mut answer = pin!(link.fetch_keys(request));
        loop {
            tokio::select! {
                biased;
                answer = &mut answer => return Ok(answer),
                delivery = self.deliveries.message() => self.take(delivery).await?,
            }
        }
    }

    /// Reads all that the relay had when this was called.
    async fn catch_up(&mut self) -> Result<(), Error> {
        self.barriers.0 += 1;
        let request = wire::FollowRequest {
            cursors: Vec::new(),
            barrier: self.barriers.0,
        };
        // If the stream has ended, reading it gives the reason.
        let _ = self.requests.try_send(request);
        while self.barriers.1 != self.barriers.0 {
            self.receive().await?;
        }
        Ok(())
    }

    /// Takes deliveries that the relay owes.
    async fn receive(&mut self) -> Result<(), Error> {
        let delivery = tokio::time::timeout(self.link.patience(0), self.deliveries.message()).await;
        self.take(delivery.map_err(|_| Failure::timed_out())?).await
    }

    /// Stores a delivery, with those that have already arrived behind it.
    async fn take(
        &mut self,
        first: Result<Option<wire::FollowResponse>, tonic::Status>,
    ) -> Result<(), Error> {
        let (mut batch, mut bytes, mut next, mut end) = (Vec::new(), 0, Some(first), Ok(()));
        while let Some(delivery) = next.take() {
            match delivery {
                Ok(Some(wire::FollowResponse {
                    kind: Some(Kind::CaughtUp(barrier)),
                    ..
                })) => {
                    self.barriers.1 = barrier;
                }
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
            self.shared
                .with(|device| batch.into_iter().try_for_each(|it| device.deliver(it)))
                .await?;
        }
        end
    }
}

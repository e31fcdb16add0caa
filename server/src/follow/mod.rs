//! `Follow`: a device's part of every log, read from storage at the device's own pace.

mod hub;
mod reader;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use futures_util::{
    FutureExt,
    stream::{self, BoxStream, StreamExt},
};
pub(crate) use hub::Hub;
use hub::Subscription;
use reader::{Reader, Turn};
use sheaf_proto::{
    Certificate, Cursor, DeviceId, GroupId, Reason,
    wire::{FollowRequest, FollowResponse, GroupCursor, follow_response::Kind},
};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use crate::{
    failure::{Failure, Outcome, over_limit, refuse},
    relay::Core,
    tasks::Interrupted,
};

pub(crate) type Deliveries = BoxStream<'static, Result<FollowResponse, Status>>;

/// One stream. It runs as a task that waits for its caller only between deliveries: the transport
/// stops polling a slow caller's stream at any point, even one where it holds what others need.
struct Follower {
    core: Arc<Core>,
    device: DeviceId,
    subscription: Subscription,
    /// Absent once the caller has no more to ask. It may still be listening.
    requests: Option<Streaming<FollowRequest>>,
    started: bool,
    readers: BTreeMap<GroupId, Reader>,
    /// The groups that may have something to deliver.
    due: BTreeSet<GroupId>,
    /// The latest turn, and whose it is.
    current: Option<(GroupId, Turn)>,
    /// While there is one, further requests wait in the transport.
    barrier: Option<Barrier>,
}

struct Barrier {
    echo: u64,
    /// The groups that have yet to catch up. One that needs several turns gets a fixed target, so
    /// that steady traffic cannot hold back the echo.
    behind: BTreeMap<GroupId, Option<u64>>,
}

const OUTBOX_MESSAGES: usize = 8;
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

impl Core {
    pub(crate) fn follow(
        self: &Arc<Self>,
        caller: &Certificate,
        requests: Streaming<FollowRequest>,
    ) -> Outcome<Deliveries> {
        let (account, device) = (caller.account(), caller.device());
        let limit = self.limits.streams_per_device;
        let too_many = || over_limit(limit, "streams per device", "streams_per_device");
        let follower = Follower {
            core: self.clone(),
            device,
            subscription: self.hub.subscribe(account, device).ok_or_else(too_many)?,
            requests: Some(requests),
            started: false,
            readers: BTreeMap::new(),
            due: BTreeSet::new(),
            current: None,
            barrier: None,
        };
        let (outbox, mut deliveries) = mpsc::channel(OUTBOX_MESSAGES);
        self.tasks.spawn(follower.run(outbox));
        Ok(stream::poll_fn(move |context| deliveries.poll_recv(context)).boxed())
    }
}

impl Follower {
    async fn run(mut self, outbox: mpsc::Sender<Result<FollowResponse, Status>>) {
        while let Ok(room) = outbox.reserve().await {
            let next = tokio::select! {
                biased;
                next = self.next() => next,
                () = outbox.closed() => return,
            };
            let failed = next.is_err();
            room.send(next);
            if failed {
                return;
            }
        }
    }

    async fn next(&mut self) -> Result<FollowResponse, Status> {
        loop {
            if self.core.tasks.closing().is_cancelled() {
                return Err(Failure::from(Interrupted).into());
            }
            if self.subscription.take_recheck() {
                self.core.registered(self.device).await?;
            }
            if let Some((group, turn)) = &mut self.current
                && let Some(kind) = turn.next()
            {
                return Ok(FollowResponse {
                    group: group.to_vec(),
                    kind: Some(kind),
                });
            }
            if let Some(Barrier { echo, .. }) = self.barrier.take_if(|it| it.behind.is_empty()) {
                return Ok(FollowResponse {
                    group: Vec::new(),
                    kind: Some(Kind::CaughtUp(echo)),
                });
            }
            if self.started {
                self.due.extend(self.subscription.take_changed());
            }
            let request = match self.next_due() {
                Some(group) => {
                    self.take_turn(group).await?;
                    self.wait().now_or_never().transpose()?.flatten()
                }
                // Signals come last, so that no number of them can hold back an entry.
                None if self.started => match self.subscription.take_signal() {
                    Some((group, signal)) => {
                        self.current = Some((group, Turn::only(Kind::Signal(signal))));
                        self.wait().now_or_never().transpose()?.flatten()
                    }
                    None => self.wait().await?,
                },
                None => tokio::time::timeout(FIRST_REQUEST_TIMEOUT, self.wait())
                    .await
                    .map_err(|_| Status::deadline_exceeded("Follow got no request"))??,
            };
            if let Some(request) = request {
                self.accept(request).await?;
            }
        }
    }

    /// Waits for a request, or for anything else that the loop should look at.
    async fn wait(&mut self) -> Result<Option<FollowRequest>, Status> {
        let requests = self.requests.as_mut().filter(|_| self.barrier.is_none());
        let request = async {
            match requests {
                Some(requests) => requests.message().await,
                None => std::future::pending().await,
            }
        };
        let request = tokio::select! {
            biased;
            request = request => request?,
            () = self.subscription.woken() => return Ok(None),
            () = self.core.tasks.closing().cancelled() => return Ok(None),
        };
        if request.is_none() {
            if !self.started {
                return Err(refuse(Reason::Invalid, "Follow needs a first request").into());
            }
            self.requests = None;
        }
        Ok(request)
    }

    async fn accept(&mut self, FollowRequest { cursors, barrier }: FollowRequest) -> Outcome<()> {
        if !self.started {
            self.start(cursors)?;
        } else if !cursors.is_empty() {
            return Err(refuse(
                Reason::Invalid,
                "only the first request of Follow has cursors",
            ));
        } else {
            // Slowed and not refused, since a refusal would cost the caller its stream.
            while let Err(busy) = self.core.admit_device(self.device) {
                tokio::time::sleep(busy.retry_after).await;
            }
            if barrier == 0 {
                return Ok(());
            }
        }
        // Every group is looked at, since an entry is durable a moment before it wakes anybody.
        self.due
            .extend(self.core.storage.groups_of(self.device).await?);
        if barrier != 0 {
            let behind = self.due.iter().map(|&group| (group, None)).collect();
            self.barrier = Some(Barrier {
                echo: barrier,
                behind,
            });
        }
        Ok(())
    }

    fn start(&mut self, cursors: Vec<GroupCursor>) -> Outcome<()> {
        for GroupCursor { group, cursor } in cursors {
            let group = GroupId::from_slice(&group)?;
            let cursor = cursor.as_ref().map(Cursor::parse).transpose()?;
            if self
                .readers
                .insert(group, cursor.map_or(Reader::Muted, Reader::Unchecked))
                .is_some()
            {
                return Err(refuse(Reason::Invalid, "a group has two cursors"));
            }
            self.due.insert(group);
        }
        self.started = true;
        Ok(())
    }

    /// Goes round the groups in the order of their ids.
    fn next_due(&mut self) -> Option<GroupId> {
        let last = self
            .current
            .take()
            .map_or(Bound::Unbounded, |(last, _)| Bound::Excluded(last));
        let group = *self
            .due
            .range((last, Bound::Unbounded))
            .next()
            .or(self.due.first())?;
        self.due.take(&group)
    }

    async fn take_turn(&mut self, group: GroupId) -> Outcome<()> {
        let reader = self.readers.entry(group).or_insert(Reader::After(0));
        self.subscription.watch(group);
        let turn = reader.turn(&self.core, self.device, group).await?;
        if !reader.is_active() {
            self.subscription.unwatch(group);
        }
        if turn.more {
            self.due.insert(group);
        }
        if let Some(barrier) = &mut self.barrier
            && let Some(target) = barrier.behind.remove(&group)
            && turn.more
        {
            let target = match target {
                Some(target) => target,
                None => self.core.log_end(group).await?,
            };
            if !reader.has_reached(target) {
                barrier.behind.insert(group, Some(target));
            }
        }
        self.current = Some((group, turn));
        Ok(())
    }
}

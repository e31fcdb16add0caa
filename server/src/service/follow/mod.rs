//! `Follow`: a device's part of every log, read from storage at the device's own pace.

mod frames;
mod pace;
mod piece;
mod reader;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use frames::Batch;
pub(crate) use frames::{Batches, Deliveries};
use futures_util::FutureExt;
use piece::{BATCH_BYTES, Piece};
use reader::{Reader, Turn};
use sheaf_proto::{
    Certificate, Cursor, DeviceId, GroupId,
    wire::{FollowRequest, FollowResponse, GroupCursor, follow_response::Kind},
};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, invalid},
        hub::{Due, Subscription},
        pages::Goal,
    },
    support::tasks::Interrupted,
};

/// One `Follow` stream. It runs as a task of its own, because the transport can stop polling a slow
/// caller's stream at any point, even while it holds a lock that others need.
struct Follower {
    core: Arc<Core>,
    device: DeviceId,
    subscription: Subscription,
    /// Absent once the caller has no more to ask. It may still be listening.
    requests: Option<Streaming<FollowRequest>>,
    started: bool,
    readers: BTreeMap<GroupId, Reader>,
    due: Due,
    /// The latest turn, and whose it is.
    current: Option<(GroupId, Turn)>,
    /// The caller's request to be told when it has caught up. Further requests wait behind it.
    barrier: Option<Barrier>,
}

struct Barrier {
    echo: u64,
    /// The groups that have yet to catch up. One that needs several turns gets a fixed target, so
    /// that steady traffic cannot hold back the echo.
    behind: BTreeMap<GroupId, Option<u64>>,
}

const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// For so many groups, asking which are finished takes longer than their turns.
const FEW_GROUPS: usize = 1;

impl Core {
    pub(crate) fn follow(
        self: &Arc<Self>,
        caller: &Certificate,
        requests: Streaming<FollowRequest>,
        inspect: impl Fn(&FollowResponse) + Send + Sync + 'static,
    ) -> Batches {
        let (account, device) = (caller.account(), caller.device());
        let follower = Follower {
            core: self.clone(),
            device,
            subscription: self.hub.subscribe(account, device),
            requests: Some(requests),
            started: false,
            readers: BTreeMap::new(),
            due: Due::default(),
            current: None,
            barrier: None,
        };
        let (outbox, batches) = Batches::channel(Arc::new(inspect));
        let online = self.mark_online(device);
        self.tasks
            .spawn(follower.run(outbox).map(|()| drop(online)));
        batches
    }
}

impl Follower {
    async fn run(mut self, outbox: mpsc::Sender<Batch>) {
        while let Ok(room) = outbox.reserve().await {
            let next = tokio::select! {
                biased;
                next = self.next() => next,
                () = outbox.closed() => return,
            };
            let mut batch = match next {
                Ok(first) => vec![first],
                Err(status) => return room.send(Err(status)),
            };
            let mut bytes = batch[0].bytes;
            while bytes < BATCH_BYTES
                && let Some(piece) = self.rest_of_turn()
            {
                bytes += piece.bytes;
                batch.push(piece);
            }
            room.send(Ok(batch));
        }
    }

    fn rest_of_turn(&mut self) -> Option<Piece> {
        let (group, turn) = self.current.as_mut()?;
        Some(turn.next()?.of(*group))
    }

    async fn next(&mut self) -> Result<Piece, Status> {
        loop {
            if self.core.tasks.closing().is_cancelled() || self.subscription.is_interrupted() {
                return Err(Failure::from(Interrupted).into());
            }
            if self.subscription.take_recheck() {
                self.core.registered(self.device).await?;
            }
            if let Some(delivery) = self.rest_of_turn() {
                return Ok(delivery);
            }
            if let Some(Barrier { echo, .. }) = self.barrier.take_if(|it| it.behind.is_empty()) {
                return Ok(Piece::one(Kind::CaughtUp(echo)));
            }
            if self.started {
                self.subscription.move_changed(&mut self.due);
            }
            let request = match self.next_due() {
                Some((group, goal)) => {
                    // The long futures are boxed, or an idle stream would keep their memory.
                    Box::pin(self.take_turn(group, goal)).await?;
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
                Box::pin(self.accept(request)).await?;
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
                return Err(invalid("Follow needs a first request").into());
            }
            self.requests = None;
        }
        Ok(request)
    }

    async fn accept(&mut self, FollowRequest { cursors, barrier }: FollowRequest) -> Outcome<()> {
        if !self.started {
            self.start(cursors)?;
        } else if !cursors.is_empty() {
            return Err(invalid("only the first request of Follow has cursors"));
        } else {
            // A caller past its rate is slowed down, since a refusal would end its stream.
            while let Err(busy) = self.core.admit_device(self.device) {
                tokio::time::sleep(busy.retry_after).await;
            }
            if barrier == 0 {
                return Ok(());
            }
        }
        // Every group is looked at, since an entry is durable a moment before it wakes anybody.
        let groups = self.core.storage.groups_of(self.device).await?;
        let finished = match groups.len() > FEW_GROUPS {
            true => self.find_finished().await?,
            false => BTreeSet::new(),
        };
        let now = Goal::present_end();
        for group in groups {
            if finished.contains(&group) {
                self.due.0.remove(&group);
            } else {
                self.due.add(group, now);
            }
        }
        if barrier != 0 {
            let behind = self.due.0.keys().map(|&group| (group, None)).collect();
            self.barrier = Some(Barrier {
                echo: barrier,
                behind,
            });
        }
        Ok(())
    }

    /// The groups that have been delivered to their end. They are found with one read, where a turn
    /// for each would take several.
    async fn find_finished(&mut self) -> Outcome<BTreeSet<GroupId>> {
        // An end counts only if it was read after the stream had subscribed to its group.
        let mut finished = BTreeSet::new();
        for _ in 0..2 {
            let mut subscribed = false;
            for (group, end) in self.core.storage.present_ends(self.device).await? {
                let Some(reader) = self.readers.get(&group).and_then(|it| it.at_end(end)) else {
                    continue;
                };
                if self.subscription.watch(group) {
                    subscribed = true;
                } else {
                    self.readers.insert(group, reader);
                    finished.insert(group);
                }
            }
            if !subscribed {
                break;
            }
        }
        Ok(finished)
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
                return Err(invalid("a group has two cursors"));
            }
            self.due.add(group, Goal::present_end());
        }
        self.started = true;
        Ok(())
    }

    /// Goes round the groups in the order of their ids.
    fn next_due(&mut self) -> Option<(GroupId, Goal)> {
        let last = self
            .current
            .take()
            .map_or(Bound::Unbounded, |(last, _)| Bound::Excluded(last));
        let due = &mut self.due.0;
        let next = due.range((last, Bound::Unbounded)).next();
        let (&group, _) = next.or(due.first_key_value())?;
        due.remove_entry(&group)
    }

    async fn take_turn(&mut self, group: GroupId, mut goal: Goal) -> Outcome<()> {
        let reader = self.readers.entry(group).or_insert(Reader::After(0));
        if self.subscription.watch(group) {
            goal = Goal::present_end();
        }
        let turn = reader.turn(&self.core, self.device, group, goal).await?;
        if !reader.is_active() {
            self.subscription.unwatch(group);
        }
        if turn.more {
            self.due.add(group, goal);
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

//! Pipes whose ends are at two relays. Each relay runs the pipe as usual, with a proxy for the
//! far end, and the proxies pass one frame at a time through PostgreSQL.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream};
use sheaf_proto::{Hash, Refusal};
use tokio::{
    sync::{Notify, mpsc},
    time::{sleep, timeout},
};

use super::{Cluster, notification::Notification};
use crate::{
    core::{
        peers::RemoteJoiner,
        pipe_end::{End, Frames, broken},
        pipes::taken,
    },
    storage::{StorageError, Stored, postgres::Params},
};

/// This relay's hold on a row of `pipes`. Dropping it deletes the row, which tells the other.
struct Side {
    cluster: Arc<Cluster>,
    number: i64,
    opened_here: bool,
    changed: Arc<Notify>,
}

/// If NATS does not wake it, a side polls, with pauses that double from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

// These give no row if the pipe is gone, and otherwise say whether the side is `ready` to go on.
const JOINED: &str = "SELECT joiner IS NOT NULL AS ready FROM pipes WHERE id = $1";
const PUT: &str = "
    INSERT INTO pipe_frames SELECT id, $2, $3 FROM pipes WHERE id = $1 RETURNING true AS ready";
const TAKEN: &str = "
    SELECT NOT EXISTS (SELECT FROM pipe_frames WHERE pipe = id AND from_opener = $2) AS ready
    FROM pipes WHERE id = $1";
const TAKE: &str = "
    WITH taken AS (DELETE FROM pipe_frames WHERE pipe = $1 AND from_opener = $2 RETURNING *)
    SELECT pipe IS NOT NULL AS ready, frame FROM pipes LEFT JOIN taken ON true WHERE id = $1";

impl Cluster {
    pub(super) async fn list(self: &Arc<Self>, key: Hash) -> Result<RemoteJoiner, Refusal> {
        let side = Side::new(self, rand::random(), true);
        let sql = "INSERT INTO pipes (id, key, opener) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        if self
            .database
            .execute(sql, &[&side.number, &&key[..], &self.number()])
            .await
            .map_err(lost)?
            == 0
        {
            return Err(taken());
        }
        let joined = async move {
            side.wait(JOINED, &[&side.number]).await?;
            Ok(side.proxy())
        };
        Ok(joined.boxed())
    }

    pub(super) async fn join(self: &Arc<Self>, key: Hash) -> Stored<Option<End>> {
        let sql = "
            UPDATE pipes SET joiner = $2 WHERE key = $1 AND joiner IS NULL AND opener <> $2
            RETURNING id";
        let Some(row) = self.database.row(sql, &[&&key[..], &self.number()]).await? else {
            return Ok(None);
        };
        let side = Side::new(self, row.try_get("id")?, false);
        self.tell(Notification::Pipe(side.number));
        Ok(Some(side.proxy()))
    }

    pub(super) fn pipe_changed(&self, number: i64) {
        if let Some(changed) = self.pipes.lock().get(&number) {
            changed.notify_waiters();
        }
    }
}

impl Side {
    fn new(cluster: &Arc<Cluster>, number: i64, opened_here: bool) -> Self {
        let changed = cluster.pipes.lock().entry(number).or_default().clone();
        Self {
            cluster: cluster.clone(),
            number,
            opened_here,
            changed,
        }
    }

    /// The local end for the far caller: it yields that caller's frames, and passes ours on.
    fn proxy(self) -> End {
        let (arrivals, mut arrived) = mpsc::channel(1);
        // `None` is the caller's orderly end; if the bridge just goes, the pipe has broken.
        let requests = stream::poll_fn(move |context| {
            arrived.poll_recv(context).map(|arrival| match arrival {
                Some(frame) => Option::map(frame, |frame| Ok((Vec::new(), frame))),
                None => Some(Err(broken().into())),
            })
        });
        let (end, mut responses) = End::new(requests.boxed());
        let tasks = self.cluster.tasks.clone();
        tasks.background(async move {
            // The far end may have finished before it went, so what it has sent is still passed on.
            let send = async {
                if self.send(&mut responses).await.is_err() {
                    self.break_off();
                }
            };
            let (_, ()) = tokio::join!(self.receive(arrivals), send);
        });
        end
    }

    /// Goes on to the last frame even if nobody takes them, so that the sender is not stuck.
    async fn receive(&self, arrivals: mpsc::Sender<Option<Vec<u8>>>) -> Result<(), Refusal> {
        loop {
            let row = self.wait(TAKE, &[&self.number, &!self.opened_here]).await?;
            self.cluster.tell(Notification::Pipe(self.number));
            let frame: Option<Vec<u8>> = row.try_get("frame").map_err(lost)?;
            let last = frame.is_none();
            let _ = arrivals.send(frame).await;
            if last {
                return Ok(());
            }
        }
    }

    /// Each frame has been taken before the next is sent, so none is lost when the row goes.
    async fn send(&self, responses: &mut Frames<Vec<u8>>) -> Result<(), Refusal> {
        loop {
            let frame = responses.next().await.transpose().map_err(|_| broken())?;
            self.wait(PUT, &[&self.number, &self.opened_here, &frame])
                .await?;
            self.cluster.tell(Notification::Pipe(self.number));
            self.wait(TAKEN, &[&self.number, &self.opened_here]).await?;
            if frame.is_none() {
                return Ok(());
            }
        }
    }

    fn break_off(&self) {
        let (cluster, number) = (self.cluster.clone(), self.number);
        // A relay that closes deletes its row in `relays`, which deletes its pipes too.
        if cluster.tasks.closing().is_cancelled() {
            return;
        }
        self.cluster.tasks.background(async move {
            let sql = "DELETE FROM pipes WHERE id = $1";
            while cluster.database.execute(sql, &[&number]).await.is_err() {
                sleep(LONGEST_PAUSE).await;
            }
            cluster.tell(Notification::Pipe(number));
        });
    }

    async fn wait(&self, sql: &str, params: Params<'_>) -> Result<tokio_postgres::Row, Refusal> {
        let mut pause = FIRST_PAUSE;
        loop {
            let changed = self.changed.notified();
            let row = self.cluster.database.row(sql, params).await.map_err(lost)?;
            let row = row.ok_or_else(broken)?;
            if row.try_get("ready").map_err(lost)? {
                return Ok(row);
            }
            let _ = timeout(pause, changed).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

impl Drop for Side {
    fn drop(&mut self) {
        self.cluster.pipes.lock().remove(&self.number);
        self.break_off();
    }
}

fn lost(error: impl Into<StorageError>) -> Refusal {
    let error = error.into();
    tracing::debug!(%error, "a pipe to another relay has broken off");
    broken()
}

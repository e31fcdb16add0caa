//! Once a second, a relay tells PostgreSQL that it is alive and asks what has changed since it last
//! asked. So a wake-up that NATS loses comes a second late, at a cost that does not depend on the
//! number of streams.
//!
//! Its tables are unlogged. PostgreSQL empties them after a crash or a failover, which is
//! how a relay learns that it may have missed changes, or have cached writes that are now undone.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use sheaf_proto::DeviceId;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{Cluster, Heard};
use crate::{
    core::Core,
    storage::{
        RetentionStore, StorageError, Stored,
        postgres::{Address, Database, id, number, schema::check_version},
    },
};

/// A relay's row in `relays`.
pub(super) struct Heartbeat {
    /// It has a connection of its own, so that a busy relay does not take itself for a lost one.
    database: Database,
    pub(super) number: i64,
    beats: i64,
    /// The transactions whose changes have been seen, as a `pg_snapshot`.
    seen: String,
}

const INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(5);
/// PostgreSQL counts as lost after this many failed beats. One may be just a closed connection.
const FAILURES: u32 = 2;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
/// Only one pass in this many counts the stored bytes, since that reads a row for each group.
const COUNT_EVERY: u64 = 6;

const JOIN: &str = "
    INSERT INTO relays (id, horizon) VALUES ($1, pg_snapshot_xmin(pg_current_snapshot()))
    RETURNING pg_current_snapshot()::text AS snapshot";

/// It finds no row if the relay was given up, or if its row is from a backup and has too few beats.
const BEAT: &str = "
    UPDATE relays
    SET beats = $2::bigint + 1, last_beat = now(), horizon = pg_snapshot_xmin($3::text::pg_snapshot)
    WHERE id = $1 AND beats >= $2
    RETURNING pg_current_snapshot()::text AS snapshot";

/// What snapshot `$2` sees and `$1` does not. Unlike a counter, this misses no slow commit.
const CHANGES: &str = "
    SELECT group_id, max(seq) AS seq, devices FROM changes
    WHERE (
        xid >= pg_snapshot_xmax($1::text::pg_snapshot)
        OR xid = ANY (ARRAY(SELECT pg_snapshot_xip($1::text::pg_snapshot)))
    ) AND pg_visible_in_snapshot(xid, $2::text::pg_snapshot)
    GROUP BY group_id, devices";

/// Reads the schema's version, and whether commits are stuck on a synchronous standby. Neither a
/// timeout nor closing the connection ends that wait, so a relay that went on taking calls would use
/// up the server's connections.
const CONDITION: &str = "
    SELECT (SELECT max(version) FROM migrations) AS version, EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user
        AND wait_event = 'SyncRep' AND query_start < now() - interval '5 seconds'
    ) AS stalled";

/// Forgets the relays that have died, and what no living one needs. One long transaction on the
/// server can let `changes` pile up, so that goes in parts of [`UPKEEP_ROWS`].
const UPKEEP: [&str; 3] = [
    "DELETE FROM relays WHERE last_beat < now() - interval '30 seconds'",
    "DELETE FROM challenges WHERE used < now() - interval '10 minutes'",
    "DELETE FROM changes WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM changes WHERE xid < (SELECT min(horizon) FROM relays) LIMIT 50000
    ))",
];
const UPKEEP_ROWS: u64 = 50_000;

impl Heartbeat {
    pub(super) async fn start(address: &Address) -> Stored<Self> {
        Self::join(Database::new(address, 1)?.with_timeout(TIMEOUT)).await
    }

    async fn join(database: Database) -> Stored<Self> {
        let number: i64 = rand::random();
        let row = database.row(JOIN, &[&number]).await?;
        let row = row.ok_or_else(|| StorageError::damaged("a relay cannot be listed"))?;
        Ok(Self {
            database,
            number,
            beats: 0,
            seen: row.try_get("snapshot")?,
        })
    }

    pub(super) async fn run(mut self, cluster: Arc<Cluster>, core: Arc<Core>) {
        let (mut ticks, mut failures) = (interval(INTERVAL), 0);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            match self.beat(&cluster, &core).await {
                Ok(()) if std::mem::take(&mut failures) >= FAILURES => {
                    cluster.lost.lock().take();
                    tracing::info!("PostgreSQL is back");
                }
                Ok(()) => {}
                Err(error) => {
                    failures += 1;
                    if failures == FAILURES {
                        tracing::error!(%error, "lost PostgreSQL; sending devices to other relays");
                    }
                    if failures >= FAILURES {
                        *cluster.lost.lock() = Some(error);
                        core.hub.interrupt();
                    }
                }
            }
        }
    }

    async fn beat(&mut self, cluster: &Cluster, core: &Core) -> Stored<()> {
        if let Some(row) = self.database.row(CONDITION, &[]).await? {
            if let Err(newer) = check_version(row.try_get("version")?) {
                // The store is closed for good, since this release's SQL could harm that schema.
                cluster.storage.close();
                *cluster.lost.lock() = Some(newer.clone());
                return Err(newer);
            }
            if cluster.storage.is_closed() {
                let problem = "the database has had a newer schema; restart this relay";
                return Err(StorageError::Failed(problem.into()));
            }
            if row.try_get("stalled")? {
                let problem = "PostgreSQL: commits are waiting for a synchronous standby";
                return Err(StorageError::Failed(problem.into()));
            }
        }
        let Some(row) = self
            .database
            .row(BEAT, &[&self.number, &self.beats, &self.seen])
            .await?
        else {
            return self.start_afresh(cluster, core).await;
        };
        self.beats += 1;
        let snapshot: String = row.try_get("snapshot")?;
        for row in self
            .database
            .query(CHANGES, &[&self.seen, &snapshot])
            .await?
        {
            let devices: Vec<&[u8]> = row.try_get("devices")?;
            let devices = devices.into_iter().map(DeviceId::from_slice);
            let devices: Vec<_> = devices
                .collect::<Result<_, _>>()
                .map_err(StorageError::damaged)?;
            if row.try_get::<_, Option<&[u8]>>("group_id")?.is_none() {
                devices
                    .into_iter()
                    .for_each(|device| core.recheck_here(device));
                continue;
            }
            let (group, seq) = (id(&row, "group_id")?, number(&row, "seq")?);
            if !devices.is_empty() || !cluster.heard.lock().has(group, seq) {
                core.hub.wake(group, &devices);
            }
        }
        self.seen = snapshot;
        cluster.heard.lock().age();
        Ok(())
    }

    /// Rejoins the cluster and ends all streams. Devices then connect again and present their
    /// cursors, which shows whatever has been undone.
    async fn start_afresh(&mut self, cluster: &Cluster, core: &Core) -> Stored<()> {
        tracing::warn!(
            "PostgreSQL has restarted or had given this relay up, so its streams start again"
        );
        // Idle connections may lead to a server that is no longer the primary.
        cluster.storage.drop_idle_connections();
        // The database may have been restored meanwhile. If this fails, the next beat comes here again.
        let replayed = core.replay_journal().await;
        replayed
            .map_err(|why| StorageError::Failed(format!("cannot replay the journal: {why}")))?;
        *self = Self::join(self.database.clone()).await?;
        cluster.number.store(self.number, Ordering::Relaxed);
        *cluster.heard.lock() = Heard::default();
        core.groups.forget_all();
        core.hub.interrupt();
        Ok(())
    }
}

/// Cleans up what the cluster shares. Every relay does this, so that none is special.
pub(super) async fn keep_up(cluster: Arc<Cluster>, core: Arc<Core>) {
    for round in 1_u64.. {
        // It sleeps first, so that after an outage the living relays have sent a heartbeat again.
        sleep(UPKEEP_INTERVAL).await;
        // A relay that died may have left revocations or deletions half done.
        core.directory.resume_unfinished();
        let pass = async {
            if round % COUNT_EVERY == 0 {
                cluster.storage.recount().await?;
            }
            for sql in UPKEEP {
                while cluster.database.execute(sql, &[]).await? >= UPKEEP_ROWS {}
            }
            Stored::Ok(())
        };
        // The heartbeat reports an outage.
        if let Err(error) = pass.await
            && cluster.lost.lock().is_none()
        {
            tracing::warn!(%error, "the cluster's upkeep has failed");
        }
    }
}

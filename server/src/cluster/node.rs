//! Joining a cluster, and passing notifications between it and the relay's [`Core`].

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use sheaf_crypto::Secret;
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, Refusal, wire};
use tokio::sync::{Semaphore, mpsc};

use super::{
    Cluster, heartbeat,
    heartbeat::Heartbeat,
    nats::Nats,
    notification,
    notification::{FairnessStep, Grown, Notification, NotificationKey, Signal},
};
use crate::{
    config::ClusterConfig,
    core::{
        Core,
        fairness::Step,
        pages::Goal,
        peers::{Peers, RemoteJoiner},
        pipe_end::End,
    },
    error::Error,
    storage::{
        RetentionStore, Stored,
        postgres::{Address, Database, Postgres},
    },
    support::tasks::Tasks,
};

/// A relay that is listed in the database, and has yet to get its [`Core`].
pub(crate) struct Node {
    cluster: Arc<Cluster>,
    heartbeat: Heartbeat,
    nats: Option<(Nats, NotificationKey, mpsc::Receiver<Notification>)>,
}

/// The most notifications that wait for NATS, and signals that wait for their group's state.
const WAITING_NOTIFICATIONS: usize = 4_096;
const WAITING_SIGNALS: usize = 256;
const LEAVING_TIMEOUT: Duration = Duration::from_secs(2);

impl Node {
    pub(crate) async fn join(
        (address, nats): (Address, Option<Nats>),
        storage: Postgres,
        login_key: &Secret,
        tasks: Tasks,
    ) -> Stored<Self> {
        storage.recount().await?;
        let heartbeat = Heartbeat::start(&address).await?;
        let (outbox, notification) = mpsc::channel(WAITING_NOTIFICATIONS);
        let cluster = Arc::new(Cluster {
            database: storage.database.clone(),
            storage,
            tasks,
            number: heartbeat.number.into(),
            lost: Mutex::default(),
            heard: Mutex::default(),
            outbox,
            pipes: Mutex::default(),
        });
        Ok(Self {
            cluster,
            heartbeat,
            nats: nats.map(|nats| (nats, NotificationKey::new(login_key), notification)),
        })
    }

    pub(crate) fn database(&self) -> &Database {
        &self.cluster.database
    }

    pub(crate) fn peers(&self) -> Box<dyn Peers> {
        Box::new(self.cluster.clone())
    }

    /// Keeps `core` in touch with the others until it closes.
    pub(crate) fn start(self, core: &Arc<Core>) {
        let (cluster, tasks) = (self.cluster, &core.tasks);
        tasks.background(self.heartbeat.run(cluster.clone(), core.clone()));
        tasks.background(heartbeat::keep_up(cluster.clone(), core.clone()));
        tasks.spawn(cluster.clone().leave_on_closing());
        if let Some((nats, key, outbox)) = self.nats {
            let (core, room) = (core.clone(), Arc::new(Semaphore::new(WAITING_SIGNALS)));
            tasks.background(async move {
                let hear =
                    |notification| cluster.hear(&core, &room, notification).unwrap_or_default();
                nats.run(key, outbox, &core.metrics, hear).await;
            });
        }
    }
}

impl Cluster {
    /// `None` if the notification is dropped.
    fn hear(
        &self,
        core: &Arc<Core>,
        room: &Arc<Semaphore>,
        notification: Notification,
    ) -> Option<()> {
        let device = |bytes: &Vec<u8>| DeviceId::from_slice(bytes).ok();
        match notification {
            Notification::Grown(grown) => {
                let group = GroupId::from_slice(&grown.group).ok()?;
                let joiners = grown
                    .joiners
                    .iter()
                    .map(device)
                    .collect::<Option<Vec<_>>>()?;
                core.announce_entries(group, &joiners, (grown.before.min(grown.seq), grown.seq));
                self.heard.lock().note(group, grown.seq);
            }
            Notification::Renewed(it) => {
                let group = GroupId::from_slice(&it.group).ok()?;
                core.hub
                    .wake_device(group, device(&it.device)?, Goal::entry(it.seq));
            }
            Notification::Recheck(id) => core.recheck_here(device(&id)?),
            Notification::Pipe(number) => self.pipe_changed(number),
            Notification::Step(step) => {
                let (group, account, step) = step.parse()?;
                core.groups.fairness.note(group, account, step);
            }
            Notification::Signal(Signal {
                group,
                sender,
                signal,
            }) => {
                let (group, sender) = (GroupId::from_slice(&group).ok()?, device(&sender)?);
                core.hub.is_followed(group).then_some(())?;
                let (core, permit) = (core.clone(), room.clone().try_acquire_owned().ok()?);
                self.tasks.background(async move {
                    // The present state is read, since somebody may have been removed meanwhile.
                    if let Ok(Some(state)) = core.present_state(group).await {
                        core.hub.signal(&state, sender, signal);
                    }
                    drop(permit);
                });
            }
        }
        Some(())
    }

    /// Deletes this relay's row, and so its pipes. If that fails, the other relays soon do it.
    async fn leave_on_closing(self: Arc<Self>) {
        self.tasks.closing().cancelled().await;
        let (sql, number) = ("DELETE FROM relays WHERE id = $1", self.number());
        let _ = tokio::time::timeout(LEAVING_TIMEOUT, self.database.execute(sql, &[&number])).await;
    }
}

#[async_trait]
impl Peers for Arc<Cluster> {
    fn check_in_touch(&self) -> Stored<()> {
        self.lost.lock().clone().map_or(Ok(()), Err)
    }

    fn grown(&self, group: GroupId, (before, seq): (u64, u64), joiners: &[DeviceId]) {
        self.heard.lock().note(group, seq);
        self.tell(Notification::Grown(Grown {
            group: group.to_vec(),
            before,
            seq,
            joiners: joiners
                .iter()
                .take(notification::JOINERS)
                .map(|it| it.to_vec())
                .collect(),
        }));
    }

    fn renewed(&self, group: GroupId, seq: u64, device: DeviceId) {
        let (group, device) = (group.to_vec(), device.to_vec());
        self.tell(Notification::Renewed(notification::Renewed {
            group,
            seq,
            device,
        }));
    }

    fn recheck(&self, device: DeviceId) {
        self.tell(Notification::Recheck(device.to_vec()));
    }

    fn signal(&self, group: GroupId, sender: DeviceId, signal: &wire::Signal) {
        self.tell(Notification::Signal(Signal {
            group: group.to_vec(),
            sender: sender.to_vec(),
            signal: signal.clone(),
        }));
    }

    fn step(&self, group: GroupId, account: AccountId, step: Step) {
        self.tell(Notification::Step(FairnessStep::new(group, account, step)));
    }

    async fn redeem(&self, challenge: &[u8]) -> Stored<bool> {
        self.check_in_touch()?;
        let sql = "INSERT INTO challenges VALUES ($1) ON CONFLICT DO NOTHING";
        Ok(self.database.execute(sql, &[&challenge]).await? == 1)
    }

    async fn list_pipe(&self, key: Hash) -> Result<RemoteJoiner, Refusal> {
        self.list(key).await
    }

    async fn join_pipe(&self, key: Hash) -> Stored<Option<End>> {
        self.join(key).await
    }
}

impl ClusterConfig {
    pub(crate) fn servers(&self) -> Result<(Address, Option<Nats>), Error> {
        let missing = || Error::Config("this needs the setting cluster.postgres".into());
        let url = self.postgres.as_ref().ok_or_else(missing)?;
        Ok((
            Address::parse(url, self.postgres_ca.as_deref())?,
            Nats::parse(self)?,
        ))
    }
}

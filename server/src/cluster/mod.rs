//! One relay among many on the same PostgreSQL. The database decides everything; this only tells
//! streams when to look at it, and carries what is never stored.

mod heartbeat;
pub(crate) mod nats;
mod news;
mod pipes;
mod settings;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use heartbeat::{Heard, Heartbeat};
use nats::Nats;
use news::{Grown, LineStep, News, NewsKey, Signal};
use parking_lot::Mutex;
pub(crate) use settings::Settings;
use sheaf_crypto::Secret;
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, Refusal, wire};
use tokio::sync::{Notify, Semaphore, mpsc};

use crate::{
    core::{
        Core,
        fairness::Step,
        peers::{Peers, RemoteJoiner},
        pipe_end::End,
    },
    storage::{
        RetentionStore, StorageError, Stored,
        postgres::{Address, Database, Postgres},
    },
    support::tasks::Tasks,
};

pub(crate) struct Cluster {
    storage: Postgres,
    database: Database,
    tasks: Tasks,
    /// This relay's id in `relays`.
    number: AtomicI64,
    /// Why the heartbeat fails, while it does.
    lost: Mutex<Option<StorageError>>,
    heard: Mutex<Heard>,
    outbox: mpsc::Sender<News>,
    /// By the pipe's number.
    pipes: Mutex<BTreeMap<i64, Arc<Notify>>>,
}

/// A relay that is listed in the database, and has yet to get its [`Core`].
pub(crate) struct Member {
    cluster: Arc<Cluster>,
    heartbeat: Heartbeat,
    nats: Option<(Nats, NewsKey, mpsc::Receiver<News>)>,
}

/// News that waits for NATS, and other relays' signals that wait for their group's state.
const WAITING_NEWS: usize = 4_096;
const WAITING_SIGNALS: usize = 256;
const LEAVING_TIMEOUT: Duration = Duration::from_secs(2);

impl Member {
    pub(crate) async fn join(
        (address, nats): (Address, Option<Nats>),
        storage: Postgres,
        login_key: &Secret,
        tasks: Tasks,
    ) -> Stored<Self> {
        storage.recount().await?;
        let heartbeat = Heartbeat::start(&address).await?;
        let (outbox, news) = mpsc::channel(WAITING_NEWS);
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
            nats: nats.map(|nats| (nats, NewsKey::new(login_key), news)),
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
                let hear = |news| cluster.hear(&core, &room, news).unwrap_or_default();
                nats.run(key, outbox, &core.metrics, hear).await;
            });
        }
    }
}

impl Cluster {
    fn number(&self) -> i64 {
        self.number.load(Ordering::Relaxed)
    }

    fn tell(&self, news: News) {
        // There is no NATS, or it is away or behind.
        let _ = self.outbox.try_send(news);
    }

    /// `None` if the news is dropped.
    fn hear(&self, core: &Arc<Core>, room: &Arc<Semaphore>, news: News) -> Option<()> {
        let device = |bytes: &Vec<u8>| DeviceId::from_slice(bytes).ok();
        match news {
            News::Grown(grown) => {
                let group = GroupId::from_slice(&grown.group).ok()?;
                let joiners = grown
                    .joiners
                    .iter()
                    .map(device)
                    .collect::<Option<Vec<_>>>()?;
                core.announce_entries(group, &joiners, (grown.before.min(grown.seq), grown.seq));
                self.heard.lock().note(group, grown.seq);
            }
            News::Recheck(id) => core.recheck_here(device(&id)?),
            News::Pipe(number) => self.pipe_changed(number),
            News::Step(step) => {
                let (group, account, step) = step.parse()?;
                core.groups.fairness.note(group, account, step);
            }
            News::Signal(Signal {
                group,
                sender,
                signal,
            }) => {
                let (group, sender) = (GroupId::from_slice(&group).ok()?, device(&sender)?);
                core.hub.is_followed(group).then_some(())?;
                let (core, permit) = (core.clone(), room.clone().try_acquire_owned().ok()?);
                self.tasks.background(async move {
                    // The state of now, since somebody may have been removed while it travelled.
                    if let Ok(Some(state)) = core.present_state(group).await {
                        core.hub.signal(&state, sender, signal);
                    }
                    drop(permit);
                });
            }
        }
        Some(())
    }

    /// Takes its pipes along. If that fails, the others soon do it.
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
        self.tell(News::Grown(Grown {
            group: group.to_vec(),
            before,
            seq,
            joiners: joiners
                .iter()
                .take(news::JOINERS)
                .map(|it| it.to_vec())
                .collect(),
        }));
    }

    fn recheck(&self, device: DeviceId) {
        self.tell(News::Recheck(device.to_vec()));
    }

    fn signal(&self, group: GroupId, sender: DeviceId, signal: &wire::Signal) {
        self.tell(News::Signal(Signal {
            group: group.to_vec(),
            sender: sender.to_vec(),
            signal: signal.clone(),
        }));
    }

    fn step(&self, group: GroupId, account: AccountId, step: Step) {
        self.tell(News::Step(LineStep::new(group, account, step)));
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

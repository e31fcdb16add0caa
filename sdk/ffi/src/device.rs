//! One home in an app: opening, suspending, resuming and closing it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::TryFutureExt;
use sheaf_api::{Api, when_free};
use sheaf_sdk::Error;
use tokio::{sync::Mutex, time::sleep};

use crate::{
    call::Call,
    failure::Failure,
    order::Queues,
    runtime::{run, run_to_end},
    settings::Settings,
};

/// How long suspending and closing let requests wait for the relay. Then they stay queued.
const LAST_REQUESTS: Duration = Duration::from_secs(2);

/// One device of one account, with its home open.
#[derive(uniffi::Object)]
pub struct Device {
    api: Api,
    queues: Arc<Queues>,
    home_wait: Duration,
    /// Whether the app has last asked to be suspended. Tasks start in any order, so they go by this.
    wants_suspension: AtomicBool,
    changing: Mutex<()>,
}

#[uniffi::export]
impl Device {
    /// Opens a home, which need not be registered yet. This needs no relay.
    #[uniffi::constructor]
    pub async fn open(settings: Settings) -> Result<Arc<Self>, Failure> {
        let (home_wait, config) = (settings.home_wait(), settings.into_config()?);
        let opening = when_free(home_wait, move || Api::open(config.clone()));
        Ok(Arc::new(Self {
            api: run(opening.err_into()).await?,
            queues: Arc::default(),
            home_wait,
            wants_suspension: false.into(),
            changing: Mutex::new(()),
        }))
    }

    /// Starts a call by its name in `daemon.proto`, such as `SendMessage`, with its first request.
    ///
    /// Calls that change one group take effect in the order in which they were started.
    pub fn call(&self, method: String, request: Vec<u8>) -> Result<Arc<Call>, Failure> {
        Call::start(self.api.clone(), &self.queues, method, request.into()).map(Arc::new)
    }

    /// Disconnects, and lets go of the home's lock and database. Calls and streams wait from then on.
    pub async fn suspend(self: Arc<Self>) -> Result<(), Failure> {
        self.wants_suspension.store(true, SeqCst);
        run_to_end(async move { Ok(self.change().await?) }).await
    }

    /// Takes the home again, and lets calls and streams carry on. After a failure the device is still
    /// suspended.
    pub async fn resume(self: Arc<Self>) -> Result<(), Failure> {
        self.wants_suspension.store(false, SeqCst);
        let resuming = when_free(self.home_wait, move || self.clone().change());
        run_to_end(resuming.err_into()).await
    }

    /// Ends all calls, and lets go of the home for good.
    pub async fn shut_down(&self) -> Result<(), Failure> {
        let api = self.api.clone();
        run_to_end(async move { Ok(api.close(sleep(LAST_REQUESTS)).await?) }).await
    }
}

impl Device {
    async fn change(self: Arc<Self>) -> Result<(), Error> {
        let _alone = self.changing.lock().await;
        if self.wants_suspension.load(SeqCst) {
            self.api.suspend(sleep(LAST_REQUESTS)).await
        } else {
            self.api.resume().await
        }
    }
}

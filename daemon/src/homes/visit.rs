//! One call's use of a further home: opening it, and clearing away what gets no account.

use std::{
    future::ready,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use prost::Message;
use sheaf_api::{Api, Error, Responses};
use sheaf_proto::daemon::{InitRequest, Reason};
use sheaf_sdk::{Client, Error as Sdk, Passphrase};
use tokio::{runtime::Handle, sync::Mutex};
use zeroize::Zeroizing;

use super::{Homes, folder::Name, places::Place};

/// What the daemon holds for one name.
#[derive(Default)]
pub(super) struct Slot {
    /// Set once the home is known to have an account. It then stays open.
    settled: OnceLock<Api>,
    state: Mutex<State>,
    /// It rises only under the lock of all slots.
    visitors: AtomicUsize,
    registering: Mutex<()>,
}

#[derive(Default)]
struct State {
    api: Option<Api>,
    place: Option<Place>,
}

/// Keeps a name's slot in being.
pub(crate) struct Visit {
    homes: Arc<Homes>,
    name: Name,
    slot: Arc<Slot>,
}

impl Slot {
    pub(super) async fn close(&self, patience: impl Future<Output = ()>) -> Result<(), Sdk> {
        match &self.state.lock().await.api {
            Some(api) => api.close(patience).await,
            None => Ok(()),
        }
    }
}

impl Visit {
    pub(crate) fn new(homes: &Arc<Homes>, name: Name) -> Self {
        let mut slots = homes.slots.lock();
        let slot = slots.entry(name.clone()).or_default().clone();
        slot.visitors.fetch_add(1, SeqCst);
        let homes = homes.clone();
        Self { homes, name, slot }
    }

    /// Does for this home what [`Api::call`] does.
    pub(crate) async fn call(
        self,
        method: &str,
        order: Option<&str>,
        mut requests: BoxStream<'static, Result<Bytes, Error>>,
    ) -> Result<Responses, Error> {
        if let Some(api) = self.slot.settled.get() {
            return api.call(method, order, requests).await;
        }
        if method == "Init" {
            let request = requests.next().await.transpose()?.unwrap_or_default();
            return to_the_end(self.init(request)).await;
        }
        let joins = method == "JoinLink";
        let (visit, api) = to_the_end(async move {
            let api = self.open(None).await?;
            if joins {
                self.slot.state.lock().await.take_place(&self.homes)?;
            }
            Ok((self, api))
        })
        .await?;
        let responses = api.call(method, order, requests).await?;
        let keep = move |response| {
            let _ = &visit;
            response
        };
        Ok(responses.map(keep).boxed())
    }

    /// Opens the home unless it is open. If the daemon's passphrase does not fit, it tries `other`.
    pub(super) async fn open(&self, other: Option<Passphrase>) -> Result<Api, Sdk> {
        let mut state = self.slot.state.lock().await;
        if let Some(api) = &state.api {
            return Ok(api.clone());
        }
        let _turn = self.homes.opening.acquire().await.or(Err(Sdk::Closed))?;
        if self.homes.folder.has(&self.name)? {
            state.take_place(&self.homes)?;
        }
        let api = match Api::open(self.config(None)).await {
            Err(Sdk::Passphrase(_)) if other.is_some() => Api::open(self.config(other)).await,
            opened => opened,
        }?;
        Ok(state.api.insert(api).clone())
    }

    async fn init(self, request: Bytes) -> Result<Responses, Error> {
        // The handler says what is wrong with a request or a passphrase.
        let given = InitRequest::decode(request.clone()).unwrap_or_default();
        let _wiped = given.recovery_phrase.map(Zeroizing::new);
        let passphrase = given.passphrase.map(Zeroizing::new);
        let passphrase = passphrase.and_then(|it| Passphrase::new(&it).ok());

        let _alone = self.slot.registering.lock().await;
        let api = self.open(passphrase.clone()).await?;
        let init = api.call("Init", None, stream::once(ready(Ok(request))));
        if api.has_account().await {
            return init.await;
        }
        let _turn = self
            .homes
            .registering
            .acquire()
            .await
            .or(Err(Sdk::Closed))?;
        self.slot.state.lock().await.take_place(&self.homes)?;
        let is_new = !self.homes.folder.has(&self.name)?;
        let outcome = init.await;
        // Keys are stored before the relay is asked. They must stay unless it has surely said no.
        if is_new
            && let Err(
                Reason::BadInvite | Reason::NameTaken | Reason::Invalid | Reason::UnknownAccount,
            ) = outcome.as_ref().map_err(Error::reason)
            && let Err(error) = self.delete_unregistered(passphrase).await
        {
            tracing::warn!(home = self.name.as_str(), %error, "cannot delete a refused home");
        }
        outcome
    }

    async fn delete_unregistered(&self, passphrase: Option<Passphrase>) -> Result<(), Sdk> {
        let mut config = self.config(passphrase);
        let options = config.options.clone();
        config.require_account = true;
        // Another process may have made a home there meanwhile.
        let deleted = match Api::open(config).await {
            Ok(api) => api.close(async {}).await,
            Err(Sdk::NotRegistered) => Client::delete_home(options, true).await,
            Err(error) => Err(error),
        };
        match deleted {
            Err(Sdk::NotRegistered) => Ok(()),
            other => other,
        }
    }

    fn config(&self, passphrase: Option<Passphrase>) -> sheaf_api::Config {
        let mut config = self
            .homes
            .config
            .for_api(&self.homes.folder.path(&self.name));
        config.passphrase = passphrase.or(config.passphrase);
        config
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.slot.visitors.fetch_sub(1, SeqCst);
        if self.slot.settled.get().is_none()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(settle(
                self.homes.clone(),
                self.name.clone(),
                self.slot.clone(),
            ));
        }
    }
}

impl State {
    fn take_place(&mut self, homes: &Homes) -> Result<(), Sdk> {
        if self.place.is_none() {
            self.place = Some(homes.places.take()?);
        }
        Ok(())
    }
}

/// Keeps a home for good if it has an account, and otherwise forgets it after its last visitor.
async fn settle(homes: Arc<Homes>, name: Name, slot: Arc<Slot>) {
    let is_visited = || slot.visitors.load(SeqCst) > 0;
    let mut state = slot.state.lock().await;
    if is_visited() {
        return;
    }
    if let Some(api) = &state.api {
        if api.has_account().await {
            return drop(slot.settled.set(api.clone()));
        }
        if let Err(error) = api.close(async {}).await {
            tracing::warn!(home = name.as_str(), %error, "cannot close");
        }
    }
    *state = State::default();
    let mut slots = homes.slots.lock();
    if !is_visited() && slots.get(&name).is_some_and(|it| Arc::ptr_eq(it, &slot)) {
        slots.remove(&name);
    }
}

/// Runs `work` on a task, so that a caller who hangs up cannot leave a home half opened.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    let failed = |error| Sdk::Storage(format!("opening the home failed: {error}"));
    tokio::spawn(work).await.map_err(failed)?
}

//! One call of `daemon.proto`, whatever its shape.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, TryStreamExt};
use sheaf_api::{Api, Error, Method};
use sheaf_sdk::Error as Sdk;
use tokio::{
    sync::{Mutex, mpsc},
    task::AbortHandle,
};

use crate::{
    failure::Failure,
    order::{Place, Queues},
    runtime::runtime,
};

/// How often one call is made again because the home's client was closed under it.
const INTERRUPTIONS: u32 = 100;

/// A call that is under way. Dropping it cancels it.
#[derive(uniffi::Object)]
pub struct Call {
    steps: Mutex<mpsc::Receiver<Result<Step, Failure>>>,
    task: AbortHandle,
}

/// What a call does next.
#[derive(uniffi::Enum)]
pub enum Step {
    /// It gives a response.
    Response {
        /// The encoded message.
        encoded: Vec<u8>,
    },
    /// It takes a stream of requests, and wants all of them but the first. If a suspension cuts it
    /// short, it asks again, and they must be given from their start.
    Requests {
        /// Where to put them.
        requests: Arc<Requests>,
    },
    /// It has succeeded.
    End,
}

/// Takes the further requests of a call.
#[derive(uniffi::Object)]
pub struct Requests(mpsc::Sender<Option<Bytes>>);

/// The task's end of a call.
struct Work {
    api: Api,
    method: String,
    first: Bytes,
    place: Option<Place>,
    steps: mpsc::Sender<Result<Step, Failure>>,
}

#[uniffi::export]
impl Call {
    /// Waits for the next step. The call reads no further than a step or two ahead of this.
    pub async fn next(&self) -> Result<Step, Failure> {
        let step = self.steps.lock().await.recv().await;
        step.unwrap_or_else(|| Err(Failure::internal("the call was cancelled, or is over")))
    }

    /// Gives the call up, for languages that cannot cancel [`Self::next`]. A request that is already
    /// stored still takes effect.
    pub fn cancel(&self) {
        self.task.abort();
    }
}

impl Call {
    pub(crate) fn start(
        api: Api,
        queues: &Arc<Queues>,
        method: String,
        first: Bytes,
    ) -> Result<Self, Failure> {
        let group = Method::named(&method)?.changed_group(&first);
        let (steps, receiver) = mpsc::channel(1);
        let work = Work {
            api,
            method,
            first,
            place: group.map(|it| queues.enter(it)),
            steps,
        };
        Ok(Self {
            steps: receiver.into(),
            task: runtime()?.spawn(work.run()).abort_handle(),
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel();
    }
}

#[uniffi::export]
impl Requests {
    /// Waits until there is room for a request. False means that no more are wanted.
    pub async fn send(&self, request: Vec<u8>) -> bool {
        self.0.send(Some(request.into())).await.is_ok()
    }

    /// Ends the stream.
    pub async fn finish(&self) {
        // It fails only if the call has already stopped reading.
        let _ = self.0.send(None).await;
    }
}

impl Work {
    async fn run(mut self) {
        let outcome = self.repeat().await;
        // Later calls need not wait until the app has looked at the outcome.
        self.place = None;
        let last = outcome.map(|()| Step::End).map_err(Failure::from);
        // The task is aborted when nobody listens any more, here and below.
        let _ = self.steps.send(last).await;
    }

    /// Makes the call, and makes it again after the two refusals that allow that for any call.
    async fn repeat(&self) -> Result<(), Error> {
        if let Some(place) = &self.place {
            place.admitted().await;
        }
        let (mut answered, mut interruptions) = (false, 0..INTERRUPTIONS);
        loop {
            match self.attempt(&mut answered).await {
                Err(Error::OutOfOrder) => {}
                Err(Error::Client(Sdk::Closed))
                    if !answered
                        && self.api.stopping().now_or_never().is_none()
                        && interruptions.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn attempt(&self, answered: &mut bool) -> Result<(), Error> {
        let position = self.place.as_ref().map(Place::position);
        let call = self
            .api
            .call(&self.method, position.as_deref(), self.requests());
        let mut responses = call.await?;
        while let Some(response) = responses.try_next().await? {
            *answered = true;
            let encoded = response.into();
            let _ = self.steps.send(Ok(Step::Response { encoded })).await;
        }
        Ok(())
    }

    /// The app is asked for further requests only once the handler wants a second.
    fn requests(&self) -> impl Stream<Item = Result<Bytes, Error>> + use<> {
        let (first, steps) = (self.first.clone(), self.steps.clone());
        async_stream::stream! {
            yield Ok(first);
            let (sender, mut receiver) = mpsc::channel(1);
            let requests = Arc::new(Requests(sender));
            let _ = steps.send(Ok(Step::Requests { requests })).await;
            while let Some(Some(request)) = receiver.recv().await {
                yield Ok(request);
            }
        }
    }
}

//! One call on its way through a handler: decoding, waiting for its turn, and encoding.

use std::{
    future::{poll_fn, ready},
    marker::PhantomData,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use futures_util::{
    Stream, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use prost::Message;
use tokio::task::coop::unconstrained;

use crate::{
    error::Error,
    home::{FromHome, Home},
    input,
    order::Position,
};

/// The encoded responses to a call. An error is the last item.
pub type Responses = BoxStream<'static, Result<Bytes, Error>>;

/// What the handler of a call with a stream of responses gives.
pub(crate) type Replies<T> = BoxStream<'static, Result<T, sheaf_sdk::Error>>;

/// A call that has yet to reach its handler.
pub(crate) struct Call {
    pub(crate) home: Arc<Home>,
    pub(crate) position: Option<Position>,
    pub(crate) requests: BoxStream<'static, Result<Bytes, Error>>,
}

/// What the handler of a call with a stream of requests takes.
pub(crate) struct Requests<T> {
    home: Arc<Home>,
    encoded: BoxStream<'static, Result<Bytes, Error>>,
    hold: Hold,
    decoded: PhantomData<fn() -> T>,
}

/// Keeps the next call in the queue waiting. That call starts after the poll of the handler in which
/// the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct Hold {
    /// Set if the requests broke off. The caller may then try again, so the turn is not passed on.
    broken: Arc<AtomicBool>,
}

/// A call at work. Handlers are boxed as these, so that the code around them is compiled only once.
pub(crate) type Work = BoxFuture<'static, Result<Responses, Error>>;

type Handler<C> = Box<dyn FnOnce(C) -> Work + Send>;

impl Call {
    pub(crate) fn one_request<C: FromHome, Q: Message + Default + 'static>(
        self,
        handler: impl FnOnce(C, Q) -> Work + Send + 'static,
    ) -> Work {
        self.after_request(Box::new(|bytes| {
            let request = decode(bytes)?;
            Ok(Box::new(|context| handler(context, request)))
        }))
    }

    pub(crate) fn many_requests<C: FromHome, Q: 'static>(
        self,
        handler: impl FnOnce(C, Requests<Q>) -> Work + Send + 'static,
    ) -> Work {
        let hold = Hold::default();
        let requests = Requests::new(&self.home, self.requests, hold.clone());
        let handler = Box::new(|context| handler(context, requests));
        Box::pin(in_order(self.home, self.position, hold, handler))
    }

    fn after_request<C: FromHome>(
        self,
        prepare: Box<dyn FnOnce(Bytes) -> Result<Handler<C>, Error> + Send>,
    ) -> Work {
        Box::pin(async move {
            let mut requests = Requests::<()>::new(&self.home, self.requests, Hold::default());
            let handler = prepare(requests.next_encoded("the call has no request").await?)?;
            in_order(self.home, self.position, Hold::default(), handler).await
        })
    }
}

/// Starts a handler after its predecessor, and lets its successor start as early as is safe.
///
/// The SDK gives a request its place in the outbox when its future is first polled. So the turn is
/// passed on after that one poll, and no call waits for another's disk write or for the relay.
async fn in_order<C: FromHome>(
    home: Arc<Home>,
    position: Option<Position>,
    hold: Hold,
    handler: Handler<C>,
) -> Result<Responses, Error> {
    let turn = match position {
        Some(position) => Some(home.until_stopping(home.order.turn(position)).await??),
        None => None,
    };
    let context = C::from_home(&home).await;
    turn.iter().try_for_each(|it| home.order.confirm(it))?;
    let mut work = pin!(async { handler(context?).await });
    let mut unpassed = turn.as_ref();
    poll_fn(|task| {
        let Some(turn) = unpassed else {
            return work.as_mut().poll(task);
        };
        // Tokio may otherwise make a busy task yield before the request has its place.
        let polled = pin!(unconstrained(work.as_mut())).poll(task);
        if Arc::strong_count(&hold.broken) == 1 && !hold.broken.load(SeqCst) {
            turn.pass();
            unpassed = None;
        }
        polled
    })
    .await
}

impl<T> Requests<T> {
    fn new(
        home: &Arc<Home>,
        encoded: BoxStream<'static, Result<Bytes, Error>>,
        hold: Hold,
    ) -> Self {
        Self {
            home: home.clone(),
            encoded,
            hold,
            decoded: PhantomData,
        }
    }

    /// Gives the next request. If there is none, the call is refused with the words in `missing`.
    pub(crate) async fn next(&mut self, missing: &str) -> Result<T, Error>
    where
        T: Message + Default,
    {
        decode(self.next_encoded(missing).await?)
    }

    /// Gives the next request, if there is one.
    pub(crate) async fn next_if_any(&mut self) -> Result<Option<T>, Error>
    where
        T: Message + Default,
    {
        let next = self.home.until_stopping(self.encoded.next()).await?;
        next.map(|it| decode(it?)).transpose()
    }

    async fn next_encoded(&mut self, missing: &str) -> Result<Bytes, Error> {
        let next = self.home.until_stopping(self.encoded.next()).await;
        let broken = !matches!(next, Ok(Some(Ok(_))));
        self.hold.broken.fetch_or(broken, SeqCst);
        next?.ok_or_else(|| input::invalid(missing))?
    }

    pub(crate) fn hold(&self) -> Hold {
        self.hold.clone()
    }
}

pub(crate) fn one_response<T: Message>(response: T) -> Responses {
    stream::once(ready(Ok(encode(response)))).boxed()
}

pub(crate) fn many_responses<T: Message + 'static>(responses: Replies<T>) -> Responses {
    responses.map_ok(encode).err_into().boxed()
}

pub(crate) fn replies<T>(
    stream: impl Stream<Item = Result<T, sheaf_sdk::Error>> + Send + 'static,
) -> Replies<T> {
    stream.boxed()
}

fn decode<T: Message + Default>(bytes: Bytes) -> Result<T, Error> {
    let malformed = |error| input::invalid(format_args!("the request is malformed: {error}"));
    Ok(T::decode(bytes).map_err(malformed)?)
}

fn encode(response: impl Message) -> Bytes {
    response.encode_to_vec().into()
}

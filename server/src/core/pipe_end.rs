//! One end of a pipe: the frames that come from its caller, and those that go to it.

use std::time::Duration;

use futures_util::{
    stream,
    stream::{BoxStream, StreamExt},
};
use sheaf_proto::{Reason, Refusal, Violation, fixed, limits};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::coop::cooperative,
};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

pub(crate) type Frames<T> = BoxStream<'static, Result<T, Status>>;

/// The `id` and the `frame` of each request.
pub(crate) type Requests = Frames<(Vec<u8>, Vec<u8>)>;

pub(crate) struct End {
    pub(crate) source: Source,
    pub(crate) sink: Sink,
}

/// What a caller sends.
pub(crate) struct Source {
    requests: Requests,
    /// The frame that came with the id.
    first: Option<Vec<u8>>,
    /// Cancelled once the caller no longer takes responses.
    hung_up: CancellationToken,
}

/// A caller's responses. Unless it is told how to end them, they end with [`broken`].
pub(crate) struct Sink(Option<(mpsc::Sender<Vec<u8>>, Ending)>);

type Ending = oneshot::Sender<Result<(), Refusal>>;

const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

impl End {
    pub(crate) fn new(requests: Requests) -> (Self, Frames<Vec<u8>>) {
        let ((frames, outbox), (ending, ended)) = (mpsc::channel(1), oneshot::channel());
        let hung_up = CancellationToken::new();
        let listening = hung_up.clone().drop_guard();
        let responses = stream::unfold(Some((outbox, ended, listening)), |state| async move {
            let (mut outbox, ended, listening) = state?;
            if let Some(frame) = outbox.recv().await {
                return Some((Ok(frame), Some((outbox, ended, listening))));
            }
            match ended.await.unwrap_or_else(|_| Err(broken())) {
                Ok(()) => {
                    // The caller has heard all, and may have more to say.
                    listening.disarm();
                    None
                }
                Err(refusal) => Some((Err(Status::from(refusal)), None)),
            }
        });
        let source = Source {
            requests,
            first: None,
            hung_up,
        };
        let sink = Sink(Some((frames, ending)));
        (Self { source, sink }, responses.boxed())
    }
}

impl Source {
    /// Reads the first request, and gives the pipe's id.
    pub(crate) async fn id(&mut self) -> Result<[u8; 32], Refusal> {
        let missing = || {
            let message =
                format!("a pipe needs its first request within {FIRST_REQUEST_TIMEOUT:?}");
            Refusal::new(Reason::Invalid, message)
        };
        let request = tokio::time::timeout(FIRST_REQUEST_TIMEOUT, self.request()).await;
        let (id, frame) = request.map_err(|_| missing())??.ok_or_else(missing)?;
        self.first = Some(frame);
        Ok(fixed(&id, "pipe id")?)
    }

    pub(crate) async fn hung_up(&mut self) {
        self.hung_up.cancelled().await;
    }

    /// Passes frames on at the pace of their reader, and then their end. Each frame notifies `moved`.
    pub(crate) async fn forward(&mut self, sink: &mut Sink, moved: &Notify) -> Result<(), Refusal> {
        while let Some(frame) = self.frame().await? {
            // If the reader has gone, the other direction finds out whether it had finished.
            if !frame.is_empty() && !sink.send(frame).await {
                return Ok(());
            }
            moved.notify_one();
        }
        sink.end(Ok(()));
        Ok(())
    }

    async fn frame(&mut self) -> Result<Option<Vec<u8>>, Refusal> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        match self.request().await? {
            Some((id, _)) if !id.is_empty() => Err(Refusal::new(
                Reason::Invalid,
                "only the first request of a pipe has an id",
            )),
            request => Ok(request.map(|(_, frame)| frame)),
        }
    }

    /// What has arrived is read even if its sender has hung up, since it may have finished first.
    async fn request(&mut self) -> Result<Option<(Vec<u8>, Vec<u8>)>, Refusal> {
        let request = tokio::select! {
            biased;
            request = self.requests.next() => request,
            // Without `cooperative`, a task that has used up tokio's budget would miss a waiting
            // request.
            () = cooperative(self.hung_up.cancelled()) => return Err(broken()),
        };
        let bytes = match &request {
            Some(Ok((_, frame))) => frame.len(),
            // Too long even to be decoded.
            Some(Err(status)) if status.code() == Code::OutOfRange => usize::MAX,
            _ => 0,
        };
        Violation::check_limit(bytes, limits::PIECE_BYTES, "bytes in a frame")?;
        request.transpose().map_err(|_| broken())
    }
}

impl Sink {
    /// Waits for room. False if the caller takes no more.
    pub(crate) async fn send(&self, frame: Vec<u8>) -> bool {
        match &self.0 {
            Some((frames, _)) => frames.send(frame).await.is_ok(),
            None => false,
        }
    }

    /// Ends the responses after those that are on their way. Only the first call counts.
    pub(crate) fn end(&mut self, outcome: Result<(), Refusal>) {
        if let Some((_, ending)) = self.0.take() {
            // The caller may have gone.
            let _ = ending.send(outcome);
        }
    }
}

pub(crate) fn broken() -> Refusal {
    Refusal::new(Reason::Gone, "the pipe has broken off")
}

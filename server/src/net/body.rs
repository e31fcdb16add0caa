//! The bodies of requests and responses, between hyper and the service.

use std::{
    any::Any,
    net::IpAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use hyper::body::{Body, Bytes, Frame, Incoming};
use prometheus_client::metrics::counter::Counter;
use sheaf_proto::{DeviceId, Refusal};
use tokio::time::{Sleep, sleep};
use tonic::Status;

use crate::support::throttle::{Exceeded, Quota, Share};

/// How long a large request may take to arrive.
pub(super) const UPLOAD_TIMEOUT: Duration = Duration::from_secs(300);
/// The first bytes of each message are not counted, so that no quota keeps out a short one.
const FREE_BYTES: usize = 16 << 10;
const CALLER_BYTES: usize = 16 << 20;
const DEVICES_BYTES: usize = 1 << 30;
const ANONYMOUS_BYTES: usize = 256 << 20;

/// Whom the bytes of a request count against.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Caller {
    Device(DeviceId),
    Anonymous(IpAddr),
}

/// The messages that have arrived in part, which tonic buffers before any handler sees them.
pub(crate) struct Unfinished {
    devices: Quota<Caller>,
    /// Callers without a token have their own quota, so that they cannot keep devices waiting.
    anonymous: Quota<Caller>,
}

impl Unfinished {
    pub(crate) fn new() -> Self {
        Self {
            devices: Quota::new(CALLER_BYTES, DEVICES_BYTES),
            anonymous: Quota::new(CALLER_BYTES, ANONYMOUS_BYTES),
        }
    }

    fn take(&self, caller: Caller, bytes: usize) -> Result<Share<Caller>, Refusal> {
        let (quota, one, all, total) = match caller {
            Caller::Device(_) => (&self.devices, "one device", "all devices", DEVICES_BYTES),
            Caller::Anonymous(_) => {
                let all = "all callers without a token";
                (&self.anonymous, "one address", all, ANONYMOUS_BYTES)
            }
        };
        quota.take(caller, bytes).map_err(|exceeded| {
            let (mebibytes, whose) = match exceeded {
                Exceeded::Each => (CALLER_BYTES >> 20, one),
                Exceeded::Total => (total >> 20, all),
            };
            let message =
                format!("at most {mebibytes} MiB of requests from {whose} can be unfinished");
            Refusal::busy(message, Duration::from_millis(500))
        })
    }
}

/// Bounds the memory and time of each message while it is unfinished.
///
/// It fails when its caller cancels the call. tonic alone would take that for the end of the
/// requests, and a pipe must tell the two apart.
pub(crate) struct RequestBody {
    inner: Incoming,
    caller: Caller,
    unfinished: Arc<Unfinished>,
    received: Counter,
    message: Progress,
    /// Present once the message has passed [`FREE_BYTES`].
    room: Option<(Share<Caller>, Pin<Box<Sleep>>)>,
}

impl RequestBody {
    pub(crate) fn new(
        inner: Incoming,
        caller: Caller,
        unfinished: Arc<Unfinished>,
        received: Counter,
    ) -> Self {
        Self {
            inner,
            caller,
            unfinished,
            received,
            message: Progress::default(),
            room: None,
        }
    }

    fn count(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        self.received.inc_by(bytes.len() as u64);
        if self.message.advance(bytes) {
            self.room = None;
        }
        if self.room.is_none() && self.message.arrived > FREE_BYTES {
            let share = self.unfinished.take(self.caller, self.message.length())?;
            self.room = Some((share, Box::pin(sleep(UPLOAD_TIMEOUT))));
        }
        Ok(())
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.inner).poll_frame(context) else {
            let Some((_, deadline)) = &mut self.room else {
                return Poll::Pending;
            };
            ready!(deadline.as_mut().poll(context));
            let late = format!("a request took over {UPLOAD_TIMEOUT:?} to arrive");
            return Poll::Ready(Some(Err(Status::deadline_exceeded(late))));
        };
        Poll::Ready(frame.map(|frame| {
            let cut = |cause| Status::aborted(format!("the request was cut short: {cause}"));
            let frame = frame.map_err(cut)?;
            frame.data_ref().map_or(Ok(()), |it| self.count(it))?;
            Ok(frame)
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }
}

/// How far the latest gRPC message of a body has come.
#[derive(Default)]
struct Progress {
    /// gRPC's prefix: a byte for compression, and the length of the message.
    prefix: [u8; 5],
    /// The bytes of the message so far, including its prefix.
    arrived: usize,
}

impl Progress {
    /// Counts `bytes`, and says whether they finish any message.
    fn advance(&mut self, mut bytes: &[u8]) -> bool {
        let mut finished = false;
        while let Some(&next) = bytes.first() {
            let step = match self.prefix.get_mut(self.arrived) {
                Some(byte) => {
                    *byte = next;
                    1
                }
                None => bytes.len().min(self.missing()),
            };
            self.arrived += step;
            bytes = &bytes[step..];
            if self.arrived >= self.prefix.len() && self.missing() == 0 {
                (self.arrived, finished) = (0, true);
            }
        }
        finished
    }

    /// This and [`Progress::missing`] need the whole prefix.
    fn length(&self) -> usize {
        let [_, length @ ..] = self.prefix;
        u32::from_be_bytes(length) as usize
    }

    fn missing(&self) -> usize {
        self.length() - (self.arrived - self.prefix.len())
    }
}

/// A share of some quota, which a response keeps until it has been sent.
pub(super) type Hold = Arc<dyn Any + Send + Sync>;

/// A response's body. Its hold is released once it and all of its bytes are dropped.
pub(crate) struct ResponseBody {
    pub(super) inner: tonic::body::Body,
    pub(crate) hold: Option<Hold>,
    pub(super) delivered: Counter,
}

/// Each frame needs its own hold, since hyper drops a body once h2 has queued the frames, however
/// long they then wait for the peer.
struct HeldBytes {
    bytes: Bytes,
    _hold: Hold,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let polled = Pin::new(&mut self.inner).poll_frame(context);
        let pass = |bytes: Bytes| {
            self.delivered.inc_by(bytes.len() as u64);
            match self.hold.clone() {
                Some(_hold) => Bytes::from_owner(HeldBytes { bytes, _hold }),
                None => bytes,
            }
        };
        polled.map_ok(|frame| frame.map_data(pass))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }
}

impl AsRef<[u8]> for HeldBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

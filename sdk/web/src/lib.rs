//! The API of `daemon.proto` as a WebAssembly module. The TypeScript client runs it in a worker.
//!
//! Messages pass through as bytes, so no call is named here.

#![cfg(target_family = "wasm")]

use std::{cell::RefCell, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use sheaf_api::{Api, Config, Responses, when_free};
use sheaf_sdk::{Options, Passphrase, runtime::sleep};
use tokio::sync::{Mutex, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use wasm_bindgen::prelude::wasm_bindgen;
use zeroize::Zeroizing;

/// How long closing lets the requests under way wait for the relay. Then they stay queued.
const PATIENCE: Duration = Duration::from_secs(2);
/// The browser lets go of the files of a worker that has ended a little later than of its locks.
const TAKEOVER: Duration = Duration::from_secs(20);

/// What every function here throws.
#[wasm_bindgen(getter_with_clone)]
pub struct Failure {
    /// The reason in words.
    pub message: String,
    /// An encoded `Refusal`.
    pub refusal: Vec<u8>,
}

impl<E: Into<sheaf_api::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        Self {
            message: error.message(),
            refusal: error.refusal().encode_to_vec(),
        }
    }
}

/// An open home.
#[wasm_bindgen]
pub struct Home(Api);

#[wasm_bindgen]
impl Home {
    /// Opens the home of this name in the origin's private file system.
    pub async fn open(name: &str, passphrase: Option<String>) -> Result<Self, Failure> {
        let passphrase = passphrase.map(|it| Passphrase::new(&Zeroizing::new(it)));
        let passphrase = passphrase.transpose()?;
        let mut config = Config::new(when_free(TAKEOVER, || Options::in_origin(name)).await?);
        config.passphrase = passphrase;
        Ok(Self(Api::open(config).await?))
    }

    /// Prepares a call. It starts when its first response is asked for.
    pub fn call(&self, method: String, order: Option<String>) -> Call {
        let (api, (sender, requests)) = (self.0.clone(), mpsc::channel(1));
        let requests = ReceiverStream::new(requests).map(Ok);
        let call = async move { api.call(&method, order.as_deref(), requests).await };
        Call {
            requests: Some(sender).into(),
            responses: stream::once(call).try_flatten().boxed().into(),
            cancelled: CancellationToken::new(),
        }
    }

    /// Refuses new calls, ends streams, and erases what is due.
    pub async fn close(&self) -> Result<(), Failure> {
        Ok(self.0.close(sleep(PATIENCE)).await?)
    }
}

/// A call under way. Freeing it drops its work.
#[wasm_bindgen]
pub struct Call {
    requests: RefCell<Option<mpsc::Sender<Bytes>>>,
    responses: Mutex<Responses>,
    cancelled: CancellationToken,
}

#[wasm_bindgen]
impl Call {
    /// Hands in a request once there is room for it.
    pub async fn send(&self, request: Vec<u8>) {
        let requests = self.requests.borrow().clone();
        if let Some(requests) = requests {
            // If the call takes no more, its responses say why.
            let sent = requests.send(request.into());
            self.cancelled.run_until_cancelled(sent).await;
        }
    }

    /// Says that no further request comes.
    pub fn end(&self) {
        self.requests.take();
    }

    /// Gives the next response, or nothing at the end.
    pub async fn next(&self) -> Result<Option<Vec<u8>>, Failure> {
        let next = async { self.responses.lock().await.next().await };
        let next = self.cancelled.run_until_cancelled(next).await.flatten();
        Ok(next.transpose()?.map(Vec::from))
    }

    /// Ends `send` and `next`, so that the call can be freed.
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }
}

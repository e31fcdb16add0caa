//! A connection for blobs, and the news of how they get on.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sheaf_proto::{Reason, Refusal};
use tokio::time::Instant;

use crate::{
    Error, Notice, Progress,
    client::{
        rpc::{Failure, Rpc},
        shared::Shared,
    },
    files::{FileId, blob_len},
};

/// The least time between two notices, but for a file's last.
const NOTICE_INTERVAL: Duration = Duration::from_millis(100);

/// One of the relay's calls.
type Call<Q, R> = for<'a> fn(&'a mut Rpc, Q) -> BoxFuture<'a, Result<R, Failure>>;

/// Connects when it is first needed, and again when it has broken.
pub(in crate::client) struct Line {
    pub(super) shared: Arc<Shared>,
    link: Option<Rpc>,
    last_notice: Option<Instant>,
}

impl Line {
    pub(in crate::client) fn new(shared: &Arc<Shared>) -> Self {
        Self {
            shared: shared.clone(),
            link: None,
            last_notice: None,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.link.is_some()
    }

    pub(super) fn hang_up(&mut self) {
        self.link = None;
    }

    /// Makes a call that is safe to repeat. A refusal is final, whereas an error may pass.
    pub(super) async fn call<Q: Clone, R>(
        &mut self,
        request: Q,
        call: Call<Q, R>,
    ) -> Result<Result<R, Refusal>, Error> {
        loop {
            let (mut link, fresh) = match self.link.take() {
                Some(link) => (link, false),
                None => (Rpc::log_in(&self.shared).await?, true),
            };
            let answer = match call(&mut link, request.clone()).await {
                Ok(answer) => Ok(answer),
                Err(Failure::Refused(refusal)) if is_final(refusal.reason) => Err(refusal),
                Err(failure) if fresh => return Err(failure.into()),
                Err(_) => continue,
            };
            self.link = Some(link);
            return Ok(answer);
        }
    }

    /// Says that `moved` bytes of the blob of a file of `total` bytes have been moved.
    pub(super) async fn report(&mut self, file: FileId, upload: bool, moved: u64, total: u64) {
        let left = blob_len(total) - moved;
        let recent = |at: Instant| at.elapsed() < NOTICE_INTERVAL;
        if left > 0 && self.last_notice.is_some_and(recent) {
            return;
        }
        self.last_notice = (left > 0).then(Instant::now);
        let done = total.saturating_sub(left);
        let shown = self.shared.with(move |it| Ok(it.shown_id(file.group)));
        let Ok(group) = shown.await else { return };
        // It fails if nobody listens.
        let _ = self.shared.notices.send(Notice::Transfer {
            group,
            message: file.message,
            upload,
            progress: Progress { done, total },
        });
    }
}

fn is_final(reason: Reason) -> bool {
    !matches!(
        reason,
        Reason::Busy
            | Reason::Login
            | Reason::UnknownDevice
            | Reason::Revoked
            | Reason::Suspended
            | Reason::Deleted
    )
}

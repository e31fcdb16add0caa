//! How many pieces of a blob are under way at once, and how often apps hear of its progress.

use std::time::Duration;

use sheaf_core::attachments::{FileId, blob_len};

use crate::{Notice, Progress, driver::shared::Shared, runtime::Instant};

/// So many pieces still arrive within their timeout at 200 kbit/s.
const FIRST_WINDOW: usize = 3;
/// This fills a line of 300 Mbit/s at 150 ms. Each piece under way takes several MiB of buffers.
const WIDEST_WINDOW: usize = 6;
/// A piece that takes longer than this has queued behind others, so fewer are enough.
const SLOW: Duration = Duration::from_secs(2);
/// The least time between two notices, except for a file's last.
const NOTICE_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Pace<'a> {
    shared: &'a Shared,
    file: FileId,
    upload: bool,
    /// Of the plaintext.
    total: u64,
    pub(super) window: usize,
    last_notice: Option<Instant>,
}

impl<'a> Pace<'a> {
    pub(super) fn new(shared: &'a Shared, file: FileId, upload: bool, total: u64) -> Self {
        Self {
            shared,
            file,
            upload,
            total,
            window: FIRST_WINDOW,
            last_notice: None,
        }
    }

    /// A piece that was begun at `started` has brought the blob to `moved` bytes.
    pub(super) async fn note(&mut self, started: Instant, moved: u64) {
        self.window = if started.elapsed() < SLOW {
            self.window + 2
        } else {
            self.window / 2
        }
        .clamp(1, WIDEST_WINDOW);
        let (file, upload, total) = (self.file, self.upload, self.total);
        let left = blob_len(total) - moved;
        if left > 0
            && self
                .last_notice
                .is_some_and(|at| at.elapsed() < NOTICE_INTERVAL)
        {
            return;
        }
        self.last_notice = Some(Instant::now());
        if let Ok(group) = self
            .shared
            .read(move |it| Ok(it.shown_id(file.group)))
            .await
        {
            let progress = Progress {
                done: total.saturating_sub(left),
                total,
            };
            self.shared.news.notice(Notice::Transfer {
                group,
                message: file.message,
                upload,
                progress,
            });
        }
    }
}

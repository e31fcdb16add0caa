//! Giving out the history as readable JSON.

use sheaf_core::ExportMark;

use super::{backup::broken_off, handle::Client};
use crate::{Error, GroupId};

/// A JSON document that is being written. It keeps about one page of messages in memory.
pub struct Export {
    client: Client,
    /// What the document begins with, until that has been given.
    head: Option<String>,
    /// Absent while a piece is being made, so also for good if that has failed or was dropped.
    mark: Option<ExportMark>,
}

impl Client {
    /// Begins a document of one group's messages or of all, except those that are to disappear. It is not
    /// encrypted, and only names the attachments. This needs no relay.
    pub async fn export_history(&self, group: Option<GroupId>) -> Result<Export, Error> {
        let (mark, head) = self.shared.read(move |it| it.begin_export(group)).await?;
        Ok(Export {
            client: self.clone(),
            head: Some(head),
            mark: Some(mark),
        })
    }
}

impl Export {
    /// The next text, or `None` after the last. The document cannot be continued after an error, or after
    /// this future has been dropped.
    pub async fn next(&mut self) -> Result<Option<String>, Error> {
        if let Some(head) = self.head.take() {
            return Ok(Some(head));
        }
        let mut mark = self.mark.take().ok_or_else(broken_off)?;
        let piece = self
            .client
            .shared
            .read(move |it| Ok((it.export_piece(&mut mark)?, mark)));
        let (piece, mark) = piece.await?;
        self.mark = Some(mark);
        Ok(piece)
    }
}

impl std::fmt::Debug for Export {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Export").finish_non_exhaustive()
    }
}

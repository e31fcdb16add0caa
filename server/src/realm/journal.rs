//! Where a folder's journal is: in the folder, unless the setting `journal.file` names a file.

use std::path::Path;

use sheaf_proto::Hash;

use super::folder::{self, JOURNAL, JOURNAL_ELSEWHERE};
use crate::{
    error::Error,
    storage::journal::{Contents, JournalFile, Record},
    support::tasks::Pool,
};

/// Opens the journal, and begins one if there has been none.
pub(super) fn open(
    folder: &Path,
    elsewhere: Option<&Path>,
    authority: Hash,
    pool: Pool,
) -> Result<JournalFile, Error> {
    let own = folder.join(JOURNAL);
    let (path, mark) = (elsewhere.unwrap_or(&own), folder.join(JOURNAL_ELSEWHERE));
    if !exists(path)? {
        // Its disk may not be mounted, and a later restore would take an empty one for the whole.
        if elsewhere.is_some() && exists(&mark)? {
            let problem = format!(
                "the journal is missing; put it back, or delete {mark:?} to begin a new one"
            );
            return Err(Error::file(path, std::io::Error::other(problem)));
        }
        folder::replace(path, Contents::empty(authority).to_text().as_bytes())?;
        tracing::info!(?path, "began a journal");
    }
    let journal = JournalFile::open(path, authority, elsewhere.is_some(), pool)?;
    if elsewhere.is_some() && !exists(&mark)? {
        folder::replace(&mark, b"")?;
    }
    // The folder has one from before the setting, or from a restore.
    if elsewhere.is_some() && exists(&own)? {
        journal.merge(&Contents::read(&own, authority)?.records)?;
    }
    Ok(journal)
}

/// The records that [`open`] would give. It changes nothing.
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(super) fn read(
    folder: &Path,
    elsewhere: Option<&Path>,
    authority: Hash,
) -> Result<Vec<Record>, Error> {
    let (own, mut records) = (folder.join(JOURNAL), Vec::new());
    for path in elsewhere.into_iter().chain([&*own]) {
        if exists(path)? {
            records.extend(Contents::read(path, authority)?.records);
        }
    }
    Ok(records)
}

pub(crate) fn exists(path: &Path) -> Result<bool, Error> {
    path.try_exists().map_err(|cause| Error::file(path, cause))
}

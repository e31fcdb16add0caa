//! The high-water mark: a commit count kept outside sled.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::At;
use crate::folder::{open_private, read_if_present};

/// A file that holds a number of commits known to be durable (u64), and its CRC-32.
///
/// It is written after each commit is synced, so it is never ahead of an undamaged log. It needs no
/// sync of its own, since a power cut can only leave it low or torn, and neither counts as damage.
pub(crate) struct Mark {
    file: File,
    path: PathBuf,
}

const NAME: &str = "mark";

impl Mark {
    /// The recorded count: zero if the file is torn, and `None` if there is no file.
    pub(crate) fn read(folder: &Path) -> Result<Option<u64>, Error> {
        Ok(read_if_present(&folder.join(NAME))?.map(|bytes| {
            let commits = bytes
                .first_chunk()
                .map_or(0, |count| u64::from_be_bytes(*count));
            if bytes.starts_with(&encode(commits)) {
                commits
            } else {
                0
            }
        }))
    }

    /// Opens or creates the file, and durably records `commits`.
    pub(crate) fn open(folder: &Path, commits: u64) -> Result<Self, Error> {
        let path = folder.join(NAME);
        let mark = Self {
            file: open_private(&path)?,
            path,
        };
        mark.record(commits)?;
        mark.sync()?;
        Ok(mark)
    }

    /// Records `commits`, which must be durable already.
    pub(crate) fn record(&self, commits: u64) -> Result<(), Error> {
        self.file.write_all_at(&encode(commits), 0).at(&self.path)
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().at(&self.path)
    }
}

fn encode(commits: u64) -> Vec<u8> {
    let count = commits.to_be_bytes();
    [&count[..], &crc32fast::hash(&count).to_be_bytes()].concat()
}

//! Saving a file. It appears whole or not at all, and only where the user chose.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use sheaf_sdk::Attachment;
use tempfile::NamedTempFile;

use crate::failure::Failure;

/// Numbered names that are tried when the sender's is taken.
const NUMBERS: u32 = 10_000;

/// A file that appears under its name only once it is complete. Dropping it leaves nothing.
pub(crate) struct Destination {
    partial: NamedTempFile,
    path: PathBuf,
    if_taken: IfTaken,
}

enum IfTaken {
    /// Try the sender's name for the file again, with a number added.
    Number(String),
    Refuse,
    Replace,
}

impl Destination {
    /// `place` is the file to make, or a folder in which it gets the sender's `name`. Not even
    /// `force` lets that name replace anything.
    pub(crate) fn choose(place: &Path, name: &str, force: bool) -> Result<Self, Failure> {
        let is_folder = place.is_dir() || place.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (path, if_taken) = match place.symlink_metadata() {
            // The daemon has made the name safe already, but it is this process that writes.
            _ if is_folder => (
                place.join(Attachment::name_to_save(name, 0)),
                IfTaken::Number(name.into()),
            ),
            Ok(existing) if !existing.is_file() => {
                let problem = format!("{} is neither a regular file nor a folder", place.display());
                return Err(Failure::new(problem).hint("give another path, or - for stdout"));
            }
            Ok(_) if force => (place.into(), IfTaken::Replace),
            Ok(_) => return Err(taken(place)),
            Err(_) => (place.into(), IfTaken::Refuse),
        };
        let folder = path.parent().filter(|it| *it != "").unwrap_or(".".as_ref());
        // Check the folder first. Otherwise the error would name a temporary file that the user has
        // never heard of.
        folder.metadata().map_err(Failure::io("write in", folder))?;
        let partial = tempfile::Builder::new()
            .prefix(".sheaf-")
            .tempfile_in(folder);
        Ok(Self {
            partial: partial.map_err(|it| Failure::io("write in", folder)(it.kind().into()))?,
            path,
            if_taken,
        })
    }

    pub(crate) fn write(&self, data: &[u8]) -> Result<(), Failure> {
        let written = self.partial.as_file().write_all(data);
        written.map_err(Failure::io("write", &self.path))
    }

    /// Makes the file appear, and returns where it is.
    pub(crate) async fn complete(self) -> Result<PathBuf, Failure> {
        let file = self.partial.as_file();
        // Sync on another thread, because this one must stay free to tidy up after a signal.
        let sync = async { tokio::fs::File::from(file.try_clone()?).sync_all().await };
        sync.await.map_err(Failure::io("write", &self.path))?;
        self.finish()
    }

    fn finish(self) -> Result<PathBuf, Failure> {
        let mut partial = self.partial;
        for number in 0..NUMBERS {
            let path = match &self.if_taken {
                IfTaken::Number(name) => self
                    .path
                    .with_file_name(Attachment::name_to_save(name, number)),
                _ => self.path.clone(),
            };
            let named = match self.if_taken {
                IfTaken::Replace => partial.persist(&path),
                _ => partial.persist_noclobber(&path),
            };
            match named {
                Ok(_) => return Ok(path),
                Err(it) if it.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(Failure::io("write", &path)(it.error));
                }
                Err(it) if matches!(self.if_taken, IfTaken::Number(_)) => partial = it.file,
                Err(_) => break,
            }
        }
        Err(taken(&self.path))
    }
}

fn taken(path: &Path) -> Failure {
    Failure::new(format_args!("{} exists already", path.display()))
        .hint("give another path, or add --force to replace it")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_senders_name_is_one_visible_component() {
        let folder = tempfile::tempdir().unwrap();
        let plain_name = |sent: &str| {
            let path = Destination::choose(folder.path(), sent, false)
                .unwrap()
                .path;
            path.strip_prefix(&folder).unwrap().display().to_string()
        };
        for (sent, saved) in [
            ("../../etc/passwd", "passwd"),
            ("/", "attachment"),
            ("..", "attachment"),
            (".bash_profile", "bash_profile"),
            ("-rf", "rf"),
            ("a\nb", "a_b"),
            ("Zoë 山田.tar.gz", "Zoë 山田.tar.gz"),
        ] {
            assert_eq!(plain_name(sent), saved);
        }
        let long = plain_name(&("山".repeat(100) + ".pdf"));
        assert!(long.len() <= 200 && long.ends_with("山.pdf"));
    }

    #[test]
    fn a_file_that_appears_meanwhile_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("plan");
        let destination = Destination::choose(&path, "x", false).unwrap();
        fs::write(&path, "mine").unwrap();
        assert!(destination.finish().unwrap_err().message.contains("exists"));
        assert_eq!(fs::read(&path).unwrap(), b"mine");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

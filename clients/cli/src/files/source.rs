//! A file on its way to the daemon.

use std::{
    io::{self, ErrorKind},
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use futures_util::{Stream, stream};
use tokio::{fs::File, io::AsyncReadExt};

use crate::{failure::Failure, input::DASH, progress::Meter};

const PIECE_BYTES: u64 = 256 << 10;

pub(crate) struct Source {
    path: PathBuf,
    /// Known for a regular file, which unlike a pipe can be read again for the next daemon.
    pub(super) size: Option<u64>,
    /// The open file, until the first attempt takes it.
    file: Mutex<Option<std::fs::File>>,
    error: OnceLock<Failure>,
}

impl Source {
    /// `-` is stdin. A folder is refused with the hint `if_folder`.
    pub(crate) fn open(path: &Path, if_folder: &str) -> Result<Arc<Self>, Failure> {
        let is_stdin = path == DASH;
        let open = || {
            let file = if is_stdin {
                io::stdin().as_fd().try_clone_to_owned()?.into()
            } else {
                std::fs::File::open(path)?
            };
            Ok((file.metadata()?, file))
        };
        let (metadata, file) = open().map_err(Failure::io("read", path))?;
        if metadata.is_dir() {
            let problem = format!("{} is a folder", path.display());
            return Err(Failure::new(problem).hint(if_folder));
        }
        Ok(Arc::new(Self {
            path: if is_stdin { "stdin".as_ref() } else { path }.into(),
            size: (metadata.is_file() && !is_stdin).then_some(metadata.len()),
            file: Some(file).into(),
            error: OnceLock::new(),
        }))
    }

    /// Streams the file in pieces, each with whether it is the last. After an error the stream ends
    /// without a last piece.
    pub(crate) fn pieces(
        self: Arc<Self>,
        step: &'static str,
        meter: Meter,
    ) -> impl Stream<Item = (Vec<u8>, bool)> + Send + 'static {
        let start = self.keep_error(self.start()).map(|file| (file, 0));
        stream::unfold(start, move |state| {
            let (source, meter) = (self.clone(), meter.clone());
            async move {
                let (mut file, done) = state?;
                let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
                let read = (&mut file).take(PIECE_BYTES).read_to_end(&mut piece).await;
                let read = source.keep_error(read)? as u64;
                meter.show(step, done + read, source.size);
                let last = read < PIECE_BYTES;
                Some(((piece, last), (!last).then_some((file, done + read))))
            }
        })
    }

    /// Why the stream ended early, if it did.
    pub(crate) fn error(&self) -> Option<Failure> {
        self.error.get().map(|it| Failure::new(&it.message))
    }

    fn start(&self) -> io::Result<File> {
        let first = self.file.lock().ok().and_then(|mut it| it.take());
        match (first, self.size) {
            (Some(file), _) => Ok(file.into()),
            (None, Some(_)) => std::fs::File::open(&self.path).map(File::from),
            (None, None) => Err(io::Error::new(
                ErrorKind::NotSeekable,
                "the daemon stopped midway, and a pipe gives its bytes only once",
            )),
        }
    }

    fn keep_error<T>(&self, result: io::Result<T>) -> Option<T> {
        let keep = |error| self.error.set(Failure::io("read", &self.path)(error));
        result.map_err(keep).ok()
    }
}

//! Sending a file.

use std::{
    future,
    io::{self, ErrorKind},
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use futures_util::{Stream, stream};
use sheaf_proto::{
    daemon::{
        ReadEventsRequest, SendAttachmentRequest, SendMessageRequest, SendMessageResponse,
        event::Kind,
    },
    limits::ATTACHMENT_BYTES,
};
use tokio::{fs::File, io::AsyncReadExt};

use crate::{
    failure::Failure,
    input::DASH,
    progress::Meter,
    session::{Api, Session},
    show::bytes,
};

const PIECE_BYTES: u64 = 256 << 10;

/// A file that is open and fit to send.
pub(crate) struct Upload {
    name: String,
    media_type: String,
    source: Arc<Source>,
}

struct Source {
    path: PathBuf,
    /// Known for a regular file, which unlike a pipe can be read again for the next daemon.
    size: Option<u64>,
    /// The open file, until the first attempt takes it.
    file: Mutex<Option<std::fs::File>>,
    error: OnceLock<Failure>,
}

impl Upload {
    /// `-` is stdin. The name defaults to the path's, and the media type to what the name suggests.
    pub(crate) fn open(
        path: &Path,
        name: Option<String>,
        media_type: Option<String>,
    ) -> Result<Self, Failure> {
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
            return Err(Failure::new(problem).hint("pack it into one file, for instance with tar"));
        } else if metadata.len() > ATTACHMENT_BYTES {
            return Err(Failure::new(format_args!(
                "{} has {}, which is over the limit of {ATTACHMENT_BYTES} bytes",
                path.display(),
                bytes(metadata.len())
            )));
        }
        let own_name = path.file_name().filter(|_| !is_stdin);
        let name = name.unwrap_or_else(|| {
            own_name.map_or("attachment".into(), |it| it.to_string_lossy().into())
        });
        Ok(Self {
            media_type: media_type.unwrap_or_else(|| guess_media_type(&name).into()),
            name,
            source: Arc::new(Source {
                path: if is_stdin {
                    "stdin".into()
                } else {
                    path.into()
                },
                size: (metadata.is_file() && !is_stdin).then_some(metadata.len()),
                file: Some(file).into(),
                error: OnceLock::new(),
            }),
        })
    }

    /// `message` needs an idempotency key, since the call is made again if its daemon stops.
    pub(crate) async fn send(
        self,
        session: &mut Session,
        message: SendMessageRequest,
        meter: Meter,
    ) -> Result<SendMessageResponse, Failure> {
        let group = message.group.clone();
        let call = async |api: &mut Api, head| {
            let watcher = api.clone();
            let pieces = self.source.clone().pieces(head, meter.clone());
            let watch = async {
                // If watching the progress fails, the file is still sent.
                let _ = watch_upload(watcher, &group, &meter).await;
                future::pending().await
            };
            tokio::select! {
                sent = api.send_attachment(pieces) => sent,
                never = watch => never,
            }
        };
        let head = SendAttachmentRequest {
            message: Some(message),
            name: self.name.clone(),
            media_type: self.media_type.clone(),
            size: self.source.size,
            ..SendAttachmentRequest::default()
        };
        match (session.insist(call, head).await, self.source.error.get()) {
            (Ok(sent), _) => Ok(SendMessageResponse {
                id: sent.id,
                seq: sent.seq,
                queued: sent.queued,
            }),
            (Err(_), Some(unreadable)) => Err(Failure::new(&unreadable.message)
                .hint("see with `sheaf history GROUP` whether it was sent before you repeat it")),
            (Err(failure), None) => Err(failure),
        }
    }
}

impl Source {
    /// Streams the file in pieces. After an error the stream ends without a `last` piece, so the
    /// daemon sends nothing.
    fn pieces(
        self: Arc<Self>,
        head: SendAttachmentRequest,
        meter: Meter,
    ) -> impl Stream<Item = SendAttachmentRequest> + Send + 'static {
        let start = self.keep_error(self.start()).map(|file| (file, head, 0));
        stream::unfold(start, move |state| {
            let (source, meter) = (self.clone(), meter.clone());
            async move {
                let (mut file, mut piece, done) = state?;
                piece.data.reserve(PIECE_BYTES as usize);
                let read = (&mut file)
                    .take(PIECE_BYTES)
                    .read_to_end(&mut piece.data)
                    .await;
                let read = source.keep_error(read)? as u64;
                meter.show("encrypting", done + read, source.size);
                piece.last = read < PIECE_BYTES;
                let next =
                    (!piece.last).then(|| (file, SendAttachmentRequest::default(), done + read));
                Some((piece, next))
            }
        })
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

async fn watch_upload(mut api: Api, group: &str, meter: &Meter) -> Result<(), tonic::Status> {
    if !meter.is_shown() {
        return Ok(());
    }
    let request = ReadEventsRequest {
        group: group.into(),
        after: 0,
        follow: true,
        from_now: true,
        reader: None,
    };
    let mut events = api.read_events(request).await?.into_inner();
    while let Some(next) = events.message().await? {
        if let Some(Kind::Transfer(transfer)) = next.event.and_then(|it| it.kind)
            && let Some(progress) = transfer.progress.filter(|_| transfer.upload)
        {
            meter.show("uploading", progress.done, Some(progress.total));
        }
    }
    Ok(())
}

/// Guesses the media types that chat apps show inline. For others it gives an empty string, and the
/// daemon uses its default.
fn guess_media_type(name: &str) -> &'static str {
    let extension = Path::new(name).extension().unwrap_or_default();
    match &*extension.to_string_lossy().to_lowercase() {
        "gif" => "image/gif",
        "jpeg" | "jpg" => "image/jpeg",
        "png" => "image/png",
        "webp" => "image/webp",
        "m4a" => "audio/mp4",
        "mp3" => "audio/mpeg",
        "ogg" | "opus" => "audio/ogg",
        "mp4" => "video/mp4",
        "webm" => "video/webm",
        "pdf" => "application/pdf",
        "txt" => "text/plain",
        _ => "",
    }
}

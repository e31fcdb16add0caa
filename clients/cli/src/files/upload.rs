//! Sending a file.

use std::{future, mem, path::Path, sync::Arc};

use futures_util::StreamExt;
use sheaf_proto::{
    daemon::{
        ReadEventsRequest, SendAttachmentRequest, SendMessageRequest, SendMessageResponse,
        event::Kind,
    },
    limits::ATTACHMENT_BYTES,
};

use super::Source;
use crate::{
    failure::Failure,
    input::DASH,
    progress::Meter,
    session::{Api, Session},
    show::bytes,
};

/// A file that is open and fit to send.
pub(crate) struct Upload {
    name: String,
    media_type: String,
    source: Arc<Source>,
}

impl Upload {
    /// `-` is stdin. The name defaults to the path's, and the media type to what the name suggests.
    pub(crate) fn open(
        path: &Path,
        name: Option<String>,
        media_type: Option<String>,
    ) -> Result<Self, Failure> {
        let source = Source::open(path, "pack it into one file, for instance with tar")?;
        if let Some(size) = source.size.filter(|it| *it > ATTACHMENT_BYTES) {
            return Err(Failure::new(format_args!(
                "{} has {}, which is over the limit of {ATTACHMENT_BYTES} bytes",
                path.display(),
                bytes(size)
            )));
        }
        let own_name = path.file_name().filter(|_| path != DASH);
        let name = name.unwrap_or_else(|| {
            own_name.map_or("attachment".into(), |it| it.to_string_lossy().into())
        });
        Ok(Self {
            media_type: media_type.unwrap_or_else(|| guess_media_type(&name).into()),
            name,
            source,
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
        let call = async |api: &mut Api, mut head: SendAttachmentRequest| {
            let watcher = api.clone();
            let pieces = self.source.clone().pieces("encrypting", meter.clone());
            let pieces = pieces.map(move |(data, last)| SendAttachmentRequest {
                data,
                last,
                ..mem::take(&mut head)
            });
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
        match (session.insist(call, head).await, self.source.error()) {
            (Ok(sent), _) => Ok(SendMessageResponse {
                id: sent.id,
                seq: sent.seq,
                queued: sent.queued,
            }),
            (Err(_), Some(unreadable)) => Err(unreadable
                .hint("see with `sheaf history GROUP` whether it was sent before you repeat it")),
            (Err(failure), None) => Err(failure),
        }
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

//! Fetching a message's file.

use sheaf_proto::daemon::{Message, ReadAttachmentRequest, read_attachment_response::Kind};

use crate::{
    failure::Failure,
    progress::Meter,
    session::{Api, Session},
};

/// Downloads the file piece by piece. If the daemon stops, it starts again with the next one and
/// skips what is already written.
pub(crate) async fn download(
    session: &mut Session,
    message: &Message,
    meter: Meter,
    mut write: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let size = message.attachment.as_ref().map_or(0, |it| it.size);
    let request = ReadAttachmentRequest {
        group: message.group.clone(),
        message: message.id.clone(),
    };
    let mut written = 0;
    loop {
        let mut pieces = session.ask(Api::read_attachment, request.clone()).await?;
        let mut repeated = written;
        let status = loop {
            match pieces.message().await.map(|it| it.map(|piece| piece.kind)) {
                Ok(Some(Some(Kind::Progress(it)))) => {
                    meter.show("downloading", it.done, Some(it.total))
                }
                Ok(Some(Some(Kind::Data(data)))) => {
                    let (old, new) = data.split_at(repeated.min(data.len() as u64) as usize);
                    write(new)?;
                    (repeated, written) = (repeated - old.len() as u64, written + new.len() as u64);
                    meter.show("saving", written, Some(size));
                }
                Ok(Some(None)) => {}
                Ok(None) if written == size => return Ok(()),
                Ok(None) => {
                    let problem = format!("the daemon gave {written} of the file's {size} bytes");
                    return Err(Failure::new(problem));
                }
                Err(status) => break status,
            }
        };
        session.survive(status)?;
    }
}

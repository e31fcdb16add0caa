//! Avatars and groups' images. Each is a blob of one chunk that lasts until its owner deletes it, and
//! that a device fetches only when its app asks.

mod metadata;

use prost::Message as _;
use sheaf_crypto::{hash, rand_core::CryptoRng};
use sheaf_proto::wire;

use crate::{
    Error, Image,
    attachments::{self, CHUNK},
    check_limit,
    history::shorten,
};

/// What apps know an image by. It covers the blob's id, so nobody can claim another's for a bad blob.
pub(crate) fn id(image: &wire::Attachment) -> String {
    hex::encode(shorten(hash("image-id", &[&image.encode_to_vec()])))
}

pub(crate) fn is_well_formed(image: &wire::Attachment) -> bool {
    attachments::is_well_formed(image)
        && image.size < CHUNK as u64
        && image.name.is_empty()
        && image.media_type.is_empty()
}

/// Gives the description and the blob of the image without its metadata.
pub(crate) fn seal(
    data: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<(wire::Attachment, Vec<u8>), Error> {
    let unknown = || Error::Invalid("an image must be a PNG, JPEG, GIF or WebP file".into());
    media_type(data).ok_or_else(unknown)?;
    let data = metadata::remove(data)?;
    check_limit(data.len(), CHUNK - 1, "bytes of image")?;
    Ok(attachments::seal_chunk(&data, rng))
}

pub(crate) fn open(image: &wire::Attachment, blob: &[u8]) -> Result<Image, Error> {
    let data = attachments::open_chunk(image, blob);
    data.and_then(|it| typed(it.expose().to_vec()))
        .ok_or_else(|| {
            Error::Attachment("what the relay has is not the image, or is no image".into())
        })
}

/// The type comes from the data, so that no sender gets an app to run a script.
pub(crate) fn typed(data: Vec<u8>) -> Option<Image> {
    let media_type = media_type(&data)?;
    Some(Image { media_type, data })
}

fn media_type(data: &[u8]) -> Option<&'static str> {
    Some(match data {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => "image/webp",
        _ => return None,
    })
}

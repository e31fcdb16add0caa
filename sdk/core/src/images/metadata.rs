//! Taking out of a picture what says where, when and by whom it was made. Its pixels stay as they are.

use img_parts::{
    Bytes, DynImage, ImageEXIF,
    jpeg::{Jpeg, markers},
};

use crate::Error;

/// Exif's tag for the way in which a picture is to be turned.
const ORIENTATION: u16 = 0x112;

/// A GIF has no Exif, and stays as it is.
pub(super) fn remove(data: &[u8]) -> Result<Vec<u8>, Error> {
    let damaged = |_| Error::Invalid("the image is damaged or cut short".into());
    let Some(mut image) = DynImage::from_bytes(Bytes::copy_from_slice(data)).map_err(damaged)?
    else {
        return Ok(data.to_vec());
    };
    let kept = image.exif().and_then(|it| orientation(&it));
    match &mut image {
        DynImage::Jpeg(jpeg) => jpeg.segments_mut().retain(|it| {
            // JFIF's header, a colour profile and Adobe's colour transform are needed for showing it.
            matches!(it.marker(), markers::APP0 | markers::APP14)
                || it.contents().starts_with(b"ICC_PROFILE")
                || !matches!(it.marker(), markers::APP1..=markers::APP15 | markers::COM)
        }),
        DynImage::Png(png) => (png.chunks_mut())
            .retain(|it| !matches!(&it.kind(), b"tEXt" | b"zTXt" | b"iTXt" | b"tIME" | b"caBX")),
        DynImage::WebP(webp) => webp.remove_chunks_by_id(*b"XMP "),
    }
    image.set_exif(kept);
    let head = match &image {
        DynImage::Jpeg(jpeg) => before_scans(jpeg),
        _ => usize::MAX,
    };
    let mut data = image.encoder().bytes().to_vec();
    // Phones append further pictures and films, which have their own Exif.
    let scans = data.get(head..).unwrap_or_default();
    if let Some(end) = scans.windows(2).position(|it| it == [0xff, markers::EOI]) {
        data.truncate(head + end + 2);
    }
    Ok(data)
}

fn before_scans(jpeg: &Jpeg) -> usize {
    2 + jpeg.segments().iter().map(|it| it.len()).sum::<usize>()
}

/// Exif that has only the orientation, if that is not upright.
fn orientation(exif: &[u8]) -> Option<Bytes> {
    let number = |at: usize, len| {
        let (bytes, add) = (exif.get(at..)?.get(..len)?, |sum, it: &u8| {
            sum << 8 | usize::from(*it)
        });
        Some(match exif.starts_with(b"MM") {
            true => bytes.iter().fold(0, add),
            false => bytes.iter().rev().fold(0, add),
        })
    };
    let first = number(4, 4)?;
    let mut entries = (0..number(first, 2)?).map(|it| first + 2 + 12 * it);
    let entry = entries.find(|it| number(*it, 2) == Some(ORIENTATION.into()))?;
    let value = number(entry + 8, 2).filter(|it| (2..=8).contains(it))? as u8;
    let head = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
    Some([&head[..], &[value], &[0; 6]].concat().into())
}

#[cfg(test)]
mod tests {
    use img_parts::png::{Png, PngChunk};

    use super::*;

    /// It has a description, and says that the picture is to be turned by a quarter.
    const EXIF: &[u8] = b"II*\0\x08\0\0\0\x02\0\x0e\x01\x02\0\x04\0\0\0here\
        \x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";

    #[test]
    fn a_picture_keeps_its_pixels_and_its_orientation_and_nothing_else() {
        let segment =
            |marker, body: &[u8]| [&[0xff, marker, 0, body.len() as u8 + 2], body].concat();
        let jpeg = [
            vec![0xff, markers::SOI],
            segment(markers::APP1, &[b"Exif\0\0", EXIF].concat()),
            segment(markers::APP1, b"http://ns.adobe.com/xap/1.0/\0here"),
            segment(markers::COM, b"here"),
            segment(markers::DQT, b"\xff\xd9"),
            segment(markers::SOS, b""),
            b"pixels\xff\xd9 and a film from here".to_vec(),
        ];
        let mut png = Png::from_bytes(Bytes::from_static(b"\x89PNG\r\n\x1a\n")).unwrap();
        let chunks = [
            (b"IHDR", &b""[..]),
            (b"eXIf", EXIF),
            (b"iTXt", b"here"),
            (b"IDAT", b"pixels"),
            (b"IEND", b""),
        ];
        png.chunks_mut()
            .extend(chunks.map(|(kind, it)| PngChunk::new(*kind, Bytes::from_static(it))));
        let chunk =
            |id: &[u8], body: &[u8]| [id, &(body.len() as u32).to_le_bytes(), body].concat();
        let webp = [
            b"WEBP".to_vec(),
            chunk(b"VP8X", &[0; 10]),
            chunk(b"VP8 ", b"pixels"),
            chunk(b"EXIF", EXIF),
            chunk(b"XMP ", b"here"),
        ];
        for file in [
            jpeg.concat(),
            png.encoder().bytes().to_vec(),
            chunk(b"RIFF", &webp.concat()),
        ] {
            let clean = remove(&file).unwrap();
            let has = |text: &[u8]| clean.windows(text.len()).any(|it| it == text);
            assert!(has(b"pixels") && !has(b"here"), "{clean:?}");
            let exif = DynImage::from_bytes(clean.into())
                .unwrap()
                .unwrap()
                .exif()
                .unwrap();
            assert_eq!((orientation(&exif), exif[19]), (Some(exif.clone()), 6));
            (0..file.len()).for_each(|end| drop(remove(&file[..end])));
        }
    }
}

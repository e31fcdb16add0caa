//! The outside of an archive: a header, and then frames that are sealed with their numbers.
//!
//! | Bytes | Of the header |
//! |---|---|
//! | 14 | `sheaf-archive` and a line feed |
//! | 1 | The version |
//! | 16 | The salt of the passphrase |
//! | 16 | A value from the key, which tells a wrong passphrase |
//! | 4 | A hash of all that, which tells damage from a wrong passphrase |
//!
//! A frame is its length in four bytes, and a sealed [`Piece`]. The last piece says that it is the last.

use sheaf_crypto::{Secret, aead, hash, kdf, rand_core::CryptoRng};

use crate::{Error, Passphrase, attachments::FileId, records::handover::take, store::stretch};

const MAGIC: &[u8] = b"sheaf-archive\n";
const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 4;
/// The length of the header.
pub const HEADER_BYTES: usize = MAGIC.len() + 1 + 16 + 16 + CHECKSUM_BYTES;
/// The length of what begins a frame.
pub const LENGTH_BYTES: usize = 4;
const FRAME_BYTES: usize = 2 << 20;

/// What one frame holds.
#[derive(PartialEq)]
pub enum Piece {
    /// Some of the history.
    Page(Vec<u8>),
    /// The blob of a message in an earlier page, of this length, is in the frames that follow.
    File(FileId, u64),
    /// The next bytes of that blob.
    Data(Vec<u8>),
    /// The archive is whole.
    End,
}

/// Seals or opens the frames of one archive, in order.
#[derive(Clone)]
pub struct Frames {
    key: Secret,
    next: u64,
}

impl Frames {
    /// Begins an archive, and gives its header. This takes as long as hashing a passphrase does.
    pub fn create(
        passphrase: &Passphrase,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self, Vec<u8>), Error> {
        let mut salt = [0; 16];
        rng.fill_bytes(&mut salt);
        Self::derive(passphrase, &salt)
    }

    /// Takes an archive's first [`HEADER_BYTES`], or all that it has.
    pub fn unlock(passphrase: &Passphrase, header: &[u8]) -> Result<Self, Error> {
        let (frames, expected) = Self::derive(passphrase, &salt_of(header)?)?;
        // Whoever has the archive can try passphrases anyway, so this comparison gives nothing away.
        (expected == header)
            .then_some(frames)
            .ok_or_else(|| Error::Passphrase("does not open this archive".into()))
    }

    /// The next frame.
    pub fn seal(&mut self, piece: &Piece, rng: &mut dyn CryptoRng) -> Vec<u8> {
        let plain = match piece {
            Piece::Page(page) => [&[0], &page[..]].concat(),
            Piece::File(file, size) => [&[1], &size.to_be_bytes()[..], &file.to_bytes()].concat(),
            Piece::Data(data) => [&[2], &data[..]].concat(),
            Piece::End => vec![3],
        };
        let number = self.number();
        let sealed = aead::seal(&self.key, &number, &plain, rng);
        [&(sealed.len() as u32).to_be_bytes()[..], &sealed].concat()
    }

    /// How many bytes follow the [`LENGTH_BYTES`] that begin a frame.
    pub fn length(start: &[u8]) -> Result<usize, Error> {
        let length = u32::from_be_bytes(start.try_into().map_err(|_| cut_short())?) as usize;
        (length <= FRAME_BYTES)
            .then_some(length)
            .ok_or_else(damaged)
    }

    /// Takes those bytes of the next frame.
    pub fn open(&mut self, sealed: &[u8]) -> Result<Piece, Error> {
        let number = self.number();
        let plain = aead::open_vartime(&self.key, &number, sealed).map_err(|_| damaged())?;
        let piece = match plain.expose() {
            [0, page @ ..] => Some(Piece::Page(page.to_vec())),
            [1, rest @ ..] => rest.split_first_chunk().and_then(|(size, file)| {
                Some(Piece::File(
                    FileId::from_bytes(file)?,
                    u64::from_be_bytes(*size),
                ))
            }),
            [2, data @ ..] => Some(Piece::Data(data.to_vec())),
            [3] => Some(Piece::End),
            _ => None,
        };
        piece.ok_or_else(damaged)
    }

    fn number(&mut self) -> [u8; 8] {
        self.next += 1;
        self.next.to_be_bytes()
    }

    fn derive(passphrase: &Passphrase, salt: &[u8; 16]) -> Result<(Self, Vec<u8>), Error> {
        let (root, mut header) = (
            stretch(passphrase.expose()?, salt)?,
            [MAGIC, &[VERSION], salt].concat(),
        );
        let [key, check] =
            ["archive-frames", "archive-check"].map(|it| kdf(root.expose(), it, &header));
        header.extend(&check.expose()[..16]);
        header.extend(checksum(&header));
        Ok((Self { key, next: 0 }, header))
    }
}

/// The error for an archive that is not as it was written.
pub fn damaged() -> Error {
    Error::Invalid("the archive is damaged".into())
}

/// The error for one that ends before its last frame does.
pub fn cut_short() -> Error {
    Error::Invalid("the archive is cut short".into())
}

fn salt_of(header: &[u8]) -> Result<[u8; 16], Error> {
    let Some([version, rest @ ..]) = header.strip_prefix(MAGIC) else {
        return Err(match header {
            [] => Error::Invalid("the archive is empty".into()),
            _ if MAGIC.starts_with(header) => cut_short(),
            _ => Error::Invalid("this is not an archive of Sheaf".into()),
        });
    };
    if *version > VERSION {
        return Err(Error::Incompatible(format!(
            "the archive has version {version}, and this release reads version {VERSION}; upgrade Sheaf"
        )));
    } else if header.len() != HEADER_BYTES {
        return Err(cut_short());
    }
    let (fields, sum) = header.split_at(HEADER_BYTES - CHECKSUM_BYTES);
    let salt =
        take::<16, _>(&mut &rest[..]).filter(|_| *version == VERSION && sum == checksum(fields));
    salt.ok_or_else(damaged)
}

fn checksum(fields: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let sum = hash("archive-header", &[fields]);
    std::array::from_fn(|at| sum[at])
}

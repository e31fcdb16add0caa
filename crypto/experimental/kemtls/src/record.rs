//! Records: a kind, a 16-bit length and a body, which AES-256-GCM seals once there is a key.

use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use sheaf_crypto::{Secret, kdf};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::Error;

/// Bytes of plaintext in a record, and so in a handshake message.
pub(crate) const MAX_BODY: usize = 1 << 14;
const HEADER_LEN: usize = 3;
const TAG_LEN: usize = 16;
/// At most 1 GiB, far below what AES-GCM allows.
const RECORDS_PER_KEY: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    ClientHello = 0xb1,
    ServerHello,
    Credentials,
    KeyExchange,
    Finished,
    Data,
    Close,
    /// Never sealed, and believed only while the handshake runs.
    Alert,
}

/// Both directions of a connection. Each buffers a flight or a record at most.
pub(crate) struct Records<S> {
    pub(crate) io: S,
    pub(crate) opener: Option<Cipher>,
    pub(crate) sealer: Option<Cipher>,
    incoming: Box<[u8]>,
    /// What has been read and belongs to later records.
    unparsed: Range<usize>,
    /// What is left of the last record's plaintext.
    body: Range<usize>,
    outgoing: Vec<u8>,
    written: usize,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Records<S> {
    pub(crate) fn new(io: S) -> Self {
        Self {
            io,
            opener: None,
            sealer: None,
            incoming: vec![0; HEADER_LEN + MAX_BODY + TAG_LEN].into(),
            unparsed: 0..0,
            body: 0..0,
            outgoing: Vec::new(),
            written: 0,
        }
    }

    pub(crate) fn queue(&mut self, kind: Kind, body: &[u8]) {
        assert!(body.len() <= MAX_BODY);
        let sealer = self.sealer.as_mut().filter(|_| kind != Kind::Alert);
        let len = body.len() + if sealer.is_some() { TAG_LEN } else { 0 };
        let header = [kind as u8, (len >> 8) as u8, len as u8];
        self.outgoing.extend_from_slice(&header);
        let start = self.outgoing.len();
        self.outgoing.extend_from_slice(body);
        if let Some(sealer) = sealer {
            let tag = sealer.seal(header, &mut self.outgoing[start..]);
            self.outgoing.extend_from_slice(tag.as_ref());
        }
    }

    /// Writes what is queued.
    pub(crate) fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.written < self.outgoing.len() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.outgoing[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        self.outgoing.clear();
        self.written = 0;
        Poll::Ready(Ok(()))
    }

    pub(crate) async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_drain(cx)).await?;
        self.io.flush().await
    }

    /// The body of the next record, which must be of this kind.
    pub(crate) async fn receive(&mut self, kind: Kind) -> Result<Vec<u8>, Error> {
        poll_fn(|cx| self.poll_next(cx, &[kind, Kind::Alert])).await?;
        Ok(self.take(MAX_BODY).to_vec())
    }

    /// Up to `limit` bytes of the last record's body.
    pub(crate) fn take(&mut self, limit: usize) -> &[u8] {
        let start = self.body.start;
        self.body.start += limit.min(self.body.len());
        &self.incoming[start..self.body.start]
    }

    pub(crate) fn has_body(&self) -> bool {
        !self.body.is_empty()
    }

    /// Reads and opens a record of one of these kinds. An alert becomes its error.
    pub(crate) fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        allowed: &[Kind],
    ) -> Poll<Result<Kind, Error>> {
        ready!(self.poll_fill(cx, HEADER_LEN))?;
        let header = [0, 1, 2].map(|at| self.incoming[self.unparsed.start + at]);
        let kind = allowed.iter().find(|&&kind| kind as u8 == header[0]);
        let kind = *kind.ok_or(Error::Malformed("a record is of an unexpected kind"))?;
        let len = usize::from(u16::from_be_bytes([header[1], header[2]]));
        if len > MAX_BODY + TAG_LEN {
            return Poll::Ready(Err(Error::Malformed("a record is too long")));
        }
        ready!(self.poll_fill(cx, HEADER_LEN + len))?;
        let start = self.unparsed.start + HEADER_LEN;
        self.unparsed.start = start + len;
        let body = &mut self.incoming[start..start + len];
        let len = match &mut self.opener {
            _ if kind == Kind::Alert => return Poll::Ready(Err(Error::from_alert(body))),
            Some(opener) => opener.open(header, body)?,
            None => len,
        };
        self.body = start..start + len;
        Poll::Ready(Ok(kind))
    }

    fn poll_fill(&mut self, cx: &mut Context<'_>, len: usize) -> Poll<io::Result<()>> {
        while self.unparsed.len() < len {
            if self.unparsed.start > 0 {
                self.incoming.copy_within(self.unparsed.clone(), 0);
                self.unparsed = 0..self.unparsed.len();
            }
            let mut room = ReadBuf::new(&mut self.incoming[self.unparsed.end..]);
            ready!(Pin::new(&mut self.io).poll_read(cx, &mut room))?;
            if room.filled().is_empty() {
                let cut = "the peer hung up without closing the KEMTLS stream";
                return Poll::Ready(Err(io::Error::new(io::ErrorKind::UnexpectedEof, cut)));
            }
            self.unparsed.end += room.filled().len();
        }
        Poll::Ready(Ok(()))
    }
}

/// One direction's key. The nonce counts its records, and it is replaced when they run out.
pub(crate) struct Cipher {
    key: LessSafeKey,
    next: Secret,
    sequence: u64,
}

impl Cipher {
    pub(crate) fn new(secret: &Secret) -> Self {
        let key = kdf(secret.expose(), "kemtls-record-key", &[]);
        let key = UnboundKey::new(&AES_256_GCM, key.expose()).expect("the key has 32 bytes");
        Self {
            key: LessSafeKey::new(key),
            next: kdf(secret.expose(), "kemtls-record-next", &[]),
            sequence: 0,
        }
    }

    fn advance(&mut self) -> Nonce {
        if self.sequence == RECORDS_PER_KEY {
            *self = Self::new(&self.next);
        }
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&self.sequence.to_be_bytes());
        self.sequence += 1;
        Nonce::assume_unique_for_key(nonce)
    }

    fn seal(&mut self, header: [u8; HEADER_LEN], body: &mut [u8]) -> aws_lc_rs::aead::Tag {
        let nonce = self.advance();
        (self.key)
            .seal_in_place_separate_tag(nonce, Aad::from(header), body)
            .expect("a record is short")
    }

    fn open(&mut self, header: [u8; HEADER_LEN], body: &mut [u8]) -> Result<usize, Error> {
        let nonce = self.advance();
        let plaintext = self.key.open_in_place(nonce, Aad::from(header), body);
        Ok(plaintext.map_err(|_| Error::Authentication)?.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_and_nonce_repeat_across_a_change_of_key() {
        let [mut sealer, mut opener] = [(); 2].map(|()| Cipher::new(&Secret::zero()));
        let mut seen = std::collections::HashSet::new();
        for _ in 0..RECORDS_PER_KEY + 2 {
            let tag = sealer.seal([0; 3], &mut []).as_ref().to_vec();
            assert_eq!(opener.open([0; 3], &mut tag.clone()).unwrap(), 0);
            assert!(seen.insert(tag));
        }
        assert_eq!(sealer.sequence, 2);
    }
}

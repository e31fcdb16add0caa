//! Bounds the memory that decoding takes. prost makes a whole struct of each element of a list, even
//! an empty one of two bytes, so 4 MiB could become 500.

use std::{any::TypeId, marker::PhantomData};

use prost::{
    DecodeError, Message,
    bytes::{Buf, Bytes},
};
use tonic::{
    Status,
    codec::{self, DecodeBuf},
};
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

use crate::{Refusal, Violation, fields::count_fields, wire};

/// More than the cursors that fit in one request.
const FIELDS: usize = 1 << 18;
/// For the requests whose elements take hundreds of bytes each.
const BUNDLE_FIELDS: usize = 1 << 13;

/// Decodes a message of `RelayService`.
pub fn decode_bounded<D: Message + Default + 'static>(message: Bytes) -> Result<D, Status> {
    check(&message, bounds::<D>())?;
    D::decode(message).map_err(undecodable)
}

fn undecodable(error: DecodeError) -> Status {
    Status::internal(error.to_string())
}

fn check(message: &[u8], (paths, limit): Bounds) -> Result<(), Status> {
    for path in paths {
        let fields = count_fields(message, path).ok_or_else(|| {
            Status::internal("failed to decode Protobuf message: a field is malformed")
        })?;
        Violation::check_limit(fields, limit, "fields in a message").map_err(Refusal::from)?;
    }
    Ok(())
}

/// The paths to the nested lists of a message, and how many fields it may have along each.
type Bounds = (&'static [&'static [u64]], usize);

fn bounds<D: 'static>() -> Bounds {
    match TypeId::of::<D>() {
        it if it == TypeId::of::<wire::StockKeyPackagesRequest>() => (&[&[]], BUNDLE_FIELDS),
        it if it == TypeId::of::<wire::SubmitRequest>() => (&[&[]], BUNDLE_FIELDS),
        it if it == TypeId::of::<wire::ClaimKeyPackagesResponse>() => (&[&[1]], FIELDS),
        it if it == TypeId::of::<wire::FollowResponse>() => (&[&[3], &[4]], FIELDS),
        _ => (&[&[]], FIELDS),
    }
}

/// A stream keeps its buffers while it is idle, so they start small. They grow as they need to.
fn buffers() -> codec::BufferSettings {
    codec::BufferSettings::new(512, 32 << 10)
}

/// The codec of `RelayService`.
pub(crate) struct Codec<E, D>(PhantomData<(E, D)>);

pub(crate) struct Decoder<D>(ProstDecoder<D>);

impl<E, D> Default for Codec<E, D> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<E: Message + 'static, D: Message + Default + 'static> codec::Codec for Codec<E, D> {
    type Encode = E;
    type Decode = D;
    type Encoder = ProstEncoder<E>;
    type Decoder = Decoder<D>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<E, D>::raw_encoder(buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        Decoder(ProstCodec::<E, D>::raw_decoder(buffers()))
    }
}

impl<D: Message + Default + 'static> codec::Decoder for Decoder<D> {
    type Item = D;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<D>, Status> {
        // tonic has gathered the whole message in one chunk.
        check(message.chunk(), bounds::<D>())?;
        self.0.decode(message)
    }

    fn buffer_settings(&self) -> codec::BufferSettings {
        self.0.buffer_settings()
    }
}

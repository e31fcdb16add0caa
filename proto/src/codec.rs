//! Bounds the memory that decoding takes. prost makes a whole struct of each element of a list, even
//! an empty one of two bytes, so 4 MiB could become 500.

use std::any::TypeId;

use prost::{Message, bytes::Buf};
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

/// The paths to the nested lists of a message, and how many fields it may have along each.
fn bounds<D: 'static>() -> (&'static [&'static [u64]], usize) {
    match TypeId::of::<D>() {
        it if it == TypeId::of::<wire::StockKeyPackagesRequest>() => (&[&[]], BUNDLE_FIELDS),
        it if it == TypeId::of::<wire::SubmitRequest>() => (&[&[]], BUNDLE_FIELDS),
        it if it == TypeId::of::<wire::ClaimKeyPackagesResponse>() => (&[&[1]], FIELDS),
        it if it == TypeId::of::<wire::FollowResponse>() => (&[&[3], &[4]], FIELDS),
        _ => (&[&[]], FIELDS),
    }
}

/// The codec of `RelayService`.
pub(crate) struct Codec<E, D>(ProstCodec<E, D>);

pub(crate) struct Decoder<D>(ProstDecoder<D>);

impl<E, D> Default for Codec<E, D> {
    fn default() -> Self {
        Self(ProstCodec::default())
    }
}

impl<E: Message + 'static, D: Message + Default + 'static> codec::Codec for Codec<E, D> {
    type Encode = E;
    type Decode = D;
    type Encoder = ProstEncoder<E>;
    type Decoder = Decoder<D>;

    fn encoder(&mut self) -> Self::Encoder {
        self.0.encoder()
    }

    fn decoder(&mut self) -> Self::Decoder {
        Decoder(self.0.decoder())
    }
}

impl<D: Message + Default + 'static> codec::Decoder for Decoder<D> {
    type Item = D;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<D>, Status> {
        let (paths, limit) = bounds::<D>();
        for path in paths {
            // tonic has gathered the whole message in one chunk.
            let fields = count_fields(message.chunk(), path).ok_or_else(|| {
                Status::internal("failed to decode Protobuf message: a field is malformed")
            })?;
            Violation::check_limit(fields, limit, "fields in a message").map_err(Refusal::from)?;
        }
        self.0.decode(message)
    }

    fn buffer_settings(&self) -> codec::BufferSettings {
        self.0.buffer_settings()
    }
}

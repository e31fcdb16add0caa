//! A message of the protocol as a field of a record.

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};

/// It is stored as the bytes of its protobuf encoding.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Wire<T>(pub(crate) T);

impl<C, T: prost::Message> Encode<C> for Wire<T> {
    fn encode<W: encode::Write>(
        &self,
        encoder: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        encoder.bytes(&self.0.encode_to_vec())?.ok()
    }
}

impl<C, T: prost::Message + Default> Decode<'_, C> for Wire<T> {
    fn decode(decoder: &mut Decoder<'_>, _: &mut C) -> Result<Self, decode::Error> {
        T::decode(decoder.bytes()?)
            .map(Self)
            .map_err(decode::Error::custom)
    }
}

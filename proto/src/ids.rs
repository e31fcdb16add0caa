//! Fixed-size identifiers.

use std::{fmt, str::FromStr};

use crate::violation::Violation;

/// A SHA3-256 hash.
pub type Hash = [u8; 32];

/// Checks the length of a field from the wire.
pub fn fixed<const N: usize>(bytes: &[u8], field: &'static str) -> Result<[u8; N], Violation> {
    bytes.try_into().map_err(|_| Violation::Malformed(field))
}

/// Splits a field of concatenated hashes.
pub(crate) fn hashes(bytes: &[u8], field: &'static str) -> Result<Vec<Hash>, Violation> {
    match bytes.as_chunks() {
        (hashes, []) => Ok(hashes.to_vec()),
        _ => Err(Violation::Malformed(field)),
    }
}

/// Why a text is not a valid id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {0} is malformed; it has {1} hexadecimal digits")]
pub struct ParseIdError(&'static str, usize);

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $len:literal, $field:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        // Aligned, so that the enums that hold one are moved in words, which takes less code.
        #[repr(align(4))]
        pub struct $name([u8; $len]);

        impl $name {
            /// Checks the length of an id from the wire.
            #[doc(hidden)]
            pub fn from_slice(bytes: &[u8]) -> Result<Self, Violation> {
                fixed(bytes, $field).map(Self)
            }

            /// The id's bytes.
            pub fn as_bytes(&self) -> &[u8; $len] {
                &self.0
            }

            /// The id's bytes, as a vector.
            pub fn to_vec(self) -> Vec<u8> {
                self.0.to_vec()
            }
        }

        impl From<[u8; $len]> for $name {
            fn from(bytes: [u8; $len]) -> Self {
                Self(bytes)
            }
        }

        /// Lower-case hexadecimal.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl<C> minicbor::Encode<C> for $name {
            fn encode<W: minicbor::encode::Write>(
                &self,
                encoder: &mut minicbor::Encoder<W>,
                _: &mut C,
            ) -> Result<(), minicbor::encode::Error<W::Error>> {
                encoder.bytes(&self.0)?.ok()
            }
        }

        impl<C> minicbor::Decode<'_, C> for $name {
            fn decode(
                decoder: &mut minicbor::Decoder<'_>,
                context: &mut C,
            ) -> Result<Self, minicbor::decode::Error> {
                minicbor::bytes::decode(decoder, context).map(Self)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                let (mut bytes, error) = ([0; $len], ParseIdError($field, 2 * $len));
                hex::decode_to_slice(text, &mut bytes).map_err(|_| error)?;
                Ok(Self(bytes))
            }
        }
    };
}

id!(
    /// Names a group. Its founder draws it at random.
    GroupId, 16, "group id"
);
id!(
    /// Names a message among those of its sender, who draws it at random.
    MessageId, 16, "message id"
);
id!(
    /// The hash of an account's key.
    AccountId, 32, "account id"
);
id!(
    /// The hash of a device's key together with its account's.
    DeviceId, 32, "device id"
);
id!(
    /// The hash of an invite link's public key.
    LinkId, 32, "link id"
);

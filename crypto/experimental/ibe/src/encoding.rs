//! Every encoded key starts with four bytes that say what it is, and a version.

const VERSION: u8 = 1;
pub(crate) const HEADER_LEN: usize = 5;

/// Why bytes are not a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not this kind of key.
    #[error("this is not {0}")]
    WrongKind(&'static str),
    /// A release with another format wrote the bytes.
    #[error("this is {0} of version {1}, and only version {VERSION} is supported")]
    Version(&'static str, u8),
    /// The bytes are cut short, too long or altered.
    #[error("this is {0}, but it is damaged")]
    Damaged(&'static str),
    /// Using the master key could give an identity a second key, which would leak the trapdoor.
    #[error("the master secret key is damaged, or this build would extract other keys from it")]
    NotReproduced,
}

pub(crate) struct Kind {
    magic: &'static [u8; 4],
    name: &'static str,
}

pub(crate) const MASTER_PUBLIC: Kind = Kind {
    magic: b"SIMP",
    name: "a master public key",
};
pub(crate) const MASTER_SECRET: Kind = Kind {
    magic: b"SIMS",
    name: "a master secret key",
};
pub(crate) const IDENTITY: Kind = Kind {
    magic: b"SIID",
    name: "an identity key",
};

impl Kind {
    /// Joins the header and `parts` in one allocation.
    pub(crate) fn encode(&self, parts: &[&[u8]]) -> Vec<u8> {
        [&[self.magic, &[VERSION][..]], parts].concat().concat()
    }

    /// What follows the header.
    pub(crate) fn body<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
        match bytes.strip_prefix(self.magic) {
            Some([VERSION, body @ ..]) => Ok(body),
            Some([version, ..]) => Err(Error::Version(self.name, *version)),
            _ => Err(Error::WrongKind(self.name)),
        }
    }

    pub(crate) fn damaged(&self) -> Error {
        Error::Damaged(self.name)
    }
}

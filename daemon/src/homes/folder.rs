//! The folder of further homes, and the names that lead into it.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{self, Path, PathBuf},
};

use hyper::HeaderMap;
use sheaf_sdk::Error as Sdk;

use crate::{error::Error, socket::make_private};

/// The name of the gRPC metadata that chooses a home.
const METADATA: &str = "sheaf-home";
const NAME_BYTES: usize = 64;

/// One component of a path. It has no capital letter, so that it means the same on every file system.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Name(String);

pub(super) struct Folder(PathBuf);

impl Name {
    /// The home that a call chooses, if it has the metadata.
    pub(crate) fn chosen(headers: &HeaderMap) -> Result<Option<Self>, Sdk> {
        match Vec::from_iter(headers.get_all(METADATA))[..] {
            [] => Ok(None),
            [name] => Self::parse(name.as_bytes()).map(Some),
            _ => Err(Sdk::Invalid(format!("{METADATA} is given more than once"))),
        }
    }

    fn parse(name: &[u8]) -> Result<Self, Sdk> {
        let fits = name.len() <= NAME_BYTES
            && name.first().is_some_and(u8::is_ascii_alphanumeric)
            && (name.iter()).all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'));
        match fits {
            true => Ok(Self(String::from_utf8_lossy(name).into())),
            false => Err(Sdk::Invalid(format!(
                "a home's name has 1 to {NAME_BYTES} of a-z, 0-9, \".\", \"_\" and \"-\", and starts \
                 with a letter or a digit"
            ))),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Folder {
    /// Makes the folder if need be. `own` is the daemon's own home, which no name may lead to.
    pub(super) fn open(folder: &Path, own: &Path) -> Result<Self, Error> {
        let failed = Error::io("keep homes in", folder.to_owned());
        let folder = path::absolute(folder).map_err(&failed)?;
        if let (Ok(folder), Ok(own)) = (folder.canonicalize(), own.canonicalize())
            && own.starts_with(folder)
        {
            return Err(failed(io::Error::other(
                "the daemon's own home must lie outside that folder",
            )));
        }
        make_private(&folder)?;
        Ok(Self(folder))
    }

    pub(super) fn list(&self) -> Result<Vec<Name>, Error> {
        let failed = Error::io("list the homes in", self.0.clone());
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.0).map_err(&failed)? {
            let path = entry.map_err(&failed)?.path();
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            match Name::parse(name) {
                _ if !path.is_dir() => {}
                Ok(name) => names.push(name),
                Err(error) => tracing::warn!("{path:?} is not served: {error}"),
            }
        }
        Ok(names)
    }

    pub(super) fn path(&self, name: &Name) -> PathBuf {
        self.0.join(&name.0)
    }

    /// Fails if something else has the name, such as a link, which could lead anywhere.
    pub(super) fn has(&self, name: &Name) -> Result<bool, Sdk> {
        let path = self.path(name);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_dir() => Ok(true),
            Ok(_) => Err(Sdk::Invalid(format!(
                "{path:?} is a file or a symbolic link, and so cannot be a home"
            ))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Sdk::Storage(format!("cannot use {path:?}: {error}"))),
        }
    }
}

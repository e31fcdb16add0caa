//! The relay's folder: the realm, its keys and its store.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sheaf_crypto::Secret;
use sheaf_disk::{Disk, KeyRange, Options, Order, Store};
use sheaf_proto::{Hash, Invite, Realm, authority_fingerprint};
use zeroize::Zeroizing;

use super::tls::Authority;
use crate::{Error, credentials::InviteKey};

/// A folder that this process holds.
pub(super) struct Opened {
    pub(super) disk: Disk,
    /// The folder of the blobs' files.
    pub(super) blobs: PathBuf,
    pub(super) realm: Realm,
    pub(super) authority: Authority,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct RealmFile {
    name: String,
    suite: String,
}

const REALM: &str = "realm.toml";
const AUTHORITY: &str = "authority.der";
const AUTHORITY_KEY: &str = "authority.key";
const INVITE_KEY: &str = "invite.key";
const ADDRESSES: &str = "addresses";
const STORE: &str = "store";
const BLOBS: &str = "blobs";

const SUITE: &str = "mm768";
const REALM_NAME_BYTES: usize = 64;
const STORE_CACHE_BYTES: u64 = 64 << 20;

pub(super) fn open(folder: &Path, name: Option<&str>) -> Result<Opened, Error> {
    name.map(check_realm_name).transpose()?;
    sheaf_disk::create_private_dir(folder)?;
    // The store's lock guards the whole folder.
    let disk = Disk::open(
        &folder.join(STORE),
        Options::default().cache_bytes(STORE_CACHE_BYTES),
    )?;
    let path = folder.join(REALM);
    if !path
        .try_exists()
        .map_err(|cause| Error::file(&path, cause))?
    {
        if !disk
            .scan(&KeyRange::default(), Order::Ascending, 1)?
            .is_empty()
        {
            return Err(damaged(
                &path,
                "it is missing, though the store holds a realm",
            ));
        }
        create(folder, name)?;
    }
    let file: RealmFile =
        toml::from_slice(&read(folder, REALM)?).map_err(|why| damaged(&path, why.message()))?;
    if let Some(name) = name.filter(|&name| name != file.name) {
        let held = &file.name;
        return Err(Error::Config(format!(
            "{folder:?} holds the realm {held:?}, which cannot be renamed to {name:?}"
        )));
    }
    let realm = Realm::new(&file.name, &file.suite).map_err(|why| damaged(&path, why))?;
    let authority = Authority {
        certificate: read(folder, AUTHORITY)?.to_vec(),
        key: read(folder, AUTHORITY_KEY)?,
    };
    let blobs = folder.join(BLOBS);
    sheaf_disk::create_private_dir(&blobs)?;
    Ok(Opened {
        disk,
        blobs,
        realm,
        authority,
    })
}

/// The realm's file comes last: without it, the next start begins again.
fn create(folder: &Path, name: Option<&str>) -> Result<(), Error> {
    let authority = Authority::generate()?;
    write(folder, AUTHORITY, &authority.certificate)?;
    write(folder, AUTHORITY_KEY, &authority.key)?;
    write(
        folder,
        INVITE_KEY,
        Secret::random(&mut rand::rng()).expose(),
    )?;
    let fingerprint = authority_fingerprint(&authority.certificate);
    let name = name.map_or_else(
        || format!("sheaf-{}", hex::encode(&fingerprint[..8])),
        Into::into,
    );
    let text = toml::to_string(&RealmFile {
        name,
        suite: SUITE.into(),
    });
    write(
        folder,
        REALM,
        text.map_err(|why| Error::Config(why.to_string()))?
            .as_bytes(),
    )
}

fn check_realm_name(name: &str) -> Result<(), Error> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_');
    if (1..=REALM_NAME_BYTES).contains(&name.len()) && name.bytes().all(plain) {
        return Ok(());
    }
    Err(Error::Config(format!(
        "a realm's name is 1 to {REALM_NAME_BYTES} ASCII letters, digits, '.', '-' and '_', \
         which {name:?} is not"
    )))
}

/// Checks that devices can read an invite that names these addresses.
pub(super) fn check_addresses(addresses: &[String]) -> Result<(), Error> {
    let inviter = Inviter {
        key: InviteKey(Secret::zero()),
        authority: Hash::default(),
        addresses: addresses.to_vec(),
    };
    let parsed = inviter.invite(1)?.to_string().parse::<Invite>();
    parsed
        .map(drop)
        .map_err(|why| Error::Config(format!("too many addresses: {why}")))
}

/// All that it takes to invite. It needs no lock, since each file is replaced whole.
pub(super) struct Inviter {
    key: InviteKey,
    authority: Hash,
    addresses: Vec<String>,
}

impl Inviter {
    /// Records the addresses that invites name from now on.
    pub(super) fn advertise(folder: &Path, addresses: &[String]) -> Result<Self, Error> {
        let text = addresses.join("\n") + "\n";
        // Rewriting the same text would keep a relay from starting on a full disk.
        if !read(folder, ADDRESSES).is_ok_and(|old| *old == text.as_bytes()) {
            write(folder, ADDRESSES, text.as_bytes())?;
        }
        Self::load(folder)
    }

    pub(super) fn load(folder: &Path) -> Result<Self, Error> {
        let addresses = read(folder, ADDRESSES).map_err(|error| match error {
            Error::File { cause, .. } if cause.kind() == ErrorKind::NotFound => {
                Error::NoRelay(folder.to_owned())
            }
            other => other,
        })?;
        let key = Secret::from_slice(&read(folder, INVITE_KEY)?);
        Ok(Self {
            key: InviteKey(key.map_err(|why| damaged(&folder.join(INVITE_KEY), why))?),
            authority: authority_fingerprint(&read(folder, AUTHORITY)?),
            addresses: String::from_utf8_lossy(&addresses)
                .lines()
                .map(Into::into)
                .collect(),
        })
    }

    pub(super) fn key(&self) -> &InviteKey {
        &self.key
    }

    pub(super) fn invite(&self, uses: u32) -> Result<Invite, Error> {
        if uses == 0 {
            return Err(Error::Config("an invite needs at least 1 use".into()));
        }
        let token = self.key.token(rand::random(), uses);
        Invite::new(self.addresses.clone(), token, Some(self.authority))
            .map_err(|why| Error::Config(why.to_string()))
    }
}

fn read(folder: &Path, name: &str) -> Result<Zeroizing<Vec<u8>>, Error> {
    let path = folder.join(name);
    fs::read(&path)
        .map(Zeroizing::new)
        .map_err(|cause| Error::file(&path, cause))
}

/// Replaces a file durably and all at once.
fn write(folder: &Path, name: &str, contents: &[u8]) -> Result<(), Error> {
    let (path, draft) = (folder.join(name), folder.join(format!("{name}.new")));
    let replace = || {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, &path)?;
        File::open(folder)?.sync_all()
    };
    replace().map_err(|cause| Error::file(&path, cause))
}

fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    let problem = format!("{why}; restore it from a backup");
    Error::file(path, io::Error::new(ErrorKind::InvalidData, problem))
}

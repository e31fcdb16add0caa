//! The relay's folder: the realm, its keys and its store.

use std::{
    fs,
    fs::File,
    io,
    io::{ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use sheaf_crypto::Secret;
use sheaf_disk::{Disk, KeyRange, Options, Order, Snapshot, Store};
use sheaf_proto::{Realm, admin::CheckResponse, authority_fingerprint};
use tokio_util::sync::CancellationToken;
use zeroize::Zeroizing;

use crate::{
    core::credentials::InviteKey,
    error::Error,
    net::tls::Authority,
    realm::invites::{Advertised, Inviter},
    storage::{
        Stored,
        kv::{FORMAT, Holds, KeyValue, inspect},
    },
    support::tasks::Pool,
};

/// A relay's folder, which this process holds.
#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    pub(crate) realm: Realm,
    pub(super) disk: Arc<Disk>,
    pub(super) holds: Holds,
}

/// What opening a folder gives.
pub(crate) struct Opened {
    pub(crate) folder: Folder,
    /// The format that `realm.toml` names.
    pub(super) format: u32,
    pub(crate) authority: Authority,
    pub(crate) invite_key: InviteKey,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct RealmFile {
    format: u32,
    name: String,
    suite: String,
}

pub(crate) const REALM: &str = "realm.toml";
pub(super) const AUTHORITY: &str = "authority.der";
pub(super) const AUTHORITY_KEY: &str = "authority.key";
pub(super) const INVITE_KEY: &str = "invite.key";
pub(super) const ADDRESSES: &str = "addresses";
pub(super) const STORE: &str = "store";
pub(super) const BLOBS: &str = "blobs";
pub(super) const JOURNAL: &str = "journal";
/// Marks a folder whose journal has been begun outside it.
pub(super) const JOURNAL_ELSEWHERE: &str = "journal.elsewhere";

/// What a backup holds beside the store and the blobs. The realm's file comes last, as in `create`.
pub(super) const FILES: [&str; 5] = [AUTHORITY, AUTHORITY_KEY, INVITE_KEY, ADDRESSES, REALM];

/// A last line of the addresses' file, which says that invites carry no fingerprint.
const UNPINNED: &str = "unpinned";

pub(super) const DEFAULT_SUITE: &str = "mm768";
const REALM_NAME_BYTES: usize = 64;
const STORE_CACHE_BYTES: u64 = 16 << 20;

impl Folder {
    /// Checks that `path` holds a realm, and belongs to this user.
    pub(crate) fn check_own(path: &Path) -> Result<(), Error> {
        check_format(path)?;
        let owner = match fs::metadata(path.join(STORE)) {
            Ok(store) if path.join(REALM).exists() => store.uid(),
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(Error::file(path, cause));
            }
            _ => return Err(Error::NoRelay(path.to_owned())),
        };
        // Opening the store makes files, which the relay could not use if they were root's.
        if owner != rustix::process::geteuid().as_raw() {
            return Err(Error::Config(format!(
                "{path:?} belongs to user {owner}; run this command as that user"
            )));
        }
        Ok(())
    }

    /// Takes the folder of a relay that is not running. It makes no realm, and raises no format.
    pub(crate) async fn open_stopped(path: &Path) -> Result<Self, Error> {
        Self::check_own(path)?;
        let this = open(path, None, None)?.folder;
        // The store names its realm and format, and is refused if they are not these.
        KeyValue::open(this.disk.clone(), &this.realm, Pool::default()).await?;
        Ok(this)
    }

    /// Checks the folder as it is now, unless `stop` is cancelled first.
    pub(crate) fn check(&self, stop: &CancellationToken) -> Stored<CheckResponse> {
        let (snapshot, _hold) = self.freeze();
        inspect::check(&snapshot, &self.realm, &self.path.join(BLOBS), stop)
    }

    /// The store as it is now, and a hold on the files of its blobs.
    pub(crate) fn freeze(&self) -> (Snapshot, Arc<()>) {
        let hold = self.holds.take();
        (self.disk.snapshot(), hold)
    }
}

pub(super) fn open(
    folder: &Path,
    name: Option<&str>,
    suite: Option<&str>,
) -> Result<Opened, Error> {
    name.map(check_realm_name).transpose()?;
    suite.map(check_suite).transpose()?;
    check_format(folder)?;
    sheaf_disk::create_private_dir(folder)?;
    // The store's lock guards the whole folder.
    let disk = Disk::open(
        &folder.join(STORE),
        Options::default()
            .cache_bytes(STORE_CACHE_BYTES)
            .keep_reserve(),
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
        create(folder, name, suite.unwrap_or(DEFAULT_SUITE))?;
    }
    let file: RealmFile =
        toml::from_slice(&read(folder, REALM)?).map_err(|why| damaged(&path, why.message()))?;
    check_unchanged(
        &format!("{folder:?}"),
        (&file.name, &file.suite),
        (name, suite),
    )?;
    let realm = Realm::new(&file.name, &file.suite).map_err(|why| damaged(&path, why))?;
    let authority = authority(folder)?;
    let invite_key = invite_key(folder)?;
    sheaf_disk::create_private_dir(&folder.join(BLOBS))?;
    Ok(Opened {
        folder: Folder {
            path: folder.to_owned(),
            realm,
            disk: Arc::new(disk),
            holds: Holds::default(),
        },
        format: file.format,
        authority,
        invite_key,
    })
}

/// Checks the name and the suite that the settings ask for against those that `place` holds.
pub(super) fn check_unchanged(
    place: &str,
    (held_name, held_suite): (&str, &str),
    (name, suite): (Option<&str>, Option<&str>),
) -> Result<(), Error> {
    if let Some(name) = name.filter(|&name| name != held_name) {
        return Err(Error::Config(format!(
            "{place} holds the realm {held_name:?}, which cannot be renamed to {name:?}"
        )));
    }
    if let Some(suite) = suite.filter(|&suite| suite != held_suite) {
        return Err(Error::Config(format!(
            "{place} holds a realm with the suite {held_suite:?}, which cannot change to {suite:?}"
        )));
    }
    Ok(())
}

/// Refuses a folder of a later release, before anything in it is touched.
pub(super) fn check_format(folder: &Path) -> Result<(), Error> {
    // Whoever needs the file reports any other trouble with it.
    if let Ok(realm) = read(folder, REALM) {
        check_realm_file(&format!("{folder:?}"), &realm)?;
    }
    Ok(sheaf_disk::check_format(&folder.join(STORE))?)
}

/// Refuses a `realm.toml` of a later format. Every release keeps that file and its key `format`.
pub(super) fn check_realm_file(of: &str, text: &[u8]) -> Result<(), Error> {
    match format_in(text) {
        Some(found) if found > FORMAT.into() => Err(Error::Storage(format!(
            "{of} has format {found}, and this release reads format {FORMAT}; upgrade Sheaf"
        ))),
        _ => Ok(()),
    }
}

/// The format that a `realm.toml` names.
pub(super) fn format_in(text: &[u8]) -> Option<i64> {
    let table = toml::from_slice::<toml::Table>(text).ok()?;
    table.get("format")?.as_integer()
}

/// Makes a realm. `realm.toml` is written last, so that after a crash the next start begins again.
fn create(folder: &Path, name: Option<&str>, suite: &str) -> Result<(), Error> {
    let authority = Authority::generate()?;
    write(folder, AUTHORITY, &authority.certificate)?;
    write(folder, AUTHORITY_KEY, &authority.key)?;
    write(
        folder,
        INVITE_KEY,
        Secret::random(&mut rand::rng()).expose(),
    )?;
    let name = name.map_or_else(|| default_name(&authority), Into::into);
    write_realm_file(folder, &name, suite)
}

/// Marks a folder whose `realm.toml` has the format `found` as one of this release.
pub(super) fn raise_format(Folder { path, realm, .. }: &Folder, found: u32) -> Result<(), Error> {
    if found < FORMAT {
        write_realm_file(path, realm.name(), realm.suite().name())?;
        tracing::info!(from = found, to = FORMAT, "raised the folder's format");
    }
    Ok(())
}

fn write_realm_file(folder: &Path, name: &str, suite: &str) -> Result<(), Error> {
    write(folder, REALM, realm_file(name, suite)?.as_bytes())
}

pub(super) fn realm_file(name: &str, suite: &str) -> Result<String, Error> {
    let text = toml::to_string(&RealmFile {
        format: FORMAT,
        name: name.into(),
        suite: suite.into(),
    });
    text.map_err(|why| Error::Config(why.to_string()))
}

pub(super) fn default_name(authority: &Authority) -> String {
    let fingerprint = authority_fingerprint(&authority.certificate);
    format!("sheaf-{}", hex::encode(&fingerprint[..8]))
}

pub(crate) fn authority(folder: &Path) -> Result<Authority, Error> {
    check_format(folder)?;
    Ok(Authority {
        certificate: read(folder, AUTHORITY)?.to_vec(),
        key: read(folder, AUTHORITY_KEY)?,
    })
}

pub(crate) fn check_suite(suite: &str) -> Result<(), Error> {
    let known = Realm::new("", suite).map(drop);
    known.map_err(|why| Error::Config(why.to_string()))
}

pub(crate) fn check_realm_name(name: &str) -> Result<(), Error> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_');
    if (1..=REALM_NAME_BYTES).contains(&name.len()) && name.bytes().all(plain) {
        return Ok(());
    }
    Err(Error::Config(format!(
        "a realm's name is 1 to {REALM_NAME_BYTES} ASCII letters, digits, '.', '-' and '_', \
         which {name:?} is not"
    )))
}

/// Records what invites say from now on.
pub(crate) fn advertise(folder: &Path, advertised: &Advertised) -> Result<(), Error> {
    let text = addresses_file(advertised);
    // Rewriting the same text would keep a relay from starting on a full disk.
    if read(folder, ADDRESSES).is_ok_and(|old| *old == text.as_bytes()) {
        return Ok(());
    }
    write(folder, ADDRESSES, text.as_bytes())
}

pub(super) fn addresses_file(advertised: &Advertised) -> String {
    let lines = advertised.addresses.iter().map(String::as_str);
    lines
        .chain(advertised.authority.is_none().then_some(UNPINNED))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// Reads what invites said at the latest start. It needs no lock, as each file is replaced whole.
pub(crate) fn inviter(folder: &Path) -> Result<Inviter, Error> {
    check_format(folder)?;
    let text = read(folder, ADDRESSES).map_err(|error| match error {
        Error::File { cause, .. } if cause.kind() == ErrorKind::NotFound => {
            Error::NoRelay(folder.to_owned())
        }
        other => other,
    })?;
    let text = String::from_utf8_lossy(&text);
    let mut addresses: Vec<String> = text.lines().map(Into::into).collect();
    let authority = match addresses.pop_if(|last| last == UNPINNED) {
        Some(_) => None,
        None => Some(authority_fingerprint(&read(folder, AUTHORITY)?)),
    };
    Ok(Inviter {
        key: invite_key(folder)?,
        advertised: Advertised {
            addresses,
            authority,
        },
    })
}

fn invite_key(folder: &Path) -> Result<InviteKey, Error> {
    let key = Secret::from_slice(&read(folder, INVITE_KEY)?);
    key.map(InviteKey)
        .map_err(|why| damaged(&folder.join(INVITE_KEY), why))
}

pub(crate) fn read(folder: &Path, name: &str) -> Result<Zeroizing<Vec<u8>>, Error> {
    let path = folder.join(name);
    fs::read(&path)
        .map(Zeroizing::new)
        .map_err(|cause| Error::file(&path, cause))
}

/// Replaces a file durably and all at once.
pub(crate) fn write(folder: &Path, name: &str, contents: &[u8]) -> Result<(), Error> {
    replace(&folder.join(name), contents)
}

/// As [`write`], for a file anywhere.
pub(super) fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let draft = path.with_added_extension("new");
    let replace = || {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        sync_name(path)
    };
    replace().map_err(|cause| Error::file(path, cause))
}

/// Makes it durable that a file has its name.
pub(crate) fn sync_name(path: &Path) -> io::Result<()> {
    File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()
}

fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    let problem = format!("{why}; restore it from a backup");
    Error::file(path, io::Error::new(ErrorKind::InvalidData, problem))
}

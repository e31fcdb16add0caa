//! A realm in PostgreSQL: its name and keys, which a folder would hold as files.

use sheaf_crypto::Secret;
use sheaf_proto::{Realm, authority_fingerprint};
use tokio_postgres::Row;
use zeroize::Zeroizing;

use super::{OpenRealm, folder, journal};
use crate::{
    cluster::node::Node,
    config::Config,
    core::credentials::InviteKey,
    error::Error,
    net::tls::Authority,
    realm::{folder::Folder, invites::Advertised},
    storage::{
        StorageError, Stored,
        postgres::{Connection, Postgres, journal::JournalTable, schema},
        transfer,
    },
    support::tasks::Tasks,
};

/// Who opens a database.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opener {
    /// It migrates the schema, and makes the realm if there is none.
    Relay,
    /// It takes both as they are, or fails.
    Command,
}

const REALM: &str = "SELECT * FROM realm";

/// Joins the cluster. Also gives what invites said at the latest start of a relay.
pub(crate) async fn open(
    config: &Config,
    tasks: &Tasks,
    opener: Opener,
) -> Result<(OpenRealm, Advertised), Error> {
    check_settings(config)?;
    let name = config.realm.as_deref();
    name.map(folder::check_realm_name).transpose()?;
    let servers = config.cluster.servers()?;
    let storage = Postgres::new(&servers.0, config.cluster.connections)?;
    // Any failure before the commit leaves the database as it was.
    let mut transaction = match opener {
        Opener::Relay => schema::migrate(&storage.database).await?,
        Opener::Command => {
            let mut transaction = storage.database.begin().await?;
            schema::require(&mut transaction).await?;
            transaction
        }
    };
    JournalTable::prepare(&mut transaction).await?;
    if opener == Opener::Relay && transaction.query(REALM, &[]).await?.is_empty() {
        let authority = Authority::generate()?;
        let name = name.map_or_else(|| folder::default_name(&authority), Into::into);
        let suite = config.suite.as_deref().unwrap_or(folder::DEFAULT_SUITE);
        let realm = Realm::new(&name, suite).map_err(|why| Error::Config(why.to_string()))?;
        let invite_key = InviteKey(Secret::random(&mut rand::rng()));
        create(&mut transaction, &realm, &authority, &invite_key).await?;
    }
    let (mut opened, advertised) = read(&mut transaction, &storage).await?;
    let held = (opened.realm.name(), opened.realm.suite().name());
    folder::check_unchanged("the database", held, (name, config.suite.as_deref()))?;
    transaction.commit().await?;
    opened.node = Some(Node::join(servers, storage, &opened.login_key, tasks.clone()).await?);
    Ok((opened, advertised))
}

/// Brings the schema up to this release's. It makes no realm.
pub(crate) async fn migrate(config: &Config) -> Result<(), Error> {
    check_settings(config)?;
    let mut transaction = schema::migrate(&connect(config)?.database).await?;
    JournalTable::prepare(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

pub(super) fn check_settings(config: &Config) -> Result<(), Error> {
    if config.folder().is_ok() {
        let problem = "data and cluster.postgres are both set; keep one, \
                       or copy the folder into the database with `sheaf-relay move`";
        return Err(Error::Config(problem.into()));
    }
    if config.journal_file.is_some() {
        let problem = "journal.file is for a folder, and a cluster keeps its journal in \
                       PostgreSQL; leave the setting out";
        return Err(Error::Config(problem.into()));
    }
    Ok(())
}

/// The store, for a command that needs one connection.
pub(super) fn connect(config: &Config) -> Result<Postgres, Error> {
    Ok(Postgres::new(&config.cluster.servers()?.0, 1)?)
}

/// The realm, which must be there, and what its invites say.
pub(super) async fn read(
    transaction: &mut Connection,
    storage: &Postgres,
) -> Result<(OpenRealm, Advertised), Error> {
    let row = transaction.query(REALM, &[]).await?.pop();
    let row = row.ok_or_else(|| Error::Config(schema::NO_REALM.into()))?;
    Ok(parse(&row, storage)?)
}

/// Records what invites say from now on.
pub(crate) async fn advertise(connection: &mut Connection, advertised: &Advertised) -> Stored<()> {
    let (sql, pinned) = (
        "UPDATE realm SET addresses = $1, pinned = $2",
        advertised.authority.is_some(),
    );
    connection
        .execute(sql, &[&advertised.addresses, &pinned])
        .await
        .map(drop)
}

/// What a copy into a database may do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    /// Replace the same realm, if the database holds it.
    pub(crate) replace: bool,
    /// The folder lacks its journal, so the database must have that.
    pub(crate) needs_journal: bool,
}

const RUNNING: &str = "SELECT FROM relays WHERE last_beat > now() - interval '10 seconds'";

const NO_JOURNAL: &str = "the database has no journal of this realm, so the restore would undo the \
    suspensions, deletions and revoked invites since the backup; give the latest from `sheaf-relay \
    backup --only-journal` with --journal FILE, or accept that with --without-journal";

impl Folder {
    /// Copies the folder into a database that holds no realm. After a failure nothing has changed.
    pub(crate) async fn copy_to_database(
        &self,
        config: &Config,
        terms: Terms,
    ) -> Result<(), Error> {
        let storage = connect(config)?;
        let (authority, inviter) = (folder::authority(&self.path)?, folder::inviter(&self.path)?);
        let table = journal_of(&storage, &authority);
        let mut transaction = schema::migrate(&storage.database).await?;
        JournalTable::prepare(&mut transaction).await?;
        if let Some(row) = transaction.query(REALM, &[]).await?.pop() {
            let held = parse(&row, &storage)?.0;
            let is_same = held.authority.certificate == authority.certificate;
            if !(is_same && terms.replace) {
                let name = held.realm.name();
                let or = if is_same {
                    ", or use `restore --replace`"
                } else {
                    ""
                };
                return Err(Error::Config(format!(
                    "the database already holds the realm {name:?}; take an empty one{or}"
                )));
            }
            if !transaction.query(RUNNING, &[]).await?.is_empty() {
                let problem = "a relay has used the database in the last 10 seconds; stop them all";
                return Err(Error::Config(problem.into()));
            }
            schema::clear(&mut transaction).await?;
        } else if terms.needs_journal && table.records_on(&mut transaction).await?.is_empty() {
            return Err(Error::Config(NO_JOURNAL.into()));
        }
        create(&mut transaction, &self.realm, &authority, &inviter.key).await?;
        advertise(&mut transaction, &inviter.advertised).await?;
        for record in journal::read(&self.path, config.journal_file.as_deref(), table.authority)? {
            table.append_on(&mut transaction, &record).await?;
        }
        let (snapshot, _hold) = self.freeze();
        transfer::copy(&snapshot, &self.path.join(folder::BLOBS), &mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}

async fn create(
    transaction: &mut Connection,
    realm: &Realm,
    authority: &Authority,
    invite_key: &InviteKey,
) -> Stored<()> {
    let login_key = Secret::random(&mut rand::rng());
    let sql = "
        INSERT INTO realm (name, suite, authority, authority_key, invite_key, login_key)
        VALUES ($1, $2, $3, $4, $5, $6)";
    let (name, suite) = (realm.name(), realm.suite().name());
    let [a, b, c]: [&[u8]; 3] = [&authority.key, invite_key.0.expose(), login_key.expose()];
    transaction
        .execute(sql, &[&name, &suite, &authority.certificate, &a, &b, &c])
        .await
        .map(drop)
}

fn journal_of(storage: &Postgres, authority: &Authority) -> JournalTable {
    JournalTable {
        database: storage.database.clone(),
        authority: authority_fingerprint(&authority.certificate),
    }
}

fn parse(row: &Row, storage: &Postgres) -> Stored<(OpenRealm, Advertised)> {
    let key =
        |column: &str| Secret::from_slice(row.try_get(column)?).map_err(StorageError::damaged);
    let realm = Realm::new(row.try_get("name")?, row.try_get("suite")?);
    let authority = Authority {
        certificate: row.try_get("authority")?,
        key: Zeroizing::new(row.try_get("authority_key")?),
    };
    let opened = OpenRealm {
        storage: Box::new(storage.clone()),
        journal: Box::new(journal_of(storage, &authority)),
        realm: realm.map_err(|why| {
            StorageError::Failed(format!("cannot use the database's realm: {why}"))
        })?,
        authority,
        invite_key: InviteKey(key("invite_key")?),
        login_key: key("login_key")?,
        folder: None,
        node: None,
    };
    let pinned: bool = row.try_get("pinned")?;
    let advertised = Advertised {
        addresses: row.try_get("addresses")?,
        authority: pinned.then(|| authority_fingerprint(&opened.authority.certificate)),
    };
    Ok((opened, advertised))
}

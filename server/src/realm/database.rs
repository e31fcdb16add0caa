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

/// What to do with a database that holds no realm.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfEmpty {
    Create,
    Fail,
}

const REALM: &str = "SELECT * FROM realm";

/// Joins the cluster. Also gives what invites said at the latest start of a relay.
pub(crate) async fn open(
    config: &Config,
    tasks: &Tasks,
    if_empty: IfEmpty,
) -> Result<(OpenRealm, Advertised), Error> {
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
    let name = config.realm.as_deref();
    name.map(folder::check_realm_name).transpose()?;
    let servers = config.cluster.servers()?;
    let storage = Postgres::new(&servers.0, config.cluster.connections)?;
    // Any failure before the commit leaves the database as it was.
    let mut transaction = schema::migrate(&storage.database).await?;
    JournalTable::prepare(&mut transaction).await?;
    if if_empty == IfEmpty::Create && transaction.query(REALM, &[]).await?.is_empty() {
        let authority = Authority::generate()?;
        let name = name.map_or_else(|| folder::default_name(&authority), Into::into);
        let suite = config.suite.as_deref().unwrap_or(folder::DEFAULT_SUITE);
        let realm = Realm::new(&name, suite).map_err(|why| Error::Config(why.to_string()))?;
        let invite_key = InviteKey(Secret::random(&mut rand::rng()));
        create(&mut transaction, &realm, &authority, &invite_key).await?;
    }
    let row = transaction.query(REALM, &[]).await?.pop().ok_or_else(|| {
        Error::Config(
            "the database holds no realm; start a relay first, with `sheaf-relay serve`".into(),
        )
    })?;
    let (mut opened, advertised) = parse(&row, &storage)?;
    let held = (opened.realm.name(), opened.realm.suite().name());
    folder::check_unchanged("the database", held, (name, config.suite.as_deref()))?;
    transaction.commit().await?;
    opened.node = Some(Node::join(servers, storage, &opened.login_key, tasks.clone()).await?);
    Ok((opened, advertised))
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

impl Folder {
    /// Copies the folder into a database that holds no realm. After a failure nothing is copied.
    pub(crate) async fn copy_to_database(&self, config: &Config) -> Result<(), Error> {
        let storage = Postgres::new(&config.cluster.servers()?.0, 1)?;
        let mut transaction = schema::migrate(&storage.database).await?;
        JournalTable::prepare(&mut transaction).await?;
        if let Some(row) = transaction.query(REALM, &[]).await?.pop() {
            let held = parse(&row, &storage)?.0.realm;
            return Err(Error::Config(format!(
                "the database already holds the realm {:?}; move into an empty one",
                held.name()
            )));
        }
        let (authority, inviter) = (folder::authority(&self.path)?, folder::inviter(&self.path)?);
        create(&mut transaction, &self.realm, &authority, &inviter.key).await?;
        advertise(&mut transaction, &inviter.advertised).await?;
        let table = journal_of(&storage, &authority);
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

//! The run's accounts, each with one device.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_sdk::{Client, Options, Traffic};

use super::{args::Stores, run::Run};

/// How many members register or join at a time.
pub(super) const AT_ONCE: usize = 8;

/// The longest timeout that the SDK allows. It keeps keepalives out of the counts of bytes.
const SILENCE: Duration = Duration::from_secs(3_600);

/// A registered account that is offline. Dropping it frees a store in memory.
pub(super) struct Account {
    pub(super) name: String,
    home: Options,
}

/// An account that is online.
pub(super) struct Member {
    pub(super) client: Client,
    /// What it took to connect, log in and catch up.
    pub(super) arrival: Arrival,
    account: Account,
}

#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) traffic: Traffic,
    pub(super) time: Duration,
}

/// Registers accounts under new names. All names have one length, since they count in the bytes.
pub(super) struct Enrolment<'a> {
    run: &'a Run<'a>,
    prefix: String,
    stores: Stores,
}

impl<'a> Enrolment<'a> {
    pub(super) fn new(run: &'a Run<'a>) -> Self {
        let (prefix, stores) = (random_name(), run.args.stores());
        Self {
            run,
            prefix,
            stores,
        }
    }

    /// Registers the account with this number, and leaves its client online.
    pub(super) async fn register(&self, number: usize) -> Result<(Account, Client)> {
        let home = match self.stores {
            Stores::Disk => Options::home(self.run.folder.join(self.name(number))),
            Stores::Memory => Options::in_memory(),
        };
        self.register_in(home, number).await
    }

    /// As [`Self::register`], in a given home.
    pub(super) async fn register_in(
        &self,
        home: Options,
        number: usize,
    ) -> Result<(Account, Client)> {
        let (run, name) = (self.run, self.name(number));
        let home = home.key_packages(1).timeout(SILENCE);
        let client = Client::register(home.clone(), &name, run.relay.invite()).await?;
        run.progress.advance(1);
        Ok((Account { name, home }, client))
    }

    fn name(&self, number: usize) -> String {
        format!("{}{number:05}", self.prefix)
    }
}

/// The leaves of the sample in a group of this size, spread evenly from the first to the last.
pub(super) fn sample(run: &Run<'_>, size: usize) -> BTreeSet<usize> {
    let (gaps, last) = (run.args.sample.min(size) - 1, size - 1);
    (0..=gaps).map(|it| it * last / gaps).collect()
}

/// Six random letters, so that runs can share a relay.
pub(super) fn random_name() -> String {
    String::from_iter((0..6).map(|_| rand::random_range('a'..='z')))
}

/// Registers `count` accounts, and leaves them offline.
pub(super) async fn register(run: &Run<'_>, count: usize) -> Result<Vec<Account>> {
    register_all(run, Enrolment::new(run), count).await
}

/// Registers `count` accounts that never come online again, and gives their names.
pub(super) async fn register_in_memory(run: &Run<'_>, count: usize) -> Result<Vec<String>> {
    let enrolment = Enrolment {
        stores: Stores::Memory,
        ..Enrolment::new(run)
    };
    let accounts = register_all(run, enrolment, count).await?;
    Ok(accounts.into_iter().map(|it| it.name).collect())
}

async fn register_all(
    run: &Run<'_>,
    enrolment: Enrolment<'_>,
    count: usize,
) -> Result<Vec<Account>> {
    let one = async |number: usize| {
        let (account, client) = enrolment.register(number).await?;
        client.close().await?;
        anyhow::Ok(account)
    };
    run.progress.step("registering", count);
    let accounts = stream::iter(0..count).map(one).buffered(AT_ONCE);
    accounts.try_collect().await
}

impl Account {
    pub(super) async fn connect(self) -> Result<Member> {
        let start = Instant::now();
        let client = Client::open(self.home.clone()).await?;
        let synced = client.sync().await;
        synced.with_context(|| format!("{} cannot catch up", self.name))?;
        let arrival = Arrival {
            traffic: client.traffic(),
            time: start.elapsed(),
        };
        Ok(Member {
            client,
            arrival,
            account: self,
        })
    }
}

impl Member {
    pub(super) fn name(&self) -> &str {
        &self.account.name
    }

    pub(super) async fn disconnect(self) -> Result<Account> {
        self.client.close().await?;
        Ok(self.account)
    }
}

//! A home on disk, and the device that runs on it, through either interface.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use sheaf_sdk::{Client, Connection, GroupId, MessageId};
use tokio::io::AsyncReadExt;

use super::daemon::Daemon;
use crate::load::{members::random_name, run::Run};

/// How often a device is asked whether it is online yet.
const POLL: Duration = Duration::from_millis(2);

/// How a workload drives a device.
#[derive(Clone)]
pub(crate) enum Interface {
    /// The SDK's public API, in this process.
    Sdk,
    /// The gRPC API of the `sheafd` at this path.
    Daemon(PathBuf),
}

impl Interface {
    pub(super) fn both(run: &Run<'_>) -> Result<[Self; 2]> {
        Ok([Self::Sdk, Self::daemon(run)?])
    }

    /// The daemon of this build.
    pub(super) fn daemon(run: &Run<'_>) -> Result<Self> {
        let program = run.args.daemon()?;
        ensure!(
            program.is_file(),
            "there is no {program:?}; build sheafd beside this program, or name its folder with --programs"
        );
        Ok(Self::Daemon(program))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Sdk => "sdk",
            Self::Daemon(_) => "sheafd",
        }
    }
}

/// The folder of a registered device. It is removed at the end of the run.
pub(super) struct Home {
    pub(super) name: String,
    pub(super) folder: PathBuf,
}

impl Home {
    /// Registers a new account, and leaves its device online.
    pub(super) async fn register(
        run: &Run<'_>,
        interface: &Interface,
        invite: &str,
    ) -> Result<(Self, Device)> {
        let name = random_name();
        let folder = run.folder.join(&name);
        let device = match interface {
            Interface::Sdk => Device::Sdk(Client::register(&folder, &name, invite).await?),
            Interface::Daemon(program) => {
                let daemon = Daemon::start(program, &folder).await?;
                daemon.register(&name, invite).await?;
                Device::Daemon(Box::new(daemon))
            }
        };
        run.progress.advance(0);
        Ok((Self { name, folder }, device))
    }

    /// Opens the home, without waiting for the relay.
    pub(super) async fn open(&self, interface: &Interface) -> Result<Device> {
        Device::open(&self.folder, interface).await
    }
}

/// An open home, with the default options.
pub(super) enum Device {
    Sdk(Client),
    Daemon(Box<Daemon>),
}

impl Device {
    async fn open(folder: &Path, interface: &Interface) -> Result<Self> {
        Ok(match interface {
            Interface::Sdk => Self::Sdk(Client::open(folder).await?),
            Interface::Daemon(program) => {
                Self::Daemon(Box::new(Daemon::start(program, folder).await?))
            }
        })
    }

    pub(super) async fn close(self) -> Result<()> {
        match self {
            Self::Sdk(client) => Ok(client.close().await?),
            Self::Daemon(daemon) => daemon.stop().await,
        }
    }

    /// Waits until the device says that it is online. This makes no call to the relay.
    pub(super) async fn online(&self) -> Result<()> {
        while !self.is_online().await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn is_online(&self) -> Result<bool> {
        match self {
            Self::Sdk(client) => Ok(client.connection() == Connection::Online),
            Self::Daemon(daemon) => daemon.is_online().await,
        }
    }

    /// Catches up with the relay, and sends whatever is queued.
    pub(super) async fn sync(&self) -> Result<()> {
        match self {
            Self::Sdk(client) => Ok(client.sync().await?),
            Self::Daemon(daemon) => daemon.sync().await,
        }
    }

    /// Creates a group with the account `other` in it.
    pub(super) async fn create_group(&self, other: &str) -> Result<GroupId> {
        match self {
            Self::Sdk(client) => {
                let created = client.create_group("load", &[other]).await?;
                let added = created.skipped.done()?.is_empty();
                ensure!(added, "check failed: {other} was not added");
                Ok(created.id)
            }
            Self::Daemon(daemon) => daemon.create_group("load", other).await,
        }
    }

    /// Sends a text. The inner result is `Ok` if the relay has it, and otherwise says why it was
    /// only queued.
    pub(super) async fn send(&self, group: GroupId, text: String) -> Result<Result<()>> {
        match self {
            Self::Sdk(client) => {
                let seq = client.send(group, text).await?.seq.done();
                Ok(seq.map(drop).map_err(Into::into))
            }
            Self::Daemon(daemon) => daemon.send(group, text).await,
        }
    }

    /// The texts of a group's last `limit` messages.
    pub(super) async fn newest_texts(&self, group: GroupId, limit: usize) -> Result<Vec<String>> {
        match self {
            Self::Sdk(client) => {
                let page = client.messages(group, None, limit).await?;
                Ok(page.messages.into_iter().map(|it| it.text).collect())
            }
            Self::Daemon(daemon) => daemon.newest_texts(group, limit).await,
        }
    }

    /// Sends a file, and waits until the relay has it and its message.
    pub(super) async fn send_file(&self, group: GroupId, content: Vec<u8>) -> Result<MessageId> {
        match self {
            Self::Sdk(client) => {
                let sent = client.send_attachment(group, "", "file", "", &*content);
                let sent = sent.await?;
                sent.seq.done()?;
                Ok(sent.id)
            }
            Self::Daemon(daemon) => daemon.send_file(group, content).await,
        }
    }

    pub(super) async fn read_file(&self, group: GroupId, message: MessageId) -> Result<Vec<u8>> {
        match self {
            Self::Sdk(client) => {
                let mut content = Vec::new();
                let mut file = client.open_attachment(group, message).await?;
                file.read_to_end(&mut content).await?;
                Ok(content)
            }
            Self::Daemon(daemon) => daemon.read_file(group, message).await,
        }
    }
}

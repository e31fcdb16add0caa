//! A group in which one device sends numbered messages to another, and the check that all arrived.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_sdk::{Client, GroupId, MessageState};

use super::home::{Device, Home, Interface};
use crate::load::run::Run;

/// The length of every text.
const TEXT_BYTES: usize = 40;
/// How many sends are in flight while a home or an outbox is being filled.
pub(crate) const FILLING: usize = 256;

/// A sender that is online, a reader that is offline, and their conversation.
pub(super) struct Pair {
    pub(super) sender: Device,
    pub(super) sender_home: Home,
    pub(super) reader_home: Home,
    pub(super) conversation: Conversation,
}

impl Pair {
    /// Registers both accounts at the relay of `invite`. The sender uses `interface`.
    pub(super) async fn new(run: &Run<'_>, interface: &Interface, invite: &str) -> Result<Self> {
        Self::of(run, [interface, &Interface::Sdk], invite).await
    }

    /// As [`Self::new`], with the interface that makes the reader's home too.
    pub(super) async fn of(
        run: &Run<'_>,
        [interface, readers]: [&Interface; 2],
        invite: &str,
    ) -> Result<Self> {
        run.progress.step("registering", 1);
        let reader = async {
            let (home, reader) = Home::register(run, readers, invite).await?;
            reader.close().await.map(|()| home)
        };
        let sender = Home::register(run, interface, invite);
        let ((sender_home, sender), reader_home) = tokio::try_join!(sender, reader)?;
        Ok(Self {
            conversation: Conversation::start(&sender, &reader_home).await?,
            sender,
            sender_home,
            reader_home,
        })
    }

    /// Closes the sender, and checks that the reader gets all that it sent.
    pub(super) async fn finish(self, run: &Run<'_>) -> Result<()> {
        self.sender.close().await?;
        self.conversation.check_read(run, &self.reader_home).await
    }
}

/// A group of two. Each text is its message's number, from 0.
pub(super) struct Conversation {
    pub(super) group: GroupId,
    sent: Cell<usize>,
}

impl Conversation {
    /// Creates the group, and waits until the sender has nothing more to do for it.
    pub(super) async fn start(sender: &Device, reader: &Home) -> Result<Self> {
        let group = sender.create_group(&reader.name).await?;
        sender.sync().await?;
        let sent = Cell::new(0);
        Ok(Self { group, sent })
    }

    /// How many messages have been sent or queued.
    pub(super) fn sent(&self) -> usize {
        self.sent.get()
    }

    /// Sends the next message, and waits until the relay has it.
    pub(super) async fn send(&self, sender: &Device) -> Result<()> {
        let acknowledged = sender.send(self.group, self.next_text()).await?;
        acknowledged.context("a message was only queued")
    }

    /// Sends the next message while the relay is out of reach.
    pub(super) async fn queue(&self, sender: &Device) -> Result<()> {
        let queued = sender.send(self.group, self.next_text()).await?.is_err();
        ensure!(
            queued,
            "check failed: a message was acknowledged without a relay"
        );
        Ok(())
    }

    /// Checks that the reader has every message once it has caught up.
    pub(super) async fn check_read(&self, run: &Run<'_>, reader: &Home) -> Result<()> {
        let client = Client::open(&reader.folder).await?;
        run.progress.step("reading", self.sent.get());
        client.sync().await?;
        self.check_history(run, &client).await?;
        Ok(client.close().await?)
    }

    /// Checks that a client's history has every text exactly once, and that none is still queued.
    pub(super) async fn check_history(&self, run: &Run<'_>, client: &Client) -> Result<()> {
        let (sent, name) = (self.sent.get(), &client.profile().name);
        run.progress.step("checking", sent);
        let (mut texts, mut before) = (Vec::new(), None);
        loop {
            let page = client.messages(self.group, before, 1_000).await?;
            run.progress.advance(page.messages.len());
            let messages = page.messages.into_iter();
            let delivered = messages.filter(|it| it.state == MessageState::Sent);
            texts.extend(delivered.map(|it| it.text));
            before = page.older;
            if before.is_none() {
                break;
            }
        }
        texts.sort_unstable();
        let found = texts.len();
        ensure!(
            texts.into_iter().eq((0..sent).map(text)),
            "check failed: {name} does not have each of {sent} messages once; it has {found} in all"
        );
        Ok(())
    }

    fn next_text(&self) -> String {
        text(self.sent.replace(self.sent.get() + 1))
    }
}

/// Calls `send` once for each of `turns`, with up to `in_flight` calls under way. Gives their number.
pub(crate) async fn repeat(
    run: &Run<'_>,
    turns: impl Iterator,
    in_flight: usize,
    send: impl AsyncFn() -> Result<()>,
) -> Result<usize> {
    let sends = stream::iter(turns).map(|_| send());
    let count = |done: usize, ()| {
        run.progress.advance(1);
        std::future::ready(Ok(done + 1))
    };
    sends.buffer_unordered(in_flight).try_fold(0, count).await
}

fn text(number: usize) -> String {
    format!("{number:0TEXT_BYTES$}")
}

//! The homes on which calls are timed.

use std::path::PathBuf;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_sdk::{Client, GroupId, Options, Update};

use crate::load::{
    device::{FILLING, repeat},
    founding,
    members::{self, AT_ONCE, random_name},
    run::Run,
};

/// The title of the group that has the messages and the members.
pub(super) const TITLE: &str = "main";

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) messages: usize,
    pub(super) conversations: usize,
    pub(super) members: usize,
}

impl Size {
    pub(super) const SMALL: Self = Self {
        messages: 100,
        conversations: 3,
        members: 2,
    };
}

/// A closed home, and the accounts that its rounds deal with.
pub(super) struct Home {
    pub(super) folder: PathBuf,
    pub(super) name: String,
    pub(super) group: GroupId,
    /// An account that is offline, and not in the group.
    pub(super) guest: String,
    /// An account that is online, to invite this one.
    pub(super) inviter: Client,
}

impl Home {
    pub(super) async fn fill(run: &Run<'_>, size: Size) -> Result<Self> {
        let (name, invite) = (random_name(), run.relay.invite());
        let folder = run.folder.join(&name);
        let client = Client::register(&folder, &name, invite).await?;
        let others = members::register_in_memory(run, size.members).await?;
        let (guest, others) = (others[0].clone(), &others[1..]);
        let group = founding::create(&client).await?;
        let title = Update::default().title(TITLE);
        client.update_group(group, title).await?.done()?;
        founding::add_all(run, &client, group, others).await?;

        run.progress.step("founding", size.conversations - 1);
        let found = async |number: usize| {
            let (title, other) = (format!("group {number}"), &others[number % others.len()]);
            client
                .create_group(&title, &[other])
                .await?
                .skipped
                .done()?;
            run.progress.advance(1);
            anyhow::Ok(())
        };
        let founding = stream::iter(1..size.conversations).map(found);
        founding
            .buffer_unordered(AT_ONCE)
            .try_collect::<()>()
            .await?;

        run.progress.step("sending", size.messages);
        let send = async || {
            let sent = client.send(group, "a text of about the usual length").await;
            Ok(sent?.seq.done().map(drop)?)
        };
        repeat(run, 0..size.messages, FILLING, send).await?;
        client.close().await?;
        Ok(Self {
            inviter: Client::register(Options::in_memory(), &random_name(), invite).await?,
            folder,
            name,
            group,
            guest,
        })
    }
}

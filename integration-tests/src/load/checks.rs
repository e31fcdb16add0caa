//! Checks on the members, so that no figure is reported for a group that does not work.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use sheaf_sdk::{Client, Event, EventKind, Exported, GroupId, Status};

/// Exports a secret of the client's current epoch. Comparing it is cheap at any size of group.
pub(super) async fn secret(client: &Client, group: GroupId) -> Result<Exported> {
    let exported = client.export_secret(group, "sheaf-load").await;
    exported.with_context(|| format!("check failed: {} has no secret", name(client)))
}

/// Checks that the client exports the `expected` secret, in the same epoch.
pub(super) async fn shares(client: &Client, group: GroupId, expected: &Exported) -> Result<()> {
    let own = secret(client, group).await?;
    ensure!(
        own.epoch == expected.epoch && own.secret() == expected.secret(),
        "check failed: {}, in epoch {}, does not have the secret of epoch {}",
        name(client),
        own.epoch,
        expected.epoch
    );
    Ok(())
}

/// Waits for the commit that starts an epoch, among the events after `cursor`. It makes no call to
/// the relay, so it adds nothing to the counts of bytes.
pub(super) async fn reaches(client: &Client, cursor: u64, epoch: u64) -> Result<()> {
    let mut events = client.events(cursor);
    loop {
        let event = events.next().await?;
        untroubled(client, &event)?;
        if matches!(event.kind, EventKind::Changed(it) if it.epoch >= epoch) {
            return Ok(());
        }
    }
}

/// Fails on a gap, a repair, a failed request or the like, since no workload should cause one.
pub(super) fn untroubled(client: &Client, event: &Event) -> Result<()> {
    match &event.kind {
        EventKind::Message(_) | EventKind::Joined { .. } | EventKind::Updated { .. } => Ok(()),
        EventKind::Changed(change) if change.repair_after.is_none() => Ok(()),
        other => bail!("check failed: {} reports {other:?}", name(client)),
    }
}

/// How many events of each kind a stretch of history has.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) messages: usize,
    pub(super) commits: usize,
}

/// Counts the events after `cursor`, and checks each with [`untroubled`].
pub(super) async fn history(client: &Client, cursor: u64) -> Result<Tally> {
    let (mut events, mut tally) = (client.events(cursor), Tally::default());
    while let Some(event) = events.next_stored().await? {
        untroubled(client, &event)?;
        tally.messages += usize::from(matches!(event.kind, EventKind::Message(_)));
        tally.commits += usize::from(matches!(event.kind, EventKind::Changed(_)));
    }
    Ok(tally)
}

/// Checks that the client, once it has caught up, has this secret, these members and an untroubled
/// history with this many messages.
pub(super) async fn all(
    client: &Client,
    group: GroupId,
    (secret, names, messages): (&Exported, &BTreeSet<String>, usize),
) -> Result<()> {
    client.sync().await?;
    shares(client, group, secret).await?;
    roster(client, group, names).await?;
    let read = history(client, 0).await?.messages;
    ensure!(
        read == messages,
        "check failed: {} has {read} messages of {messages}",
        name(client)
    );
    Ok(())
}

/// Checks that the client sees exactly these members.
pub(super) async fn roster(
    client: &Client,
    group: GroupId,
    names: &BTreeSet<String>,
) -> Result<()> {
    let members = client.group(group).await?.members;
    let seen = BTreeSet::from_iter(members.into_iter().map(|it| it.name));
    if let Some(odd) = seen.symmetric_difference(names).next() {
        bail!(
            "check failed: {}'s roster is wrong about {odd:?}",
            name(client)
        );
    }
    Ok(())
}

/// Checks that the client knows that it was removed, and exports no secret any more.
pub(super) async fn shut_out(client: &Client, group: GroupId) -> Result<()> {
    client.sync().await?;
    let (name, status) = (name(client), client.group(group).await?.status);
    ensure!(
        status == Status::Removed,
        "check failed: {name} was removed, and its status is {status}"
    );
    ensure!(
        secret(client, group).await.is_err(),
        "check failed: {name} was removed, and still exports a secret"
    );
    Ok(())
}

pub(super) fn name(client: &Client) -> &str {
    &client.profile().name
}

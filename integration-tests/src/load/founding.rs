//! Making a group and adding to it.

use anyhow::{Result, bail};
use sheaf_proto::limits;
use sheaf_sdk::{Client, GroupId};

use super::run::Run;

/// Creates a group whose only member is the founder.
pub(super) async fn create(founder: &Client) -> Result<GroupId> {
    let created = founder.create_group("load", &[] as &[&str]).await?;
    created.skipped.done()?;
    founder.sync().await?;
    Ok(created.id)
}

pub(super) async fn add(founder: &Client, id: GroupId, names: &[String]) -> Result<()> {
    if let Some(it) = founder.add(id, names).await?.done()?.first() {
        bail!("check failed: {} was not added: {}", it.name, it.reason);
    }
    Ok(())
}

/// Adds any number of accounts, and shows the progress.
pub(super) async fn add_all(
    run: &Run<'_>,
    founder: &Client,
    id: GroupId,
    names: &[String],
) -> Result<()> {
    run.progress.step("adding", names.len());
    // Each chunk is as many names as the SDK puts in one commit.
    for some in names.chunks(limits::CLAIM_NAMES) {
        add(founder, id, some).await?;
        run.progress.advance(some.len());
    }
    Ok(())
}

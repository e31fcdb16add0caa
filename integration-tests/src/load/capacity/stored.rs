//! How much of the relay's disk a short message takes.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result};

use super::flood::{Flood, PIPELINED, Until};
use crate::load::{relay::Relay, report::Figure, run::Run};

const TARGET: f64 = 800.0;
const TEXT_BYTES: usize = 40;

/// Measures with pipelined senders in one group, and with single calls to a group each.
pub(crate) async fn stored(run: &Run<'_>, senders: usize) -> Result<Vec<Vec<Figure>>> {
    let each = run.args.messages.unwrap_or(100_000).div_ceil(senders);
    let mut rows = Vec::new();
    for (groups, size, per_call) in [(1, senders, PIPELINED), (senders, 1, 1)] {
        // A store that has been used has free room, which would hide some of the growth.
        let data = run.folder.join(format!("stored{per_call}"));
        let relay = Relay::start(run.args, &data).await?;
        let run = &Run {
            relay: &relay,
            ..*run
        };
        let used = || allocated(&data).context("cannot measure the relay's folder");
        let mut flood = Flood::found(run, groups, size, TEXT_BYTES).await?;
        let before = used()?;
        let sent = flood.send(run, per_call, Until::Messages(each)).await?;
        flood.check(run).await?;
        relay.stop().await?;

        let grown = used()?.saturating_sub(before) as f64;
        rows.push(vec![
            Figure::count("groups", groups as f64),
            Figure::count("per call", per_call as f64),
            Figure::count("messages", sent.messages as f64),
            Figure::bytes("disk", grown / sent.messages as f64).at_most(TARGET),
        ]);
    }
    Ok(rows)
}

/// The blocks of all files below a folder. They count the store's reserve, which has no length.
fn allocated(path: &Path) -> io::Result<u64> {
    let metadata = fs::symlink_metadata(path)?;
    if !metadata.is_dir() {
        return Ok(metadata.blocks() * 512);
    }
    fs::read_dir(path)?.map(|it| allocated(&it?.path())).sum()
}

//! How much disk space a short message takes in the homes of its sender and of its reader.

use std::{fs, io, path::Path};

use anyhow::{Context, Result};

use super::{
    conversation::{FILLING, Pair, repeat},
    home::{Home, Interface},
};
use crate::load::{relay::Relay, report::Figure, run::Run};

/// The most bytes that one message may take in either home.
const TARGET: f64 = 600.0;

/// The daemon writes the same files as the SDK, so only the SDK is measured.
pub(crate) async fn disk(run: &Run<'_>) -> Result<Vec<(Interface, Vec<Figure>)>> {
    let (messages, sdk) = (run.args.messages.unwrap_or(10_000), Interface::Sdk);
    let relay = Relay::unthrottled(run.args, &run.folder.join("disk-relay")).await?;
    let pair = Pair::new(run, &sdk, relay.invite()).await?;
    let (conversation, homes) = (pair.conversation, [pair.sender_home, pair.reader_home]);
    pair.sender.close().await?;
    conversation.check_read(run, &homes[1]).await?;
    let before = sizes(&homes)?;

    let (sender, reader) = (homes[0].open(&sdk).await?, homes[1].open(&sdk).await?);
    run.progress.step("sending", messages);
    let send = async || conversation.send(&sender).await;
    repeat(run, 0..messages, FILLING, send).await?;
    reader.sync().await?;
    sender.close().await?;
    reader.close().await?;
    let after = sizes(&homes)?;
    conversation.check_read(run, &homes[1]).await?;
    relay.stop().await?;

    let each = |home: usize| after[home].saturating_sub(before[home]) as f64 / messages as f64;
    let figures = vec![
        Figure::count("messages", messages as f64),
        Figure::bytes("sender", each(0)).at_most(TARGET),
        Figure::bytes("reader", each(1)).at_most(TARGET),
    ];
    Ok(vec![(sdk, figures)])
}

fn sizes([sender, reader]: &[Home; 2]) -> Result<[u64; 2]> {
    let measure = |home: &Home| size(&home.folder).context("cannot measure a home");
    Ok([measure(sender)?, measure(reader)?])
}

/// The length of a file, or of all files below a folder.
fn size(path: &Path) -> io::Result<u64> {
    let metadata = fs::symlink_metadata(path)?;
    if !metadata.is_dir() {
        return Ok(metadata.len());
    }
    fs::read_dir(path)?.map(|it| size(&it?.path())).sum()
}

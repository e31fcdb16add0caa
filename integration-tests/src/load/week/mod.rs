//! A week in the life of a group, on a clock that the run sets: first a silent week, and then one in
//! which every member sends a message each day.

mod clock;
mod crowd;
mod group;
mod upkeep;

use anyhow::{Result, ensure};
use clock::{Clock, DAY, WEEK};
use group::{Group, Period};
use rand::seq::SliceRandom;
use sheaf_load::mls;

use super::{relay::Relay, report::Figure, run::Run};

/// The targets are for this size, with the default suite.
const TARGET_MEMBERS: usize = 1_000;
/// The members' first messages are spread over this time, which ends before any updates unasked.
const ARRIVING: u64 = 6 * DAY;

pub(super) async fn week(run: &Run<'_>, size: usize) -> Result<Vec<Figure>> {
    let clock = Clock::frozen();
    let data = run.folder.join(format!("week-relay-{size}"));
    let relay = Relay::with_clock(&run.args.suite, &data, clock.reader()).await?;
    let timed = Run {
        relay: &relay,
        ..*run
    };
    let mut group = Group::assemble(&timed, clock, size).await?;
    let first = group.first_message().await?;

    let mut order = Vec::from_iter(0..size);
    order.shuffle(&mut rand::rng());
    let once_in = |length: u64| {
        let time = move |turn: usize| 1 + turn as u64 * length / size as u64;
        order.iter().enumerate().map(move |it| (time(it.0), *it.1))
    };
    let day = |day: u64| once_in(DAY).map(move |(time, member)| (day * DAY + time, member));
    group.live("arriving", WEEK, once_in(ARRIVING)).await?;
    let silent = group.live("a silent week", WEEK, [].into_iter()).await?;
    let message = group.lone_message().await?;
    // After this day, every leaf is just a day old when its member next sends.
    group.live("waking up", DAY, day(0)).await?;
    let days = (0..WEEK / DAY).flat_map(day);
    let mut active = group.live("an active week", WEEK, days).await?;
    active.download -= message * (7 * size) as f64;
    ensure!(
        !silent.updates.is_empty() && active.updates.len() >= 6 * size,
        "check failed: {size} members made {} updates in a silent week, and {} in an active one",
        silent.updates.len(),
        active.updates.len()
    );
    group.finish().await?;
    relay.stop().await?;

    let has_targets = size == TARGET_MEMBERS && run.args.suite == "mm768";
    let at_most = |name, bytes, bound| match has_targets {
        true => Figure::bytes(name, bytes).at_most(bound),
        false => Figure::bytes(name, bytes),
    };
    let each = |week: &Period| week.download / week.updates.len() as f64;
    let mls = |name, week: &Period| Figure::bytes(name, mls::download(size, &week.updates));
    Ok(vec![
        at_most("silent", silent.download, 350e3),
        mls("silent MLS", &silent),
        at_most("active", active.download, 1.8e6),
        mls("active MLS", &active),
        at_most("per silent update", each(&silent), 350.0),
        at_most("per active update", each(&active), 350.0),
        at_most("first update", first, 450e3),
        Figure::bytes("upkeep", upkeep::of_a_week(run).await?),
        Figure::count("silent updates", silent.updates.len() as f64),
        Figure::count("silent commits", silent.commits as f64),
        Figure::count("active updates", active.updates.len() as f64),
        Figure::count("active commits", active.commits as f64),
    ])
}

//! The time of each call of the API, through each interface, on a small home and on a large one.

mod command_line;
mod driver;
mod homes;
mod round;
mod sdk;
mod terms;
mod times;

use anyhow::{Context, Result};
use driver::Driver;
use futures_util::future::OptionFuture;
use homes::{Home, Size};
use times::Times;

use super::{program::Program, relay::Relay, report::Figure, run::Run};

/// A call, the size of the home, and the call's time through each interface.
pub(super) type Line = (&'static str, &'static str, Vec<Figure>);

pub(super) async fn calls(run: &Run<'_>) -> Result<Vec<Line>> {
    let relay = Relay::for_calls(run.args, &run.folder.join("calls-relay")).await?;
    let run = &Run {
        relay: &relay,
        ..*run
    };
    let large = Size {
        messages: run.args.messages.unwrap_or(100_000),
        conversations: run.args.conversations.unwrap_or(1_000),
        members: run.args.large_group,
    };
    let command_line = run.args.daemon()?.with_file_name("sheaf");
    let programs = Program::all(command_line, &run.args.clients);
    let mut lines = Vec::new();
    for (size, large) in [("small", None), ("large", Some(large))] {
        let shared = OptionFuture::from(large.map(|it| Home::fill(run, it))).await;
        let (shared, mut columns) = (shared.transpose()?, Vec::new());
        for program in &programs {
            // A round adds conversations, so a home would not stay small through all interfaces.
            let home = match &shared {
                Some(home) => home,
                None => &Home::fill(run, Size::SMALL).await?,
            };
            let times = measure(run, program, home).await;
            columns.push(times.with_context(|| format!("through {}", program.name()))?);
        }
        for (call, _) in &columns[0].0 {
            let cells = programs.iter().zip(&columns);
            let figures = cells.map(|(it, times)| Figure::latency(it.name(), times.median(call)));
            lines.push((*call, size, figures.collect()));
        }
    }
    relay.stop().await?;
    Ok(lines)
}

/// The first round is not counted, since some runtimes compile the code as they run it.
async fn measure(run: &Run<'_>, program: &Program, home: &Home) -> Result<Times> {
    run.progress.step(program.name(), run.args.trials + 1);
    let (mut driver, opening) = Driver::open(run, program, home).await?;
    let mut times = Times::default();
    times.add("open", opening);
    for trial in 0..=run.args.trials {
        let mut ignored = Times::default();
        let times = if trial == 0 { &mut ignored } else { &mut times };
        round::play(&mut driver, home, times).await?;
        run.progress.advance(1);
    }
    driver.close().await.map(|()| times)
}

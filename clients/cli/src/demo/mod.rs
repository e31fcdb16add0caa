//! `sheaf demo`: a real relay and real clients in one process. It prints a claim only after
//! checking it.

mod bot;
mod cast;
mod figures;
mod progress;
mod relay;
mod running;
mod services;
mod setup;
mod visitors;
mod web;

use std::{num::NonZero, thread, time::Instant};

use sheaf_crypto::Backend;
use sheaf_relay::WebConfig;

use crate::{
    failure::{Exit, Failure},
    output::Output,
    show::{count, thousands},
    terminal::{BOLD, CYAN, DIM, GREEN, Line, PLAIN},
};
use cast::{Cast, Member, TITLE};
use figures::Figures;
use relay::{Relay, allow_sockets};
pub(crate) use services::serve;

/// Member 0 says the first line, member 1 the second, and so on, as far as there are members.
const CHAT: [&str; 3] = [
    "Welcome! We launch on Friday.",
    "Great, I will tell the press.",
    "Bob, it is a secret.",
];
const REMOVED: usize = 1;
const SECRET: &str = "New plan: we launch on Monday.";

/// The threads that all members share for cryptography. More would only take turns on the cores,
/// and keep the threads that serve the sockets off them.
pub(crate) fn compute_threads() -> usize {
    thread::available_parallelism().map_or(2, NonZero::get)
}

pub(crate) async fn run(size: usize, suite: &str, output: &Output) -> Result<Exit, Failure> {
    let started = Instant::now();
    allow_sockets(size)?;
    let everybody = count(size as u64, "member");
    let backend = Backend::current();
    let about = format!(": post-quantum group chat, suite {suite}, on the {backend} back end");
    output.lines([
        Line::styled(BOLD, "Sheaf").then(PLAIN, about),
        Line::default(),
    ])?;

    output.lines([heading(
        1,
        format!("A relay starts, and {everybody} register"),
    )])?;
    let (_relay, endpoint) = Relay::start(size as u32, suite, WebConfig::default()).await?;
    let members = Member::register_all(0..size, &endpoint.invite).await?;
    output.lines([checked(format!(
        "each has its own keys and TLS connection to {}",
        endpoint.address
    ))])?;

    output.lines([heading(
        2,
        format!("alice founds the group \"{TITLE}\" and adds everybody"),
    )])?;
    let mut cast = Cast::gather(members, TITLE).await?;
    output.lines([agreement(&cast).await?])?;

    output.lines([heading(3, "alice rotates her keys".into())])?;
    let figures = Figures::new(&cast.measure_rotation().await?);
    output.lines([agreement(&cast).await?])?;

    output.lines([heading(4, "They chat".into())])?;
    let chat = &CHAT[..size.min(CHAT.len())];
    for (speaker, text) in chat.iter().enumerate() {
        say(&mut cast, speaker, text, output).await?;
    }

    let name = cast.name(REMOVED).to_owned();
    output.lines([heading(5, format!("alice removes {name}"))])?;
    let outsider = cast.remove(REMOVED).await?;
    say(&mut cast, 0, SECRET, output).await?;
    cast.check_shut_out(&outsider, chat.len()).await?;
    let shut_out =
        format!("{name} is still online, but has no keys, reads nothing new and cannot send");
    output.lines([checked(shut_out), agreement(&cast).await?, Line::default()])?;

    let mut value = figures.json();
    value["members"] = size.into();
    value["backend"] = backend.to_string().into();
    value["suite"] = cast.suite().into();
    value["seconds"] = (started.elapsed().as_millis() as f64 / 1e3).into();
    output.result(&value, figures.lines(suite))?;
    Ok(Exit::Success)
}

async fn say(cast: &mut Cast, speaker: usize, text: &str, output: &Output) -> Result<(), Failure> {
    cast.say(speaker, text).await?;
    let all = thousands(cast.len() as u64);
    output.lines([Line::styled(
        CYAN,
        format!("   {:<7}", format!("{}:", cast.name(speaker))),
    )
    .then(PLAIN, format!("{text:<33}"))
    .then(GREEN, "✓ ")
    .then(DIM, format!("read by {all} of {all}"))])
}

async fn agreement(cast: &Cast) -> Result<Line, Failure> {
    let group = cast.agreed().await?;
    let start = group.authenticator.iter().flatten().take(4);
    let start: String = start.map(|byte| format!("{byte:02x}")).collect();
    let who = match cast.len() {
        1 => "alice alone has".into(),
        2 => "both have".into(),
        size => format!("all {} have", thousands(size as u64)),
    };
    Ok(checked(format!(
        "{who} the keys of epoch {}, with the authenticator {start}…",
        group.epoch
    )))
}

fn heading(number: u8, text: String) -> Line {
    Line::styled(BOLD, format!("{number}. {text}"))
}

fn checked(claim: String) -> Line {
    Line::styled(GREEN, "   ✓ ").then(PLAIN, claim)
}

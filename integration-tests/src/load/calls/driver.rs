//! What makes the calls through one interface.
//!
//! A client in another language is driven by a program of its own, `bench/calls` in its folder. That
//! opens the home in its argument, and then takes one call on each line, with tabs between the words.
//! For the opening and for each call it prints the microseconds that it took, a tab and the result.

use std::{
    ffi::OsStr,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use sheaf_sdk::Client;

use super::{command_line::CommandLine, homes::Home, sdk};
use crate::load::{
    child::{self, Child},
    program::Program,
    run::Run,
};

pub(super) enum Driver {
    Sdk(Client),
    CommandLine(CommandLine),
    Language(Box<Child>),
}

impl Driver {
    /// Also gives the time until the home was open.
    pub(super) async fn open(
        run: &Run<'_>,
        program: &Program,
        home: &Home,
    ) -> Result<(Self, Duration)> {
        let start = async |program: &PathBuf, home: &OsStr| {
            let mut command = child::command(program);
            // The clients look for sheafd there.
            let folder = run.args.daemon()?.with_file_name("");
            let path = std::env::var_os("PATH").unwrap_or_default();
            let path = [folder].into_iter().chain(std::env::split_paths(&path));
            command.arg(home).env("PATH", std::env::join_paths(path)?);
            let (child, line) = Child::start(&mut command, "").await?;
            anyhow::Ok((Self::Language(Box::new(child)), parse_answer(&line)?.0))
        };
        let began = Instant::now();
        match program {
            Program::Sdk => Ok((
                Self::Sdk(Client::open(&home.folder).await?),
                began.elapsed(),
            )),
            Program::CommandLine(program) => {
                let command_line = CommandLine::new(program, &home.folder).await?;
                let began = Instant::now();
                command_line.run(&["whoami"]).await?;
                Ok((Self::CommandLine(command_line), began.elapsed()))
            }
            // A page cannot open a folder, so it is given a link and gets the history that way.
            Program::Language("browser", program) => {
                let client = Client::open(&home.folder).await?;
                let offer = client.offer_link(None).await?;
                let link = offer.link().to_owned();
                let linking = async {
                    offer.joined().await?.confirm().await?;
                    anyhow::Ok(client.close().await?)
                };
                Ok(tokio::try_join!(start(program, link.as_ref()), linking)?.0)
            }
            Program::Language(_, program) => start(program, home.folder.as_ref()).await,
        }
    }

    /// Gives the call's time and result, or `None` if the interface has no such call.
    pub(super) async fn call(
        &mut self,
        call: &str,
        arguments: &[&str],
    ) -> Result<Option<(Duration, String)>> {
        let began = Instant::now();
        let answer = match self {
            Self::Sdk(client) => sdk::call(client, call, arguments).await,
            Self::CommandLine(command_line) => command_line.call(call, arguments).await,
            Self::Language(child) => {
                let answer = child.ask(&[&[call], arguments].concat().join("\t")).await;
                return parse_answer(&answer.with_context(|| format!("in {call}"))?).map(Some);
            }
        };
        let answer = answer.with_context(|| format!("in {call}"))?;
        Ok(answer.map(|result| (began.elapsed(), result)))
    }

    pub(super) async fn close(self) -> Result<()> {
        match self {
            Self::Sdk(client) => Ok(client.close().await?),
            Self::CommandLine(_) => Ok(()),
            Self::Language(child) => child.stop().await,
        }
    }
}

fn parse_answer(line: &str) -> Result<(Duration, String)> {
    let (micros, result) = line.split_once('\t').unwrap_or((line, ""));
    let micros = micros
        .parse()
        .with_context(|| format!("it said {line:?}"))?;
    Ok((Duration::from_micros(micros), result.to_owned()))
}

//! A command's results on stdout, as escaped text for people or as JSON.

use std::io::{self, ErrorKind, Write};

use rustix::event::{PollFd, PollFlags, poll};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::{
    failure::Failure,
    terminal::{Line, clear_status, escape_json, is_colourful},
};

/// Prints results, for people or as JSON.
pub(crate) struct Output {
    json: bool,
    colour: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self {
            json,
            colour: is_colourful(&io::stdout()),
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints whichever form was asked for.
    pub(crate) fn result(
        &self,
        value: &Value,
        lines: impl IntoIterator<Item = impl Into<Line>>,
    ) -> Result<(), Failure> {
        self.json(value)?;
        self.lines(lines)
    }

    /// Prints nothing unless JSON was asked for.
    pub(crate) fn json(&self, value: &Value) -> Result<(), Failure> {
        if self.json {
            self.bytes((escape_json(value) + "\n").as_bytes())
        } else {
            Ok(())
        }
    }

    /// Prints nothing if JSON was asked for.
    pub(crate) fn lines(
        &self,
        lines: impl IntoIterator<Item = impl Into<Line>>,
    ) -> Result<(), Failure> {
        if self.json {
            return Ok(());
        }
        let lines = lines.into_iter();
        let text: String = lines
            .map(|it| it.into().render(self.colour) + "\n")
            .collect();
        self.bytes(text.as_bytes())
    }

    /// Writes raw bytes. This is the only output that is not escaped, so never use it to send other
    /// people's bytes to a terminal.
    pub(crate) fn bytes(&self, bytes: &[u8]) -> Result<(), Failure> {
        if !bytes.is_empty() {
            clear_status();
        }
        let mut stdout = io::stdout();
        let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
        written.map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => Failure::unread(),
            _ => Failure::new(format_args!("cannot write to stdout: {error}")),
        })
    }

    /// Returns when the reader of stdout has gone, even if nothing is being written.
    pub(crate) async fn closed(&self) {
        let (tell, told) = oneshot::channel();
        std::thread::spawn(move || {
            let stdout = io::stdout();
            // `poll` always reports errors and hang-ups, so no flag is needed.
            let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
            if rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok()
                && watched[0]
                    .revents()
                    .intersects(PollFlags::ERR | PollFlags::HUP)
            {
                let _ = tell.send(());
            }
        });
        if told.await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

//! Where a command puts bytes: in a file, or on stdout.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use serde_json::Value;

use super::Destination;
use crate::{failure::Failure, input::DASH, output::Output, progress::Meter, show};

pub(crate) struct Sink<'a> {
    /// None for stdout.
    file: Option<Destination>,
    output: &'a Output,
    size: u64,
}

impl<'a> Sink<'a> {
    /// As [`Destination::choose`], but `-` is stdout unless that is a terminal.
    pub(crate) fn open(
        place: &Path,
        name: &str,
        force: bool,
        output: &'a Output,
    ) -> Result<Self, Failure> {
        if place != DASH {
            let file = Some(Destination::choose(place, name, force)?);
            return Ok(Self {
                file,
                ..Self::stdout(output)
            });
        }
        if io::stdout().is_terminal() {
            return Err(
                Failure::new("the file's bytes could take control of the terminal")
                    .hint("give a path, or pipe it into another program"),
            );
        }
        Ok(Self::stdout(output))
    }

    /// Only for bytes that are safe on a terminal.
    pub(crate) fn stdout(output: &'a Output) -> Self {
        Self {
            file: None,
            output,
            size: 0,
        }
    }

    /// Stdout gets no progress bar, because its reader may be a pager that is using the terminal.
    pub(crate) fn meter(&self) -> Meter {
        match self.file {
            Some(_) => Meter::new(),
            None => Meter::hidden(),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn write(&mut self, data: &[u8]) -> Result<(), Failure> {
        self.size += data.len() as u64;
        match &self.file {
            Some(file) => file.write(data),
            None => self.output.bytes(data),
        }
    }

    /// Completes a file, and prints its path and size beside the fields of `value`.
    pub(crate) async fn finish(self, mut value: Value) -> Result<(), Failure> {
        let Some(file) = self.file else {
            return Ok(());
        };
        let path = file.complete().await?;
        (value["path"], value["size"]) = (path.to_string_lossy().into(), self.size.into());
        let line = format!("Saved {} as {}", show::bytes(self.size), path.display());
        self.output.result(&value, [line])
    }
}

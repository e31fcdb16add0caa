//! One library's program, and the figures that it has reported.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result};
use harness::Workload;

/// The program waits between turns, and ends when this is dropped.
pub(crate) struct Contender {
    pub(crate) name: &'static str,
    /// The program's own words on what it runs.
    pub(crate) about: String,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    figures: BTreeMap<(Workload, String), Vec<f64>>,
}

impl Contender {
    pub(crate) fn start(name: &'static str, program: &Path, arguments: &[&str]) -> Result<Self> {
        let child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let (input, output) = child.stdin.zip(child.stdout).context("no pipes")?;
        let mut this = Self {
            name,
            about: String::new(),
            input,
            output: BufReader::new(output).lines(),
            figures: BTreeMap::new(),
        };
        this.about = this.answer()?;
        Ok(this)
    }

    /// Runs one turn of a workload.
    pub(crate) fn turn(&mut self, workload: Workload) -> Result<()> {
        let index = Workload::ALL.iter().position(|it| *it == workload);
        writeln!(self.input, "{}", index.context("no such workload")?)?;
        for pair in self.answer()?.split(' ') {
            let (figure, value) = pair.split_once('=').context("a malformed answer")?;
            let key = (workload, figure.to_owned());
            self.figures.entry(key).or_default().push(value.parse()?);
        }
        Ok(())
    }

    /// A figure's value in each round.
    pub(crate) fn rounds(&self, workload: Workload, figure: &str) -> Result<&[f64]> {
        let values = self.figures.get(&(workload, figure.to_owned()));
        Ok(values.with_context(|| format!("{} reported no {figure}", self.name))?)
    }

    fn answer(&mut self) -> Result<String> {
        let line = self.output.next();
        Ok(line.with_context(|| format!("the program for {} failed", self.name))??)
    }
}

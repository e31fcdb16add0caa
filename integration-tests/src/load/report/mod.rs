//! The results, and the files that they are written to.

mod plot;
mod table;

use std::{fs, num::NonZero, time::Duration};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use sheaf_crypto::Backend;

use super::{
    args::{Args, word},
    workloads::Workload,
};

/// It is saved after every measurement, so a run that fails or is killed keeps what it has.
pub(super) struct Report<'a> {
    args: &'a Args,
    rows: Vec<Row>,
    status: &'static str,
    failure: Option<String>,
}

/// One workload at one size. All rows of a workload have the same figures.
pub(super) struct Row {
    pub(super) workload: Workload,
    pub(super) members: usize,
    pub(super) sample: usize,
    pub(super) tree: Option<&'static str>,
    pub(super) figures: Vec<Figure>,
}

pub(super) struct Figure {
    name: &'static str,
    unit: Unit,
    value: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Bytes,
    Milliseconds,
    Count,
}

impl<'a> Report<'a> {
    /// Writes at once, so that a folder that cannot be written is found before the work.
    pub(super) fn start(args: &'a Args) -> Result<Self> {
        let made = fs::create_dir_all(&args.out);
        made.with_context(|| format!("cannot make the folder {:?} for --out", args.out))?;
        let report = Self {
            args,
            rows: Vec::new(),
            status: "unfinished",
            failure: None,
        };
        report.save().map(|()| report)
    }

    pub(super) fn add(&mut self, rows: Vec<Row>) -> Result<()> {
        self.rows.extend(rows);
        self.save()
    }

    pub(super) fn finish(&mut self, outcome: &Result<()>) -> Result<()> {
        self.failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.status = if outcome.is_ok() { "passed" } else { "failed" };
        self.save()
    }

    /// In Markdown, and aligned for a terminal.
    pub(super) fn tables(&self) -> String {
        let setup = self.setup().map(|(key, value)| format!("{key}: {value}"));
        let mut text = format!("Status: {}; {}\n", self.status, setup.join("; "));
        for rows in self.by_workload() {
            text += &format!("\n## {}\n\n{}", rows[0].workload.title(), table::of(rows));
        }
        text
    }

    fn save(&self) -> Result<()> {
        let mut page = self.tables();
        for rows in self.by_workload() {
            for (unit, kind) in [(Unit::Bytes, "bytes"), (Unit::Milliseconds, "time")] {
                if let Some(svg) = plot::of(rows, unit) {
                    let name = format!("{}-{kind}.svg", rows[0].workload);
                    self.write(&name, &svg)?;
                    page += &format!("\n![{}]({name})\n", rows[0].workload.title());
                }
            }
        }
        self.write("results.md", &page)?;
        self.write("results.json", &format!("{:#}\n", self.json()))
    }

    fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.args.out.join(name);
        fs::write(&path, content).with_context(|| format!("cannot write {path:?}"))
    }

    fn by_workload(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.workload == b.workload)
    }

    fn setup(&self) -> [(&'static str, String); 5] {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let build = if cfg!(debug_assertions) {
            "debug"
        } else {
            "release"
        };
        let relay = self.args.relay();
        [
            ("relay", relay.map_or("invite".into(), |it| word(&it))),
            ("stores", word(&self.args.stores())),
            ("build", build.into()),
            ("backend", Backend::current().to_string()),
            ("cores", cores.to_string()),
        ]
    }

    fn json(&self) -> Value {
        let args = self.args;
        json!({
            "status": self.status,
            "failure": self.failure,
            "setup": Value::from_iter(self.setup()),
            "options": {
                "messages": args.messages,
                "rate": args.rate,
                "text_bytes": args.text_bytes,
                "rounds": args.rounds,
                "missed": args.missed,
            },
            "results": Value::from_iter(self.rows.iter().map(Row::json)),
        })
    }
}

impl Row {
    fn json(&self) -> Value {
        let mut row = Map::new();
        row.insert("workload".into(), self.workload.to_string().into());
        row.insert("members".into(), self.members.into());
        row.insert("sample".into(), self.sample.into());
        row.extend(self.tree.map(|tree| ("tree".into(), tree.into())));
        row.extend(self.figures.iter().map(Figure::json));
        row.into()
    }
}

impl Figure {
    pub(super) fn bytes(name: &'static str, bytes: f64) -> Self {
        Self::new(name, Unit::Bytes, bytes.round())
    }

    pub(super) fn count(name: &'static str, count: f64) -> Self {
        Self::new(name, Unit::Count, count.round())
    }

    pub(super) fn time(name: &'static str, time: Duration) -> Self {
        Self::new(name, Unit::Milliseconds, time.as_micros() as f64 / 1e3)
    }

    fn new(name: &'static str, unit: Unit, value: f64) -> Self {
        Self { name, unit, value }
    }

    fn json(&self) -> (String, Value) {
        let (key, whole) = (self.name.replace(' ', "_"), self.value as u64);
        match self.unit {
            Unit::Bytes => (key + "_bytes", whole.into()),
            Unit::Milliseconds => (key + "_ms", self.value.into()),
            Unit::Count => (key, whole.into()),
        }
    }
}

/// With a comma before each three digits.
pub(super) fn thousands(number: u64) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        high => format!("{},{:03}", thousands(high), number % 1_000),
    }
}

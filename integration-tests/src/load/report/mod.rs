//! The results, and the files that they are written to.

mod beside_mls;
mod figure;
mod plot;
mod row;
mod table;

use std::{fs, num::NonZero};

use anyhow::{Context, Result, ensure};
use figure::Unit;
pub(super) use figure::{Figure, thousands};
pub(super) use row::{Row, Subject};
use serde_json::{Value, json};
use sheaf_crypto::Backend;

use super::{
    args::Args,
    workload::{Family, Workload, word},
};

/// The results so far. They are saved after every measurement, so that a run that fails or is
/// killed keeps what it has.
pub(super) struct Report<'a> {
    args: &'a Args,
    rows: Vec<Row>,
    status: &'static str,
    failure: Option<String>,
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

    pub(super) fn check_targets(&self) -> Result<()> {
        let missed = |row: &Row| {
            let figures = row.figures.iter().filter(|it| it.misses());
            Vec::from_iter(figures.map(|it| format!("{}, {}: {it}", row.name(), it.heading())))
        };
        let missed = Vec::from_iter(self.rows.iter().flat_map(missed));
        ensure!(missed.is_empty(), "{}", missed.join("; "));
        Ok(())
    }

    pub(super) fn finish(&mut self, outcome: &Result<()>) -> Result<()> {
        self.failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.status = if outcome.is_ok() { "passed" } else { "failed" };
        self.save()
    }

    /// All results as Markdown tables, with the columns aligned for a terminal.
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
        let plotted = |rows: &&[Row]| rows[0].workload.family() == Family::Groups;
        for rows in self.by_workload().filter(plotted) {
            let week = Some(rows).filter(|it| it[0].workload == Workload::Week);
            if let Some(svg) = week.and_then(beside_mls::of) {
                self.write("beside-mls.svg", &svg)?;
                page += "\n![Beside MLS](beside-mls.svg)\n";
                continue;
            }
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

    fn setup(&self) -> [(&'static str, String); 6] {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let build = if cfg!(debug_assertions) {
            "debug"
        } else {
            "release"
        };
        let relay = self.args.relay();
        [
            ("relay", relay.map_or("invite".into(), |it| word(&it))),
            ("suite", relay.map_or("invite", |_| &self.args.suite).into()),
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
                "seconds": args.seconds,
                "round_trip_ms": args.round_trip().as_millis() as u64,
                "trials": args.trials,
            },
            "results": Value::from_iter(self.rows.iter().map(Row::json)),
        })
    }
}

//! Shows on stderr how far the run has come, and notices when it is stuck.

use std::{
    cell::{Cell, RefCell},
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use anyhow::{Error, anyhow};

const TICK: Duration = Duration::from_millis(200);
/// How many ticks pass between two lines of progress when stderr is not a terminal.
const TICKS_PER_LINE: u32 = 25;
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) struct Progress {
    measurement: RefCell<String>,
    step: Cell<Step>,
    terminal: bool,
}

#[derive(Clone, Copy)]
struct Step {
    name: &'static str,
    done: usize,
    total: usize,
    moved: Instant,
}

impl Step {
    fn new(name: &'static str, total: usize) -> Self {
        Self {
            name,
            done: 0,
            total,
            moved: Instant::now(),
        }
    }
}

impl Progress {
    pub(super) fn new() -> Self {
        let capable = std::env::var_os("TERM").is_some_and(|it| it != "dumb");
        Self {
            measurement: RefCell::default(),
            step: Cell::new(Step::new("starting", 1)),
            terminal: capable && io::stderr().is_terminal(),
        }
    }

    pub(super) fn begin(&self, measurement: String) {
        self.draw("");
        tell(&measurement);
        self.measurement.replace(measurement);
    }

    pub(super) fn step(&self, name: &'static str, total: usize) {
        self.step.set(Step::new(name, total));
    }

    pub(super) fn advance(&self, by: usize) {
        self.step.update(|step| Step {
            done: step.done + by,
            moved: Instant::now(),
            ..step
        });
    }

    /// What the run is doing, for an error.
    pub(super) fn position(&self) -> String {
        format!("{}, {}", self.measurement.borrow(), self.step.get().name)
    }

    /// Keeps the display current. Returns only if nothing has moved for `patience`.
    pub(super) async fn watch(&self, patience: Duration) -> Error {
        let mut ticks = 0;
        loop {
            tokio::time::sleep(TICK).await;
            let step = self.step.get();
            let count = format!("{} of {}", step.done, step.total);
            if step.moved.elapsed() > patience {
                return anyhow!("stuck at {count} for {patience:?}, which is the --timeout");
            }
            let line = format!("  {}: {count}", step.name);
            self.draw(&line);
            ticks = (ticks + 1) % TICKS_PER_LINE;
            if ticks == 0 && !self.terminal {
                tell(&line);
            }
        }
    }

    fn draw(&self, line: &str) {
        if self.terminal {
            let _ = write!(io::stderr(), "{CLEAR_LINE}{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.draw("");
    }
}

/// Writes a line to stderr. An error is ignored, since there is nowhere to report it.
pub(crate) fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

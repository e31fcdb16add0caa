//! How far a slow step has come, on stderr.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use crate::{output::is_screen, show::thousands};

const WIDTH: usize = 24;
const ERASE_LINE: &str = "\r\x1b[K";

/// On a terminal, a bar that is gone when the step ends; elsewhere, a line every few seconds.
/// A quick step shows nothing.
pub(super) struct Progress {
    step: &'static str,
    done: usize,
    total: usize,
    screen: bool,
    shown: Instant,
}

impl Progress {
    pub(super) fn new(step: &'static str, total: usize) -> Self {
        Self {
            step,
            done: 0,
            total,
            screen: is_screen(&io::stderr()),
            shown: Instant::now(),
        }
    }

    pub(super) fn advance(&mut self) {
        self.done += 1;
        if self.shown.elapsed() < Duration::from_millis(if self.screen { 100 } else { 5_000 }) {
            return;
        }
        self.shown = Instant::now();
        let (done, total) = (thousands(self.done as u64), thousands(self.total as u64));
        let text = if self.screen {
            let bar = "━".repeat(WIDTH * self.done / self.total);
            format!(
                "{ERASE_LINE}   {bar:·<WIDTH$} {} {done} of {total}",
                self.step
            )
        } else {
            format!("   ({} {done} of {total})\n", self.step)
        };
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.screen {
            let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
        }
    }
}

//! How far a slow step has come, on stderr.

use std::{
    io,
    time::{Duration, Instant},
};

use crate::{
    progress::bar,
    show::thousands,
    terminal::{clear_status, is_screen, status, tell},
};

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
        let text = format!("{} {done} of {total}", self.step);
        if self.screen {
            status(&format!(
                "   {} {text}",
                bar(self.done as u64, self.total as u64)
            ));
        } else {
            tell("", &format!(" ({text})"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        clear_status();
    }
}

//! The progress bar of a file transfer, on a terminal's last line.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::{
    show::bytes,
    terminal::{clear_status, is_screen, status},
};

const WIDTH: u64 = 24;
const REDRAW: Duration = Duration::from_millis(100);

/// Clones draw on the same line, which is erased when the last of them is dropped.
#[derive(Clone)]
pub(crate) struct Meter(Option<Arc<Drawn>>);

/// When the bar was last drawn. It starts as the time of creation, so a quick transfer shows
/// nothing.
struct Drawn(Mutex<Instant>);

impl Meter {
    /// Hidden unless stderr is a screen.
    pub(crate) fn new() -> Self {
        Self(is_screen(&io::stderr()).then(|| Arc::new(Drawn(Instant::now().into()))))
    }

    pub(crate) fn hidden() -> Self {
        Self(None)
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.0.is_some()
    }

    /// Redraws the bar if it is due. `total` is `None` for a pipe, whose size is unknown.
    pub(crate) fn show(&self, step: &str, done: u64, total: Option<u64>) {
        let Some(drawn) = &self.0 else { return };
        let mut last = drawn.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.elapsed() >= REDRAW {
            *last = Instant::now();
            status(&match total {
                Some(total) => format!(
                    "{} {step} {} of {}",
                    bar(done, total),
                    bytes(done),
                    bytes(total)
                ),
                None => format!("{step} {}", bytes(done)),
            });
        }
    }
}

impl Drop for Drawn {
    fn drop(&mut self) {
        clear_status();
    }
}

pub(crate) fn bar(done: u64, total: u64) -> String {
    let full = done
        .saturating_mul(WIDTH)
        .checked_div(total)
        .map_or(WIDTH, |it| it.min(WIDTH));
    "━".repeat(full as usize) + &"·".repeat((WIDTH - full) as usize)
}

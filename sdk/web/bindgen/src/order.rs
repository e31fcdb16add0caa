//! An order of a module's functions in which they compress well.
//!
//! gzip finds a repetition only within 32 KiB, and the instances of one generic function would lie
//! much further apart. So the next function is always the one that repeats the last few the most.

use std::{collections::VecDeque, iter};

/// The length of the runs of bytes by which functions are compared.
const RUN: usize = 6;
/// A run that more functions have says little about any of them.
const COMMON: usize = 300;
/// How many bytes of the last functions count.
const WINDOW: usize = 16_000;
/// Added to a function's number of runs, so that a tiny one does not win by a single run.
const BIAS: usize = 10;

/// Gives each index of `bodies` once.
pub(crate) fn by_likeness<'a>(bodies: &'a [&[u8]]) -> impl Iterator<Item = usize> + 'a {
    let mut likeness = Likeness::new(bodies);
    let mut left = Vec::from_iter(0..bodies.len());
    let (mut window, mut bytes) = (VecDeque::new(), 0);
    iter::from_fn(move || {
        let best = (0..left.len()).max_by_key(|&at| likeness.score(left[at]))?;
        let next = left.remove(best);
        likeness.count(next, 1);
        window.push_back(next);
        bytes += bodies[next].len();
        while bytes > WINDOW && window.len() > 1 {
            let oldest = window.pop_front()?;
            likeness.count(oldest, -1);
            bytes -= bodies[oldest].len();
        }
        Some(next)
    })
}

/// How much of each function the window holds.
struct Likeness {
    /// For each run, the functions that have it.
    holders: Vec<Vec<usize>>,
    /// For each run, how many of those are in the window.
    in_window: Vec<i32>,
    /// For each function, its runs.
    runs: Vec<Vec<usize>>,
    /// For each function, how many of those are in the window.
    repeated: Vec<i32>,
}

impl Likeness {
    fn new(bodies: &[&[u8]]) -> Self {
        let number = |run: &[u8]| run.iter().fold(0, |sum, &it| sum << 8 | u64::from(it));
        let mut found = Vec::new();
        for (function, body) in bodies.iter().enumerate() {
            found.extend(body.windows(RUN).map(|run| (number(run), function)));
        }
        found.sort_unstable();
        found.dedup();

        let (mut holders, mut runs) = (Vec::new(), vec![Vec::new(); bodies.len()]);
        for same in found.chunk_by(|a, b| a.0 == b.0) {
            if (2..=COMMON).contains(&same.len()) {
                same.iter().for_each(|it| runs[it.1].push(holders.len()));
                holders.push(Vec::from_iter(same.iter().map(|it| it.1)));
            }
        }
        Self {
            in_window: vec![0; holders.len()],
            holders,
            runs,
            repeated: vec![0; bodies.len()],
        }
    }

    /// The share of a function's runs that the window has, in thousandths.
    fn score(&self, function: usize) -> usize {
        1_000 * self.repeated[function] as usize / (BIAS + self.runs[function].len())
    }

    /// Takes a function into the window with a `step` of 1, and out of it with -1.
    fn count(&mut self, function: usize, step: i32) {
        for &run in &self.runs[function] {
            let was_there = self.in_window[run] > 0;
            self.in_window[run] += step;
            if was_there != (self.in_window[run] > 0) {
                for &holder in &self.holders[run] {
                    self.repeated[holder] += step;
                }
            }
        }
    }
}

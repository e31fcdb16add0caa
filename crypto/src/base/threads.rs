//! Spreading a large batch over the CPU's cores.

use std::num::NonZero;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, thread};

use super::error::Error;

const VARIABLE: &str = "SHEAF_THREADS";
/// The default limit. More threads would gain little, and would take a large server's cores from
/// its other work.
const MOST_BY_DEFAULT: usize = 8;

/// Runs `work` on every job. It uses this thread, and starts others while there are both jobs and
/// cores to spare. A job should take a millisecond or more, since starting a thread takes a tenth
/// of that.
pub(crate) fn for_each<J>(jobs: impl ExactSizeIterator<Item = J> + Send, work: impl Fn(J) + Sync) {
    match jobs.len() {
        0 | 1 => jobs.for_each(work),
        count => spread(count.min(limit()), jobs, work),
    }
}

/// The number of threads that the variable asks for, if it is set.
pub(crate) fn requested() -> Result<Option<usize>, Error> {
    parse(&env::var_os(VARIABLE).unwrap_or_default().to_string_lossy())
}

fn parse(value: &str) -> Result<Option<usize>, Error> {
    match value.parse::<NonZero<usize>>() {
        Ok(count) => Ok(Some(count.get())),
        Err(_) if value.is_empty() => Ok(None),
        Err(_) => Err(Error::BadThreads(value.to_owned())),
    }
}

/// The most threads that a call uses.
pub(super) fn limit() -> usize {
    static LIMIT: OnceLock<usize> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        cores.min(requested().unwrap_or(None).unwrap_or(MOST_BY_DEFAULT))
    })
}

fn spread<J>(threads: usize, jobs: impl Iterator<Item = J> + Send, work: impl Fn(J) + Sync) {
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads {
            // If the system refuses a thread, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    #[cfg_attr(target_family = "wasm", ignore = "WebAssembly has no threads")]
    fn every_job_is_done_once_and_threads_work_side_by_side() {
        let (mut counts, all_three) = ([0; 100], Barrier::new(3));
        spread(3, counts.iter_mut().enumerate(), |(at, count)| {
            if at < 3 {
                all_three.wait();
            }
            *count += 1;
        });
        assert_eq!(counts, [1; 100]);
    }

    #[test]
    fn the_variable_is_a_positive_number_or_empty() {
        assert_eq!((parse("3"), parse("")), (Ok(Some(3)), Ok(None)));
        for bad in ["0", "-1", "two", "1.5"] {
            assert_eq!(parse(bad), Err(Error::BadThreads(bad.into())));
        }
    }
}

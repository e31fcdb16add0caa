//! A run's chance, time and trace.

use std::{
    fmt::Display,
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use sheaf_proto::Realm;
use tokio::time::{Instant, Sleep, sleep};

use crate::{Fault, Report, Tally, plan::Plan};

pub(crate) const DAY: u64 = 24 * 60 * 60;
/// The name of the relay in the trace.
pub(crate) const RELAY: &str = "relay";
const START: u64 = 1_800_000_000;
/// Far more than any run needs. Code that spins without waiting would otherwise hang the thread.
const CLOCK_READINGS: u64 = 500_000;

/// A place in the order of all that happens in a run.
pub(crate) type Moment = u64;

pub(crate) struct Setting {
    pub(crate) plan: Plan,
    pub(crate) realm: Realm,
    moments: AtomicU64,
    rng: Mutex<StdRng>,
    began: Instant,
    /// Seconds that have passed at a stroke, as for a machine that sleeps.
    jumped: AtomicU64,
    clock_readings: AtomicU64,
    stormy: AtomicBool,
    report: Mutex<Report>,
}

impl Setting {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let plan = Plan::draw(&mut rng);
        let realm = Realm::new("simulation", "mm768").expect("the default suite exists");
        Self {
            realm: realm.with_children(plan.children),
            moments: AtomicU64::new(1),
            rng: Mutex::new(rng),
            began: Instant::now(),
            jumped: AtomicU64::new(0),
            clock_readings: AtomicU64::new(0),
            stormy: AtomicBool::new(false),
            report: Mutex::new(Report {
                violations: Vec::new(),
                trace: vec![format!("seed {seed}: {plan:?}")],
                tally: Tally::default(),
            }),
            plan,
        }
    }

    pub(crate) fn number(&self, range: Range<u64>) -> u64 {
        self.rng.lock().random_range(range)
    }

    pub(crate) fn seed(&self) -> u64 {
        self.rng.lock().random()
    }

    pub(crate) fn chance(&self, probability: f64) -> bool {
        self.rng.lock().random_bool(probability)
    }

    pub(crate) fn pick<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items = Vec::from_iter(items);
        let count = items.len() as u64;
        (count > 0).then(|| items.swap_remove(self.number(0..count) as usize))
    }

    /// Later than every moment that was given before.
    pub(crate) fn moment(&self) -> Moment {
        self.moments.fetch_add(1, Relaxed)
    }

    /// Turns the faults on or off.
    pub(crate) fn set_stormy(&self, stormy: bool) {
        self.stormy.store(stormy, Relaxed);
    }

    /// Whether a fault of the network strikes now.
    pub(crate) fn strikes(&self, fault: Fault) -> bool {
        self.stormy.load(Relaxed) && self.plan.has(fault) && self.chance(self.plan.loss)
    }

    /// The time that something spends on the wire.
    pub(crate) fn delay(&self) -> Sleep {
        let slowness = if self.chance(0.03) { 20 } else { 1 };
        self.pause(1..self.plan.latency * slowness)
    }

    pub(crate) fn pause(&self, milliseconds: Range<u64>) -> Sleep {
        sleep(Duration::from_millis(self.number(milliseconds)))
    }

    /// The true time, in seconds since 1970.
    pub(crate) fn now(&self) -> u64 {
        let readings = self.clock_readings.fetch_add(1, Relaxed);
        assert!(readings < CLOCK_READINGS, "something loops without end");
        START + self.jumped() + self.began.elapsed().as_secs()
    }

    pub(crate) fn jumped(&self) -> u64 {
        self.jumped.load(Relaxed)
    }

    pub(crate) fn jump(&self, seconds: u64) {
        self.jumped.fetch_add(seconds, Relaxed);
    }

    pub(crate) fn note(&self, who: &str, what: impl Display) {
        let (days, seconds) = (self.jumped() / DAY, self.began.elapsed().as_secs_f64());
        let line = format!("{days:>3}d {seconds:>8.3}s  {who:<7} {what}");
        self.report.lock().trace.push(line);
    }

    pub(crate) fn fault(&self, fault: Fault, who: &str, what: impl Display) {
        self.note(who, format_args!("!! {fault:?}: {what}"));
        *self.report.lock().tally.faults.entry(fault).or_default() += 1;
    }

    pub(crate) fn has_struck(&self, fault: Fault) -> bool {
        self.report.lock().tally.faults.contains_key(&fault)
    }

    pub(crate) fn count(&self, outcome: impl Into<String>) {
        let outcomes = &mut self.report.lock().tally.outcomes;
        *outcomes.entry(outcome.into()).or_default() += 1;
    }

    pub(crate) fn violation(&self, what: String) {
        let violations = &mut self.report.lock().violations;
        if !violations.contains(&what) {
            violations.push(what);
        }
    }

    pub(crate) fn report(&self) -> Report {
        self.report.lock().clone()
    }
}

/// The first digits of an id, for the trace.
pub(crate) fn short(id: impl Display) -> String {
    format!("{id:.4}")
}

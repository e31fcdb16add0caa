//! Building groups, and timing and checking what their members do.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use web_time::Instant;

use crate::{Library, Stopwatch, Welcome, median};

/// A turn lasts this long, and has at least that many samples, so that the first one, which finds
/// the caches cold, does not decide it.
const TURN: Duration = Duration::from_millis(40);
const SAMPLES: usize = 3;

/// Something to measure, in a group of some shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    work: Work,
    size: usize,
    warm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Update,
    Join,
    Message,
}

impl Workload {
    /// An update among 1,000, with no blank node beside the committer's path.
    pub const UPDATE_WARM: Self = Self::new(Work::Update, 1000, true);
    /// An update among 1,000, by the member who added the rest, and nobody else has committed.
    pub const UPDATE_FRESH: Self = Self::new(Work::Update, 1000, false);
    /// As [`Self::UPDATE_WARM`], among 10.
    pub const UPDATE_SMALL: Self = Self::new(Work::Update, 10, true);
    /// The thousandth member joins a warm tree.
    pub const JOIN_WARM: Self = Self::new(Work::Join, 1000, true);
    /// The thousandth member joins a fresh tree.
    pub const JOIN_FRESH: Self = Self::new(Work::Join, 1000, false);
    /// A message of 100 bytes among 1,000.
    pub const MESSAGE: Self = Self::new(Work::Message, 1000, true);
    /// All of them.
    pub const ALL: [Self; 6] = [
        Self::UPDATE_WARM,
        Self::UPDATE_FRESH,
        Self::UPDATE_SMALL,
        Self::JOIN_WARM,
        Self::JOIN_FRESH,
        Self::MESSAGE,
    ];

    const fn new(work: Work, size: usize, warm: bool) -> Self {
        Self { work, size, warm }
    }
}

/// A group for each workload, built for its first turn.
pub struct Rooms<L: Library>(BTreeMap<Workload, Room<L>>);

impl<L: Library> Default for Rooms<L> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<L: Library> Rooms<L> {
    /// Takes an index into [`Workload::ALL`], and gives a line of `figure=value` pairs: the medians
    /// of one turn, in nanoseconds or bytes.
    pub fn answer(&mut self, line: &str) -> Result<String> {
        let workload = Workload::ALL.get(line.parse::<usize>()?);
        let figures = self.turn(*workload.context("there is no such workload")?)?;
        let pairs = figures.map(|(figure, value)| format!("{figure}={value}"));
        Ok(Vec::from_iter(pairs).join(" "))
    }

    /// Repeats a workload, and gives the median of each figure.
    fn turn(&mut self, workload: Workload) -> Result<impl Iterator<Item = (&'static str, f64)>> {
        let mut room = match self.0.remove(&workload) {
            Some(room) => room,
            None => Room::new(workload)?,
        };
        if workload.work == Work::Message {
            // An epoch of Sheaf has a limited number of messages, so each turn starts a new one.
            room.update(0, &mut Samples::default())?;
        }
        let (start, mut samples, mut count) = (Instant::now(), Samples::default(), 0);
        while count < SAMPLES || start.elapsed() < TURN {
            match (&room.newcomer, workload.work) {
                (Some((guest, welcome)), _) => room.join(guest, welcome, &mut samples)?,
                (None, Work::Message) => room.message(count, &mut samples)?,
                (None, _) => {
                    L::forget_keys(&mut room.members[0]);
                    room.update(0, &mut samples)?;
                }
            }
            if workload == Workload::UPDATE_WARM {
                let mut again = Samples::default();
                room.update(0, &mut again)?;
                samples.record("make-again", again.0["make"][0]);
            }
            count += 1;
        }
        self.0.insert(workload, room);
        let figures = samples.0.into_iter();
        Ok(figures.map(|(figure, values)| (figure, median(&values))))
    }
}

struct Room<L: Library> {
    library: L,
    /// Those who take part, from the left: leaf 0 first and the last leaf last.
    members: Vec<L::Member>,
    /// Only in a room for joining.
    newcomer: Option<(L::Guest, Welcome)>,
}

impl<L: Library> Room<L> {
    fn new(workload: Workload) -> Result<Self> {
        let size = workload.size - usize::from(workload.work == Work::Join);
        let name = |leaf: usize| format!("member-{leaf:04}");
        let (mut library, mut founder) = L::found(&name(0))?;
        let guests = (1..size).map(|leaf| library.guest(&name(leaf)));
        let guests = guests.collect::<Result<Vec<_>>>()?;
        library.add(&mut founder, &guests)?;

        let mut leaves = L::warming_leaves(size);
        leaves.retain(|_| workload.warm);
        let committers = leaves.len();
        leaves.push(size - 1);
        leaves.dedup();
        let mut members = vec![founder];
        for leaf in leaves {
            let guest = &guests[leaf - 1];
            members.push(L::join(guest, &library.welcome(guest)?)?);
        }
        let mut room = Self {
            library,
            members,
            newcomer: None,
        };
        for by in 1..=committers {
            room.update(by, &mut Samples::default())?;
        }

        if workload.work == Work::Join {
            room.members.truncate(1);
            let guest = room.library.guest(&name(size))?;
            (room.library).add(&mut room.members[0], std::slice::from_ref(&guest))?;
            let welcome = room.library.welcome(&guest)?;
            room.newcomer = Some((guest, welcome));
        } else {
            // The members between have done their part. Their nodes stay in the tree.
            room.members.drain(1..room.members.len() - 1);
        }
        Ok(room)
    }

    /// One member updates, and the others follow.
    fn update(&mut self, by: usize, samples: &mut Samples) -> Result<()> {
        let before = L::authenticator(&self.members[by])?;
        let mut watch = Stopwatch::default();
        let update = self.library.make(&mut self.members[by], &mut watch)?;
        samples.record("make", watch.0.as_nanos() as f64);
        samples.record("upload", update.upload.len() as f64);
        samples.record("fetched", update.fetched as f64);

        self.library.accept(&update.upload)?;
        for (index, member) in self.members.iter_mut().enumerate() {
            let download = self.library.download(member)?;
            if index == by {
                samples.time("confirm", || L::confirm(member, &download))?;
            } else {
                samples.time("apply", || L::apply(member, &download))?;
                samples.record("download", download.len() as f64);
            }
        }
        let after = L::authenticator(&self.members[by])?;
        ensure!(after != before, "an update left the epoch as it was");
        self.members.iter().try_for_each(|it| self.check_epoch(it))
    }

    fn join(&self, guest: &L::Guest, welcome: &Welcome, samples: &mut Samples) -> Result<()> {
        let member = samples.time("join", || L::join(guest, welcome))?;
        let download = welcome.message.len() + welcome.tree.len();
        samples.record("download", download as f64);
        self.check_epoch(&member)
    }

    fn message(&mut self, number: usize, samples: &mut Samples) -> Result<()> {
        let (text, members) = (format!("{number:0100}"), &mut self.members);
        let sealed = samples.time("seal", || L::seal(&mut members[0], &text))?;
        samples.time("read-back", || L::read_back(&mut members[0], &sealed))?;
        let opened = samples.time("open", || L::open(&mut members[1], &sealed))?;
        samples.record("download", sealed.len() as f64);
        ensure!(opened == text.as_bytes(), "a message opened to other text");
        Ok(())
    }

    fn check_epoch(&self, member: &L::Member) -> Result<()> {
        let agrees = L::authenticator(member)? == L::authenticator(&self.members[0])?;
        ensure!(agrees, "two members have different epoch authenticators");
        Ok(())
    }
}

#[derive(Default)]
struct Samples(BTreeMap<&'static str, Vec<f64>>);

impl Samples {
    fn record(&mut self, figure: &'static str, value: f64) {
        self.0.entry(figure).or_default().push(value);
    }

    fn time<T>(&mut self, figure: &'static str, work: impl FnOnce() -> T) -> T {
        let mut watch = Stopwatch::default();
        let result = watch.time(work);
        self.record(figure, watch.0.as_nanos() as f64);
        result
    }
}

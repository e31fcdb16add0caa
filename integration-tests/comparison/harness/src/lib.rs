//! The workloads of the comparison, written once for every library.
//!
//! Each library has a program that calls [`serve`]. This package's own program gives them turns.

mod workloads;

use std::{io::stdin, time::Duration};

use anyhow::Result;
use web_time::Instant;

pub use workloads::{Rooms, Workload};

/// A group-messaging library, together with the server of one group.
///
/// The functions without `self` are a member's work, from wire bytes to wire bytes, and are timed
/// whole. The server's work is never timed.
pub trait Library: Sized {
    /// Somebody who has published a key package.
    type Guest;
    /// One member's state.
    type Member;

    /// Makes a group of one.
    fn found(name: &str) -> Result<(Self, Self::Member)>;

    /// The leaves whose updates, in this order, leave no blank node beside the path of leaf 0.
    /// The default is the fewest that a binary tree needs.
    fn warming_leaves(size: usize) -> Vec<usize> {
        (0..=(size - 1).ilog2()).map(|level| 1 << level).collect()
    }

    /// Makes an identity and a key package.
    fn guest(&self, name: &str) -> Result<Self::Guest>;

    /// Adds guests in one commit without a path, and moves `by` on to its epoch.
    fn add(&mut self, by: &mut Self::Member, guests: &[Self::Guest]) -> Result<()>;

    /// What a guest of the last commit downloads.
    fn welcome(&self, guest: &Self::Guest) -> Result<Welcome>;

    /// Checks the group's state and enters it. The guest's key package stays usable.
    fn join(guest: &Self::Guest, welcome: &Welcome) -> Result<Self::Member>;

    /// Makes an update, with all of the member's work on `watch`. The member stays in its epoch.
    fn make(&self, by: &mut Self::Member, watch: &mut Stopwatch) -> Result<Update>;

    /// Forgets the public keys that the member has downloaded for earlier updates.
    fn forget_keys(_member: &mut Self::Member) {}

    /// Takes an update into the group's log.
    fn accept(&mut self, upload: &[u8]) -> Result<()>;

    /// What a member downloads of the last update.
    fn download(&self, member: &Self::Member) -> Result<Vec<u8>>;

    /// Moves on by the member's own update.
    fn confirm(member: &mut Self::Member, download: &[u8]) -> Result<()>;

    /// Moves on by somebody else's update.
    fn apply(member: &mut Self::Member, download: &[u8]) -> Result<()>;

    /// Signs and encrypts a message.
    fn seal(member: &mut Self::Member, text: &str) -> Result<Vec<u8>>;

    /// What else the sender must do before it seals the next message.
    fn read_back(_member: &mut Self::Member, _sealed: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Decrypts and verifies a message.
    fn open(member: &mut Self::Member, sealed: &[u8]) -> Result<Vec<u8>>;

    /// The epoch authenticator.
    fn authenticator(member: &Self::Member) -> Result<Vec<u8>>;
}

/// What a joiner downloads.
#[derive(Clone, Default)]
pub struct Welcome {
    /// The part that is encrypted to it.
    pub message: Vec<u8>,
    /// The group's public state, unless the message holds it.
    pub tree: Vec<u8>,
}

/// A committer's traffic.
pub struct Update {
    /// The commit.
    pub upload: Vec<u8>,
    /// The bytes of public keys that it downloaded first.
    pub fetched: usize,
}

/// Adds up the time of some pieces of work.
#[derive(Default)]
pub struct Stopwatch(Duration);

impl Stopwatch {
    /// Runs `work` on the clock.
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = std::hint::black_box(work());
        self.0 += start.elapsed();
        result
    }
}

/// Prints `about`, and then [answers](Rooms::answer) each line of the input.
pub fn serve<L: Library>(about: &str) -> Result<()> {
    println!("{about}");
    let mut rooms = Rooms::<L>::default();
    for line in stdin().lines() {
        println!("{}", rooms.answer(&line?)?);
    }
    Ok(())
}

/// The middle one of at least one value.
pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

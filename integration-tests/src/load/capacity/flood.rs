//! Senders that submit as fast as the relay answers, while nobody follows their groups.
//!
//! The SDK has one call under way for a group, and the next takes along all that has been queued
//! meanwhile. So does each sender here.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use super::callers::{self, Acknowledged, Sender};
use crate::load::{
    report::Figure,
    run::{Run, gather},
    stats::percentiles,
};

/// The messages in each call of a pipelined sender. An app that keeps 32 in flight has half of them
/// in the call, and half in the queue.
pub(super) const PIPELINED: usize = 16;

pub(super) struct Flood {
    pub(super) groups: Vec<Vec<Sender>>,
    /// The seqs that have been acknowledged in each group.
    seqs: Vec<Vec<u64>>,
}

/// When each sender stops. It makes at least one call.
#[derive(Clone, Copy)]
pub(super) enum Until {
    Elapsed(Duration),
    Messages(usize),
}

/// What the relay has acknowledged, and in what time.
#[derive(Default)]
pub(super) struct Sent {
    pub(super) messages: usize,
    elapsed: Duration,
    /// The time of each call.
    times: Vec<Duration>,
}

impl Flood {
    pub(super) fn new(groups: Vec<Vec<Sender>>) -> Self {
        let seqs = vec![Vec::new(); groups.len()];
        Self { groups, seqs }
    }

    /// Founds `count` groups, each with `size` senders of its own.
    pub(super) async fn found(
        run: &Run<'_>,
        count: usize,
        size: usize,
        text_bytes: usize,
    ) -> Result<Self> {
        let mut groups = Vec::new();
        for _ in 0..count {
            groups.push(callers::found(run, size, text_bytes).await?);
        }
        Ok(Self::new(groups))
    }

    pub(super) async fn send(
        &mut self,
        run: &Run<'_>,
        per_call: usize,
        until: Until,
    ) -> Result<Sent> {
        run.progress.step("sending", 1);
        let (start, mut tasks) = (Instant::now(), JoinSet::new());
        for (group, senders) in self.groups.iter().enumerate() {
            for sender in senders {
                let calls = call(sender.clone(), per_call, start, until);
                tasks.spawn(async move { Ok((group, calls.await?)) });
            }
        }
        let calls = gather(run, tasks).await?;
        let mut sent = Sent {
            elapsed: start.elapsed(),
            ..Sent::default()
        };
        for (group, calls) in calls {
            for Acknowledged { seqs, took, .. } in calls {
                sent.messages += seqs.clone().count();
                sent.times.push(took);
                self.seqs[group].extend(seqs);
            }
        }
        Ok(sent)
    }

    /// Checks that each acknowledged message has its own place in its log, and can be read back.
    pub(super) async fn check(self, run: &Run<'_>) -> Result<()> {
        run.progress.step("reading back", self.groups.len());
        for (senders, mut seqs) in self.groups.iter().zip(self.seqs) {
            seqs.sort_unstable();
            let member = &senders[0];
            let mut following = member.caller.read(&member.group, member.seen).await?;
            for (seq, expected) in seqs.into_iter().zip(member.seen.seq + 1..) {
                ensure!(
                    seq == expected,
                    "check failed: the acknowledgements have {seq} in place of {expected}"
                );
                following.expect(seq, &member.message.ciphertext).await?;
            }
            following.caught_up().await?;
            run.progress.advance(1);
        }
        Ok(())
    }
}

async fn call(
    mut sender: Sender,
    per_call: usize,
    start: Instant,
    until: Until,
) -> Result<Vec<Acknowledged>> {
    let mut calls = Vec::new();
    loop {
        calls.push(sender.send(per_call).await?);
        let is_done = match until {
            Until::Elapsed(time) => start.elapsed() >= time,
            Until::Messages(count) => calls.len() * per_call >= count,
        };
        if is_done {
            return Ok(calls);
        }
    }
}

impl Sent {
    pub(super) fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.elapsed += other.elapsed;
        self.times.extend(other.times);
    }

    /// Messages a second.
    pub(super) fn rate(&self) -> f64 {
        self.messages as f64 / self.elapsed.as_secs_f64()
    }

    pub(super) fn latency(&self) -> [Figure; 2] {
        percentiles(["ack p50", "ack p99"], self.times.clone())
    }
}

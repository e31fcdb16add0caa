//! Members who send and commit without a break, and what must hold once they stop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use sheaf_load::{
    stage::{DEADLINE, agree, found, history},
    steps::{changes, eventually, readdress, reconnect, troubles},
};
use sheaf_sdk::{Client, Error, EventKind, GroupId, Options, Outcome};
use tokio::task::JoinHandle;

use crate::rig::Rig;

const MEMBERS: usize = 5;

pub(crate) struct Workload {
    clients: Vec<Client>,
    group: GroupId,
    progress: Arc<Progress>,
    workers: Vec<JoinHandle<Ledger>>,
}

#[derive(Default)]
struct Progress {
    /// For each member, the requests that a relay has acknowledged.
    done: [AtomicUsize; MEMBERS],
    /// The longest time between two of one member's.
    pause_ms: AtomicU64,
    /// The requests that had to be queued.
    outages: AtomicUsize,
    stop: AtomicBool,
}

/// What a member has asked for.
#[derive(Default)]
struct Ledger {
    /// Each text, with its place in the log unless it was queued.
    messages: Vec<(String, Option<u64>)>,
    rotations: usize,
}

impl Workload {
    /// Each member may use any relay.
    pub(crate) async fn start(rig: &Rig) -> Self {
        Self::start_with(rig, |_| rig.addresses.to_vec()).await
    }

    /// `relays` gives the addresses that a member knows.
    pub(crate) async fn start_with(rig: &Rig, relays: impl Fn(usize) -> Vec<String>) -> Self {
        let invite = rig.invite(MEMBERS as u32);
        let register = async |index: usize| {
            let invite = readdress(&invite, &relays(index));
            Client::register(Options::in_memory(), &format!("member{index}"), &invite).await
        };
        let clients = try_join_all((0..MEMBERS).map(register)).await.unwrap();
        let members = Vec::from_iter(&clients);
        let group = found(members[0], &members[1..]).await;

        let progress = Arc::new(Progress::default());
        let start = |index: usize| {
            tokio::spawn(work(clients[index].clone(), index, group, progress.clone()))
        };
        let workers = Vec::from_iter((0..MEMBERS).map(start));
        Self {
            clients,
            group,
            progress,
            workers,
        }
    }

    /// Waits until everybody gets on, and gives the longest pause of any member since the last call.
    pub(crate) async fn pause(&self) -> Duration {
        self.everybody_gets_on().await;
        Duration::from_millis(self.progress.pause_ms.swap(0, SeqCst))
    }

    /// How many requests have had to be queued.
    pub(crate) fn outages(&self) -> usize {
        self.progress.outages.load(SeqCst)
    }

    /// Checks that nothing is lost or doubled and that all agree. Gives how many messages met an outage.
    pub(crate) async fn finish(self) -> usize {
        self.everybody_gets_on().await;
        let Self {
            clients,
            group,
            progress,
            workers,
        } = self;
        let members = Vec::from_iter(&clients);
        progress.stop.store(true, SeqCst);
        let ledgers = tokio::time::timeout(DEADLINE, try_join_all(workers)).await;
        let ledgers = ledgers.expect("a call hangs").unwrap();

        reconnect(&members).await;
        agree(&members, group).await;
        let log = messages(members[0], group).await;
        assert!(log.is_sorted_by(|a, b| a.0 < b.0));
        for (member, ledger) in members.iter().zip(&ledgers) {
            let name = &member.profile().name;
            assert_eq!(troubles(member, group).await, [], "{name}");
            assert!(messages(member, group).await == log, "{name} differs");
            let own = Vec::from_iter(log.iter().filter(|(_, sender, _)| sender == name));
            let sent = ledger.messages.iter().map(|(text, _)| text);
            assert!(
                own.iter().map(|(.., text)| text).eq(sent),
                "{name}: {own:?}"
            );
            for ((seq, _, text), (_, told)) in own.into_iter().zip(&ledger.messages) {
                assert!(told.is_none_or(|told| told == *seq), "{text:?} has moved");
            }
            let commits = changes(member, group).await.into_iter();
            let made = commits.filter(|it| it.rotated && it.by == *name).count();
            // A joiner that sends first updates once without being asked.
            let possible = ledger.rotations..=ledger.rotations + 1;
            assert!(
                possible.contains(&made),
                "{name} made {made} of {possible:?}"
            );
        }
        let all = ledgers.iter().flat_map(|it| &it.messages);
        let queued = all.filter(|(_, seq)| seq.is_none()).count();
        println!("{} messages, of which {queued} met an outage", log.len());
        queued
    }

    /// Each member has one request under way, so its second began after the call.
    pub(crate) async fn everybody_gets_on(&self) {
        let wanted = self.progress.done.each_ref().map(|it| it.load(SeqCst) + 2);
        let reached = async || {
            self.progress
                .done
                .iter()
                .zip(wanted)
                .all(|(it, wanted)| it.load(SeqCst) >= wanted)
        };
        eventually("every member gets on", reached).await;
    }
}

async fn work(client: Client, index: usize, group: GroupId, progress: Arc<Progress>) -> Ledger {
    let (mut ledger, mut last) = (Ledger::default(), Instant::now());
    while !progress.stop.load(SeqCst) {
        let done = if rand::random_ratio(1, 8) {
            ledger.rotations += 1;
            excusing_outages(client.rotate(group).await.unwrap()).is_some()
        } else {
            let text = format!("{index} {}", ledger.messages.len());
            let seq = excusing_outages(client.send(group, text.as_str()).await.unwrap().seq);
            ledger.messages.push((text, seq));
            seq.is_some()
        };
        if done {
            let pause = std::mem::replace(&mut last, Instant::now()).elapsed();
            progress
                .pause_ms
                .fetch_max(pause.as_millis() as u64, SeqCst);
            progress.done[index].fetch_add(1, SeqCst);
        } else {
            progress.outages.fetch_add(1, SeqCst);
        }
        while !done && client.sync().await.is_err() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
    ledger
}

fn excusing_outages<T>(outcome: Outcome<T>) -> Option<T> {
    match outcome.done() {
        Ok(value) => Some(value),
        Err(Error::Offline(_)) => None,
        Err(other) => panic!("a kill is no reason for {other}"),
    }
}

/// Each message's place, sender and text.
async fn messages(client: &Client, group: GroupId) -> Vec<(u64, String, String)> {
    let events = history(client, group).await.into_iter();
    let messages = events.filter_map(|event| match event.kind {
        EventKind::Message(message) => Some((event.seq, message.sender, message.text)),
        _ => None,
    });
    messages.collect()
}

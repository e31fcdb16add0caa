//! Members who send and commit through their daemons, and note what they were told.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use sheaf_load::{processes::Service, stage::DEADLINE};
use sheaf_proto::daemon::{self as api, daemon_service_client::DaemonServiceClient};
use tonic::{
    Status,
    transport::{Channel, Endpoint},
};

use crate::{NAMES, Progress};

/// An account in the group, whose connection finds its daemon again after a restart.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) name: &'static str,
    pub(crate) group: String,
    pub(crate) daemon: DaemonServiceClient<Channel>,
}

/// What became of a member's calls, in the order in which it made them. None is made twice.
#[derive(Default)]
pub(crate) struct Ledger {
    /// Each text, with its place in the log if the daemon gave one.
    pub(crate) messages: Vec<(String, Told, Option<u64>)>,
    pub(crate) rotations: Vec<Told>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Told {
    /// The relay has it.
    Done,
    /// The daemon has it.
    Queued,
    /// The call broke off.
    Nothing,
}

/// Registers an account with each daemon, and puts them all in one group.
pub(crate) async fn gather(daemons: &[Service], invite: &str) -> Vec<Member> {
    let mut clients = Vec::new();
    for (service, name) in daemons.iter().zip(NAMES) {
        let endpoint = Endpoint::from_shared(format!("unix://{}", service.address)).unwrap();
        let mut daemon = DaemonServiceClient::new(endpoint.connect_lazy());
        let request = api::InitRequest {
            name: name.into(),
            invite: invite.into(),
            ..Default::default()
        };
        daemon.init(request).await.unwrap();
        clients.push(daemon);
    }
    let request = api::CreateGroupRequest {
        title: "under fire".into(),
        names: NAMES.map(String::from).into(),
        ..Default::default()
    };
    let created = clients[0].create_group(request).await.unwrap().into_inner();
    assert_eq!((created.skipped, created.queued), (vec![], None));
    let mut members = Vec::new();
    for (daemon, name) in clients.into_iter().zip(NAMES) {
        let group = created.group.clone();
        let mut member = Member {
            name,
            group,
            daemon,
        };
        member.sync().await;
        members.push(member);
    }
    members
}

impl Member {
    pub(crate) async fn work(mut self, seed: u64, progress: Arc<Progress>) -> Ledger {
        let (mut rng, mut ledger) = (StdRng::seed_from_u64(seed), Ledger::default());
        while !progress.stop.load(SeqCst) {
            let (group, number) = (self.group.clone(), ledger.messages.len());
            let told = if rng.random_ratio(1, 6) {
                let answer = self
                    .daemon
                    .rotate_keys(api::RotateKeysRequest { group })
                    .await;
                let told = told(answer.map(|it| it.into_inner().queued));
                ledger.rotations.push(told);
                told
            } else {
                let text = format!("{} {number}", self.name);
                let request = api::SendMessageRequest {
                    group,
                    text: text.clone(),
                    ..Default::default()
                };
                let answer = self.daemon.send_message(request).await;
                let seq = answer.as_ref().ok().and_then(|it| it.get_ref().seq);
                let told = told(answer.map(|it| it.into_inner().queued));
                assert_eq!(seq.is_some(), told == Told::Done);
                ledger.messages.push((text, told, seq));
                told
            };
            match told {
                Told::Done => drop(progress.acknowledged.fetch_add(1, SeqCst)),
                Told::Queued | Told::Nothing => self.sync().await,
            }
        }
        ledger
    }

    /// Waits until the daemon is up, has reached the relay and has carried out what was queued.
    pub(crate) async fn sync(&mut self) {
        let deadline = tokio::time::Instant::now() + DEADLINE;
        while let Err(status) = self.daemon.sync(api::SyncRequest::default()).await {
            assert!(
                tokio::time::Instant::now() < deadline,
                "{}: {status}",
                self.name
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// A kill excuses a broken call and a relay that is out of reach, but no refusal.
fn told(answer: Result<Option<api::Queued>, Status>) -> Told {
    match answer {
        Ok(None) => Told::Done,
        Ok(Some(queued)) => {
            assert_eq!(queued.reason(), api::Reason::Offline, "{}", queued.message);
            Told::Queued
        }
        Err(status) => {
            assert!(status.details().is_empty(), "refused: {status}");
            Told::Nothing
        }
    }
}
